"""Image formats, and the conversions between a pixel's bytes and a colour.

A pixel travels as a `uint4` called `raw`, which holds its bytes and then zeros. Bytes that are all
zero give the border colour in every format here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from clscope.compiler.builtins.templates import UNARY, Template
from clscope.compiler.builtins.types import BITS, Number, integer_range


@dataclass(frozen=True)
class _ChannelType:
    code: int
    size: int
    """The bytes in each channel, or in the whole pixel if it is packed."""
    decode: str
    """The channels in the order of memory, from `raw`."""
    encode: str
    """The reverse, from `c`."""
    is_integer: bool = False
    is_packed: bool = False


@dataclass(frozen=True)
class _ChannelOrder:
    code: int
    stored: str
    """The lanes of a colour, in the order of memory."""
    read: str
    """For each lane of a colour, the channel in memory that it shows, or a constant."""
    types: tuple[str, ...]
    is_srgb: bool = False


def _unpacked(element: str) -> str:
    words = {8: "x", 16: "xy", 32: "xyzw"}[BITS[element]]
    return f"$as(raw.{words}, {element}4)"


def _padded(channels: str, element: str) -> str:
    words = Number("uint", BITS[element] // 8)
    return f"(uint4)($as({channels}, {words}){', 0' * (4 - words.width)})"


def _normalised(code: int, element: str) -> _ChannelType:
    scale = f"{integer_range(element)[1]}.0f"
    return _ChannelType(
        code,
        BITS[element] // 8,
        f"@max($cast({_unpacked(element)}, float4) / {scale}, -1.0f)",
        _padded(f"@convert_{element}4_sat_rte(c * {scale})", element),
    )


def _real(code: int, element: str) -> _ChannelType:
    decode = f"$cast({_unpacked(element)}, float4)"
    return _ChannelType(code, BITS[element] // 8, decode, _padded(f"$cast(c, {element}4)", element))


def _integer(code: int, element: str) -> _ChannelType:
    word = "uint4" if element.startswith("u") else "int4"
    return _ChannelType(
        code,
        BITS[element] // 8,
        f"$cast({_unpacked(element)}, int4)",
        _padded(f"@convert_{element}4_sat<{word}>($as(c, {word}))", element),
        is_integer=True,
    )


def _packed(code: int, size: int, bits: tuple[int, ...]) -> _ChannelType:
    """`bits` has the size of each of four channels, from the high end of the word down."""
    shifts = f"(uint4){tuple(sum(bits[lane + 1 :]) for lane in range(4))}"
    masks = f"(uint4){tuple(2**count - 1 for count in bits)}"
    scales = f"$cast({masks}, float4)"
    fields = f"@min<uint4>(@convert_uint4_sat_rte(c * {scales}), {masks}) << {shifts}"
    return _ChannelType(
        code,
        size,
        f"$cast(raw.xxxx >> {shifts} & {masks}, float4) / @max({scales}, 1.0f)",
        f"(uint4)(__builtin_reduce_or({fields}), 0, 0, 0)",
        is_packed=True,
    )


_TYPES = {
    "SNORM_INT8": _normalised(0x10D0, "char"),
    "SNORM_INT16": _normalised(0x10D1, "short"),
    "UNORM_INT8": _normalised(0x10D2, "uchar"),
    "UNORM_INT16": _normalised(0x10D3, "ushort"),
    "UNORM_SHORT_565": _packed(0x10D4, 2, (5, 6, 5, 0)),
    "UNORM_SHORT_555": _packed(0x10D5, 2, (5, 5, 5, 0)),
    "UNORM_INT_101010": _packed(0x10D6, 4, (10, 10, 10, 0)),
    "SIGNED_INT8": _integer(0x10D7, "char"),
    "SIGNED_INT16": _integer(0x10D8, "short"),
    "SIGNED_INT32": _integer(0x10D9, "int"),
    "UNSIGNED_INT8": _integer(0x10DA, "uchar"),
    "UNSIGNED_INT16": _integer(0x10DB, "ushort"),
    "UNSIGNED_INT32": _integer(0x10DC, "uint"),
    "HALF_FLOAT": _real(0x10DD, "half"),
    "FLOAT": _real(0x10DE, "float"),
    "UNORM_INT_101010_2": _packed(0x10E0, 4, (10, 10, 10, 2)),
}

_PLAIN = tuple(name for name, type_ in _TYPES.items() if not type_.is_packed)
_PLAIN_REAL = tuple(name for name in _PLAIN if not _TYPES[name].is_integer)
_BYTES = tuple(name for name in _PLAIN if _TYPES[name].size == 1)
_PACKED_RGB = ("UNORM_SHORT_565", "UNORM_SHORT_555", "UNORM_INT_101010")

_ORDERS = {
    "R": _ChannelOrder(0x10B0, "x", "x001", _PLAIN),
    "A": _ChannelOrder(0x10B1, "w", "000x", _PLAIN),
    "RG": _ChannelOrder(0x10B2, "xy", "xy01", _PLAIN),
    "RA": _ChannelOrder(0x10B3, "xw", "x00y", _PLAIN),
    "RGB": _ChannelOrder(0x10B4, "xyz", "xyz1", _PACKED_RGB),
    "RGBA": _ChannelOrder(0x10B5, "xyzw", "xyzw", (*_PLAIN, "UNORM_INT_101010_2")),
    "BGRA": _ChannelOrder(0x10B6, "zyxw", "zyxw", _BYTES),
    "ARGB": _ChannelOrder(0x10B7, "wxyz", "yzwx", _BYTES),
    "INTENSITY": _ChannelOrder(0x10B8, "x", "xxxx", _PLAIN_REAL),
    "LUMINANCE": _ChannelOrder(0x10B9, "x", "xxx1", _PLAIN_REAL),
    "DEPTH": _ChannelOrder(0x10BD, "x", "x001", ("UNORM_INT16", "FLOAT")),
    "sRGBA": _ChannelOrder(0x10C1, "xyzw", "xyzw", ("UNORM_INT8",), is_srgb=True),
    "sBGRA": _ChannelOrder(0x10C2, "zyxw", "zyxw", ("UNORM_INT8",), is_srgb=True),
    "ABGR": _ChannelOrder(0x10C3, "wzyx", "wzyx", _BYTES),
}

PIXEL_SIZES = {
    (order.code, type_.code): type_.size * (1 if type_.is_packed else len(order.stored))
    for order in _ORDERS.values()
    for type_ in map(_TYPES.__getitem__, order.types)
}
"""The bytes in a pixel, for each supported channel order and channel type."""

_Row = TypeVar("_Row", _ChannelOrder, _ChannelType)


def _switch(variable: str, rows: Iterable[_Row], statement: Callable[[_Row], str]) -> str:
    cases = "".join(f"case {row.code:#x}: {statement(row)}; break;\n" for row in rows)
    return f"switch ({variable}) {{\n{cases}}}\n"


def _pixel_size(_: Number) -> str:
    def size(type_: _ChannelType) -> str:
        return f"return {type_.size}" if type_.is_packed else f"return {type_.size} * channels"

    return f"""
        int channels = 1;
        {_switch("order", _ORDERS.values(), lambda order: f"channels = {len(order.stored)}")}
        {_switch("type", _TYPES.values(), size)}
        return 1;
        """


def _formats_for(colour: Number) -> tuple[list[_ChannelOrder], list[_ChannelType]]:
    """Using an image through the wrong kind of colour is undefined. It reads and writes zeros."""
    types = {n: t for n, t in _TYPES.items() if t.is_integer == (colour.element == "int")}
    orders = [order for order in _ORDERS.values() if types.keys() & order.types]
    return orders, list(types.values())


def _decode(colour: Number) -> str:
    def arrange(order: _ChannelOrder) -> str:
        lanes = ", ".join(lane if lane.isdigit() else f"c.{lane}" for lane in order.read)
        return f"c = {'@_from_srgb' * order.is_srgb}(($T)({lanes}))"

    orders, types = _formats_for(colour)
    return f"""
        $T c = 0;
        {_switch("type", types, lambda type_: f"c = {type_.decode}")}
        {_switch("order", orders, arrange)}
        return c;
        """


def _encode(colour: Number) -> str:
    def arrange(order: _ChannelOrder) -> str:
        return f"c = {'@_to_srgb' * order.is_srgb}(c.{order.stored.ljust(4, 'x')})"

    orders, types = _formats_for(colour)
    return f"""
        {_switch("order", orders, arrange)}
        {_switch("type", types, lambda type_: f"return {type_.encode}")}
        return 0;
        """


def _on_colours(
    name: str, signature: str, element: str, body: str | Callable[[Number], str]
) -> Template:
    return Template(name, signature, (element,), body, (4,), lanewise=False, inline=False)


TEMPLATES = [
    Template("_pixel_size", "int (int order, int type)", ("int",), _pixel_size, (1,)),
    *(
        template
        for element in ("float", "int")
        for template in (
            _on_colours(
                f"_decode_{element}", "$T (uint4 raw, int order, int type)", element, _decode
            ),
            _on_colours(
                f"_encode_{element}", "uint4 ($T c, int order, int type)", element, _encode
            ),
        )
    ),
    _on_colours(
        "_from_srgb",
        UNARY,
        "float",
        """
        $T curve = @native_powr((x + 0.055f) / (1.0f + 0.055f), 2.4f);
        return ($T)((x <= 0.04045f ? x / 12.92f : curve).xyz, x.w);
        """,
    ),
    _on_colours(
        "_to_srgb",
        UNARY,
        "float",
        """
        $T curve = 1.055f * @native_powr(x, 1.0f / 2.4f) - 0.055f;
        return ($T)((x < 0.0031308f ? 12.92f * x : curve).xyz, x.w);
        """,
    ),
]
