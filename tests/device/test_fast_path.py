"""Repeated calls, which the shim and the fast path serve, behave as those that Python serves."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest
from support import CLSCOPE, check


def scenario(host, name, *flags):
    """Runs it, and checks that it came to its end and that each of its launches was counted."""
    run = check(host("repeated"), name, flags=flags)
    assert "not true" not in run.stdout and "instead of" not in run.stdout, run.stdout
    assert run.saved["launches"] == int(run.stdout.splitlines()[-1]) or flags, run.stderr
    return run


@pytest.mark.parametrize(
    "name",
    [
        "swaps_buffers_and_changes_sizes",
        "grids_with_offsets",
        "transfers",
        "events",
        "a_user_event_holds_commands_back",
        "retains_and_releases",
        "answers_that_change",
        "samplers",
        "threads",
        "more_events_than_the_fast_path_keeps",
        "exits_without_waiting",
    ],
)
def test_correct_programs(host, name):
    run = scenario(host, name)
    assert (run.returncode, run.findings) == (0, []), run.stderr


def test_a_launch_can_wait_for_a_write_from_another_queue(host):
    assert scenario(host, "a_launch_waits_for_the_host").kinds == ["command-race"]


def test_waiting_for_an_old_event_is_fast_and_orders_nothing_new(host):
    assert scenario(host, "waits_for_an_old_event").kinds == ["command-race"]


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("changes_an_assumed_argument", ["out-of-bounds-read", "out-of-bounds-write"]),
        ("races_at_last", ["data-race"]),
        ("reads_past_what_was_set", ["uninitialized"]),
        ("copies_unset_bytes_in", ["uninitialized"]),
        ("launches_with_a_released_buffer", ["use-after-release"]),
    ],
)
def test_a_fault_of_only_the_last_launch_is_found(host, name, kinds):
    run = scenario(host, name)
    assert run.kinds == kinds
    assert {finding["launch"]["number"] for finding in run.findings} == {run.saved["launches"]}


@pytest.mark.parametrize(
    ("flags", "is_found"),
    [
        ((), True),
        (("--launch", "2500"), True),
        (("--launch", "2499", "--launch", "2501"), False),
        (("--kernel", "other"), False),
    ],
)
def test_launches_keep_their_numbers(host, flags, is_found):
    run = scenario(host, "one_launch_overruns", *flags)
    numbers = {finding["launch"]["number"] for finding in run.findings}
    assert numbers == ({2500} if is_found else set())
    if is_found:
        assert "one_launch_overruns" in str(run.findings[0]["launch"])


def test_printed_text_keeps_its_place(host):
    assert scenario(host, "prints").stdout.splitlines()[:-1] == ["1", "host", "2", "host"]


def test_an_endless_launch_times_out(host):
    run = scenario(host, "never_ends", "--kernel-timeout", "0.5")
    assert "timeout" in run.kinds


def test_an_endless_launch_can_be_interrupted(host):
    command = [*CLSCOPE, "check", "--", host("repeated"), "never_ends"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell ignores SIGINT in background jobs, and that would be inherited.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, text=True, process_group=0, preexec_fn=restore, **pipes) as run:
        assert run.stdout.readline() == "running\n"
        os.killpg(run.pid, signal.SIGINT)
        assert "interrupted" in run.communicate(timeout=30)[1]


def test_released_handles_lose_their_shortcuts(host):
    run = scenario(host, "uses_released_handles")
    assert [each["details"]["cause"] for each in run.findings] == ["released-handle"] * 4
    (wait,) = (each for each in run.findings if each["details"]["call"] == "clWaitForEvents")
    assert wait["other_stack"][0]["function"] == "uses_released_handles"


def test_calls_outside_a_permit_are_refused(host):
    run = scenario(host, "leaves_what_is_permitted")
    assert run.kinds == ["api-error"]
    assert sum(finding["count"] for finding in run.findings) == 10


def test_a_forked_child_has_no_shortcuts(host):
    assert scenario(host, "forks").kinds == ["api-error"]


def test_pyopencl_keeps_the_line_of_each_launch(tmp_path):
    script = tmp_path / "host.py"
    script.write_text(
        """\
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue, value = cl.CommandQueue(context), np.zeros(1, np.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
kernel = cl.Program(context, "kernel void k(global int *a, int n) { a[n] = 1; }").build().k
for step in range(1000):
    kernel(queue, (1,), None, buffer, np.int32(0))
    kernel(queue, (1,), None, buffer, np.int32(step == 900))
    cl.enqueue_copy(queue, value, buffer)
"""
    )
    run = check(sys.executable, script)
    (finding,) = run.findings
    assert (finding["launch"]["number"], run.saved["launches"]) == (1802, 2000)
    assert finding["launch"]["host_stack"][0]["line"] == 8


def test_events_that_are_never_released_are_leaks(host):
    run = scenario(host, "a_launch_waits_for_the_host", "--leaks")
    leaked = [each["count"] for each in run.findings if each["details"].get("cause") == "event"]
    assert sum(leaked) == run.saved["launches"]
