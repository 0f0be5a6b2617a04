"""Builtins under the checks: their faults are found at the caller's line, and nothing else is."""

import numpy as np
import pytest
from compiler.builtins.pictures import ADDRESSING, LINEAR, NEAREST, Picture
from compiler.builtins.running import check_kernel

R, RGBA, UNORM_INT8, HALF_FLOAT, FLOAT = 0x10B0, 0x10B5, 0x10D2, 0x10DD, 0x10DE
ONES = Picture("image2d_t", (4, 4), R, FLOAT, np.ones(16, np.float32).tobytes())


def faults(findings):
    return sorted({(finding.kind, finding.stack[0].line) for finding in findings})


def test_faults_through_pointers_are_reported_at_the_call():
    source = """kernel void test(global half *halves, global float *floats) {
        floats[0] = vload_half4(1, halves).x;
        vstorea_half2_rtz((float2)1, 3, halves);
        floats[1] = sincos(1.0f, floats + 4);
        floats[2] = vloada_half2(0, halves + 1).x;
    }"""
    _, findings = check_kernel(source, [bytes(14), bytes(16)], 1)
    assert faults(findings) == [
        ("misaligned-access", 5),
        ("out-of-bounds-read", 2),
        ("out-of-bounds-write", 3),
        ("out-of-bounds-write", 4),
    ]


def test_three_halves_fit_exactly_and_second_results_count_as_initialized():
    source = """kernel void test(global half *halves, global float *floats) {
        vstorea_half3(vloada_half3(0, halves) + vload_half3(1, halves + 1), 1, halves);
        float whole, cosine;
        int exponent, quotient, sign;
        fract(floats[0], &whole), sincos(floats[0], &cosine), frexp(floats[0], &exponent);
        remquo(floats[0], 2, &quotient), lgamma_r(floats[0], &sign);
        if (whole + cosine + exponent + quotient + sign == 1) floats[0] = 1;
    }"""
    for language in ("CL1.2", "CL2.0"):
        (_, floats), findings = check_kernel(
            source, [bytes(14), bytes(4)], 1, f"-cl-std={language}"
        )
        assert (findings, floats) == ([], np.float32(1).tobytes())


def test_only_undefined_image_coordinates_are_faults():
    source = """kernel void test(image2d_t in, write_only image2d_t out, sampler_t s,
                                 global float4 *at) {
        at[0] = read_imagef(in, s, at[0].xy);
        at[1] = read_imagef(in, convert_int2(at[1].xy));
        write_imagef(out, convert_int2(at[2].xy), 5);
    }"""

    def run(sampler, *points):
        at = np.pad(np.float32(points), ((0, 0), (0, 2))).tobytes()
        (_, written, _, colours), findings = check_kernel(source, [ONES, ONES, sampler, at], 1)
        return faults(findings), np.frombuffer(colours, "f4")[0], written != ONES.data

    none, clamp = ADDRESSING["NONE"], ADDRESSING["CLAMP"]
    assert run(none | LINEAR, (0.1, 3.9), (3, 3), (3, 3)) == ([], pytest.approx(1), True)
    assert run(clamp | NEAREST, (-5, 9), (0, 0), (0, 0)) == ([], 0, True)
    outside = [("out-of-bounds-read", 3), ("out-of-bounds-read", 4), ("out-of-bounds-write", 5)]
    assert run(none | NEAREST, (4, 0), (-1, 1), (4, 0)) == (outside, 0, False)


@pytest.mark.parametrize(("type_", "size"), [(FLOAT, 4), (HALF_FLOAT, 2), (UNORM_INT8, 1)])
def test_only_the_lanes_that_an_image_uses_need_be_initialized(type_, size):
    source = """kernel void test(write_only image3d_t red, write_only image3d_t all) {
        int4 at;
        float4 colour;
        at.xyz = 0, colour.x = 1;
        write_imagef(red, at, colour);
        write_imagef(all, at, colour);
    }"""
    pictures = [
        Picture("image3d_t", (1, 1, 2), order, type_, bytes(2 * channels * size))
        for order, channels in ((R, 1), (RGBA, 4))
    ]
    assert faults(check_kernel(source, pictures, 1)[1]) == [("uninitialized", 6)]


def test_functions_named_after_libms_do_not_capture_builtins():
    source = """
        float powf(float x, float y) { return pow(x, y) + 1; }
        float erff(float x) { return erf(x) + 1; }
        kernel void test(global float *v) { v[0] = powf(v[0], v[1]) + erff(v[2]); }"""
    for options in ("", "-cl-opt-disable"):
        (values,), findings = check_kernel(source, [np.float32([2, 3, 0]).tobytes()], 1, options)
        assert (findings, np.frombuffer(values, "f4")[0]) == ([], 10)
