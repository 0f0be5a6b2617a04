"""Sines, cosines, tangents and their inverses."""

from clscope.compiler.builtins import libm
from clscope.compiler.builtins.templates import FLOAT, FULL, UNARY, Template

# An angle is reduced to a number of `quarters` of a turn and a remainder r within pi / 4 of zero.
# These statements give the `sine` and the `cosine` of r.
_FLOAT_REDUCTION = """
    $D wide = $cast(x, $D), whole = @rint<$D>(wide * M_2_PI);
    $T r = $cast(wide - whole * 0x1.921fb544p0 - whole * 0x1.0b4611a626331p-34, $T);
    $U quarters = $cast($as(whole + 0x1.8p52, $UL), $U);
    """
_FLOAT_SERIES = """
    $T z = r * r, sine = r + r * z * @_sin_polynomial(z);
    $T cosine = 1.0f + z * (-0.5f + z * @_cos_polynomial(z));
    """
_DOUBLE_REDUCTION_AND_SERIES = """
    // The three constants add up to pi / 2, and `low` is what r lacks.
    $T whole = @rint(x * M_2_PI), rest = @fma(whole, -0x1.921fb54442d18p0, x);
    $T second = -0x1.1a62633145c07p-54, step = whole * second, r = rest + step;
    $T low = (rest - r + step) + (@fma(whole, second, -step) + whole * 0x1.f1976b7ed8fbcp-110);
    $U quarters = $as(whole + 0x1.8p52, $U);
    $T z = r * r, sine = r + (r * z * @_sin_polynomial(z) + low);
    $T cosine = 1.0 + (z * (-0.5 + z * @_cos_polynomial(z)) - r * low);
    """
_REDUCTIONS = {
    "float": (_FLOAT_REDUCTION + _FLOAT_SERIES, "0x1p23f"),
    "double": (_DOUBLE_REDUCTION_AND_SERIES, "0x1p40"),
}
"""The statements for each type, and the angle from which they would lose accuracy."""

# For a huge angle the reduction means nothing, but a sine must still lie within [-1, 1].
_NATIVE_REDUCTION = f"{_FLOAT_REDUCTION} r = @fabs(r) > 1.0f ? ($T)0 : r; {_FLOAT_SERIES}"

_VALUES = {
    "sin": "x == ($S)0 ? x : @_turned<$T, $T, $U>(sine, cosine, quarters)",
    "cos": "@_turned<$T, $T, $U>(sine, cosine, quarters + 1)",
    "tan": "x == ($S)0 ? x"
    " : ((quarters & 1) != 0 ? -cosine : sine) / ((quarters & 1) != 0 ? sine : cosine)",
}

_DIRECT = [
    Template(
        "_turned",  # The sine of an angle that is larger by so many quarters of a turn.
        "$T ($T sine, $T cosine, $U quarters)",
        FULL,
        "$as($as((quarters & 1) != 0 ? cosine : sine, $U) ^ (quarters >> 1 << ($BITS - 1)), $T)",
    ),
    *(template for name in _VALUES for template in libm.calls(name, is_rare=True)),
    *(
        Template(
            name,
            UNARY,
            (element,),
            statements + libm.fallback(f"{name}(x)", f"@fabs(x) >= {limit}", value),
        )
        for name, value in _VALUES.items()
        for element, (statements, limit) in _REDUCTIONS.items()
    ),
    *(
        Template(f"native_{name}", UNARY, FLOAT, f"{_NATIVE_REDUCTION}return {value};")
        for name, value in _VALUES.items()
    ),
]

# Beyond a half, asin(x) is pi / 2 - 2 asin(sqrt((1 - x) / 2)).
_SMALL_ARCSINE = """
    $B is_large = @fabs(x) > ($S)0.5;
    $T z = is_large ? ($S)0.5 - ($S)0.5 * @fabs(x) : x * x, s = is_large ? @sqrt(z) : @fabs(x);
    $T angle = s + s * z * @_asin_polynomial(z), twice = angle + angle;
    """

_INVERSE = [
    Template(
        "asin",
        UNARY,
        FULL,
        f"{_SMALL_ARCSINE}return @copysign(is_large ? ($S)M_PI_2 - twice : angle, x);",
    ),
    Template(
        "acos",
        UNARY,
        FULL,
        f"""
        {_SMALL_ARCSINE}
        $T of_large = x < ($S)0 ? ($S)M_PI - twice : twice;
        return is_large ? of_large : ($S)M_PI_2 - @copysign(angle, x);
        """,
    ),
    Template("atan", UNARY, FULL, "@atan2(x, ($T)1)"),
    Template(
        "atan2",
        "$T ($T y, $T x)",
        FULL,
        """
        $T up = @fabs(y), across = @fabs(x);
        $B is_steep = up > across;
        $T t = (is_steep ? across : up) / (is_steep ? up : across), z = t * t;
        $T angle = t + t * z * @_atan_polynomial(z);
        // Two zeros or two infinities have no quotient.
        angle = up == across ? (up == ($S)0 ? ($T)0 : ($T)($S)M_PI_4) : angle;
        angle = is_steep ? ($S)M_PI_2 - angle : angle;
        return @copysign(@signbit(x) ? ($S)M_PI - angle : angle, y);
        """,
    ),
]

TEMPLATES = [*_DIRECT, *_INVERSE]
