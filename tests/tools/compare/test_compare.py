"""`clscope compare`, on PoCL and Intel's runtime. A macro plants the differences."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import clscope, intel_runtime, pocl_runtime
from support.browser import open_page
from support.profiles import line_of

import clscope as package

HERE = Path(__file__).parent
SOURCE = (HERE / "kernels.cl").read_text()
RUNTIMES = {"pocl": pocl_runtime, "intel": intel_runtime}
ALIKE = ("records", "disguised", "half_written", "shaded", "overlapping")
STALE_FIELD = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
program = cl.Program(context, '''
typedef struct { float place, speed; } Body;
kernel void move(global Body *b, global const float *push, global float *energy) {
    int i = get_global_id(0);
    b[i].speed += push[i];
    energy[i] = b[i].speed * b[i].speed;
    b[i].place += b[i].speed;
}''').build()
ones = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(2**17, "f4")) for _ in "abc"]
queue = cl.CommandQueue(context)
program.move(queue, (65536,), (64,), *ones)
queue.finish()
"""
IN_PARTS = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
header = cl.Program(context, "int twice(int);")
caller = '#include "twice.h"\\nkernel void k(global int *p) { *p = twice(N); }'
parts = [
    cl.Program(context, caller).compile(["-DN=4"], headers=[("twice.h", header)]),
    cl.Program(context, "int twice(int n) { return 2 * n; }").compile(),
]
lasting = "global int n; kernel void counts(global int *p) { *p = n++; }"
queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
cl.link_program(context, parts).k(queue, (1,), None, out)
cl.Program(context, lasting).build(["-cl-std=CL2.0"]).counts(queue, (1,), None, out)
queue.finish()
"""


@pytest.fixture
def compared(tmp_path):
    def run(*words, devices=("pocl",), flags=(), script=None):
        for device in devices:
            RUNTIMES[device]()
            flags += "--device", device
        if script:
            (tmp_path / "host.py").write_text(script)
        program = sys.executable, (tmp_path if script else HERE) / "host.py", *words
        done = clscope("compare", *flags, "--json", "r.json", "--", *program, cwd=tmp_path)
        results = package.load(tmp_path / "r.json")
        differences = [each for each in results.findings if each.kind == "results-differ"]
        sessions = sorted(tmp_path.glob("clscope-differences/*/session.toml"))
        return SimpleNamespace(done=done, results=results, found=differences, sessions=sessions)

    return run


@pytest.mark.parametrize("device", RUNTIMES)
def test_equal_results_are_silent(compared, tmp_path, device):
    run = compared(*ALIKE, devices=[device])
    assert run.done.returncode == 0, run.done.stderr
    assert run.done.stderr.count("\n") == 1
    assert run.done.stderr.endswith(f"compared 5 launches on {device} and clscope\n")
    assert not (tmp_path / "clscope-differences").exists()


def test_the_element_its_values_and_its_store_are_named(compared, tmp_path):
    run = compared(
        "planted=0.001", "planted", "planted", "planted_pixel", flags=("--html", "r.html")
    )
    field, pixel = run.found
    assert field.label == "out[4025].way[1] is 171.0 on pocl and 170.0 on clscope"
    assert (field.launch.number, field.count, field.details["differing"]) == (2, 2, 1)
    assert [frame.function for frame in field.stack] == ["put", "planted"]
    assert (field.stack[0].line, field.work_item.global_id) == (
        line_of(SOURCE, "// planted"),
        (70,),
    )
    assert pixel.label == "out(3, 2).s2 is 255 on pocl and 0 on clscope"
    assert (pixel.stack[0].line, pixel.work_item.global_id) == (line_of(SOURCE, "// pixel"), (3, 2))
    assert "pocl or clscope itself is the suspect" in field.notes[0]
    assert run.done.returncode == 1 and "stops here" not in run.done.stderr
    assert [path.parent.name for path in run.sessions] == ["0002-planted", "0004-planted_pixel"]
    with open_page(tmp_path / "r.html") as page:
        assert "171.0 on pocl" in page.inner_text("body")


def test_the_tolerance_can_be_set(compared):
    assert len(compared("planted=0.001", flags=("--tolerance", "0")).found) == 1


def test_each_cause_is_told_apart(compared):
    run = compared("racing", "wild", "queueing", "chaotic", flags=("--threads", "1"))
    assert [(each.kernel, each.details["cause"], each.severity) for each in run.found] == [
        ("racing", "check", "error"),
        ("wild", "check", "error"),
        ("queueing", "atomics", "warning"),
        ("chaotic", "rounding", "warning"),
    ]
    racing, wild, queueing, _ = run.found
    assert f"data-race at kernels.cl:{line_of(SOURCE, '// race')}" in racing.notes[0]
    assert "on pocl the launch was ended by SIG" in wild.message
    assert "both have the same elements" in queueing.notes[0]
    assert run.results.compared_launches == 4 and len(run.sessions) == 2


def test_a_miscompilation_is_blamed_on_its_runtime_and_saved(compared):
    """PoCL 3.1 lets LLVM move the load of `speed` in front of its store."""
    run = compared(script=STALE_FIELD, devices=("intel", "pocl"))
    (found,) = run.found
    assert found.label == "b[0].place is 3.0 on intel and 2.0 on pocl"
    assert found.notes[0].startswith("pocl is the suspect") and "intel agrees" in found.notes[0]
    assert clscope("run", run.sessions[0]).returncode == 0
    assert clscope("run", "--device", "pocl", run.sessions[0]).returncode == 1


def test_a_linked_program_is_compared_and_one_with_a_state_is_refused_by_name(compared):
    run = compared(script=IN_PARTS, devices=["intel"])
    assert (run.results.compared_launches, run.found) == (1, [])
    assert "the results of `counts`, because its program has variables" in run.done.stderr
    nothing = compared(script=IN_PARTS, devices=["intel"], flags=("--kernel", "counts"))
    assert nothing.done.returncode == 2 and "incomplete" in nothing.done.stderr


@pytest.mark.parametrize("names", [["clscope"], ["pocl", "pocl"], ["pocl", "clscope", "clscope"]])
def test_two_different_devices_are_needed(names):
    pocl_runtime()
    done = clscope("compare", *(f"--device={name}" for name in names), "--", "true")
    assert done.returncode == 2 and "two different ones" in done.stderr
