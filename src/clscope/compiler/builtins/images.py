"""Image functions: reads, writes and queries.

These are instrumented for each kernel that calls them, so they hold little but the accesses and the
moves of channels between lanes, which the check for uninitialized values has to follow. `sampling`
works out which pixels are read, and `pixels` what their bytes mean.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clscope.compiler.builtins.templates import FLOAT, Template
from clscope.compiler.builtins.types import NumberType, Overload, is_image

# In the order of `executor.launch.ImageLayout`.
FIELDS = (
    "width",
    "height",
    "depth",
    "array_size",
    "row_pitch",
    "slice_pitch",
    "channel_order",
    "channel_type",
)
_ACCESSES = {"ro": "__read_only", "wo": "__write_only", "rw": "__read_write"}
# For each size of pixel, the type of the one access to it, and the lanes of a uint4 that it fills.
_WORDS = {
    1: ("uchar", "x"),
    2: ("ushort", "x"),
    4: ("uint", "x"),
    8: ("uint2", "xy"),
    16: ("uint4", "xyzw"),
}


@dataclass(frozen=True)
class _ImageKind:
    name: str
    extents: tuple[str, ...]
    """The field that bounds each coordinate."""
    pitches: tuple[str, ...] = ()
    """The field by which each coordinate after the first steps."""
    has_sampler: bool = True
    is_depth: bool = False

    @property
    def dimensions(self) -> int:
        return len(self.extents) - ("array_size" in self.extents)

    def coordinates(self, element: str) -> NumberType:
        return NumberType(element, 4 if len(self.extents) == 3 else len(self.extents))

    def widened(self, element: str) -> str:
        """`given` in four lanes. The fourth of three coordinates is ignored, and often not set."""
        used = "given.xyz" if len(self.extents) == 3 else "given"
        return f"({element}4)({used}{', 0' * (4 - len(self.extents))})"


_PLANE = ("width", "height")
_BOTH_PITCHES = ("row_pitch", "slice_pitch")
_IMAGE_KINDS = (
    _ImageKind("image1d", ("width",)),
    _ImageKind("image1d_buffer", ("width",), has_sampler=False),
    _ImageKind("image1d_array", ("width", "array_size"), ("slice_pitch",)),
    _ImageKind("image2d", _PLANE, ("row_pitch",)),
    _ImageKind("image2d_depth", _PLANE, ("row_pitch",), is_depth=True),
    _ImageKind("image2d_array", (*_PLANE, "array_size"), _BOTH_PITCHES),
    _ImageKind("image2d_array_depth", (*_PLANE, "array_size"), _BOTH_PITCHES, is_depth=True),
    _ImageKind("image3d", (*_PLANE, "depth"), _BOTH_PITCHES),
)


@dataclass(frozen=True)
class _Colour:
    """The type that a read gives and a write takes, and how it stands to a float4 or an int4."""

    suffix: str
    type: str
    element: str
    from_working: str = "{}"
    to_working: str = "{}"


_COLOURS = (
    _Colour("f", "float4", "float"),
    _Colour("h", "half4", "float", "$cast({}, half4)", "$cast({}, float4)"),
    _Colour("i", "int4", "int"),
    _Colour("ui", "uint4", "int", "$as({}, uint4)", "$as({}, int4)"),
)
_DEPTH_COLOURS = (_Colour("f", "float", "float", "{}.x", "(float4){}"),)


def declarations(overloads: Iterable[Overload]) -> str:
    """The names of these overloads' image types, and the functions on them that passes lower."""
    images = {str(t) for overload in overloads for t in overload.parameters if is_image(t)}
    if not images:
        return ""
    lowered = "__attribute__((overloadable))"
    lines = ["typedef sampler_t ocl_sampler;", f"{lowered} uint __clscope_sampler_bits(sampler_t);"]
    for image in sorted(images):
        shape, _, access = image.removeprefix("ocl_").rpartition("_")
        lines += [
            f"typedef {_ACCESSES[access]} {shape}_t {image};",
            f"{lowered} __global uchar *__clscope_image_data({image});",
            f"{lowered} ulong __clscope_image_field({image}, int);",
            f"{lowered} void __clscope_image_fault({image}, int4, int);",
        ]
    return "\n".join(lines)


def _field(name: str) -> str:
    return f"__clscope_image_field(image, {FIELDS.index(name)})"


def _ints(fields: tuple[str, ...], width: int, padding: int) -> str:
    values = [f"(int){_field(name)}" for name in fields] + [str(padding)] * (width - len(fields))
    return f"(int{width})({', '.join(values)})"


_FORMAT = f"{_field('channel_order')}, {_field('channel_type')}"


def _template(name: str, signature: str, body: str) -> Template:
    return Template(name, signature, FLOAT, body, (4,), lanewise=False, inline=False)


def _locate(shape: _ImageKind) -> str:
    """Statements that find the `size` and the address `p` of `pixel`."""
    steps = "".join(f" + pixel.s{k} * {_field(name)}" for k, name in enumerate(shape.pitches, 1))
    return f"""
        long size = @_pixel_size<int>({_FORMAT});
        __global uchar *p = __clscope_image_data(image) + (pixel.x * size{steps});
        """


def _is_outside(shape: _ImageKind) -> str:
    return f"!@_is_inside<int4>(pixel, {_ints(shape.extents, 4, 1)})"


def _gather(lanes: str) -> str:
    """Statements that rearrange `bits` by a table of `pixels`, in which -1 stands for zero."""
    gathered = ", ".join(f"bits[from.{lane} & 3]" for lane in "xyzw")
    return f"""
        int4 from = @{lanes}<int>({_field("channel_order")});
        bits = (uint4)({gathered}) & $as(from >= 0, uint4);
        """


def _fetch(shape: _ImageKind, image: str) -> Template:
    loads = "".join(
        f"case {size}: bits.{lanes} = *(__global {word} *)p; break;"
        for size, (word, lanes) in _WORDS.items()
    )
    body = f"""
        uint4 bits = 0;
        if ({_is_outside(shape)}) {{
            if ((sampler & 0xe) == CLK_ADDRESS_NONE) __clscope_image_fault(image, pixel, 0);
            return bits;
        }}
        {_locate(shape)}
        switch (size) {{ {loads} }}
        switch (@_channel_size<int>({_field("channel_type")})) {{
        case 0: bits = bits.xxxx; break;
        case 1: bits = $cast($as(bits.x, uchar4), uint4); break;
        case 2: bits = $cast($as(bits.xy, ushort4), uint4); break;
        }}
        {_gather("_channel_sources")}
        return bits;
        """
    return _template("_fetch", f"uint4 ({image} image, int4 pixel, uint sampler)", body)


def _put(shape: _ImageKind, image: str) -> Template:
    stores = "".join(
        f"case {size}: *(__global {word} *)p = bits.{lanes}; break;"
        for size, (word, lanes) in _WORDS.items()
    )
    body = f"""
        if ({_is_outside(shape)}) {{
            __clscope_image_fault(image, pixel, 1);
            return;
        }}
        {_gather("_channel_destinations")}
        switch (@_channel_size<int>({_field("channel_type")})) {{
        case 0: bits = bits.x | bits.y | bits.z | bits.w; break;
        case 1: bits = $as($cast(bits, uchar4), uint); break;
        case 2: bits = $as($cast(bits, ushort4), uint2).xyxy; break;
        }}
        {_locate(shape)}
        switch (size) {{ {stores} }}
        """
    return _template("_put", f"void ({image} image, int4 pixel, uint4 bits)", body)


def _reads(shape: _ImageKind, image: str, colour: _Colour, *, sampled: bool) -> Iterator[Template]:
    place = f"{_ints(shape.extents, 4, 1)}, mode, {shape.dimensions}"
    address = f"@_address<int4, int4, uint, int>({shape.widened('int')}, {place})"
    tap = f"<float4, int, int4, uint, int>({shape.widened('float')}, tap, {place})"
    get_mode = "uint mode = __clscope_sampler_bits(sampler)"

    def colour_at(pixel: str) -> str:
        bits = f"@_fetch<{image}, int4, uint>(image, {pixel}, mode)"
        return f"@_decode_{colour.element}<uint4, int>({bits}, {_FORMAT})"

    def read(sampler: str, element: str, statements: str, value: str) -> Template:
        signature = f"{colour.type} ({image} image, {sampler}{shape.coordinates(element)} given)"
        body = f"{statements}; return {colour.from_working.format(value)};"
        return _template(f"read_image{colour.suffix}", signature, body)

    yield read("", "int", "uint mode = CLK_ADDRESS_NONE", colour_at(address))
    if not sampled:
        return
    sampler = "ocl_sampler sampler, "
    yield read(sampler, "int", get_mode, colour_at(address))
    if colour.element == "int":
        nearest = f"{get_mode} & ~CLK_FILTER_LINEAR; int tap = 0"
        yield read(sampler, "float", nearest, colour_at(f"@_tap_pixel{tap}"))
        return
    # A pixel with no weight is not read: it may be uninitialized, or another work-item's to write.
    blend = f"""
        {get_mode};
        float4 sum = -0.0f;
        for (int tap = 0; tap < (mode & CLK_FILTER_LINEAR ? {2**shape.dimensions} : 1); tap++) {{
            float weight = @_tap_weight{tap};
            if (weight != 0.0f) sum += weight * {colour_at(f"@_tap_pixel{tap}")};
        }}"""
    yield read(sampler, "float", blend, "sum")


def _write(shape: _ImageKind, image: str, colour: _Colour) -> Template:
    working = colour.to_working.format("colour")
    bits = f"@_encode_{colour.element}<{colour.element}4, int>({working}, {_FORMAT})"
    return _template(
        f"write_image{colour.suffix}",
        f"void ({image} image, {shape.coordinates('int')} given, {colour.type} colour)",
        f"@_put<{image}, int4, uint4>(image, {shape.widened('int')}, {bits});",
    )


def _queries(shape: _ImageKind, image: str) -> Iterator[Template]:
    fields = {name: name for name in (*shape.extents, "channel_order")}
    for name, field in {**fields, "channel_data_type": "channel_type"}.items():
        result = "ulong" if name == "array_size" else "int"
        yield _template(f"get_image_{name}", f"{result} ({image} image)", _field(field))
    if shape.dimensions > 1:
        width = 2 if shape.dimensions == 2 else 4
        body = _ints(shape.extents[: shape.dimensions], width, 0)
        yield _template("get_image_dim", f"int{width} ({image} image)", body)


def _functions(shape: _ImageKind, access: str) -> Iterator[Template]:
    image = f"ocl_{shape.name}_{access}"
    colours = _DEPTH_COLOURS if shape.is_depth else _COLOURS
    yield from _queries(shape, image)
    if access != "wo":
        yield _fetch(shape, image)
        for colour in colours:
            yield from _reads(shape, image, colour, sampled=shape.has_sampler and access == "ro")
    if access != "ro":
        yield _put(shape, image)
        yield from (_write(shape, image, colour) for colour in colours)


TEMPLATES = [
    template
    for shape in _IMAGE_KINDS
    for access in _ACCESSES
    for template in _functions(shape, access)
]
