"""The check `numerics`: NaNs, signed overflow, and the domains of builtins."""

import numpy as np
import pytest
from support.kernels import FORMS, run_kernel
from support.marked import expected_of, found_in

from clscope.settings import ALL_CHECKS

CHECKS = (*ALL_CHECKS, "numerics")
NUMBERS = np.array([0, -4, np.inf, np.nan, 3e38], "f4")

SCALARS = """
float root(float x) {
    return sqrt(x); // sqrt(-4.0)
}
kernel void k(global float *all, global const float *in, global int *whole)
{
    local float shared[8];
    int i = get_global_id(0), l = get_local_id(0);
    global float *out = all + 32 * i;
    float zero = in[0], minus = in[1], inf = in[2], nan = in[3], huge = in[4];
    out[0] = 2 * root(minus) + 1;
    out[1] = zero / zero; // 0.0 / 0.0
    out[2] = inf - inf; // INFINITY - INFINITY
    out[3] = inf * zero + 1; // INFINITY * 0.0 + 1.0
    out[4] = exp(log(minus)); // log(-4.0)
    out[5] = acos((double)minus); // acos(-4.0)
    out[6] = nan * 2 + sqrt(nan) + NAN;
    out[7] = 1 / zero + huge * huge;
    out[8] = fmax(sqrt(minus * 2), 0) + clamp(sqrt(minus * 3), 0.0f, 1.0f);
    float tested = sqrt(minus * 4);
    out[9] = isnan(tested) ? 0 : tested;
    out[10] = sqrt(minus * 5) > 1;
    float kept[2] = {0, 0};
    kept[i & 1] = fmod(minus, zero); // fmod(-4.0, 0.0)
    out[11] = kept[i & 1];
    shared[l] = asin(minus); // asin(-4.0)
    barrier(CLK_LOCAL_MEM_FENCE);
    out[12] = shared[7 - l];
    whole[i] = as_int(pow(minus, 0.5f)); // pow(-4.0, 0.5)
    out[13] = pow(sqrt(minus * 6), zero);
    out[14] = mix(1.0f, 2.0f, minus); // mix(1.0, 2.0, -4.0)
    out[15] = clamp(zero, 1.0f, minus); // clamp(0.0, 1.0, -4.0)
    out[16] = smoothstep(zero, zero, 1.0f); // smoothstep(0.0, 0.0, 1.0)
    out[17] = max(inf, zero); // max(INFINITY, 0.0)
    out[18] = half_powr(minus, 2.0f); // half_powr(-4.0, 2.0)
    out[19] = half_sin(huge); // half_sin(3e+38)
    out[20] = fast_normalize(huge); // fast_normalize(3e+38)
    out[21] = select(0.0f, native_powr(minus, 2.0f), minus > 0) + mix(1.0f, 2.0f, zero);
    int large = (1 << 23) + (int)zero;
    out[22] = mad24(large, 1, 0); // mad24(8388608, 1, 0)
    out[23] = mul24(-large, 1) + mul24((uint)large, 2u) + clamp(1u, 2u, -(uint)large);
    out[24] = mul24(2u, (uint)-large); // mul24(2, 4286578688)
    out[25] = clamp(1, 2, -large); // clamp(1, 2, -8388608)
    int most = INT_MAX, unused = large * large;
    out[26] = most + 1; // 2147483647 + 1
    out[27] = (-most - 1) / ((int)zero - 1); // -2147483648 / -1
    out[28] = -(LONG_MIN + (long)zero); // 0 - -9223372036854775808
    out[29] = (uint)large * (uint)large + (large << 12) + (short)large * 2;
}
"""
VECTORS = """
kernel void k(global float4 *out, global const float *in, global half *halves)
{
    float4 x = (float4)(4, in[1], 9, in[0]);
    out[0] = sqrt(x); // sqrt(-4.0)
    out[1].xy = log(x).xz;
    out[2] = x > 0 ? rsqrt(x * 2) : 0;
    out[3] = fmin(x / x, 1);
    out[4].x = dot(sqrt(x * 3), x); // sqrt(-12.0)
    vstore_half4(sqrt(x * 4), 0, halves); // sqrt(-16.0)
    float4 cosine;
    out[5] = sincos(x * in[2], &cosine).x; // sin(INFINITY)
    out[6] = clamp(x, 0.0f, in[1]); // clamp(4.0, 0.0, -4.0)
    out[7] = native_powr(x, 2).xzwx;
}
"""
FINITE = """
kernel void k(global float *out, global const float *in)
{
    float zero = in[0], inf = in[2], huge = in[4];
    out[0] = 1 / zero; // 1.0 / 0.0
    out[1] = huge * huge; // 3e+38 * 3e+38
    out[2] = exp(huge); // exp(3e+38)
    out[3] = inf + 1;
    out[4] = fmin(2 / zero, 1);
    float ratio = zero / zero; // 0.0 / 0.0
    out[5] = ratio != ratio ? 0 : 1;
    out[6] = isinf(log(zero)); // log(0.0)
}
"""


def operation(finding):
    assert finding.severity == "warning"
    return finding.details["operation"]


@pytest.mark.parametrize("form", FORMS)
def test_scalars(form):
    buffers = np.zeros(512, "f4"), NUMBERS, np.zeros(16, "i4")
    run = run_kernel(SCALARS, 16, 8, *buffers, checks=CHECKS, **FORMS[form])
    assert found_in(run, operation) == expected_of(SCALARS)
    kinds = [finding.kind for finding in sorted(run.findings, key=lambda f: f.stack[0].line)]
    assert kinds == ["not-a-number"] * 9 + ["builtin-domain"] * 10 + ["signed-overflow"] * 3
    (root,) = (finding for finding in run.findings if finding.stack[0].function == "root")
    assert "out[0]" in root.stack[1].text and "out[0]" in root.other_stack[0].text


def test_nothing_is_found_unless_the_check_is_named():
    buffers = np.zeros(512, "f4"), NUMBERS, np.zeros(16, "i4")
    assert run_kernel(SCALARS, 16, 8, *buffers, specialise="draft").findings == []


@pytest.mark.parametrize("form", ["general", "debug"])
def test_vectors(form):
    buffers = np.zeros(32, "f4"), NUMBERS, np.zeros(4, "f2")
    run = run_kernel(VECTORS, 1, 1, *buffers, checks=CHECKS, **FORMS[form])
    assert found_in(run, operation) == expected_of(VECTORS)


@pytest.mark.parametrize(
    ("option", "form"),
    [("-cl-finite-math-only", "debug"), ("-cl-fast-relaxed-math", "specialised")],
)
def test_finite_maths_rules_out_infinities_too(option, form):
    buffers = np.zeros(8, "f4"), NUMBERS
    run = run_kernel(FINITE, 1, 1, *buffers, options=option, checks=CHECKS, **FORMS[form])
    assert found_in(run, operation) == expected_of(FINITE)


@pytest.mark.parametrize("form", ["general", "specialised", "audited"])
def test_overflow_is_counted_as_exact_arithmetic_has_it(form):
    source = """kernel void k(global long *out, global int *a, global long *b, int step) {
        int i = get_global_id(0), j = i ^ 1;
        out[i] = a[i] + a[j];
        out[i] ^= a[i] - a[j];
        out[i] ^= a[i] * a[j];
        out[i] ^= b[i] + b[j];
        out[i] ^= b[i] - b[j];
        out[i] ^= b[i] * b[j];
        if (i * step != 1) out[i] ^= 1;
        if (i * (step >> 8) != 1) out[i] ^= 2; }"""
    rng, ids, step, expected = np.random.default_rng(3), np.arange(256), 1 << 24, {}
    a, b = (
        rng.integers(-(2**bits), 2**bits, 256, type)
        >> rng.choice([0, 0, bits // 2], 256).astype(type)
        for bits, type in ((31, "i4"), (63, "i8"))
    )
    exact = [
        (op(x.astype(object), x[ids ^ 1].astype(object)), x.dtype)
        for x in (a, b)
        for op in (np.add, np.subtract, np.multiply)
    ]
    for line, (results, type) in enumerate([*exact, (ids * step, a.dtype)], 3):
        expected[line] = sum(not np.iinfo(type).min <= x <= np.iinfo(type).max for x in results)
    run = run_kernel(source, 256, 64, np.zeros(256, "i8"), a, b, step, checks=CHECKS, **FORMS[form])
    assert found_in(run, lambda finding: finding.count) == expected


def test_watching_a_product_does_not_change_how_it_is_rounded():
    source = """kernel void k(global float *x) {
        int i = get_global_id(0);
        float square = x[i] * x[i];
        x[i] = square - 1; }"""
    numbers = 1 + np.random.default_rng(5).random(64, "f4") / 64
    plain, watched = (
        run_kernel(source, 64, 64, numbers, options="-cl-fast-relaxed-math", checks=checks)
        for checks in ((), CHECKS)
    )
    assert plain.arrays[0].tobytes() == watched.arrays[0].tobytes()


def test_a_nan_from_a_skipped_read_is_no_second_finding():
    source = "kernel void k(global float *x) { x[0] = x[8] / x[9]; }"
    run = run_kernel(source, 1, 1, np.ones(4, "f4"), checks=CHECKS)
    assert set(run.kinds) == {"out-of-bounds-read"}


def test_an_array_in_registers_keeps_its_taints_across_barriers():
    source = """kernel void k(global float *x) {
        int i = get_global_id(0);
        float sums[2] = {0, 0};
        for (int turn = 0; turn < 3; turn++) {
            for (int n = 0; n < 2; n++) sums[n] += sqrt(x[i] + turn + n);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        x[i] = sums[0] + sums[1]; }"""
    numbers = np.where(np.arange(64) % 16 == 5, -0.5, 1).astype("f4")
    run = run_kernel(source, 64, 32, numbers, checks=CHECKS, **FORMS["specialised"])
    assert found_in(run, lambda f: (f.count, f.work_item.global_id)) == {5: (4, (5,))}


@pytest.mark.parametrize("form", ["general", "specialised"])
def test_a_chain_of_products_is_watched_under_relaxed_maths(form):
    source = "kernel void k(global float *x) { x[0] = x[0] * x[1] * x[2] * x[3] + (int)x[1]; }"
    numbers, options = np.array([2, 3, 4, 5], "f4"), "-cl-fast-relaxed-math"
    run = run_kernel(source, 1, 1, numbers, options=options, checks=CHECKS, **FORMS[form])
    assert (run.kinds, run.arrays[0][0]) == ([], 123)
