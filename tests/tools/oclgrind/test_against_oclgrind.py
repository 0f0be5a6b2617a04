"""`clscope oclgrind-kernel` beside the installed `oclgrind-kernel`, on the files in sims/."""

import re
import shlex
import string

import pytest
from support import clscope
from support.oclgrind import SIMS, both, headlines, original, without_instructions

from clscope.tools.oclgrind.wording import HEADLINES

FILES = sorted(path.stem for path in SIMS.glob("*.sim"))
# We point at the copy that nobody waits for, and Oclgrind at the kernel's end.
PLACED_ELSEWHERE = ("copy_not_waited", "events_differ", "copy_changed_late")
# We point at a copy that overruns, and Oclgrind at its wait.
PLACED_AT_THE_COPY = ("copy_out_of_bounds",)


def words_for(name):
    flags = re.match(r"# ARGS: (.*)", (SIMS / f"{name}.sim").read_text())
    return [*shlex.split(flags[1] if flags else ""), f"{name}.sim"]


@pytest.mark.parametrize("name", FILES)
def test_the_output_is_the_same(name):
    theirs = original("oclgrind-kernel", "--num-threads", 1, *words_for(name), cwd=SIMS)
    ours = clscope("oclgrind-kernel", *words_for(name), cwd=SIMS)
    assert (ours.returncode, theirs.returncode) == (0, 0), ours.stderr + theirs.stderr
    assert ours.stdout == theirs.stdout
    reports = [without_instructions(run.stderr) for run in (ours, theirs)]
    if name in PLACED_ELSEWHERE:
        reports = [re.sub(r"(for events\n.*\n.*\n).*\n.*\n", r"\1", text) for text in reports]
    if name in PLACED_AT_THE_COPY:
        reports = [re.sub(r"(Entity: Group.*\n).*\n.*\n", r"\1", text) for text in reports]
    assert reports[0] == reports[1]


def test_the_files_cover_every_headline_that_needs_no_host():
    runs = (original("oclgrind-kernel", *words_for(name), cwd=SIMS) for name in FILES)
    seen = {line for run in runs for line in headlines(run.stderr)}
    for cause, template in HEADLINES.items():
        pattern = ".*".join(re.escape(text) for text, *_ in string.Formatter().parse(template))
        assert any(re.match(pattern, line) for line in seen) != cause.startswith("mapped"), cause


def test_a_report_quotes_its_instruction():
    lines = clscope("oclgrind-kernel", "rights.sim", cwd=SIMS).stderr.split("\n")
    assert re.match(r"\t  %\w+ = load i32, ptr addrspace\(1\)", lines[4])
    assert re.match(r"\t  store i32 %\w+, ptr addrspace\(1\)", lines[12])


def test_the_counts_of_accesses_are_the_same():
    runs = both("oclgrind-kernel", "--inst-counts", "-q", "special_reals.sim", cwd=SIMS)
    theirs, ours = (run.stdout.partition("\n\n\n") for run in runs)
    assert ours[1:] == theirs[1:]
    heading, *rows = ours[0].split("\n")
    assert heading == "Instructions executed for kernel 'reals':"
    counts = [int(row[:16]) for row in rows]
    assert counts == sorted(counts, reverse=True)
    shared = {row for row in theirs[0].split("\n") if re.search("global|fdiv|ret", row)}
    assert len(shared) == 5
    assert shared <= set(rows)


@pytest.mark.parametrize(
    "words",
    [
        ["--nonsense", "x.sim"],
        ["--log=file", "x.sim"],
        ["--", "x.sim"],
        ["-gq", "x.sim"],
        ["--check-api", "x.sim"],
        ["x.sim", "--max-errors"],
        ["x.sim", "y.sim"],
        ["missing.sim"],
    ],
    ids=" ".join,
)
def test_bad_command_lines_fail_alike(words):
    theirs, ours = both("oclgrind-kernel", *words)
    assert (ours.returncode, ours.stdout, ours.stderr) == (1, "", theirs.stderr)


@pytest.mark.parametrize("flag", [("--max-errors", "1k"), ("--num-threads", "0")], ids=" ".join)
def test_a_bad_number_aborts(flag):
    theirs, ours = both("oclgrind-kernel", *flag, "rights.sim", cwd=SIMS)
    assert (ours.returncode, ours.stderr) == (128 - theirs.returncode, theirs.stderr)


def test_a_flag_beats_its_variable_and_only_1_is_on():
    variables = {"OCLGRIND_MAX_ERRORS": "1", "OCLGRIND_DATA_RACES": "1", "OCLGRIND_QUICK": "true"}
    words = ["--max-errors", 9, "race_across_groups.sim", "--max-errors", 2, "--num-threads", 1]
    theirs, ours = both("oclgrind-kernel", *words, "--max-wgsize", "any", env=variables, cwd=SIMS)
    assert (ours.stdout, headlines(ours.stderr)) == (theirs.stdout, headlines(theirs.stderr))
    assert len(headlines(ours.stderr)) == 3


def test_the_log_takes_the_reports(tmp_path):
    log = tmp_path / "log"
    log.write_text("old")
    run = clscope("oclgrind-kernel", "--log", log, "member.sim", cwd=SIMS)
    assert run.stderr == ""
    assert log.read_text() == clscope("oclgrind-kernel", "member.sim", cwd=SIMS).stderr
    theirs, ours = both("oclgrind-kernel", "--log", tmp_path, "member.sim", cwd=SIMS)
    assert headlines(ours.stderr) == headlines(theirs.stderr)


def test_a_build_failure_and_the_last_build_options(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *a) {\n  a[0] = N;\n}\n")
    (tmp_path / "k.sim").write_text("k.cl k 1 1 1 1 1 1\n<size=4 fill=0 dump>\n")
    flags = ["--build-options", "-DN=1", "--build-options"]
    for run in both("oclgrind-kernel", *flags, "-DM=2", "k.sim", cwd=tmp_path):
        assert run.returncode == 1
        assert "Build failure:\ninput.cl:2:10: error: use of undeclared identifier" in run.stderr
    theirs, ours = both("oclgrind-kernel", *flags, "-DN=2", "k.sim", cwd=tmp_path)
    assert ours.stdout == theirs.stdout == "\nArgument 'a': 4 bytes\n  a[0] = 2\n\n"
