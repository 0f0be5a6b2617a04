"""A real number that its integer type cannot hold is reported once the result is used."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest
from support.kernels import DTYPES, FORMS, Buffer, argument_of, run_kernel
from support.marked import expected_of, found_in

from clscope.compiler.backend import KernelBuild
from clscope.compiler.build import build
from clscope.compiler.targets.cpu.codegen import clang_arguments
from clscope.compiler.variant import LaunchShape, Variant
from clscope.executor.engine import Executor
from clscope.executor.launch import Launch
from clscope.settings import Settings
from clscope.toolchain import tools

TARGETS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
ROUNDINGS = {"cast": np.trunc, "": np.trunc, "_rte": np.rint, "_rtp": np.ceil, "_rtn": np.floor}
ITEMS = 64


def near_limits(target, dtype, rng):
    """Numbers on both sides of each limit, and the special ones."""
    limits = np.iinfo(DTYPES[target])
    steps = (-1, -0.5, 0, 0.5, 1)
    with np.errstate(over="ignore"):
        edges = np.array([e + step for e in (limits.min, limits.max) for step in steps], dtype)
        around = [np.nextafter(edges, np.array(side, dtype)) for side in (-np.inf, np.inf)]
    pool = np.concatenate([edges, *around, np.array([np.nan, np.inf, -np.inf, -0.0], dtype)])
    return rng.permutation(np.concatenate([pool, rng.choice(pool, ITEMS - len(pool))]))


@pytest.mark.parametrize(
    ("source", "form"), [("half", "general"), ("float", "specialised"), ("double", "specialised")]
)
def test_exactly_the_numbers_that_do_not_fit_are_counted(source, form):
    rng, lines, inputs, expected = np.random.default_rng(7), [], [], {}
    for row, (target, mode) in enumerate(itertools.product(TARGETS, ROUNDINGS)):
        function = f"({target})" if mode == "cast" else f"convert_{target}{mode}"
        lines.append(f"out[{row * ITEMS} + i] = {function}(in[{row * ITEMS} + i]);")
        inputs.append(near_limits(target, DTYPES[source], rng))
        limits, whole = np.iinfo(DTYPES[target]), ROUNDINGS[mode](inputs[-1]).tolist()
        misfits = [not (math.isfinite(x) and limits.min <= int(x) <= limits.max) for x in whole]
        expected[row + 3] = sum(misfits), misfits.index(True)
    kernel = "\n".join(
        [
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable",
            f"kernel void k(global long *out, global {source} *in) {{ int i = get_global_id(0);",
            *lines,
            "}",
        ]
    )
    data = np.concatenate(inputs)
    run = run_kernel(kernel, ITEMS, 32, np.zeros(len(data), "i8"), data, **FORMS[form])
    assert found_in(run, lambda f: (f.count, f.work_item.global_id[0])) == expected


SCALARS = """
typedef struct { int first; uchar second; } Pair;
int helper(float x) {
    return x; // warning store
}
void put(int *place, int value) { *place = value; }
int ignores(int unused, int other) { return other; }
kernel void k(global int *all, global const float *in, global Pair *pairs, global const int *table)
{
    local int shared[8], counter;
    int l = get_local_id(0), i = get_global_id(0);
    global int *out = all + 32 * i;
    float big = in[0], nan = in[1], small = in[2];
    out[0] = (int)big; // warning store
    out[1] = table[(uchar)(big * 1e-17f)]; // error address
    if ((int)nan == 3) out[2] = 1; // error branch
    for (int k = 0; k < convert_int(-big); k++) out[2] = k; // error branch
    out[3] = table[clamp((int)floor(big * 2), 0, 7)]; // warning address
    int bin = big * 3; // warning branch
    if (bin >= 0 && bin < 8) out[4] = table[bin];
    out[5] = table[(int)(big * 4) & 7]; // warning address
    int early = big * 5;
    out[6] = big < 100 ? early : 0;
    out[7] = select(0, (int)(big * 6), big < 100);
    out[8] = (int)(big * 7) & -(big < 100);
    out[9] = convert_int_sat(big) + convert_uchar_sat_rte(nan) + (uint)small + (uchar)small;
    out[10] = convert_uint_rtn(small); // warning store
    out[11] = helper(big) + 1;
    out[12] = ignores(big * 8, 1);
    int kept[4] = {0}, lost[4] = {0};
    put(&kept[i & 3], big * 9); // warning store
    out[13] = kept[i & 3];
    lost[i & 3] = big * 10;
    out[14] = lost[(i + 1) & 3];
    lost[i & 3] = 1;
    out[15] = lost[i & 3];
    Pair pair = {1, big * 11}; // warning store
    pairs[i] = pair;
    shared[l] = l == 5 ? (int)(big * 12) : 0; // warning store
    if (l == 0) counter = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[16] = shared[7 - l];
    atomic_add(&counter, (int)(big * 13)); // warning store
    barrier(CLK_LOCAL_MEM_FENCE);
    out[17] = counter;
    out[18] = as_int((float)(short)(big * 14) / 2); // warning store
    out[19] = (int)1e20f; // warning store
    out[20] = (int)2.5f;
}
"""
VECTORS = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global int4 *all, global const float4 *in, global half *halves)
{
    global int4 *out = all + 16 * get_global_id(0);
    float4 x = in[0];
    out[0] = convert_int4(x); // warning store
    out[1].xy = convert_int4(x * 2).yw;
    out[2] = x < 100 ? convert_int4(x * 3) : 0;
    out[3] = bitselect((int4)0, convert_int4(x * 4), x < 100);
    out[4] = shuffle(convert_int4(x * 5), (uint4)(0, 1, 3, 3));
    out[5] = shuffle(convert_int4(x * 6), (uint4)(0, 1, 2, 3)); // warning store
    out[6].x = as_int(convert_uchar4(x * 7)); // warning store
    out[7].x = as_short2(convert_uchar4(x * 8)).x;
    if (any(convert_long3(x.xyz * 9) == 5)) out[8] = 0; // error branch
    out[9].xy = convert_int2(convert_char2(convert_half2(x.xy * 100))); // warning store
    out[10] = work_group_broadcast((int)(x.z * 10), 1); // warning store
    out[11] = work_group_broadcast(get_local_id(0) == 1 ? 0 : (int)(x.z * 11), 1);
    vstore_half4(x, get_global_id(0), halves);
    local int tile[8];
    tile[get_local_id(0)] = x.z * 12; // warning store
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copy = async_work_group_copy((global int *)(all + 256 + 2 * get_group_id(0)), tile, 8, 0);
    wait_group_events(1, &copy);
}
"""


def severity_and_use(finding):
    assert finding.kind == "conversion-overflow"
    return f"{finding.severity} {finding.details['use']}"


@pytest.mark.parametrize("form", [*FORMS, "draft"])
def test_scalars_are_followed_to_their_use(form):
    numbers = np.array([1e20, np.nan, -0.5], "f4")
    buffers = np.zeros(512, "i4"), numbers, np.zeros(32, "i4"), np.zeros(256, "i4")
    run = run_kernel(SCALARS, 16, 8, *buffers, **FORMS.get(form, {"specialise": form}))
    assert found_in(run, severity_and_use) == expected_of(SCALARS)
    (shared,) = (finding for finding in run.findings if "shared[l]" in finding.stack[0].text)
    assert (shared.work_item.local_id, shared.other_work_item.local_id) == ((5,), (2,))


@pytest.mark.parametrize("form", ["specialised", "debug"])
def test_lanes_are_followed_one_by_one(form):
    buffers = np.zeros(1040, "i4"), np.array([1, 2, 1e20, 4], "f4"), np.zeros(64, "f2")
    run = run_kernel(VECTORS, 16, 8, *buffers, options="-cl-std=CL2.0", **FORMS[form])
    assert found_in(run, severity_and_use) == expected_of(VECTORS)
    assert run.findings[0].label == "in lane 2, 1e+20 is outside -2147483648 to 2147483647"


def test_what_x86_is_said_to_give_is_what_this_processor_gives():
    source = """kernel void k(global long *out, global float *in) {
        out[0] = (int)in[0];
        out[1] = (uchar)in[1];
        out[2] = (short)in[2];
        out[3] = (long)in[3]; }"""
    numbers = np.array([3e9, 300.7, -40000, np.nan], "f4")
    run = run_kernel(source, 1, 1, np.zeros(4, "i8"), numbers, debug=True)
    assert [finding.details["x86"] for finding in run.findings] == run.arrays[0].tolist()
    assert [finding.details["gpu"] for finding in run.findings] == [2**31 - 1, 255, -32768, 0]


SCALE = """kernel void k(global int *out, global const float *in, global const int *to) {
    int i = get_global_id(0);
    out[INDEX] = in[i] * 2; }"""


def test_the_loop_over_work_items_is_still_vectorised():
    program = build(SCALE.encode(), "-DINDEX=i", Path.cwd(), Settings())
    sizes = (4096,) * 3
    shape = LaunchShape((1024, 1, 1), (64, 1, 1), (0, 0, 0), sizes, sizes, (None,) * 3)
    variant = Variant(("memory", "races", "values", "numerics"), local_size=(64, 1, 1))
    ir = KernelBuild(program, "k", variant, shape).ir
    haswell = clang_arguments(True, ("-target", "x86_64-linux-gnu", "-march=haswell"))
    optimised = tools.checked_clang([*haswell, "-S", "-emit-llvm", "-o", "-"], stdin=ir.encode())
    assert re.search(rb"fptosi <\d+ x float>", optimised.stdout)


@pytest.mark.parametrize("index", ["to[i]", "atomic_inc((global int *)to + 64)"])
def test_a_warning_is_given_once_and_does_not_cost_the_race_filter(index):
    settings, findings = Settings(specialise="always"), []
    program = build(SCALE.encode(), f"'-DINDEX={index}'", Path.cwd(), settings)
    held = [
        Buffer(a)
        for a in (np.zeros(64, "i4"), np.full(64, 1e20, "f4"), np.arange(65, dtype="i4") % 64)
    ]
    launch = Launch(
        program, program.kernels["k"], tuple(map(argument_of, held)), (64,), (16,), (0,)
    )
    executor = Executor(settings, findings.append)
    executor.run(launch)
    assert [(finding.kind, finding.count) for finding in findings] == [("conversion-overflow", 64)]
    jobs = executor.jobs_for(launch, True)
    assert jobs.forms.false_suspicions == 0 and jobs.find(launch).is_trial


def test_a_launch_that_is_stopped_still_names_the_conversion():
    source = """kernel void k(global int *out, float bound) {
        ulong n = convert_ulong(bound), x = get_global_id(0);
        for (ulong k = 0; k < n; k++) x = x * x + k;
        out[get_global_id(0)] = x; }"""
    run = run_kernel(
        source, 8, 8, np.zeros(8, "i4"), np.inf, specialise="always", kernel_timeout=0.05
    )
    assert set(run.kinds) == {"conversion-overflow", "timeout"}
