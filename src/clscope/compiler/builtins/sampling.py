"""Which pixels a sampler reads at given coordinates, and the weight of each.

Coordinates and extents have four lanes. The first `dimensions` of them are addressed and filtered.
The next is the layer of an array, which is rounded and clamped, and the rest are 0 out of 1.
A linear filter has a *tap* for each corner of the cell: bit k of its number is the side in lane k.
"""

from clscope.compiler.builtins.templates import FLOAT, Template

_NORMALISED = "(sampler & CLK_NORMALIZED_COORDS_TRUE)"
_IS_LINEAR = "(sampler & CLK_FILTER_LINEAR)"
_MODE = "(sampler & 0xe)"
_IS_SPATIAL = "((int4)(0, 1, 2, 3) < dimensions)"
_IS_FAR_SIDE = "(((int4)(1, 2, 4, 8) & tap) != 0)"
_POSITION = "@_position<float4, int4, uint, int>(given, extent, sampler, dimensions)"


def _helper(name: str, result: str, parameters: str, body: str) -> Template:
    signature = f"{result} ({parameters}, int4 extent, uint sampler, int dimensions)"
    return Template(name, signature, FLOAT, body, (4,), lanewise=False)


TEMPLATES = [
    _helper(
        "_position",  # In pixels. The layer is put at its centre, where no filter blends it.
        "float4",
        "float4 given",
        f"""
        float4 s = given;
        if ({_NORMALISED}) {{
            if ({_MODE} == CLK_ADDRESS_REPEAT) s -= @floor(s);
            if ({_MODE} == CLK_ADDRESS_MIRRORED_REPEAT) s = @fabs(@_modulo_two(s));
            s *= $cast(extent, float4);
        }}
        float4 layer = @clamp(@rint(given), 0.0f, $cast(extent - 1, float4));
        return {_IS_SPATIAL} ? @clamp(s, -0x1p30f, 0x1p30f) : layer + 0.5f;
        """,
    ),
    _helper(
        "_address",  # The result is outside the image only for the border colour or a fault.
        "int4",
        "int4 pixel",
        f"""
        int4 wrap = pixel < 0 ? extent : pixel >= extent ? -extent : (int4)0;
        if ({_MODE} == CLK_ADDRESS_REPEAT) pixel += wrap & {_IS_SPATIAL};
        int4 clamped = @clamp<int4>(pixel, 0, extent - 1);
        bool may_leave = {_MODE} == CLK_ADDRESS_NONE || {_MODE} == CLK_ADDRESS_CLAMP;
        return may_leave ? ({_IS_SPATIAL} ? pixel : clamped) : clamped;
        """,
    ),
    _helper(
        "_tap_pixel",
        "int4",
        "float4 given, int tap",
        f"""
        float4 position = {_POSITION};
        int4 pixel = $cast(@floor(position), int4);
        // With no addressing mode only the coordinates need be inside, not the filter's reach.
        bool is_unaddressed = {_MODE} == CLK_ADDRESS_NONE;
        if ({_IS_LINEAR} && (!is_unaddressed || @_is_inside<int4>(pixel, extent))) {{
            pixel = $cast(@floor(position - 0.5f), int4) - {_IS_FAR_SIDE};
            if (is_unaddressed) sampler |= CLK_ADDRESS_CLAMP_TO_EDGE;
        }}
        return @_address<int4, int4, uint, int>(pixel, extent, sampler, dimensions);
        """,
    ),
    _helper(
        "_tap_weight",
        "float",
        "float4 given, int tap",
        f"""
        if (!{_IS_LINEAR}) return 1.0f;
        float4 corner = {_POSITION} - 0.5f;
        float4 far = corner - @floor(corner), weights = {_IS_FAR_SIDE} ? far : 1.0f - far;
        return weights.x * weights.y * weights.z;
        """,
    ),
    Template(
        "_is_inside",
        "int (int4 pixel, int4 extent)",
        FLOAT,
        "@all<int4>($as(pixel, uint4) < $as(extent, uint4))",
        (4,),
        lanewise=False,
    ),
]
