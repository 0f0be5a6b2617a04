"""The examples in the manual do what it says."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import clscope
from support.debugging import debug

from clscope.cli.check import check_from_options
from clscope.cli.check import command as check_command
from clscope.results import suppressions

ROOT = Path(__file__).parent.parent
PAGES = sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))


def blocks(page, language=""):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    return [text for given, text in found if given == language]


@pytest.mark.parametrize("page", ["README.md", "docs/check.md"])
def test_the_report_shown_is_real(page):
    shown = next(text for text in blocks(page) if text.startswith("$ clscope check"))
    command, report = shown.split("\n", 1)
    env = {"PATH": Path(sys.executable).parent}
    run = clscope(*shlex.split(command)[2:], cwd=ROOT / "examples" / "smooth", env=env)
    assert run.stderr == report


def test_the_python_example_runs():
    script = blocks("docs/python-api.md", "python")[0]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert re.search(r"out-of-bounds-read \S*smooth.cl 5 \(1023,\)", output)


def test_the_numpy_example_runs():
    subprocess.run([sys.executable, "-c", blocks("docs/python-api.md", "python")[1]], check=True)


@pytest.mark.parametrize(
    ("page", "number", "folder"),
    [
        ("crash", 1, "fixtures/gmon/cxx-cycle/pie"),
        ("crash", 2, "."),
        ("gmon", 0, "fixtures/gmon/x86_64-ex1/pie"),
    ],
)
def test_the_output_shown_is_real(page, number, folder):
    shown = [text for text in blocks(f"docs/{page}.md") if text.startswith("$ ")][number]
    command, output = shown.split("\n", 1)
    assert clscope(*shlex.split(command)[2:], cwd=ROOT / "tests" / folder).stdout == output


def test_the_listing_shown_has_real_comments():
    """Its instructions change with the code generator, so only the comments are compared."""
    command, *shown = blocks("docs/compile.md")[1].splitlines()
    listing = clscope(*shlex.split(command)[2:], cwd=ROOT / "tests" / "support").stdout.splitlines()
    assert [line for line in shown if line.lstrip().startswith(";") and line not in listing] == []


def test_the_sim_example_runs(tmp_path):
    (tmp_path / "saxpy.sim").write_text(blocks("docs/oclgrind.md")[0])
    (tmp_path / "saxpy.cl").write_text(
        "kernel void saxpy(float a, global const float *x, global float *y)"
        "{ y[get_global_id(0)] += a * x[get_global_id(0)]; }"
    )
    run = clscope("oclgrind-kernel", "--uninitialized", "saxpy.sim", cwd=tmp_path)
    assert (run.stderr, run.stdout.split()[-1]) == ("", "8.5")


def test_the_toml_examples_are_read(tmp_path, monkeypatch):
    (entry,) = suppressions.parse(blocks("docs/ci.md", "toml")[1], "docs")
    assert entry.line == "120-140"
    (tmp_path / "kernels").mkdir()
    (tmp_path / "pyproject.toml").write_text(blocks("docs/ci.md", "toml")[0])
    monkeypatch.chdir(tmp_path)
    assert check_from_options([]).settings.strict_api


def test_every_option_of_check_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    options = [param.opts[0] for param in check_command.params if param.opts[0].startswith("--")]
    assert [option for option in options if f"`{option}" not in manual] == []


def prose(page):
    """The text of a page without its blocks of code."""
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def relative_links(page):
    targets = re.findall(r"\]\(([^()\s]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page).lower(), re.M)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["README.md", *PAGES])
def test_links_lead_somewhere(name):
    page = ROOT / name
    broken = []
    for link in relative_links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_index_lists_every_page_once():
    index = (ROOT / "README.md").read_text().partition("## Documentation")[2]
    assert sorted(re.findall(r"\]\((docs/[^)]+)\)", index)) == PAGES


@pytest.mark.parametrize("name", ["README.md", *PAGES])
def test_the_files_named_exist(name):
    folders = "benchmarks|docs|examples|fuzz|src|suites|tests"
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", prose(ROOT / name))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def assert_shows(output, shown):
    """`[...]` in the text shown stands for any text."""
    pattern = ".*".join(re.escape(part.strip()) for part in shown.split("[...]"))
    assert re.fullmatch(pattern, output.strip(), re.S), f"shown:\n{shown}\nreal:\n{output}"


def run_in_shell(command, folder):
    """The program's own output comes first, since its place among the reports varies."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
    return run.returncode, run.stdout + run.stderr


def follow_shell_transcript(transcript, folder):
    status = None
    for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]:
        command, shown = step.split("\n", 1)
        if command == "echo $?":
            assert status == int(shown)
        else:
            status, output = run_in_shell(command, folder)
            assert_shows(output, shown)


def follow_gdb_transcript(transcript, folder):
    command, *steps = transcript.split("(gdb) ")
    flags, program = command.removeprefix("$ clscope debug").split(" -- python ")
    typed, shown = zip(*(step.split("\n", 1) for step in steps), strict=True)
    outputs = debug([sys.executable, *program.split()], *typed, flags=flags.split(), cwd=folder)
    for output, text in zip(outputs, shown, strict=True):
        assert_shows(output, text)


def apply_diff(diff, file):
    removed, added = (line[1:] for line in diff.splitlines())
    assert file.read_text().count(removed) == 1
    file.write_text(file.read_text().replace(removed, added))


@pytest.fixture
def smooth(tmp_path):
    return shutil.copytree(ROOT / "examples" / "smooth", tmp_path / "smooth")


def test_the_walk_through_is_real_and_ends_clean(smooth):
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    for language, text in re.findall(r"^```(console|diff)\n(.*?)^```$", page, re.M | re.S):
        if language == "diff":
            apply_diff(text, smooth / "smooth.cl")
        elif "(gdb) " in text:
            follow_gdb_transcript(text, smooth)
        else:
            follow_shell_transcript(text, smooth)
    (run,) = json.loads((smooth / "clscope.sarif").read_text())["runs"]
    assert run["results"] == [] and run["invocations"][0]["executionSuccessful"]


@pytest.mark.parametrize(("fix", "left"), [(0, "out-of-bounds-read"), (1, "data-race")])
def test_the_example_test_fails_with_either_bug(smooth, fix, left):
    apply_diff(blocks("docs/walkthrough.md", "diff")[fix], smooth / "smooth.cl")
    status, output = run_in_shell("pytest -q --clscope", smooth)
    assert status == 1 and f"error[{left}]" in output and "AssertionError" not in output
