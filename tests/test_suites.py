"""The runner of the outside suites must not pass over a failure, a crash or a finding."""

import sys
from pathlib import Path

import pytest
from support import needs

from suites import __main__ as runner
from suites import piglit, programs, pyopencl_tests
from suites.model import Job

EXAMPLE = Path(__file__).parents[1] / "examples/smooth/smooth.py"
DEVICE = "<context factory for <pyopencl.Device 'a' on 'b'>>"
PYTEST = f"t.py::one[{DEVICE}-4] PASSED [ 50%]\nt.py::two[{DEVICE}] FAILED [100%]\n"
CLBLAST = "* Starting tests for the \x1b[1m'SDOT'\x1b[0m routine.\n  \x1b[31m{} test(s) failed"


def job(*command, judge=piglit.judge, seconds=60):
    return Job("job", command, EXAMPLE.parent, seconds, judge)


@pytest.mark.parametrize(
    ("judge", "output", "status", "verdicts"),
    [
        (piglit.judge, 'PIGLIT: {"result": "pass" }', 0, ["pass"]),
        (piglit.judge, 'PIGLIT: {"subtest": {"a" : "pass"}}', 139, ["crash"]),
        (pyopencl_tests.judge, PYTEST, 1, ["pass", "fail"]),
        (pyopencl_tests.judge, PYTEST, 139, ["pass", "fail", "crash"]),
        (programs.judge_clblast, CLBLAST.format(0), 0, ["pass"]),
        (programs.judge_clblast, CLBLAST.format(10), 1, ["fail"]),
        (programs.judge_clblast, CLBLAST.format(0), 134, ["pass", "crash"]),
        (programs.judge_clpeak, "clFinish (-5)\nKernel launch latency : 9 us", 0, ["fail"]),
        (programs.judge_clinfo, "Number of platforms 0", 0, ["fail"]),
    ],
)
def test_output_is_judged(judge, output, status, verdicts):
    assert list(judge(job(), output, status).values()) == verdicts


def test_pyopencl_names_leave_out_the_device():
    assert "t.py::one[device-4]" in pyopencl_tests.judge(job(), PYTEST, 1)


def test_clinfo_passes_beside_pocl(tmp_path, capsys):
    needs("clinfo")
    assert runner.main(["clinfo", "--pocl", "all", "--folder", str(tmp_path)]) == 0
    assert "1 run, 1 pass; on PoCL 1 run, 1 pass; 0 findings" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "seconds", "line"),
    [
        ([str(EXAMPLE)], 60, "UNEXPLAINED out-of-bounds-read in job"),
        (["-c", "import time; time.sleep(60)"], 1, "UNEXPLAINED timeout job"),
    ],
)
def test_what_is_not_explained_fails_the_run(tmp_path, capsys, monkeypatch, command, seconds, line):
    jobs = [job(sys.executable, *command, judge=lambda *_: {"job": "pass"}, seconds=seconds)]
    monkeypatch.setitem(runner.SUITES, "own", lambda downloads: jobs)
    assert runner.main(["own", "--folder", str(tmp_path)]) == 1
    assert line in capsys.readouterr().out
