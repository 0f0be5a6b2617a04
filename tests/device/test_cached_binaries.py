"""A host's cached binary runs with this run's --build-options, whichever run stored it."""

import shutil
from pathlib import Path

import pytest
from support import check, clscope

# Stored by the first release, from hosts/cached.c under --build-options=-DVALUE=7.
FIRST_RELEASE = Path(__file__).with_name("data")


@pytest.fixture
def run(host, tmp_path):
    (tmp_path / "base.h").write_text("#define BASE 100\n")

    def run(kind, options="", cwd=tmp_path, **arguments):
        flags = [f"--build-options={options}"]
        return check(host("cached"), kind, flags=flags, cwd=cwd, **arguments)

    return run


@pytest.mark.parametrize("kind", ["executable", "object", "library", "linked"])
def test_options_are_changed_and_taken_away(run, kind):
    runs = [run(kind, options) for options in ("-DVALUE=2", "-DVALUE=3", "", "-DVALUE=2")]
    assert [r.stdout for r in runs] == ["102\n", "cached 103\n", "cached 101\n", "cached 102\n"]
    assert [(r.returncode, r.findings) for r in runs] == [(0, [])] * 4


def test_headers_are_those_that_the_binary_was_made_with(run, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "include").mkdir(parents=True)
    (old / "include/base.h").write_text('#include "inner.h"\n')
    (old / "include/inner.h").write_text("#define BASE 200\n")
    assert run("executable", cwd=old, env={"OPTIONS": "-I include"}).stdout == "201\n"
    (old / "include/inner.h").write_text("#define BASE 300\n")
    assert run("executable", "-DVALUE=2", cwd=old).stdout == "cached 202\n"

    (new / "extra").mkdir(parents=True)
    (new / "extra/value.h").write_text("#define VALUE 5\n")
    shutil.move(old / "cache.bin", new)
    shutil.rmtree(old)
    assert run("executable", "-I extra -include value.h", cwd=new).stdout == "cached 205\n"


@pytest.mark.parametrize(("options", "words"), [("-DVALUE=oops", "'oops'"), ("-oops", "`-oops`")])
def test_a_binary_that_does_not_rebuild_is_refused_with_the_log(run, options, words):
    run("executable")
    result = run("executable", options)
    assert result.stdout.startswith("refused ")
    assert "cannot be rebuilt" in result.stderr
    assert words in result.stderr


def test_oclgrinds_options_count_too(host, run, tmp_path):
    run("executable")
    options = ["--build-options", "-DVALUE=4"]
    result = clscope("oclgrind", *options, host("cached"), "executable", cwd=tmp_path)
    assert result.stdout == "cached 104\n"


def test_a_captured_linked_program_keeps_its_options(host, tmp_path):
    options = ["--build-options=-DVALUE=4", "-o", "saved"]
    clscope("capture", *options, "--", host("cached"), "linked", cwd=tmp_path)
    (binary,) = tmp_path.glob("saved/*/*.clscope-program")
    shutil.copy(binary, tmp_path / "cache.bin")
    assert check(host("cached"), "linked", cwd=tmp_path).stdout == "cached 104\n"


@pytest.mark.parametrize(
    ("kind", "options", "printed"),
    [
        ("executable", "-DVALUE=7", "cached 107\n"),
        ("executable", "-DVALUE=2", "cached 102\n"),
        ("executable", "", "cached 101\n"),
        ("object", "-DVALUE=7", "cached 107\n"),
        ("object", "", "cached 101\n"),
        ("linked", "", "cached 107\n"),
        ("linked", "-DVALUE=2", "refused 102\n"),
    ],
)
def test_binaries_of_the_first_release(run, tmp_path, kind, options, printed):
    shutil.copy(FIRST_RELEASE / f"{kind}-1.bin", tmp_path / "cache.bin")
    result = run(kind, options)
    assert (result.returncode, result.stdout) == (0, printed)
    assert ("kept no source" in result.stderr) == printed.startswith("refused")
    assert ("keeps any --build-options" in result.stderr) == ((kind, options) == ("linked", ""))
