"""The command that a report prints stops at its finding, whichever process had it."""

import json
import re
import shlex
import sys

import pytest
from support import check
from support.debugging import debug, refused, stop, value
from support.scripted import line_of

SCRIPTS = {
    # Launch 1 of the first process has a fault too, at which a command without --process stops.
    "later": "{host} underrun; {host} overrun",
    # The first process holds its device until the second has ended.
    "concurrent": (
        "mkfifo pipe; {host} underrun say ready echo <pipe"
        " | (exec 3>pipe; read ready; {host} overrun; echo >&3; cat); rm pipe"
    ),
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_it_names_the_process(scripted_host, tmp_path, script):
    run = check("sh", "-c", script.format(host=shlex.join(scripted_host)), cwd=tmp_path)
    assert [finding["launch"]["process"] for finding in run.findings] == [1, 2]
    first, second = re.findall(r"help: clscope debug (.*)   stops here", run.stderr)
    assert "--process" not in first
    flags, program = map(shlex.split, second.split(" -- ", 1))
    assert flags == ["--process", "2", "--launch", "1"]
    (output,) = debug(program, "run", flags=flags, cwd=tmp_path)
    assert stop(output) == (line_of("data[i + 3]"), 61)


def test_the_summary_counts_a_fault_of_several_processes_once(scripted_host):
    host = shlex.join(scripted_host)
    program = ["sh", "-c", f"{host} overrun; {host} overrun; {host} clean"]
    (output,) = debug(program, "run", flags=["--process", 3])
    assert len(re.findall(r"^error\[", output, re.M)) == 1
    assert re.search(r"scripted.cl:\d+:\d+ +6\n\nclscope: 1 error in 3 launches", output)


HOST = """\
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
for kernel in cl.Program(context, open("k.cl").read()).build().all_kernels():
    data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(64, dtype=np.int32))
    kernel(queue, (64,), (64,), data).wait()
"""
CALLERS = """\
int past(global int *p) { return p[64]; }
kernel void one(global int *p) {
    int sum = past(p);
    p[get_global_id(0)] = sum + past(p);
}
kernel void two(global int *p) { p[get_global_id(0)] = past(p); }
"""
ONLY_ON_NVIDIA = """\
kernel void k(global int *p) {
#ifdef __NV_CL_C_VERSION
    p[get_global_id(0) + 1] = __NV_CL_C_VERSION;
#endif
}
"""
# In lock step each warp gets its sum, and only the read of the other warp's is a race.
WARP_SUMS = """\
kernel void k(global int *p) {
    volatile local int sums[64];
    int i = get_local_id(0), lane = i % 32;
    sums[i] = p[i];
    for (int step = 16; step; step /= 2)
        if (lane < step) sums[i] += sums[i + step];
    if (i == 32)
        p[i] = sums[0] + sums[32];
}
"""
SEED = """\
kernel void k(global int *p) {
    int old;
    do old = p[0];
    while (atomic_cmpxchg(p, old, old + 1) != old);
}
"""


@pytest.fixture
def running(tmp_path, monkeypatch):
    """The command that launches each kernel of a source."""

    def running(source):
        (tmp_path / "k.cl").write_text(source)
        (tmp_path / "host.py").write_text(HOST)
        return [sys.executable, "host.py"]

    monkeypatch.chdir(tmp_path)
    return running


def follow_suggestion(program, flags, *commands):
    """Checks the program, and debugs it as its only report says."""
    report = check(*program, flags=flags).stderr
    (suggested,) = re.findall(r"help: clscope debug (.*)   stops here", report)
    options, again = map(shlex.split, suggested.split(" -- ", 1))
    return debug(again, *commands, flags=options)


def test_a_report_stops_once_unless_each_call_stack_is_asked_for(running):
    found, end = debug(running(CALLERS), "run", "continue")
    assert stop(found) == (1, 0) and "exited normally" in end and "error[" not in end
    assert "3 call stacks in 2 kernels" in end
    *stops, end = debug(running(CALLERS), "run", *["continue"] * 3, flags=["--each-call-stack"])
    assert [stop(each) for each in stops] == [(1, 0)] * 3 and "exited normally" in end


@pytest.mark.parametrize("device", ["nvidia", "saved.json"])
def test_it_imitates_the_same_device(running, tmp_path, device):
    saved = {"name": "H200", "platform": "NVIDIA CUDA", "kind": "gpu", "version": "OpenCL 3.0"}
    (tmp_path / "saved.json").write_text(json.dumps({"format": 1, "devices": [saved]}))
    found, macro = follow_suggestion(
        running(ONLY_ON_NVIDIA), ["--imitate", device], "run", "print __NV_CL_C_VERSION"
    )
    assert stop(found) == (3, 63) and value(macro) == "120"


def test_it_keeps_races_strict(running):
    (found,) = follow_suggestion(running(SEED), ["--strict-races"], "run")
    assert "error[data-race]" in found and stop(found)[0] in (3, 4)


def test_it_runs_in_lock_step(running):
    found, total, end = follow_suggestion(
        running(WARP_SUMS), ["--warp", "32"], "run", "print sums[32]", "continue"
    )
    assert "error[data-race]" in found and stop(found) == (8, 32)
    assert value(total) == str(sum(range(32, 64))) and "1 error in" in end


def test_the_lanes_of_a_warp_can_be_shown_and_stepped(running):
    _, stopped, items, switched, lane, _, again, sums, later = debug(
        running(WARP_SUMS),
        *("cl break k.cl:6 item 3", "run", "cl items", "cl item 9", "print lane", "delete"),
        *("advance 7", "print sums[0]", "cl item 40"),
        flags=["--warp", "32", "--checks", "memory"],
    )
    assert stop(stopped) == (6, 3) and "waiting for its warp" in items
    assert stop(switched)[1] == 9 and value(lane) == "9"
    assert stop(again) == (7, 9) and value(sums) == str(sum(range(32)))
    assert stop(later)[1] == 40


@pytest.mark.parametrize("process", ["0", "child:", "first"])
def test_a_process_is_named_by_its_number(process):
    assert "like 2 or child:1" in refused("--process", process, "--", "true")
