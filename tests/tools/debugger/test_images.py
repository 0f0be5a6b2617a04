"""An image shows its pixels as the kernel reads them."""

import re
import sys
from pathlib import Path

import pytest
from support.debugging import debug, value

from clscope.compiler.builtins.pixels import PIXEL_SIZES

HOST = [sys.executable, Path(__file__).with_name("images.py")]


def numbers(output):
    return [float(word) for word in re.findall(r"-?(?:nan|inf|\b\d[-+.e\d]*)", value(output))]


def test_every_format_is_decoded_as_the_kernel_reads_it():
    count = len(PIXEL_SIZES)
    pairs = ((f"print $pixels(image{n}, 0, 0, 3, 2)", f"print seen{n}") for n in range(count))
    commands = (command for pair in pairs for command in pair)
    _, _, _, *printed = debug(
        [*HOST, "formats"],
        *("start", f"advance {count + 4}", "set print repeats 0", *commands),
        flags=["--checks", "none"],
    )
    for shown, seen in zip(printed[::2], printed[1::2], strict=True):
        assert len(numbers(seen)) >= 6
        # Only sRGB is not exact: the kernel takes its power in single precision.
        assert numbers(shown) == pytest.approx(numbers(seen), rel=1e-6, abs=0, nan_ok=True)


def test_every_kind_of_image_shows_its_size_format_and_pixels():
    sizes = {
        "line": "image1d_t of 4",
        "backed": "image1d_buffer_t of 4",
        "lines": "image1d_array_t of 4 x 3",
        "plane": "image2d_t of 4 x 3",
        "planes": "image2d_array_t of 4 x 3 x 2",
        "volume": "image3d_t of 4 x 3 x 2",
    }
    started, *printed = debug([*HOST, "kinds"], "start", *(f"print {name}" for name in sizes))
    assert "plane=image2d_t of 4 x 3 pixels, CL_R CL_UNSIGNED_INT8 = {...}" in started
    for output, size in zip(printed, sizes.values(), strict=True):
        assert value(output).startswith(f"{size} pixels, CL_R CL_UNSIGNED_INT8 = {{[0")
        reds = re.findall(r"\] = \{(\d+), 0, 0, 1\}", output)
        assert reds == [str(n) for n in range({1: 4, 2: 12, 3: 24}[size.count(" x ") + 1])]
    assert "[3, 2, 1] = {23, 0, 0, 1}}" in printed[-1]


def test_a_large_image_is_cut_short_and_parts_of_it_can_be_named():
    _, _, whole, few, one, region, lane, outside, large, short, other = debug(
        [*HOST, "kinds"],
        *("start", "next", "print out", "print -elements 5 -- out", "print $pixel(out, at)"),
        *("print $pixels(plane, 2, 1, 2, 2)", "print $pixel(volume, 1, 0, 1).x"),
        *("print $pixel(plane, 4, 0)", "print $pixels(out, 0, 0, 2048, 2048)"),
        *("print $pixel(plane, 1)", "print $pixel(at, 1)"),
    )
    assert whole.count("] = {") == 200 and few.count("] = {") == 5 and "..." in few
    assert value(one) == "{77, 0, 0, 1}" and value(lane) == "13"
    assert value(region) == "{{{6, 0, 0, 1}, {7, 0, 0, 1}}, {{10, 0, 0, 1}, {11, 0, 0, 1}}}"
    assert "Pixel [4, 0] is not inside the image2d_t of 4 x 3 pixels" in outside
    assert "up to 65536 pixels" in large
    assert "has 2 coordinates" in short and "is no image" in other
