import itertools
import math

import numpy as np
import pytest
from compiler.builtins.pictures import (
    ADDRESSING,
    LINEAR,
    NEAREST,
    NORMALISED,
    SHAPES,
    Picture,
    run_on_pocl,
)
from compiler.builtins.running import run_kernel

from clscope.compiler.builtins.pixels import PIXEL_SIZES

R, A, RG, RA, RGB, RGBA, BGRA, ARGB, INTENSITY, LUMINANCE = range(0x10B0, 0x10BA)
DEPTH, SRGBA, SBGRA, ABGR = 0x10BD, 0x10C1, 0x10C2, 0x10C3
UNORM_INT8, UNORM_INT16, SIGNED_INT32, HALF_FLOAT, FLOAT = 0x10D2, 0x10D3, 0x10D9, 0x10DD, 0x10DE
NORMALISED_TYPES = {0x10D0: "i1", 0x10D1: "i2", UNORM_INT8: "u1", UNORM_INT16: "u2"}
INTEGER_TYPES = dict(zip(range(0x10D7, 0x10DD), ("i1", "i2", "i4", "u1", "u2", "u4"), strict=True))
PLAIN_TYPES = NORMALISED_TYPES | INTEGER_TYPES | {HALF_FLOAT: "f2", FLOAT: "f4"}
PACKED_TYPES = {0x10D4: (5, 6, 5), 0x10D5: (5, 5, 5), 0x10D6: (10, 10, 10), 0x10E0: (10, 10, 10, 2)}
CHANNELS = {
    **{R: "r", A: "a", RG: "rg", RA: "ra", RGB: "rgb", INTENSITY: "r", LUMINANCE: "r", DEPTH: "r"},
    **{RGBA: "rgba", BGRA: "bgra", ARGB: "argb", ABGR: "abgr", SRGBA: "rgba", SBGRA: "bgra"},
}
SAMPLED_SHAPES = [shape for shape in SHAPES if "buffer" not in shape]
EXTENTS = (8, 4, 2)
COUNT = 256


def random_picture(shape, order, type_, extents=None):
    extents = extents or EXTENTS[: len(SHAPES[shape])]
    generator, size = np.random.default_rng(1), math.prod(extents) * PIXEL_SIZES[order, type_]
    data = generator.bytes(size)
    if type_ in (HALF_FLOAT, FLOAT):
        data = generator.uniform(-2, 2, size).astype(PLAIN_TYPES[type_]).tobytes()[:size]
    return Picture(shape, extents, order, type_, data)


def lanes_of(shape):
    return {1: "x", 2: "xy", 3: "xyzw"}[len(SHAPES[shape])]


def samplers():
    for (name, mode), filter_ in itertools.product(ADDRESSING.items(), (NEAREST, LINEAR)):
        yield mode | filter_ | NORMALISED
        if "REPEAT" not in name:
            yield mode | filter_


def coordinates_for(shape, sampler):
    """Exact in float, so that no rounding decides between two pixels."""
    generator = np.random.default_rng(sampler)
    if sampler & 0xE == ADDRESSING["NONE"]:
        fractions = generator.integers(16, 49, (COUNT, 4)) / 64
    else:
        fractions = generator.integers(-150, 200, (COUNT, 4)) / 64
    scale = np.ones(4) if sampler & NORMALISED else np.array([*EXTENTS, 1])
    if "array" in shape:
        fractions[:, len(SHAPES[shape]) - 1] = generator.integers(-8, 20, COUNT) / 4
        scale[len(SHAPES[shape]) - 1] = 1
    return (fractions * scale).astype(np.float32)


def sampled_by_the_formulas(picture, sampler, coordinates):
    """The specification's section on addressing and filtering, for an RGBA float image."""
    pixels = np.frombuffer(picture.data, np.float32).reshape(*picture.extents[::-1], 4)
    mode, axes = sampler & 0xE, []
    for field, size, s in zip(SHAPES[picture.shape], picture.extents, coordinates.T, strict=False):
        if field == "array_size":
            axes.append([(np.clip(np.rint(s), 0, size - 1), 1)])
            continue
        if mode == ADDRESSING["MIRRORED_REPEAT"]:
            s = abs(s - 2 * np.rint(s / 2))
        u = s * size if sampler & NORMALISED else s
        low = np.floor(u - 0.5)
        linear = [(low, 1 - (u - 0.5 - low)), (low + 1, u - 0.5 - low)]
        taps = linear if sampler & LINEAR else [(np.floor(u), 1)]
        if mode == ADDRESSING["REPEAT"]:
            taps = [(index % size, weight) for index, weight in taps]
        border = mode == ADDRESSING["CLAMP"]
        axes.append([(np.clip(i, -border, size - 1 + border), weight) for i, weight in taps])
    bordered = np.pad(pixels, [(1, 1)] * len(axes) + [(0, 0)])
    return sum(
        bordered[tuple(index.astype(int) + 1 for index, _ in reversed(corner))]
        * np.reshape(math.prod(weight for _, weight in corner), (-1, 1))
        for corner in itertools.product(*axes)
    )


def sampling_kernel(shape):
    lanes = lanes_of(shape)
    return f"""
        kernel void test({shape} image, sampler_t s, global float4 *at, global float4 *out) {{
            out[get_global_id(0)] = read_imagef(image, s, at[get_global_id(0)].{lanes});
        }}"""


@pytest.mark.parametrize("shape", SAMPLED_SHAPES)
def test_every_sampler_follows_the_formulas(shape):
    picture = random_picture(shape, RGBA, FLOAT)
    for sampler in samplers():
        at = coordinates_for(shape, sampler)
        arguments = [picture, sampler, at.tobytes(), bytes(at.nbytes)]
        colours = np.frombuffer(run_kernel(sampling_kernel(shape), arguments, COUNT)[3], "f4")
        expected = sampled_by_the_formulas(picture, sampler, at).ravel()
        np.testing.assert_allclose(colours, expected, atol=1e-6, err_msg=f"sampler {sampler:#x}")


@pytest.mark.parametrize("shape", ["image1d_t", "image2d_t", "image3d_t"])
def test_every_sampler_agrees_with_pocl(shape):
    for sampler, type_ in itertools.product(samplers(), (UNORM_INT8, FLOAT)):
        at = coordinates_for(shape, sampler)
        arguments = [random_picture(shape, RGBA, type_), sampler, at.tobytes(), bytes(at.nbytes)]
        ours, pocls = (
            np.frombuffer(run(sampling_kernel(shape), arguments, COUNT)[3], "f4")
            for run in (run_kernel, run_on_pocl)
        )
        np.testing.assert_allclose(ours, pocls, atol=1e-5, err_msg=f"sampler {sampler:#x}")


@pytest.mark.parametrize("shape", SHAPES)
def test_integer_reads_writes_and_queries(shape):
    picture, lanes = random_picture(shape, RGBA, SIGNED_INT32), lanes_of(shape)
    pixels = np.frombuffer(picture.data, np.int32).reshape(-1, 8, 4)
    queries = {f"get_image_{name}(in)": picture.layout[name] for name in SHAPES[shape]}
    queries |= {
        "get_image_channel_data_type(in)": SIGNED_INT32,
        "get_image_channel_order(out)": RGBA,
    }
    if "height" in SHAPES[shape]:
        queries |= {"get_image_dim(in).x": 8, "get_image_dim(out).y": 4}
    value, expected = f"~read_imagei(in, at.{lanes})", ~pixels
    if shape in SAMPLED_SHAPES:
        value += f" ^ read_imagei(in, s, (at - (int4)(2, 0, 0, 0)).{lanes})"
        value += f" ^ read_imagei(in, s, (convert_float4(at) + (float4)(1.7f, 0, 0, 0)).{lanes})"
        expected[:, 2:] ^= pixels[:, :-2]
        expected[:, :-1] ^= pixels[:, 1:]
    answers = "".join(f"answers[{k}] = {query};" for k, query in enumerate(queries))
    source = f"""
        const sampler_t s = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        kernel void test(read_only {shape} in, write_only {shape} out, global int *answers) {{
            int i = get_global_id(0);
            int4 at = (int4)(i % 8, i / 8 % 4, i / 32, 0);
            write_imagei(out, at.{lanes}, {value});
            if (i == 0) {{ {answers} }}
        }}"""
    arguments = [picture, picture, bytes(4 * len(queries))]
    _, written, answered = run_kernel(source, arguments, math.prod(picture.extents))
    assert written == expected.tobytes()
    assert np.frombuffer(answered, np.int32).tolist() == list(queries.values())


def decoded(picture):
    order, type_ = picture.order, picture.type
    if type_ in PACKED_TYPES:
        widths = PACKED_TYPES[type_]
        words = np.frombuffer(picture.data, f"u{PIXEL_SIZES[order, type_]}")
        channels = [
            (words >> sum(widths[k + 1 :])) % 2**w / (2**w - 1) for k, w in enumerate(widths)
        ]
    else:
        values = np.frombuffer(picture.data, PLAIN_TYPES[type_])
        if type_ in NORMALISED_TYPES:
            values = np.maximum(values / np.iinfo(values.dtype).max, -1)
        channels = values.reshape(-1, len(CHANNELS[order])).T.astype(float)
    named = dict(zip(CHANNELS[order], channels, strict=True))
    shown = {INTENSITY: "rrrr", LUMINANCE: "rrra"}.get(order, "rgba")
    colours = np.stack([named.get(c, np.full(COUNT, c == "a")) for c in shown], 1, dtype=float)
    if order in (SRGBA, SBGRA):
        rgb = colours[:, :3]
        colours[:, :3] = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return colours


def kind_of(type_):
    """The suffix of the functions, the type of a colour, and numpy's."""
    kind = INTEGER_TYPES.get(type_, "f")[0]
    return {"f": ("f", "float4", "f4"), "i": ("i", "int4", "i4"), "u": ("ui", "uint4", "u4")}[kind]


def read_all(picture, run=run_kernel):
    suffix, colour, dtype = kind_of(picture.type)
    source = f"""kernel void test(read_only image2d_t image, global {colour} *out) {{
        int i = get_global_id(0);
        out[i] = read_image{suffix}(image, (int2)(i % 16, i / 16));
    }}"""
    return np.frombuffer(run(source, [picture, bytes(16 * COUNT)], COUNT)[1], dtype).reshape(-1, 4)


def write_all(picture, colours, run=run_kernel):
    suffix, colour, dtype = kind_of(picture.type)
    source = f"""kernel void test(write_only image2d_t image, global {colour} *in) {{
        int i = get_global_id(0);
        write_image{suffix}(image, (int2)(i % 16, i / 16), in[i]);
    }}"""
    blank = Picture("image2d_t", (16, 16), picture.order, picture.type, bytes(len(picture.data)))
    data = run(source, [blank, colours.astype(dtype).tobytes()], COUNT)[0]
    return Picture("image2d_t", (16, 16), picture.order, picture.type, data)


def test_every_format_is_decoded_and_survives_being_written_back():
    for order, type_ in PIXEL_SIZES:
        picture = random_picture("image2d_t", order, type_, (16, 16))
        colours, name = read_all(picture), f"format {order:#x}, {type_:#x}"
        tolerance = 0 if type_ in INTEGER_TYPES else 1e-6 if order in (SRGBA, SBGRA) else 1e-7
        np.testing.assert_allclose(colours, decoded(picture), rtol=tolerance, err_msg=name)
        np.testing.assert_array_equal(decoded(write_all(picture, colours)), decoded(picture), name)


def test_writes_round_and_saturate_as_pocls_do():
    generator = np.random.default_rng(1)
    formats = [(RGBA, type_) for type_ in PLAIN_TYPES] + [(o, UNORM_INT8) for o in (BGRA, ARGB, A)]
    for order, type_ in formats:
        picture = random_picture("image2d_t", order, type_, (16, 16))
        colours = generator.uniform(-1.5, 1.5, (COUNT, 4))
        if type_ in INTEGER_TYPES:
            colours = (colours * generator.choice([1e2, 4e4, 1e9], (COUNT, 4))).astype(np.int64)
        ours, pocls = (write_all(picture, colours, run) for run in (run_kernel, run_on_pocl))
        assert ours == pocls, f"format {order:#x}, {type_:#x}"


def test_black_and_white_are_exact_in_every_normalised_format():
    colours = np.resize(np.repeat([-1e9, np.nan, 0, 1, 1e9], 4), (COUNT, 4))
    expected = np.resize(np.repeat([0, 0, 0, 1, 1], 3), (COUNT, 3))
    for order, type_ in PIXEL_SIZES:
        if type_ in (UNORM_INT8, UNORM_INT16, *PACKED_TYPES) and "b" in CHANNELS[order]:
            picture = write_all(random_picture("image2d_t", order, type_, (16, 16)), colours)
            np.testing.assert_array_equal(read_all(picture)[:, :3], expected)


def test_the_border_is_opaque_only_without_an_alpha_channel():
    for order, type_ in PIXEL_SIZES:
        if type_ not in INTEGER_TYPES and order != DEPTH:
            picture = random_picture("image2d_t", order, type_)
            arguments = [picture, ADDRESSING["CLAMP"] | NEAREST, np.float32([-1] * 4).tobytes()]
            *_, colour = run_kernel(sampling_kernel("image2d_t"), [*arguments, bytes(16)], 1)
            is_opaque = order in (R, RG, RGB, LUMINANCE)
            assert np.frombuffer(colour, "f4").tolist() == [0, 0, 0, is_opaque]


def test_depth_half_and_read_write_images():
    source = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void test(read_write image2d_depth_t depths, read_write image2d_t colours) {
            int2 at = (int2)(get_global_id(0) % 8, get_global_id(0) / 8);
            write_imagef(depths, at, 2 * read_imagef(depths, at));
            write_imageh(colours, at, -read_imageh(colours, at).wzyx);
        }"""
    depths = random_picture("image2d_t", DEPTH, FLOAT)
    colours = random_picture("image2d_t", RGBA, HALF_FLOAT)
    doubled, reversed_ = run_kernel(source, [depths, colours], 32, "-cl-std=CL2.0")
    assert doubled == (2 * np.frombuffer(depths.data, "f4")).tobytes()
    assert reversed_ == (-np.frombuffer(colours.data, "f2").reshape(-1, 4)[:, ::-1]).tobytes()
