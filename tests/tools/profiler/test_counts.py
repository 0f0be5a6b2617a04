"""Exact counts, against those worked out from the source."""

import threading
import time

import numpy as np
import pytest
from support.kernels import Buffer
from support.profiles import line_of, observe, profile_kernel

from clscope.executor.launch import BufferArgument, LocalArgument
from clscope.profiles.kernels import Counts, Traffic
from clscope.settings import Settings
from clscope.tools.oclgrind.plugin import OclgrindPlugin
from clscope.tools.profiler.measuring import replay

SAXPY = """
__kernel void saxpy(__global float *y, __global const float *x, float a)
{
    size_t i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}"""

MATMUL = """
#define TILE 16
__kernel void matmul(__global float *c, __global const float *a, __global const float *b, int n)
{
    __local float ta[TILE][TILE], tb[TILE][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        ta[ly][lx] = a[y * n + t + lx];
        tb[ly][lx] = b[(t + ly) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += ta[ly][k] * tb[k][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * n + x] = sum;
}"""

REDUCE = """
__kernel void reduce(__global float *out, __global const float *in, __local float *part)
{
    int l = get_local_id(0);
    part[l] = in[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < step)
            part[l] += part[l + step];
    }
    if (l == 0)
        out[get_group_id(0)] = part[0];
}"""


def ones(count, dtype="f4"):
    return np.ones(count, dtype)


def words(loads, stores):
    return Traffic(loads, 4 * loads, stores, 4 * stores)


def counted(*launch, **more):
    return profile_kernel(*launch, counts=True, **more)


@pytest.mark.parametrize("n", [1000, 1 << 17], ids=["general", "specialised"])
def test_saxpy(n):
    run = counted(SAXPY, n, 8, ones(n), ones(n), 2.0, launches=3)
    assert run.kernel.counts == Counts(6 * n, 0, 0, 0, {"global": words(6 * n, 3 * n)})
    assert run.kernel.flops_per_byte == pytest.approx(2 / 12)
    assert {line.line: line.executions for line in run.kernel.lines} == dict.fromkeys(
        (2, 4, 5), 3 * n
    )
    assert (run.arrays[0] == 7).all()


@pytest.mark.parametrize("n", [48, 256])
def test_matmul(n):
    run = counted(MATMUL, (n, n), (16, 16), ones(n * n), ones(n * n), ones(n * n), n)
    items, tiles = n * n, n // 16
    memory = {
        "global": words(2 * items * tiles, items),
        "local": words(2 * n**3, 2 * items * tiles),
    }
    assert run.kernel.counts == Counts(2 * n**3, 0, 0, 2 * items * tiles, memory)
    assert run.line(line_of(MATMUL, "sum += ")).executions == n**3
    assert run.line(line_of(MATMUL, "int k = 0")).executions == items * tiles * 17
    assert run.line(line_of(MATMUL, "float sum = 0")).executions == items
    assert (run.arrays[0] == n).all()


@pytest.mark.parametrize("groups", [3, 512])
def test_reduce(groups):
    n, additions = 256 * groups, 255 * groups
    run = counted(REDUCE, n, 256, ones(groups), ones(n), LocalArgument(1024))
    memory = {"global": words(n, groups), "local": words(2 * additions + groups, n + additions)}
    assert run.kernel.counts == Counts(additions, 0, 0, 8 * n, memory)
    assert run.line(line_of(REDUCE, "if (l < step)")).executions == 8 * n
    assert run.line(line_of(REDUCE, "= part[0]")).executions == groups
    assert (run.arrays[0] == 256).all()


def test_vectors_builtins_atomics_and_repeated_work():
    source = """
    float twice(float v) { return v + v; }
    kernel void k(global float4 *v, global half *h, global int *total, constant float *c) {
        int i = get_global_id(0);
        float4 a = v[i] * c[0] + v[i];
        float s = dot(a, a) + twice(a.x) + twice(a.x) + vload_half(i, h);
        v[i] = native_sqrt(a) / s;
        atomic_inc(total);
        if (i < 0)
            v[0].y = 1;
    }"""
    run = counted(source, 10, 5, ones(40), ones(10, "f2"), ones(1, "i4"), ones(1))
    memory = {"global": Traffic(30, 340, 10, 160, 10, 40), "constant": words(10, 0)}
    assert run.kernel.counts == Counts(10 * (8 + 7 + 3 + 2 + 4), 40, 10, 0, memory)
    assert (run.line(2).executions, run.line(2).function) == (20, "twice")
    assert run.line(6).counts.memory == {"global": Traffic(10, 20)}
    assert run.line(10).executions == 0
    assert run.arrays[2][0] == 11


def test_jumps_have_counts_and_braces_do_not():
    source = """kernel void k(global int *a) {
        for (int i = 0; i < 10; i++) {
            if (i == 7) {
                break;
            } else {
                if (i % 2)
                    continue;
            }
            a[i] = i;
        }
    }"""
    lines = {line.line: line.executions for line in counted(source, 1, 1, ones(9)).kernel.lines}
    assert lines == {1: 1, 2: 8, 3: 8, 4: 1, 6: 7, 7: 3, 9: 4}


def test_a_generic_pointer_counts_where_it_points():
    source = """kernel void k(global int *a) {
        local int shared[8];
        int i = get_local_id(0);
        int *p = i < 3 ? (int *)a : (int *)shared;
        p[i] = 1;
    }"""
    run = counted(source, 8, 8, ones(8, "i4"), options="-cl-std=CL2.0")
    assert run.kernel.counts.memory == {"global": words(0, 3), "local": words(0, 5)}


def test_an_async_copy_counts_once_for_its_group():
    source = """kernel void k(global int *a) {
        local int tile[16];
        event_t e = async_work_group_copy(tile, a, 16, 0);
        wait_group_events(1, &e);
        for (int i = 0; i < tile[3]; i++)
            a[16 + get_global_id(0)] = i;
    }"""
    run = counted(source, 16, 8, np.arange(32, dtype="i4"))
    assert run.line(3).counts.memory == {"global": words(32, 0), "local": words(0, 32)}
    assert run.line(6).executions == 48


COLLATZ = """
    int i = get_global_id(0);
    while (DATA[i] != 1)
        DATA[i] = DATA[i] % 2 ? 3 * DATA[i] + 1 : DATA[i] / 2;
    if (i == 0) printf("done\\n");
}"""
STEPS_FROM_1_TO_8 = 0 + 1 + 7 + 2 + 5 + 8 + 16 + 3


@pytest.mark.parametrize(
    "head",
    [
        "kernel void k(global int *a) { global int *DATA = a;",
        "kernel void k(global int *a) { global int *p[2] = {a, a}, *DATA = p[a[0] & 1];",
    ],
    ids=["copied", "pointer in memory"],
)
def test_a_kernel_that_branches_on_what_it_writes_keeps_its_results_and_output(head):
    run = counted(head + COLLATZ, 8, 4, np.arange(1, 9, dtype="i4"))
    assert run.line(4).executions == STEPS_FROM_1_TO_8
    assert (run.arrays[0] == 1).all()
    assert run.printed == "done\n"


def test_a_write_through_one_argument_is_seen_through_another():
    source = """kernel void k(global int *to, global const int *from) {
        to[2] += 5;
        for (int i = 0; i < from[0]; i++)
            to[0]++;
    }"""
    whole = Buffer(ones(4, "i4"))
    run = counted(source, 1, 1, whole, BufferArgument(whole.storage, 8, 8))
    assert run.line(4).executions == 6
    assert list(run.arrays[0]) == [7, 1, 6, 1]


def test_variables_at_program_scope_are_left_as_the_real_run_left_them():
    source = """global int calls;
    kernel void k(global int *a) {
        for (int i = 0; i <= calls; i++)
            a[0]++;
        a[1] = ++calls;
    }"""
    run = counted(source, 1, 1, np.zeros(2, "i4"), options="-cl-std=CL2.0", launches=3)
    assert run.line(4).executions == 1 + 2 + 3
    assert list(run.arrays[0]) == [6, 3]


def test_a_function_too_large_to_inline_is_counted():
    body = "".join(f"if (n > {step}) x = x * 3 + p[{step % 4}];\n" for step in range(150))
    calls = "".join(f"x = big(a, x, {n});" for n in (1, 2, 3, 200))
    source = f"""int big(global int *p, int x, int n) {{\n{body} return x; }}
    kernel void k(global int *a) {{ int x = 0; {calls} if (x) a[4] = x; }}"""
    run = counted(source, 1, 1, ones(5, "i4"), warp=32)
    assert run.kernel.counts.memory == {"global": words(1 + 2 + 3 + 150, 1)}


def test_a_launch_that_crashes_is_not_counted():
    source = "kernel void k(global int *a) { *(global int *)(ulong)a[0] = 1; }"
    run = counted(source, 1, 1, ones(1, "i4"))
    assert run.findings
    assert run.kernel.counts is None
    assert any("not counted" in note.text for note in run.profile.notes)


def test_instructions_are_counted_for_each_launch_beside_the_checks():
    settings = Settings(plugin=OclgrindPlugin(occurrences=1, instruction_counts=True))
    run = observe(settings, SAXPY, 16, 4, ones(12), ones(16), 2.0, launches=2)
    assert [sum(f.count for f in run.findings if f.kind == "out-of-bounds-read")] == [8]
    first, second = run.messages
    assert first == second
    assert first.counts == {
        "getelementptr": 48,
        "load global": 32,
        **dict.fromkeys(("call _Z13get_global_idj()", "call llvm.fmuladd.f32()"), 16),
        **dict.fromkeys(("store global", "ret"), 16),
    }
    assert first.bytes == {"load global": 128, "store global": 64}


def test_a_second_run_that_waits_for_the_host_is_given_up(monkeypatch):
    monkeypatch.setattr(replay, "_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(replay, "_TIMEOUT_FACTOR", 0)
    source = "kernel void k(volatile global int *flag) { flag[0] = 1; while (!flag[1]) {} }"
    flags = Buffer(np.zeros(2, "i4"))

    def answer():
        while not flags.array[0]:
            time.sleep(0.01)
        flags.storage.view(4, 1)[0] = 1

    threading.Thread(target=answer, daemon=True).start()
    run = counted(source, 1, 1, flags, launches=2)
    assert (run.findings, run.kernel.launches, run.kernel.counted_launches) == ([], 2, 1)
