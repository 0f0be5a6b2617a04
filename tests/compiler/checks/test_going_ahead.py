"""A fault is reported, but only an access that would corrupt memory is skipped."""

import sys

import numpy as np
import pytest
from support import check, needs_module
from support.kernels import FORMS, Buffer, run_kernel

from clscope.executor.launch import BufferArgument

every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize(
    "statement",
    [
        "p[i] = 7;",
        "atomic_add(&p[i], 7);",
        "vstore2((int2)7, i / 2, p);",
        "local int t[8]; t[i] = 7; barrier(CLK_LOCAL_MEM_FENCE);"
        "event_t e = async_work_group_copy(p, t, 8, 0); wait_group_events(1, &e);",
    ],
)
def test_a_write_to_a_read_only_buffer(statement, form):
    source = f"kernel void k(global int *p) {{ int i = get_global_id(0); {statement} }}"
    run = run_kernel(source, 8, 8, Buffer(np.zeros(8, "i4"), writable=False), **form)
    assert run.kinds == ["read-only-write"]
    assert run.arrays[0].tolist() == [7] * 8


@every_form
def test_writes_to_a_read_only_buffer_can_still_race_and_overrun(form):
    source = "kernel void k(global int *p) { int i = get_global_id(0);\np[0] = i;\np[i + 1] = 1; }"
    run = run_kernel(source, 8, 8, Buffer(np.zeros(8, "i4"), writable=False), **form)
    assert set(run.kinds) == {"read-only-write", "data-race", "out-of-bounds-write"}


@every_form
@pytest.mark.parametrize("is_set", [True, False])
def test_a_sub_buffer_reaches_its_parent_and_no_further(is_set, form):
    parent = Buffer(np.zeros(96, "i4") if is_set else 96)
    middle = BufferArgument(parent.storage, 128, 128)
    source = """kernel void k(global int *p, global int *out, int n) { int i = get_global_id(0);
        p[(i ^ n) - 64] = i;
        out[i] = p[(i ^ n) - 64]; }"""
    run = run_kernel(source, 160, 16, middle, np.zeros(160, "i4"), 1, **form)
    assert run.kinds == ["out-of-bounds-read", "out-of-bounds-write"]
    assert parent.array.tolist() == [i ^ 1 for i in range(32, 128)]
    assert run.arrays[1].tolist() == [i if 32 <= i < 128 else 0 for i in range(160)]


def test_a_row_may_be_overrun_into_the_next(snippet):
    text = "int t[2][2] = {0}; t[0][n - 1] = 7; HERE\nb[i] = t[1][1];"
    assert set(snippet(text, "out-of-bounds-write").arrays[1][:16]) == {7}


def test_a_read_past_a_member_gives_the_next_member(snippet):
    text = "struct { int t[2]; int u; } s = {1, 2, 3}; b[i] = s.t[n / 2]; HERE"
    assert set(snippet(text, "out-of-bounds-read").arrays[1][:16]) == {3}


def test_a_misaligned_atomic(snippet):
    run = snippet("atomic_inc((global int *)((global char *)b + 2)); HERE", "misaligned-access")
    assert run.arrays[1][0] == 16 << 16


@every_form
@pytest.mark.parametrize(
    ("statement", "kinds"),
    [
        ("atomic_xchg(p, 1);", []),
        ("atomic_flag_clear((global atomic_flag *)p);", []),
        ("p[1] = atomic_xchg(p, 1);", ["write-only-read"]),
        ("atomic_inc(p);", ["write-only-read"]),
        ("atomic_store((global atomic_int *)((global char *)p + 1), 1);", ["misaligned-access"]),
    ],
)
def test_an_atomic_that_only_stores_suits_a_write_only_buffer(statement, kinds, form):
    source = f"kernel void k(global int *p) {{ {statement} }}"
    buffer = Buffer(np.zeros(2, "i4"), readable=False)
    assert run_kernel(source, 1, 1, buffer, options="-cl-std=CL2.0", **form).kinds == kinds


HOST = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
data = np.zeros(64, "i4")
flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
parent = cl.Buffer(queue.context, flags, hostbuf=data)
source = "kernel void k(global int *p) { p[get_global_id(0)] = 7; } // clscope: ignore"
cl.Program(queue.context, source).build().k(queue, (64,), None, parent[:128])
cl.enqueue_copy(queue, data, parent)
print(data.sum())
"""


def test_a_program_whose_findings_are_suppressed_gets_its_usual_result():
    needs_module("pyopencl")
    run = check(sys.executable, "-c", HOST)
    assert (run.returncode, run.stdout) == (0, "448\n")
