"""A run that checks no kernel says so, and fails if a launch is required."""

import json
import sys

import pytest
from support import check, clscope

import clscope as api

REQUIRED = "no launch was checked, and --require-launch asks for one"


def test_a_program_that_passes_the_device_over_is_not_called_clean():
    script = (
        "import pyopencl as cl\n"
        "print([d for d in cl.get_platforms()[0].get_devices() if d.type == cl.device_type.GPU])"
    )
    run = check(sys.executable, "-c", script)
    assert (run.returncode, run.stdout) == (0, "[]\n")
    assert "`--imitate gpu`" in run.stderr and "no errors" not in run.stderr
    assert run.stderr.endswith("clscope: nothing was checked: no kernel was launched\n")


def test_mistakes_in_calls_are_counted_without_a_launch(scripted_host):
    run = check(*scripted_host, "bad-call", flags=["--strict-api"])
    assert run.returncode == 1 and "1 error in API calls; no kernel was launched" in run.stderr


def test_a_failed_build_is_not_blamed_on_the_kind_of_device(scripted_host):
    run = check(*scripted_host, flags=["--build-options", "-DBROKEN"])
    assert "no kernel was launched; 1 build failed" in run.stderr and "--imitate" not in run.stderr


def test_nor_is_a_kernel_that_could_not_be_made(scripted_host):
    run = check(*scripted_host, "absent")
    assert "no kernel was launched" in run.stderr and "--imitate" not in run.stderr


@pytest.mark.parametrize(
    ("steps", "flags", "status"),
    [
        ("", "", 2),
        ("clean", "--kernel other", 2),
        ("clean", "--checks none", 2),
        ("clean", "", 0),
        ("overrun", "", 1),
        ("", "--no-require-launch", 0),
    ],
)
def test_exit_status_now_and_from_the_saved_file(scripted_host, tmp_path, steps, flags, status):
    run = check(*scripted_host, *steps.split(), flags=["--require-launch", *flags.split()])
    assert run.returncode == status and (REQUIRED in run.stderr) == (status == 2)
    (tmp_path / "run.json").write_text(json.dumps(run.saved))
    again = clscope("report", "run.json", "--sarif", "run.sarif", cwd=tmp_path)
    assert again.returncode == status and (REQUIRED in again.stdout) == (status == 2)
    (invocation,) = json.loads((tmp_path / "run.sarif").read_text())["runs"][0]["invocations"]
    assert invocation["executionSuccessful"] == (status != 2)


def test_report_applies_it_to_the_sum_of_its_files(scripted_host, tmp_path):
    api.save(api.check(scripted_host), tmp_path / "idle.json")
    api.save(api.check([*scripted_host, "clean"]), tmp_path / "busy.json")
    required = api.check(scripted_host, require_launch=True)
    assert required.exit_status() == 2 and not required.passed
    api.save(required, tmp_path / "required.json")
    expected = {
        "idle.json": 0,
        "idle.json --require-launch": 2,
        "required.json --no-require-launch": 0,
        "required.json busy.json": 0,
    }
    found = {words: clscope("report", *words.split(), cwd=tmp_path) for words in expected}
    assert {words: run.returncode for words, run in found.items()} == expected


def test_it_can_be_a_project_default(scripted_host, tmp_path):
    (tmp_path / "clscope.toml").write_text("require-launch = true\n")
    assert check(*scripted_host, cwd=tmp_path).returncode == 2
    assert check(*scripted_host, flags=["--no-require-launch"], cwd=tmp_path).returncode == 0
