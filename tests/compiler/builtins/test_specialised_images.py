"""A form that knows its images' formats and its samplers behaves as the general one does."""

import math
from pathlib import Path

import numpy as np
import pytest
from compiler.builtins.pictures import ADDRESSING, LINEAR, NEAREST, NORMALISED, Picture

from clscope.compiler.backend import KernelBuild
from clscope.compiler.build import build
from clscope.compiler.builtins.pixels import PIXEL_SIZES
from clscope.compiler.variant import ImageFormat, Variant
from clscope.executor.engine import Executor
from clscope.executor.launch import BufferArgument, ImageLayout, Launch
from clscope.executor.memory import Storage
from clscope.settings import ALL_CHECKS, Settings

R, RG, RGB, RGBA, BGRA, LUMINANCE, SRGBA = 0x10B0, 0x10B2, 0x10B4, 0x10B5, 0x10B6, 0x10B9, 0x10C1
UNORM_INT8, UNORM_INT16, SHORT_565, HALF_FLOAT, FLOAT = 0x10D2, 0x10D3, 0x10D4, 0x10DD, 0x10DE
FORMATS = [
    *((order, UNORM_INT8) for order in (R, RG, BGRA, SRGBA)),
    *((RGBA, type_) for type_ in (HALF_FLOAT, FLOAT)),
    (RGB, SHORT_565),
    (LUMINANCE, UNORM_INT16),
]
EXTENTS = (8, 4)
COUNT = math.prod(EXTENTS)
RESAMPLE = """kernel void test(image2d_t in, write_only image2d_t out, sampler_t s) {
    int i = get_global_id(0);
    float4 colour = read_imagef(in, s, (float2)(i % 8, i / 8) * 1.25f - 0.625f);
    write_imagef(out, (int2)(i % 8, i / 8), colour);
}"""


class Device:
    """Keeps its program, its forms and its jobs from one launch to the next."""

    def __init__(self, source, policy):
        settings = Settings(checks=ALL_CHECKS, specialise=policy, threads=1)
        self.findings = []
        self.executor = Executor(settings, self.findings.append)
        self.program = build(source.encode(), "-cl-std=CL2.0", Path.cwd(), settings)

    def run(self, *arguments):
        """The contents of the images afterwards, and the findings."""
        self.findings.clear()
        given = tuple(a.to_bytes(8, "little") if isinstance(a, int) else a for a in arguments)
        kernel = self.program.kernels["test"]
        self.executor.run(Launch(self.program, kernel, given, (COUNT,), (8,), (0,)))
        images = [a for a in arguments if isinstance(a, BufferArgument)]
        contents = [bytes(image.storage.view(0, image.size)) for image in images]
        return contents, sorted((f.kind, f.stack[0].line, f.message) for f in self.findings)


def image(format_, *, unset_rows=0):
    size = COUNT * PIXEL_SIZES[format_]
    # No byte is so large that it would make a NaN of a half or a float.
    data = np.random.default_rng(1).integers(0, 0x40, size, np.uint8).tobytes()
    layout = ImageLayout(**Picture("image2d_t", EXTENTS, *format_, data).layout)
    storage = Storage(size, initialized=not unset_rows)
    storage.view(0, size)[:] = data
    if unset_rows:
        storage.mark_initialized(0, size - unset_rows * layout.row_pitch)
    return BufferArgument(storage, 0, size, image=layout)


def both_forms(source):
    return Device(source, "never"), Device(source, "always")


def test_one_kernel_takes_one_format_after_another():
    general, specialised = both_forms(RESAMPLE)
    for source, target in zip(FORMATS, FORMATS[1:] + FORMATS[:1], strict=True):
        sampler = ADDRESSING["CLAMP"] | LINEAR
        expected = general.run(image(source), image(target), sampler)
        assert specialised.run(image(source), image(target), sampler) == expected
        assert expected[1] == []


def test_a_new_sampler_takes_effect_on_the_same_images():
    samplers = [
        ADDRESSING["CLAMP"] | NEAREST,
        ADDRESSING["CLAMP_TO_EDGE"] | LINEAR,
        ADDRESSING["REPEAT"] | LINEAR | NORMALISED,
        ADDRESSING["MIRRORED_REPEAT"] | NEAREST | NORMALISED,
    ]
    results = []
    for device in both_forms(RESAMPLE):
        images = image((RGBA, UNORM_INT8)), image((RGBA, UNORM_INT8))
        results.append([device.run(*images, sampler)[0][1] for sampler in samplers * 2])
    assert results[0] == results[1]
    assert len(set(results[0])) == len(samplers)


@pytest.mark.parametrize("format_", [(R, UNORM_INT8), (RGBA, UNORM_INT8), (RGBA, FLOAT)])
def test_the_same_faults_are_found(format_):
    source = """kernel void test(image2d_t in, write_only image2d_t out, read_write image2d_t both,
                                 sampler_t s) {
        int2 at = (int2)(get_global_id(0) % 8, get_global_id(0) / 8);
        float4 inside = read_imagef(in, s, convert_float2(at) + 0.75f);
        float4 beyond = read_imagef(in, s, (int2)(at.x + 1, 0));
        write_imagef(out, at, inside);
        write_imagef(both, at + (int2)(0, 1), beyond + read_imagef(both, at));
    }"""
    general, specialised = (
        device.run(image(format_, unset_rows=1), image(format_), image(format_), LINEAR)[1]
        for device in both_forms(source)
    )
    assert specialised == general
    assert [finding[:2] for finding in general] == [
        ("data-race", 7),
        ("image-mismatch", 5),
        ("out-of-bounds-read", 5),
        ("out-of-bounds-write", 7),
        ("uninitialized", 6),
    ]


@pytest.mark.parametrize("second", [(RGBA, UNORM_INT8), (R, FLOAT)])
def test_a_read_that_is_not_inlined_serves_two_images(second):
    reads = " + ".join(f"read_imagef({name}, s, at + {k})" for name in "ab" for k in range(30))
    source = f"""kernel void test(image2d_t a, image2d_t b, write_only image2d_t out,
                                  sampler_t s) {{
        int2 at = (int2)(get_global_id(0) % 8, get_global_id(0) / 8);
        write_imagef(out, at, {reads});
    }}"""
    sampler = ADDRESSING["CLAMP_TO_EDGE"] | NEAREST
    general, specialised = (
        device.run(image((RGBA, UNORM_INT8)), image(second), image((RGBA, FLOAT)), sampler)
        for device in both_forms(source)
    )
    assert specialised == general


def test_only_the_accesses_of_the_known_pixel_sizes_are_left():
    formats = ((0, ImageFormat(RG, UNORM_INT8)), (1, ImageFormat(RGBA, FLOAT)))
    variant = Variant(image_formats=formats, samplers=((2, NEAREST),))
    program = Device(RESAMPLE, "always").program
    kernel = KernelBuild(program, "test", variant).run(through="specialise-images").unit.entry
    accesses = [
        (each.op, each.type.size if each.op == "load" else each.operands[0].type.size)
        for each in kernel.instructions()
        if each.op in ("load", "store", "switch")
    ]
    assert accesses == [("load", 2), ("store", 16)]
