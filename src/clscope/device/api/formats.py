"""Image formats in the host's API: which are valid, and how pixels stand for colours."""

import ctypes
import math
import struct
from typing import NamedTuple

from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

Format = tuple[int, int]
"""A channel order and a channel type."""

# For each channel in memory, its lane of a colour.
_LANES = {
    cl.R: "r",
    cl.A: "a",
    cl.RG: "rg",
    cl.RA: "ra",
    cl.RGB: "rgb",
    cl.RGBA: "rgba",
    cl.BGRA: "bgra",
    cl.ARGB: "argb",
    cl.ABGR: "abgr",
    cl.INTENSITY: "r",
    cl.LUMINANCE: "r",
    cl.DEPTH: "r",
    cl.sRGBA: "rgba",
    cl.sBGRA: "bgra",
}
# The `struct` code of each channel type.
_NORMALISED = {cl.SNORM_INT8: "b", cl.SNORM_INT16: "h", cl.UNORM_INT8: "B", cl.UNORM_INT16: "H"}
_INTEGER = {
    cl.SIGNED_INT8: "b",
    cl.SIGNED_INT16: "h",
    cl.SIGNED_INT32: "i",
    cl.UNSIGNED_INT8: "B",
    cl.UNSIGNED_INT16: "H",
    cl.UNSIGNED_INT32: "I",
}
_PACKED_BITS = {
    cl.UNORM_SHORT_565: (5, 6, 5),
    cl.UNORM_SHORT_555: (5, 5, 5),
    cl.UNORM_INT_101010: (10, 10, 10),
    cl.UNORM_INT_101010_2: (10, 10, 10, 2),
}
_REAL = {cl.HALF_FLOAT: "e", cl.FLOAT: "f"}
_FIRST_INFINITE_HALF = 65520
_NAMES = {
    value: f"CL_{name}"
    for name, value in vars(cl).items()
    if isinstance(value, int) and cl.R <= value <= cl.UNORM_INT_101010_2
}


class Decoding(NamedTuple):
    """How `read_image` makes a colour of a pixel's bytes, as plain data."""

    codes: str
    """The `struct` format of a pixel."""
    widths: tuple[int, ...]
    """If the channels share one word, the bits of each, from the high end down."""
    scales: tuple[int, ...]
    """If the channels are normalised, the number that stands for 1.0 in each."""
    sources: tuple[int, ...]
    """For each lane of the colour, the channel that it shows; -1 for 0, or in alpha for 1."""
    is_srgb: bool
    element: str
    """The C type of a lane."""


def _pixel_sizes() -> dict[Format, int]:
    from clscope.compiler.builtins.pixels import PIXEL_SIZES

    return PIXEL_SIZES


def supported(image_type: int) -> list[Format]:
    has_depth = image_type in (cl.MEM_OBJECT_IMAGE2D, cl.MEM_OBJECT_IMAGE2D_ARRAY)
    return [pair for pair in _pixel_sizes() if has_depth or pair[0] != cl.DEPTH]


def read_format(data: bytes | None) -> Format:
    if not data:
        raise ApiError(cl.INVALID_IMAGE_FORMAT_DESCRIPTOR, "`image_format` is null")
    order, channel_type = struct.unpack("<2I", data)
    if not (cl.R <= order <= cl.ABGR and cl.SNORM_INT8 <= channel_type <= cl.UNORM_INT_101010_2):
        problem = "one of them is unknown"
    elif (order in (cl.RGB, cl.RGBx)) != (len(_PACKED_BITS.get(channel_type, ())) == 3):
        problem = "CL_RGB goes with the packed types of three channels, and they only with it"
    else:
        return order, channel_type
    message = f"the channel order is {order:#x} and the channel type {channel_type:#x}: {problem}"
    raise ApiError(cl.INVALID_IMAGE_FORMAT_DESCRIPTOR, message)


def pixel_size(pair: Format, image_type: int) -> int:
    if pair not in supported(image_type):
        raise ApiError(
            cl.IMAGE_FORMAT_NOT_SUPPORTED,
            f"the channel order {pair[0]:#x} with the channel type {pair[1]:#x} is not supported",
            "clGetSupportedImageFormats lists those that are",
        )
    return _pixel_sizes()[pair]


def name(pair: Format) -> str:
    return " ".join(_NAMES[code] for code in pair)


def decoding(pair: Format) -> Decoding:
    order, channel_type = pair
    stored, widths = _LANES[order], _PACKED_BITS.get(channel_type, ())
    if widths:
        codes = "H" if sum(widths) <= 16 else "I"
        scales = tuple(2**width - 1 for width in widths)
    else:
        codes = (_NORMALISED | _INTEGER | _REAL)[channel_type] * len(stored)
        scales = tuple(_range_of(code)[1] for code in codes if channel_type in _NORMALISED)
    shown = {cl.INTENSITY: "rrrr", cl.LUMINANCE: "rrra", cl.DEPTH: "r"}.get(order, "rgba")
    integer = "int" if codes.islower() else "unsigned int"
    element = integer if channel_type in _INTEGER else "float"
    is_srgb = order in (cl.sRGBA, cl.sBGRA)
    return Decoding(codes, widths, scales, tuple(map(stored.find, shown)), is_srgb, element)


def colour_size(pair: Format) -> int:
    """The bytes of `fill_color`: one float for a depth image, and otherwise four numbers."""
    return 4 if pair[0] == cl.DEPTH else 16


def pixel(pair: Format, colour: bytes) -> bytes:
    """The bytes of a pixel of this colour, converted as `write_image` does in a kernel."""
    order, channel_type = pair
    colour = colour.ljust(16, b"\0")
    lanes = ["rgba".index(lane) for lane in _LANES[order]]
    if channel_type == cl.FLOAT:
        return b"".join(colour[4 * lane : 4 * lane + 4] for lane in lanes)
    if code := _INTEGER.get(channel_type):
        low, high = _range_of(code)
        numbers = struct.unpack("<4i" if low else "<4I", colour)
        return _packed(code, [min(max(numbers[lane], low), high) for lane in lanes])

    values = list(struct.unpack("<4f", colour))
    if order in (cl.sRGBA, cl.sBGRA):
        values[:3] = map(_to_srgb, values[:3])
    values = [values[lane] for lane in lanes]
    if code := _NORMALISED.get(channel_type):
        return _packed(code, [_scaled(value, *_range_of(code)) for value in values])
    if widths := _PACKED_BITS.get(channel_type):
        word = 0
        for value, width in zip(values, widths, strict=True):
            word = word << width | _scaled(value, 0, (1 << width) - 1)
        return word.to_bytes(_pixel_sizes()[pair], "little")
    return _packed("e", [v * math.inf if abs(v) >= _FIRST_INFINITE_HALF else v for v in values])


def _packed(code: str, values: list[int] | list[float]) -> bytes:
    return struct.pack(f"<{len(values)}{code}", *values)


def _range_of(code: str) -> tuple[int, int]:
    count = 1 << 8 * struct.calcsize(code)
    return (-count // 2, count // 2 - 1) if code.islower() else (0, count - 1)


def _scaled(value: float, low: int, high: int) -> int:
    if math.isnan(value):
        return 0
    # A kernel rounds the product to a float first, which decides the near ties.
    return round(ctypes.c_float(min(max(value * high, low), high)).value)


def _to_srgb(value: float) -> float:
    return 1.055 * math.pow(value, 1 / 2.4) - 0.055 if value >= 0.0031308 else 12.92 * value
