"""Image formats, and the conversions between a pixel's channels and a colour.

The bits of each channel travel in a lane of a `uint4`, in the order of a colour's lanes. All
conversions are lanewise, so that an uninitialized channel leaves the others usable. Channels
that are all zero give the border colour in every format here.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from clscope.compiler.builtins.templates import FLOAT, UNARY, Template
from clscope.compiler.builtins.types import BITS, UNSIGNED, NumberType, integer_range


@dataclass(frozen=True)
class _ChannelType:
    code: int
    size: int
    """The bytes in each channel, or in the whole pixel if it is packed."""
    decode: str
    """An OpenCL C expression for the colour that the channels `bits` stand for."""
    encode: str
    """An expression for the channels' bits, from the colour `c`."""
    is_integer: bool = False
    is_packed: bool = False


@dataclass(frozen=True)
class _ChannelOrder:
    code: int
    stored: str
    """The lanes of a colour, in the order of memory."""
    types: tuple[str, ...]
    repeated: str = ""
    """The further lanes of a colour that show the first channel."""
    is_srgb: bool = False

    @property
    def sources(self) -> list[int]:
        """For each lane of a colour, the channel in memory that it shows, or -1."""
        return [0 if lane in self.repeated else self.stored.find(lane) for lane in "xyzw"]

    @property
    def destinations(self) -> list[int]:
        """For each channel in memory, its lane of a colour, or -1."""
        return ["xyzw".find(lane) for lane in self.stored.ljust(4)]


def _normalized(code: int, element: str) -> _ChannelType:
    scale = f"{integer_range(element)[1]}.0f"
    return _ChannelType(
        code,
        BITS[element] // 8,
        f"@max($cast($cast(bits, {element}4), float4) / {scale}, -1.0f)",
        f"$cast(@convert_{element}4_sat_rte(c * {scale}), uint4)",
    )


def _real(code: int, element: str) -> _ChannelType:
    word = NumberType(element, 4).among(UNSIGNED)
    return _ChannelType(
        code,
        BITS[element] // 8,
        f"$cast($as($cast(bits, {word}), {element}4), float4)",
        f"$cast($as($cast(c, {element}4), {word}), uint4)",
    )


def _integer(code: int, element: str) -> _ChannelType:
    word = "uint4" if element in UNSIGNED else "int4"
    return _ChannelType(
        code,
        BITS[element] // 8,
        f"$cast($cast(bits, {element}4), int4)",
        f"$cast(@convert_{element}4_sat<{word}>($as(c, {word})), uint4)",
        is_integer=True,
    )


def _packed(code: int, size: int, widths: tuple[int, ...]) -> _ChannelType:
    """`widths` has the bits in each of four channels, from the high end of the word down.

    A lane holds the whole word when it is read, and its own field in place when it is written.
    """
    shifts = f"(uint4){tuple(sum(widths[lane + 1 :]) for lane in range(4))}"
    masks = f"(uint4){tuple(2**width - 1 for width in widths)}"
    scales = f"$cast({masks}, float4)"
    return _ChannelType(
        code,
        size,
        f"$cast(bits >> {shifts} & {masks}, float4) / @max({scales}, 1.0f)",
        f"@min<uint4>(@convert_uint4_sat_rte(c * {scales}), {masks}) << {shifts}",
        is_packed=True,
    )


_TYPES = {
    "SNORM_INT8": _normalized(0x10D0, "char"),
    "SNORM_INT16": _normalized(0x10D1, "short"),
    "UNORM_INT8": _normalized(0x10D2, "uchar"),
    "UNORM_INT16": _normalized(0x10D3, "ushort"),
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

CHANNEL_TYPES = {type_.code: name for name, type_ in _TYPES.items()}
"""The name of each, without `CL_`."""

_PLAIN = tuple(name for name, type_ in _TYPES.items() if not type_.is_packed)
_PLAIN_REAL = tuple(name for name in _PLAIN if not _TYPES[name].is_integer)
_BYTES = tuple(name for name in _PLAIN if _TYPES[name].size == 1)
_PACKED_RGB = ("UNORM_SHORT_565", "UNORM_SHORT_555", "UNORM_INT_101010")

_ORDERS = {
    "R": _ChannelOrder(0x10B0, "x", _PLAIN),
    "A": _ChannelOrder(0x10B1, "w", _PLAIN),
    "RG": _ChannelOrder(0x10B2, "xy", _PLAIN),
    "RA": _ChannelOrder(0x10B3, "xw", _PLAIN),
    "RGB": _ChannelOrder(0x10B4, "xyz", _PACKED_RGB),
    "RGBA": _ChannelOrder(0x10B5, "xyzw", (*_PLAIN, "UNORM_INT_101010_2")),
    "BGRA": _ChannelOrder(0x10B6, "zyxw", _BYTES),
    "ARGB": _ChannelOrder(0x10B7, "wxyz", _BYTES),
    "INTENSITY": _ChannelOrder(0x10B8, "x", _PLAIN_REAL, repeated="yzw"),
    "LUMINANCE": _ChannelOrder(0x10B9, "x", _PLAIN_REAL, repeated="yz"),
    "DEPTH": _ChannelOrder(0x10BD, "x", ("UNORM_INT16", "FLOAT")),
    "sRGBA": _ChannelOrder(0x10C1, "xyzw", ("UNORM_INT8",), is_srgb=True),
    "sBGRA": _ChannelOrder(0x10C2, "zyxw", ("UNORM_INT8",), is_srgb=True),
    "ABGR": _ChannelOrder(0x10C3, "wzyx", _BYTES),
}

PIXEL_SIZES = {
    (order.code, type_.code): type_.size * (1 if type_.is_packed else len(order.stored))
    for order in _ORDERS.values()
    for type_ in map(_TYPES.__getitem__, order.types)
}
"""The bytes in a pixel, for each supported channel order and channel type."""

_CHANNEL_SIZES = {type_.code: 0 if type_.is_packed else type_.size for type_ in _TYPES.values()}

SIZE_FUNCTIONS: dict[str, Callable[..., int]] = {
    "_pixel_size": lambda order, type_: PIXEL_SIZES[order, type_],
    "_channel_size": lambda type_: _CHANNEL_SIZES[type_],
}
"""What the templates of these names give, for a pass that knows their arguments."""


def _switch(variable: str, cases: Iterable[tuple[int, object]], otherwise: object) -> str:
    """Statements that return the value for a code."""
    listed = "".join(f"case {code:#x}: return {value};\n" for code, value in cases)
    return f"switch ({variable}) {{\n{listed}}}\nreturn {otherwise};"


def _lookup(name: str, result: str, variable: str, values: dict[int, object]) -> Template:
    body = _switch(variable, values.items(), 0)
    return Template(name, f"{result} (int {variable})", ("int",), body, (4,), lanewise=False)


def _by_order(name: str, result: str, value: Callable[[_ChannelOrder], object]) -> Template:
    return _lookup(name, result, "order", {row.code: value(row) for row in _ORDERS.values()})


def _by_type(name: str, value: Callable[[_ChannelType], int]) -> Template:
    return _lookup(name, "int", "type", {row.code: value(row) for row in _TYPES.values()})


def _colour_conversions(element: str) -> Iterator[Template]:
    """Using an image through the wrong kind of colour is undefined. It reads and writes zeros."""
    types = [type_ for type_ in _TYPES.values() if type_.is_integer == (element == "int")]
    template = partial(Template, elements=(element,), widths=(4,), inline=False)
    decode = _switch("type", ((type_.code, type_.decode) for type_ in types), 0)
    encode = _switch("type", ((type_.code, type_.encode) for type_ in types), 0)
    from_srgb = to_srgb = ""
    if element == "float":
        from_srgb = "if (@_is_srgb<int>(order)) c.xyz = @_from_srgb(c).xyz;"
        to_srgb = "if (@_is_srgb<int>(order)) c.xyz = @_to_srgb(c).xyz;"
    yield template(f"_to_{element}", "$T (uint4 bits, int type)", body=decode)
    yield template(
        f"_decode_{element}",
        "$T (uint4 bits, int order, int type)",
        body=f"""
        $T c = @_to_{element}<uint4, int>(bits, type);
        {from_srgb}
        if (@_channel_sources<int>(order).w < 0) c.w = 1;
        return c;
        """,
    )
    yield template(f"_encode_{element}", "uint4 ($T c, int order, int type)", body=to_srgb + encode)


TEMPLATES = [
    _by_order("_channel_count", "int", lambda order: len(order.stored)),
    _by_order("_channel_sources", "int4", lambda order: f"(int4){tuple(order.sources)}"),
    _by_order("_channel_destinations", "int4", lambda order: f"(int4){tuple(order.destinations)}"),
    _by_order("_is_srgb", "int", lambda order: int(order.is_srgb)),
    _by_type("_channel_size", lambda type_: _CHANNEL_SIZES[type_.code]),
    _by_type("_packed_size", lambda type_: type_.size if type_.is_packed else 0),
    Template(
        "_pixel_size",
        "int (int order, int type)",
        ("int",),
        "@_channel_count(order) * @_channel_size(type) + @_packed_size(type)",
        (1,),
    ),
    *_colour_conversions("float"),
    *_colour_conversions("int"),
    Template(
        "_from_srgb",
        UNARY,
        FLOAT,
        "x <= 0.04045f ? x / 12.92f : @native_powr((x + 0.055f) / (1.0f + 0.055f), 2.4f)",
        (4,),
    ),
    Template(
        "_to_srgb",
        UNARY,
        FLOAT,
        "x < 0.0031308f ? 12.92f * x : 1.055f * @native_powr(x, 1.0f / 2.4f) - 0.055f",
        (4,),
    ),
]
