import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.debugging import debug, stop
from support.scripted import KERNELS, line_of


@pytest.fixture
def run_pytest(tmp_path):
    shutil.copy(Path(__file__).with_name("suite.py"), tmp_path / "test_suite.py")
    shutil.copy(KERNELS, tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\nfilterwarnings = error::ResourceWarning\n")

    def run(*flags, **variables):
        inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=junit.xml", *flags],
            cwd=tmp_path,
            env=inherited | {"KERNELS": str(KERNELS), **variables},
            capture_output=True,
            text=True,
            timeout=180,
        )

    return run


@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_each_finding_fails_its_own_test(run_pytest, tmp_path, flags):
    (tmp_path / "conftest.py").write_text("import pyopencl\npyopencl.get_platforms()\n")
    run = run_pytest("--clscope", "--clscope-options=--json all.json", *flags)
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    outcomes = {case.get("name"): case[0].tag if len(case) else "passed" for case in cases}
    assert outcomes == {
        "test_faulty": "failure",
        "test_clean": "passed",
        "test_faulty_again": "failure",
        "test_faulty_and_wrong": "failure",
        "test_expected": "passed",
        "test_expected_but_absent": "failure",
        "test_expected_but_skipped": "skipped",
        "test_ignored": "passed",
        "test_misspelt": "error",
        "test_fixture": "error",
        "test_method": "failure",
    }, run.stdout
    for expected in (
        "error[out-of-bounds-write]",
        "error[out-of-bounds-read]",
        "--> scripted.cl:",
        "its own failure",
        "-m pytest test_suite.py::test_faulty_again   stops here",
        "expected data-race, but found none",
        "did you mean `data-race`",
        "clscope: 3 errors in 9 launches of 4 kernels",
    ):
        assert expected in run.stdout
    assert len(json.loads((tmp_path / "all.json").read_text())["findings"]) == 3


def test_project_defaults_apply(run_pytest, tmp_path):
    (tmp_path / "clscope.toml").write_text('checks = "memory"')
    run = run_pytest("--clscope", "-k", "test_method or test_clean")
    assert run.returncode == 0 and "(checked: memory)" in run.stdout


def test_a_fault_outside_any_test_fails_the_run(run_pytest):
    run = run_pytest("--clscope", "-k", "test_clean", FAULT_ON_IMPORT="1")
    assert run.returncode == 1 and "1 passed" in run.stdout
    assert "outside any test" in run.stdout and "error[out-of-bounds-read]" in run.stdout


def test_a_suite_that_never_reaches_the_device_fails_only_when_asked(run_pytest, tmp_path):
    (tmp_path / "test_suite.py").write_text(
        "import pytest\n@pytest.mark.clscope(expect=[])\ndef test_nothing(): pass\n"
    )
    assert run_pytest().returncode == 0
    run = run_pytest("--clscope")
    assert run.returncode == 1 and "never reached" in run.stdout


def test_a_bad_option_is_a_usage_error(run_pytest):
    run = run_pytest("--clscope", "--clscope-options=--checks speed")
    assert run.returncode == pytest.ExitCode.USAGE_ERROR and "`speed` is not a check" in run.stderr


def test_a_bad_marker_is_one_error(run_pytest, tmp_path):
    (tmp_path / "test_suite.py").write_text(
        "import pytest\n@pytest.mark.clscope(expect='data-rase')\ndef test_nothing(): pass\n"
    )
    run = run_pytest("--clscope")
    assert "did you mean `data-race`" in run.stdout and "1 error in" in run.stdout.splitlines()[-1]


def test_a_required_launch_fails_a_run_whose_tests_all_skip(run_pytest, tmp_path):
    (tmp_path / "test_gpu.py").write_text(
        "import pyopencl, pytest\n"
        "pytestmark = pytest.mark.skipif(bool(pyopencl.get_platforms()), reason='no GPU')\n"
        "def test_on_a_gpu(): raise AssertionError\n"
    )
    required = ("--clscope", "--clscope-options=--require-launch")
    run = run_pytest(*required, "test_gpu.py")
    assert run.returncode == 1 and "--require-launch asks" in run.stdout
    assert "--imitate gpu" in run.stdout
    assert run_pytest("--clscope", "test_gpu.py").returncode == 0
    assert run_pytest(*required, "--collect-only", "test_gpu.py").returncode == 0
    assert run_pytest(*required, "test_gpu.py", "test_suite.py::test_clean").returncode == 0


@pytest.mark.parametrize("uses_device", ["test_earlier", "test_children"])
def test_the_suggested_command_finds_a_child_process(
    run_pytest, tmp_path, scripted_host, uses_device
):
    """If only the earlier test makes pytest use the device, it does not when run alone."""
    (tmp_path / "test_suite.py").write_text(
        "import pyopencl, subprocess\n"
        "def test_earlier(): pass\n"
        "def test_children():\n"
        "    pass\n"
        f"    for kernel in 'clean', 'overrun': subprocess.run([*{scripted_host}, kernel])\n"
    )
    text = (tmp_path / "test_suite.py").read_text()
    text = re.sub(rf"({uses_device}\(\):\s+)pass", r"\1pyopencl.get_platforms()", text)
    (tmp_path / "test_suite.py").write_text(text)
    run = run_pytest("--clscope")
    (suggested,) = set(re.findall(r"help: clscope debug (.*)   stops here", run.stdout))
    flags, program = map(shlex.split, suggested.split(" -- ", 1))
    assert flags == ["--process", "child:2", "--kernel", "overrun"]
    (output,) = debug(program, "run", flags=flags, cwd=tmp_path)
    assert stop(output) == (line_of("data[i + 3]"), 61)
