"""Logarithms, and the inverse hyperbolic functions that are made of them."""

from clscope.compiler.builtins.constants import (
    LN2_HIGH,
    LN2_LOW,
    LOG10_2_HIGH,
    LOG10_2_LOW,
    LOG10_E_HIGH,
    LOG10_E_LOW,
)
from clscope.compiler.builtins.templates import FULL, UNARY, Template

DECOMPOSE = """
    $U bits = $as(x, $U), least = $as(($T)($S)0x2p-$BIAS, $U), infinity = $as(($T)INFINITY, $U);
    $T shift = ($S)0x1p$FRACTION, bias = shift + ($S)$BIAS;
    $B is_rare = bits - least >= infinity - least;
    if (__builtin_expect(@_any_true<$B>(is_rare), 0)) {
        $T special = x == ($S)0 ? ($T)-INFINITY : x < ($S)0 ? ($T)NAN : x;
        $B is_subnormal = (x > ($S)0) & (x < ($S)0x2p-$BIAS);
        bias = is_subnormal ? bias + ($S)$FRACTION : is_rare ? -special : bias;
        bits = is_rare ? $as(x * shift, $U) : bits;
    }
    $U root_of_half = $as(($T)($S)M_SQRT1_2, $U), offset = bits + ($as(($T)1, $U) - root_of_half);
    $T f = $as((offset & (least - 1)) + root_of_half, $T) - ($S)1;
    // AVX2 cannot convert a long, so the exponent is put in the low bits of a real number.
    $T exponent = $as(offset >> $FRACTION | $as(shift, $U), $T) - bias;
    """
"""Statements that split `x` into 2**exponent * (1 + f), with 1 + f within a factor of the root of 2
from 1. If the logarithm is infinite or NaN, so is `exponent`, and `f` is still in its range."""

# log(1 + f) is 2 atanh(s), and 2 s is f - s f. So it is f - shortfall.
_SHORTFALL = "$T s = f / (($S)2 + f), z = s * s, shortfall = s * (f - z * @_log_polynomial(z));"


def _logarithm(value: str) -> str:
    return f"{DECOMPOSE}{_SHORTFALL} return {value};"


_LOGARITHMS = {
    "log": _logarithm(f"exponent * {LN2_HIGH} + (f - (shortfall - exponent * {LN2_LOW}))"),
    "log2": _logarithm("exponent + (f + (f * ($S)0.4426950408889634 - shortfall * ($S)M_LOG2E))"),
    "log10": _logarithm(
        f"exponent * {LOG10_2_HIGH} + (f * {LOG10_E_HIGH}"
        f" + (exponent * {LOG10_2_LOW} + f * {LOG10_E_LOW} - shortfall * {LOG10_E_HIGH}))"
    ),
    "log1p": f"""
        $T given = x;
        x += ($S)1;
        {DECOMPOSE}
        // Where the exponent is 0, f is known exactly. Elsewhere, make up for rounding the sum.
        f = exponent == ($S)0 ? given : f;
        $T lost = (given - (x - ($S)1)) / x, low = exponent * {LN2_LOW} + lost;
        {_SHORTFALL}
        $T value = exponent * {LN2_HIGH} + (f - (shortfall - (exponent == ($S)0 ? ($T)0 : low)));
        value = @isfinite(exponent) ? value : exponent;
        return @copysign(value, given);
        """,
}

# For a huge argument, the square would overflow, and the first two are log(2 x).
_INVERSE_HYPERBOLIC = {
    "asinh": """
        $T size = @fabs(x), square = x * x;
        $T excess = size + square / (($S)1 + @sqrt(($S)1 + square));
        $B is_huge = size > ($S)0x1p60;
        return @copysign(@log1p(is_huge ? size : excess) + (is_huge ? ($T)($S)M_LN2 : ($T)0), x);
        """,
    "acosh": """
        $T over = x - ($S)1, excess = over + @sqrt(over * (x + ($S)1));
        $B is_huge = x > ($S)0x1p60;
        $T value = @log1p(is_huge ? x : excess) + (is_huge ? ($T)($S)M_LN2 : ($T)0);
        return x < ($S)1 ? ($T)NAN : value;
        """,
    "atanh": """
        $T size = @fabs(x);
        return @copysign(($S)0.5 * @log1p((size + size) / (($S)1 - size)), x);
        """,
}

TEMPLATES = [
    Template(name, UNARY, FULL, body) for name, body in (_LOGARITHMS | _INVERSE_HYPERBOLIC).items()
]
