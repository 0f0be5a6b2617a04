"""Float exponentials, logarithms, sines, cosines and their inverses; `native_` and `half_` forms.

Monte Carlo kernels spend their time here, so these make no calls and use no tables: they inline,
and a loop around them can be vectorised. Each polynomial is a minimax fit on its reduced range,
good to a tenth of an ulp. The error bounds hold with and without fused multiply-adds.
"""

from clscope.compiler.builtins.templates import BINARY, FLOAT, UNARY, Template

_EXPONENTIALS = [
    Template(
        "_exp_reduced",  # e**r * 2**n, for r within log(2) / 2 of zero and a whole n.
        "$T ($T r, $T n)",
        FLOAT,
        """
        $T square = r * r;
        $T high = 0.04166828f + 0.0083686905f * r + 0.0013819513f * square;
        $T series = 0.49999994f + 0.16666521f * r + high * square;
        $T power = 1.0f + (r + series * square);
        // Adding 1.5 * 2**23 leaves an integer in the low bits, with no conversion to overflow.
        $U biased = $as(n + (0x1.8p23f + 254.0f), $U);
        // Two factors reach the subnormal numbers and infinity.
        $U first = biased >> 1;
        return power * $as(first << 23, $T) * $as((biased - first) << 23, $T);
        """,
    ),
    Template(
        "exp",
        UNARY,
        FLOAT,
        """
        x = @min(@max(x, -105.0f), 89.0f);
        $T n = @rint(x * M_LOG2E_F);
        return @_exp_reduced(x - n * 0x1.62e4p-1f - n * 1.4286068e-06f, n);
        """,
    ),
    Template(
        "exp2",
        UNARY,
        FLOAT,
        """
        x = @min(@max(x, -151.0f), 129.0f);
        $T n = @rint(x);
        return @_exp_reduced((x - n) * M_LN2_F, n);
        """,
    ),
]


def _logarithm(name: str, combined: str) -> Template:
    """`combined` is the result for 2**exponent * (1 + f), where log(1 + f) is f - shortfall."""
    body = f"""
        $B is_subnormal = x < FLT_MIN;
        $I root_of_half = 0x3f3504f3;
        $I offset = $as(is_subnormal ? x * 0x1p23f : x, $I) - root_of_half;
        $T exponent = $cast((offset >> 23) - (is_subnormal ? ($I)23 : ($I)0), $T);
        $T f = $as((offset & 0x7fffff) + root_of_half, $T) - 1.0f;
        // log(1 + f) is 2 atanh(s), and 2 s is f - s f.
        $T s = f / (2.0f + f), z = s * s;
        $T shortfall = s * (f - z * (0.66666776f + z * (0.39977553f + z * 0.29872137f)));
        $T special = x == 0.0f ? ($T)-INFINITY : x < 0.0f ? ($T)NAN : x;
        $T ordinary = {combined};
        return ((x > 0.0f) & (x < INFINITY)) ? ordinary : special;
        """
    return Template(name, UNARY, FLOAT, body)


_LOGARITHMS = [
    _logarithm("log", "exponent * 0x1.62e4p-1f + (f - (shortfall - exponent * 1.4286068e-06f))"),
    _logarithm("log2", "exponent + (f + (f * 0.44269504f - shortfall * M_LOG2E_F))"),
]

# An angle is reduced to a number of quarter turns and a remainder r within pi / 4 of zero.
_REDUCE = """
    $D wide = $cast(x, $D), whole = @rint<$D>(wide * M_2_PI);
    $T r = $cast(wide - whole * 0x1.921fb544p0 - whole * 0x1.0b4611a626331p-34, $T);
    $U quarters = $cast($as(whole + 0x1.8p52, $UL), $U);
    """

# Payne and Hanek's method: of the bits of 1 / (2 pi), those before a window add only whole turns.
_REDUCE_HUGE = """
    $B is_huge = (@fabs(x) >= 0x1p23f) & @isfinite(x);
    if (__builtin_expect(@_any_true<$B>(is_huge), 0)) {
        $UL bits = $cast($as(@fabs(x), $U), $UL);
        $UL significand = (bits & 0x7fffff) | 0x800000, shift = (bits >> 23) - 150;
        $UL a = shift < 64 ? ($UL)0x28be60db9391054aUL : ($UL)0x7f09d5f47d4d3770UL;
        $UL b = shift < 64 ? ($UL)0x7f09d5f47d4d3770UL : ($UL)0x36d8a5664f10e410UL;
        $UL c = shift < 64 ? ($UL)0x36d8a5664f10e410UL : ($UL)0x7f9458eaf7aef158UL;
        $UL turns = significand * __builtin_elementwise_fshl(a, b, shift)
            + (significand * (__builtin_elementwise_fshl(b, c, shift) >> 32) >> 32);
        turns = $cast(x < 0.0f, $L) != 0 ? -turns : turns;
        $T rest = $cast($cast($as(turns << 2, $L), $D) * (M_PI_2 * 0x1p-64), $T);
        r = is_huge ? rest : r;
        quarters = is_huge ? $cast((turns + (1UL << 61)) >> 62, $U) : quarters;
    }
    """

# Past about 2**50 the short reduction means nothing, but a sine must still lie within [-1, 1].
_BOUND_HUGE = "r = @fabs(r) > 1.0f ? ($T)0 : r;"

_SINES = [
    Template(
        "_sin_reduced",
        "$T ($T r, $U quarters)",
        FLOAT,
        """
        $T z = r * r;
        $T sine = r + r * z * (-0.16666655f + z * (0.00833219f + z * -0.00019518411f));
        $T cosine = 1.0f
            + z * (-0.5f + z * (0.041666646f + z * (-0.001388731f + z * 2.4432327e-05f)));
        $T value = (quarters & 1) != 0 ? cosine : sine;
        return $as($as(value, $U) ^ (quarters >> 1 << 31), $T);
        """,
    ),
    *(
        Template(prefix + name, UNARY, FLOAT, f"{_REDUCE}{huge}return {value};")
        for prefix, huge in (("", _REDUCE_HUGE), ("native_", _BOUND_HUGE))
        for name, value in (
            ("sin", "x == 0.0f ? x : @_sin_reduced<$T, $U>(r, quarters)"),
            ("cos", "@_sin_reduced<$T, $U>(r, quarters + 1)"),
        )
    ),
]

# Beyond a half, asin(x) is pi / 2 - 2 asin(sqrt((1 - x) / 2)).
_SMALL_ARCSINE = """
    $B is_large = @fabs(x) > 0.5f;
    $T z = is_large ? 0.5f - 0.5f * @fabs(x) : x * x, s = is_large ? @sqrt(z) : @fabs(x);
    $T high = 0.04547604f + z * (0.024152093f + z * 0.042211797f);
    $T angle = s + s * z * (0.16666754f + z * 0.07495252f + z * z * high);
    """
_ARCSINES = [
    Template(name, UNARY, FLOAT, f"{_SMALL_ARCSINE}return {value};")
    for name, value in (
        ("asin", "@copysign(is_large ? M_PI_2_F - 2.0f * angle : angle, x)"),
        (
            "acos",
            "is_large ? (x < 0.0f ? M_PI_F - 2.0f * angle : 2.0f * angle)"
            " : M_PI_2_F - @copysign(angle, x)",
        ),
    )
]

# The `half_` functions may be 8192 ulps out, and `native_` ones any amount. These are far closer.
_RELAXED = {
    **{name: f"@{name}(x)" for name in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt")},
    "exp10": "@exp2(x * 3.3219281f)",
    "log10": "@log2(x) * 0.30103f",
    "recip": "1.0f / x",
    "tan": "@native_sin(x) / @native_cos(x)",
}
_RELAXED_BINARY = {"divide": "x / y", "powr": "@exp2(y * @log2(x))"}

TEMPLATES = [
    *_EXPONENTIALS,
    *_LOGARITHMS,
    *_SINES,
    *_ARCSINES,
    *(Template(f"half_{name}", UNARY, FLOAT, f"@native_{name}(x)") for name in ("sin", "cos")),
    *(
        Template(prefix + name, signature, FLOAT, body)
        for prefix in ("native_", "half_")
        for signature, bodies in ((UNARY, _RELAXED), (BINARY, _RELAXED_BINARY))
        for name, body in bodies.items()
    ),
]
