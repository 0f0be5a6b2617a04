"""An image function must fit the image's channel type, and its sampler the coordinates."""

import itertools
from pathlib import Path

import pytest
from support.kernels import FORMS

from clscope.compiler.build import build
from clscope.executor.engine import Executor
from clscope.executor.launch import BufferArgument, ImageLayout, Launch
from clscope.executor.memory import Storage
from clscope.settings import ALL_CHECKS, Settings

RED, RGBA = 0x10B0, 0x10B5
UNORM_INT8, SIGNED_INT8, UNSIGNED_INT8, HALF_FLOAT, FLOAT = 0x10D2, 0x10D7, 0x10DA, 0x10DD, 0x10DE
ALLOWED = {UNORM_INT8: "f h", SIGNED_INT8: "i", UNSIGNED_INT8: "ui", HALF_FLOAT: "f h", FLOAT: "f"}
"""From the specification's tables of the image functions."""
NORMALISED, CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED, NEAREST, LINEAR = 1, 2, 4, 6, 8, 0x10, 0x20


def image(type, order=RGBA):
    return BufferArgument(
        Storage(256, initialized=True), 0, 256, image=ImageLayout(4, 4, 1, 1, 64, 256, order, type)
    )


def runner(source, **options):
    """Gives a function that launches the kernel, and returns the findings."""
    settings, findings = Settings(**options), []
    program = build(source.encode(), "-cl-std=CL2.0", Path.cwd(), settings)
    executor = Executor(settings, findings.append)

    def run(*arguments):
        findings.clear()
        given = tuple(a.to_bytes(8, "little") if isinstance(a, int) else a for a in arguments)
        executor.run(Launch(program, program.kernels["k"], given, (1,), (1,), (0,)))
        return findings

    return run


TYPES = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(read_only image2d_t in, write_only image1d_t out) {
    write_imagef(out, 0, read_imagef(in, (int2)0));
    write_imageh(out, 1, read_imageh(in, (int2)0));
    write_imagei(out, 2, read_imagei(in, (int2)0));
    write_imageui(out, 3, read_imageui(in, (int2)0));
}"""


@pytest.mark.parametrize(("form", "types"), [("debug", ALLOWED), ("specialised", [UNSIGNED_INT8])])
def test_channel_types(form, types):
    run = runner(TYPES, **FORMS[form])
    for type in types:
        found = {
            (f.kind, f.message.split()[0], f.object.name) for f in run(image(type), image(type))
        }
        assert found == {
            ("image-mismatch", f"{action}_image{suffix}", name)
            for suffix in {"f", "h", "i", "ui"} - set(ALLOWED[type].split())
            for action, name in (("read", "in"), ("write", "out"))
        }


def test_samplers():
    source = """kernel void k(image2d_t reals, image2d_t integers, sampler_t s) {
        read_imagef(reals, s, (float2)0.5f);
        read_imagef(reals, s, (int2)0);
        read_imageui(integers, s, (float2)0.5f);
        read_imageui(integers, s, (int2)0); }"""
    run, images = runner(source, specialise="draft"), (image(FLOAT), image(UNSIGNED_INT8))
    modes = (0, CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED)
    for normalised, mode, filter in itertools.product((0, NORMALISED), modes, (NEAREST, LINEAR)):
        repeats = mode in (REPEAT, MIRRORED)
        for_reals = normalised or not repeats
        for_integers = not normalised and not repeats and filter == NEAREST
        allowed = {
            2: for_reals,
            3: for_integers,
            4: for_reals and filter == NEAREST,
            5: for_integers,
        }
        lines = {finding.stack[0].line for finding in run(*images, normalised | mode | filter)}
        assert lines == {line for line, is_allowed in allowed.items() if not is_allowed}


@pytest.mark.parametrize("form", ["specialised", "debug"])
def test_a_tainted_coordinate_and_a_nan_in_a_stored_channel_are_warnings(form):
    source = """kernel void k(image2d_t in, write_only image2d_t red, write_only image2d_t all) {
        const sampler_t s = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        float4 zero = read_imagef(in, (int2)0);
        zero += read_imagef(in, s, (int2)((int)(zero.x + 1e20f), 0));
        write_imagef(red, (int2)0, (float4)(1, zero.yzw / zero.yzw));
        write_imagef(all, (int2)0, (float4)(1, 1, 1, sqrt(zero.w - 1))); }"""
    run = runner(source, checks=(*ALL_CHECKS, "numerics"), **FORMS[form])
    findings = run(image(FLOAT), image(FLOAT, RED), image(UNORM_INT8))
    assert [(f.kind, f.severity, f.stack[0].line, f.details["use"]) for f in findings] == [
        ("conversion-overflow", "warning", 4, "coordinate"),
        ("not-a-number", "warning", 6, "store"),
    ]
