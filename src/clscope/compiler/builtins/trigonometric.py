"""Sines, cosines, tangents and their inverses."""

from clscope.compiler.builtins.templates import (
    DOUBLE,
    FLOAT,
    FULL,
    SCALAR,
    UNARY,
    Template,
    with_slow_path,
)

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
_DOUBLE_REDUCTION = """
    // The three constants add up to pi / 2, and `low` is what r lacks.
    $T whole = @rint(x * M_2_PI), rest = @fma(whole, -0x1.921fb54442d18p0, x);
    $T second = -0x1.1a62633145c07p-54, step = whole * second, r = rest + step;
    $T low = (rest - r + step) + (@fma(whole, second, -step) + whole * 0x1.f1976b7ed8fbcp-110);
    $U quarters = $as(whole + 0x1.8p52, $U);
    """
_DOUBLE_SERIES = """
    $T z = r * r, sine = r + (r * z * @_sin_polynomial(z) + low);
    $T cosine = 1.0 + (z * (-0.5 + z * @_cos_polynomial(z)) - r * low);
    """
_FAST_PATHS = {
    "float": (_FLOAT_REDUCTION + _FLOAT_SERIES, "0x1p23f"),
    "double": (_DOUBLE_REDUCTION + _DOUBLE_SERIES, "0x1p40"),
}
"""The statements for each type, and the angle from which they would lose accuracy."""

# Payne and Hanek's method: of the bits of 1 / (2 pi), those before a window add only whole turns.
# glibc's `sin` will not do: near a huge multiple of pi it can be thousands of ulps out.
_HUGE_REDUCTION = """
    static __constant ulong inverse_turn[] = {
        0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
        0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
        0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
        0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
        0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea,
    };
    ulong bits = $as(@fabs(x), ulong), significand = (bits & 0xfffffffffffff) | 1UL << 52;
    ulong start = @max<ulong>(bits >> 52, 1011) - 1011, window[3];
    for (int k = 0; k < 3; k++) {
        __constant ulong *words = inverse_turn + (int)(start >> 6) + k;
        window[k] = __builtin_elementwise_fshl(words[0], words[1], start);
    }
    // The fraction of a turn, in 128 bits.
    ulong middle = significand * window[1], lower = middle + @mul_hi<ulong>(significand, window[2]);
    ulong upper = significand * window[0] + @mul_hi<ulong>(significand, window[1]);
    upper += lower < middle;
    if (x < 0.0) upper = ~upper, lower = ~lower;
    ulong quarters = (upper + (1UL << 61)) >> 62;

    // What is left over, in units of 2**-64 quarters. An infinite x makes it NaN.
    long units = upper << 2 | lower >> 62;
    double head = (units >> 32) * 0x1p32, tail = (uint)units + (x - x), sum = head + tail;
    double lost = (head - sum + tail) + (lower << 2) * 0x1p-64, rest = sum + lost;
    double unit = 0x1.921fb54442d18p-64, r = rest * unit;
    double low = @fma(rest, unit, -r) + rest * 0x1.1a62633145c07p-118 + (sum - rest + lost) * unit;
    """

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
    *(
        Template(
            f"_huge_{name}",
            UNARY,
            DOUBLE,
            f"{_HUGE_REDUCTION}{_DOUBLE_SERIES}return {value};",
            SCALAR,
        )
        for name, value in _VALUES.items()
    ),
    *(
        Template(
            f"_slow_{name}",
            UNARY,
            FULL,
            f"@_huge_{name}<double>(x)",
            by_lane=True,
            is_slow_path=True,
        )
        for name in _VALUES
    ),
    *(
        Template(
            name,
            UNARY,
            (element,),
            statements + with_slow_path(f"@_slow_{name}(x)", f"@fabs(x) >= {limit}", value),
        )
        for name, value in _VALUES.items()
        for element, (statements, limit) in _FAST_PATHS.items()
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
        // What pi / 2 loses by rounding joins the smallest term, where it still counts.
        $S lost = sizeof($S) == 4 ? -0x1.777a5cp-25 : 0x1.1a62633145c07p-54;
        $T angle = t + (t * z * @_atan_polynomial(z) - (is_steep ? ($T)lost : ($T)0));
        // Two zeros or two infinities have no quotient.
        angle = up == across ? (up == ($S)0 ? ($T)0 : ($T)($S)M_PI_4) : angle;
        angle = is_steep ? ($S)M_PI_2 - angle : angle;
        return @copysign(@signbit(x) ? ($S)M_PI - angle : angle, y);
        """,
    ),
]

TEMPLATES = [*_DIRECT, *_INVERSE]
