import os
import resource
import signal
import subprocess
from pathlib import Path

from support import CLSCOPE, check


def test_a_launch_left_at_exit_is_still_checked(host):
    run = check(host("lifetimes"), "exits_without_waiting")
    assert "out-of-bounds-write" in run.kinds
    assert run.saved["launches"] == 4


def test_findings_survive_a_program_killed_during_a_launch(host):
    run = check(host("lifetimes"), "killed_in_a_launch")
    assert run.returncode == 128 + signal.SIGKILL
    assert run.kinds == ["out-of-bounds-write", "timeout"]


def devices_of(launcher):
    tasks = Path(f"/proc/{launcher}/task").iterdir()
    children = [int(pid) for task in tasks for pid in (task / "children").read_text().split()]
    return [
        pid for pid in children if b"clscope.device" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]


def test_calls_fail_when_the_device_is_killed(host):
    command = [*CLSCOPE, "check", "--", host("lifetimes"), "loses_its_device"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.readline() == "waiting\n"
        for device in devices_of(run.pid):
            os.kill(device, signal.SIGKILL)
        output, errors = run.communicate(timeout=30)
    assert output == "went on\n"
    assert errors.count("lost the device process") == 1
    assert run.returncode == 2


def test_a_forked_child_gets_a_device_of_its_own(host):
    run = check(host("lifetimes"), "forks")
    assert (run.returncode, run.stdout, run.saved["launches"]) == (0, "", 2)
    assert ["before fork()" in finding["help"] for finding in run.findings] == [True]


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_100_000_buffers_need_few_files(host):
    run = check(host("lifetimes"), "many_buffers", preexec_fn=limit(resource.RLIMIT_NOFILE, 64))
    assert (run.returncode, run.stdout, run.findings) == (0, "", [])


def test_a_buffer_of_3_gigabytes(host):
    run = check(host("lifetimes"), "a_huge_buffer", flags=["--device-limits", "allocation-size=3G"])
    assert (run.returncode, run.stdout, run.findings) == (0, "", [])


def test_released_buffers_give_their_address_space_back(host):
    check(host("lifetimes"), "leaks")  # The compiler needs more room, to build the shim.
    run = check(
        host("lifetimes"), "little_address_space", preexec_fn=limit(resource.RLIMIT_AS, 1 << 30)
    )
    assert (run.returncode, run.stdout, run.kinds) == (0, "", ["api-error"])


def test_leaks_are_listed_by_where_they_were_made(host):
    assert check(host("lifetimes"), "leaks").findings == []
    run = check(host("lifetimes"), "leaks", flags=["--leaks"])
    assert run.returncode == 0
    found = {f["message"]: (f["count"], f["details"]["bytes"]) for f in run.findings}
    assert found == {
        "a buffer was never released": (3, 300),
        "an SVM allocation was never released": (1, 64),
    }


def test_a_released_argument_is_reported_in_the_kernel(host):
    run = check(host("lifetimes"), "launches_with_a_released_buffer")
    assert run.kinds == ["use-after-release"]
    assert {finding["launch"]["number"] for finding in run.findings} == {4}


def test_kernel_output_keeps_its_place_among_the_programs(host):
    assert check(host("lifetimes"), "prints").stdout == "before\nkernel\nafter\n"


def test_a_failed_build_shows_its_log(host):
    run = check(host("lifetimes"), "fails_to_build")
    assert "undeclared identifier 'missing'" in run.stderr
    assert "api-error" not in run.kinds
