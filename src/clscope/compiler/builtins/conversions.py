"""Explicit conversions: `convert_TYPE`, with saturation and rounding modes."""

from collections.abc import Iterator
from functools import partial

from clscope.compiler.builtins.templates import Template, constant
from clscope.compiler.builtins.types import (
    FRACTION_BITS,
    INTEGERS,
    NUMBERS,
    REALS,
    SIGNED,
    WIDTHS,
    NumberType,
    integer_range,
)

ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")

# The conversion itself rounds towards zero.
_TO_WHOLE = {"_rte": "x = @rint(x);", "_rtp": "x = @ceil(x);", "_rtn": "x = @floor(x);"}

# When the nearest value is on the wrong side, and whether the right one is farther from zero.
_CORRECTIONS = {
    "_rtz": ("bits < zero ? below : above", "zero"),
    "_rtp": ("below", "bits >= zero"),
    "_rtn": ("above", "bits < zero"),
}


def _integer_to_integer(target: NumberType, saturate: bool, source: NumberType) -> str:
    least, greatest = integer_range(target.element)
    source_least, source_greatest = integer_range(source.element)
    value = "x"
    if saturate and least > source_least:
        value = f"@max({value}, {constant(least, source)})"
    if saturate and greatest < source_greatest:
        value = f"@min({value}, {constant(greatest, source)})"
    return f"$cast({value}, {target})"


def _real_to_integer(target: NumberType, rounding: str, source: NumberType) -> str:
    """Always saturates, as GPUs do: without `_sat`, what is out of range may give any value."""
    if source.element == "half":
        return f"@convert_{target}{rounding}<$F>($cast(x, $F))"
    least, greatest = integer_range(target.element)
    lost_bits = max(0, greatest.bit_length() - FRACTION_BITS[source.element] - 1)
    highest = greatest >> lost_bits << lost_bits
    result = "whole"
    if lost_bits:
        is_over = f"$cast(x > highest, {target.among(SIGNED)})"
        result = f"{is_over} ? {constant(greatest, target)} : whole"
    return f"""
        {_TO_WHOLE.get(rounding, "")}
        $T lowest = ($S){least}.0, highest = ($S){highest}.0;
        {target} whole = $cast(@min(@max(x == x ? x : ($T)0, lowest), highest), {target});
        return {result};
        """


def _is_exact(target: NumberType, source: NumberType) -> bool:
    if source.element in REALS:
        return source.bits <= target.bits
    return source.bits <= FRACTION_BITS[target.element] + 1


def _sides(source: NumberType) -> tuple[str, str, str]:
    """Statements, then exact tests of whether `nearest` is above `x` and whether it is below."""
    if source.element in REALS:
        return "$T back = $cast(nearest, $T);", "back > x", "back < x"
    if source.bits < 64:
        return "$D back = $cast(nearest, $D);", "back > $cast(x, $D)", "back < $cast(x, $D)"
    least, greatest = integer_range(source.element)
    return (
        f"$D wide = $cast(nearest, $D); $T back = @convert_{source}<$D>(wide);",
        f"(back > x) | (wide >= {greatest + 1}.0)",
        f"(back < x) | (wide < {least}.0)",
    )


def _to_real(target: NumberType, rounding: str, source: NumberType) -> str:
    """Rounds to nearest, then steps to the neighbour. The rounding mode is never changed."""
    if rounding not in _CORRECTIONS or _is_exact(target, source):
        return f"$cast(x, {target})"
    mask = target.among(SIGNED)
    statements, above, below = _sides(source)
    is_wrong, outwards = _CORRECTIONS[rounding]
    return f"""
        {target} nearest = $cast(x, {target});
        {statements}
        {mask} above = $cast({above}, {mask}), below = $cast({below}, {mask});
        {mask} bits = $as(nearest, {mask}), zero = 0, step = ({outwards}) ? ({mask})1 : ({mask})-1;
        bits += ({is_wrong}) ? step : zero;
        return $as(bits, {target});
        """


def _conversions_to(target: NumberType) -> Iterator[Template]:
    template = partial(Template, signature=f"{target} ($T x)", widths=(target.width,))
    for rounding in ROUNDINGS:
        if target.element in REALS:
            body = partial(_to_real, target, rounding)
            yield template(f"convert_{target}{rounding}", elements=NUMBERS, body=body)
            continue
        for saturation in ("", "_sat"):
            name = f"convert_{target}{saturation}{rounding}"
            from_integer = partial(_integer_to_integer, target, bool(saturation))
            yield template(name, elements=INTEGERS, body=from_integer)
            yield template(name, elements=REALS, body=partial(_real_to_integer, target, rounding))


TEMPLATES = [
    template
    for element in NUMBERS
    for width in WIDTHS
    for template in _conversions_to(NumberType(element, width))
]
