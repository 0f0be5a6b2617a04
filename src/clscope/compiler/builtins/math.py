"""Math functions, but for `exponentials`, `logarithms`, `powers` and `trigonometric`.

Those are polynomials on a reduced range. They have no loops and no tables, so that they inline
and a loop around them can be vectorised. Where a product must be exact they use `fma`; any other
product and sum may or may not be fused.
"""

from clscope.compiler.builtins import libm
from clscope.compiler.builtins.templates import (
    BINARY,
    DOUBLE,
    FLOAT,
    FULL,
    TERNARY,
    UNARY,
    WITH_INT,
    Template,
    through_float,
    with_scalars,
    with_slow_path,
)
from clscope.compiler.builtins.types import REALS


def _intrinsic(name: str, elements: tuple[str, ...], intrinsic: str | None = None) -> Template:
    """LLVM makes an instruction of it, or a call to libm for each lane."""
    return Template(name, UNARY, elements, f"__builtin_elementwise_{intrinsic or name}(x)")


_EXACT = [
    _intrinsic("fabs", REALS, "abs"),
    *(_intrinsic(name, REALS) for name in ("ceil", "floor", "rint", "round", "trunc", "sqrt")),
    Template("copysign", BINARY, REALS, "__builtin_elementwise_copysign(x, y)"),
    *with_scalars(Template("fmin", BINARY, REALS, "__builtin_elementwise_minnum(x, y)"), "y"),
    *with_scalars(Template("fmax", BINARY, REALS, "__builtin_elementwise_maxnum(x, y)"), "y"),
    Template("fma", TERNARY, REALS, "__builtin_elementwise_fma(x, y, z)"),
    Template("mad", TERNARY, REALS, "x * y + z"),
    Template("fdim", BINARY, REALS, "x <= y ? ($T)0 : x - y"),
    Template(
        "maxmag", BINARY, REALS, "@fabs(x) > @fabs(y) ? x : @fabs(y) > @fabs(x) ? y : @fmax(x, y)"
    ),
    Template(
        "minmag", BINARY, REALS, "@fabs(x) < @fabs(y) ? x : @fabs(y) < @fabs(x) ? y : @fmin(x, y)"
    ),
    Template(
        "fmod",
        BINARY,
        FULL,
        """
        // If the quotient was rounded up to a whole number, the rest is negative, and still exact.
        $T dividend = @fabs(x), divisor = @fabs(y), whole = @trunc(dividend / divisor);
        $T rest = @fma(-whole, divisor, dividend);
        """
        + with_slow_path(
            "@_slow_fmod(x, y)",
            "(whole >= ($S)0x1p$FRACTION) | @isinf(y)",
            "@copysign(rest < ($S)0 ? rest + divisor : rest, x)",
        ),
    ),
    *libm.calls("fmod", BINARY, is_slow_path=True),
    *libm.calls("remainder", BINARY),
]

_REPRESENTATION = [
    Template(
        "nan",
        "$R ($T code)",
        ("ushort", "uint", "ulong"),
        "$as(($T)((code & ($MAX >> 1)) | $as(($R)NAN, $T)), $R)",
    ),
    Template(
        "nextafter",
        BINARY,
        REALS,
        """
        $I step = (x < y) == (x > ($T)0) ? ($I)1 : ($I)-1;
        $T next = x == ($T)0 ? @copysign($as(($I)1, $T), y) : $as(($I)($as(x, $I) + step), $T);
        return @isunordered(x, y) ? x + y : x == y ? y : next;
        """,
    ),
    Template(
        "_exponent",  # Of a finite number that is not zero.
        "$I ($T x)",
        FULL,
        """
        $B is_normal = @isnormal(x);
        $T normal = @fabs(is_normal ? x : x * ($S)0x1p$FRACTION);
        return ($as(normal, $I) >> $FRACTION) - (is_normal ? ($I)$BIAS : ($I)($BIAS + $FRACTION));
        """,
    ),
    Template("_is_ordinary", "$B ($T x)", REALS, "@isfinite(x) & (x != ($T)0)"),
    Template(
        "ilogb",
        "$N ($T x)",
        FULL,
        """
        $I special = x == ($T)0 ? ($I)FP_ILOGB0 : x != x ? ($I)FP_ILOGBNAN : ($I)INT_MAX;
        return $cast(@_is_ordinary(x) ? @_exponent(x) : special, $N);
        """,
    ),
    Template(
        "logb",
        UNARY,
        FULL,
        "@_is_ordinary(x) ? $cast(@_exponent(x), $T) : x == ($T)0 ? ($T)-INFINITY : @fabs(x)",
    ),
    *with_scalars(
        Template(
            "ldexp",
            WITH_INT,
            FLOAT,
            """
            $L exponent = $cast(@clamp<$N>(n, -300, 300) + 1023, $L);
            return $cast($cast(x, $D) * $as(exponent << 52, $D), $T);
            """,
        ),
        "n",
    ),
    *with_scalars(
        Template(
            "ldexp",
            WITH_INT,
            DOUBLE,
            with_slow_path(
                "@_slow_ldexp<$T, $N>(x, n)",
                "$cast((n < -1022) | (n > 1023), $B)",
                "x * $as($cast(n + 1023, $U) << 52, $T)",
            ),
        ),
        "n",
    ),
    *libm.calls("ldexp", WITH_INT, is_slow_path=True),
    *with_scalars(through_float("ldexp", WITH_INT), "n"),
]

_GAMMA = [
    *libm.calls("tgamma"),
    *(
        Template(
            "lgamma",  # libm's lgamma writes a global variable.
            UNARY,
            (element,),
            f'extern $T libm_{symbol}($T, __private int *) __asm__("{symbol}");'
            f"int sign; return libm_{symbol}(x, &sign);",
            by_lane=True,
        )
        for element, symbol in (("float", "lgammaf_r"), ("double", "lgamma_r"))
    ),
]

_HALF_TURNS = [
    *(Template(f"{f}pi", UNARY, FULL, f"@{f}(x) / ($S)M_PI") for f in ("asin", "acos", "atan")),
    Template("atan2pi", BINARY, FULL, "@atan2(x, y) / ($S)M_PI"),
    Template("_modulo_two", UNARY, FULL, "x - ($S)2 * @rint(x * ($S)0.5)"),
    Template(
        "sinpi",
        UNARY,
        FULL,
        """
        $T reduced = @_modulo_two(x), size = @fabs(reduced);
        $T sine = @sin(($S)M_PI * @min(size, ($T)1 - size));
        return @copysign(sine, sine == ($T)0 ? x : reduced);
        """,
    ),
    Template("cospi", UNARY, FULL, "@sin(($S)M_PI * (($S)0.5 - @fabs(@_modulo_two(x))))"),
    Template("tanpi", UNARY, DOUBLE, "@sinpi(x) / @cospi(x)"),
    Template("tanpi", UNARY, FLOAT, "$cast(@tanpi<$D>($cast(x, $D)), $T)"),
]

# A function with two results is a store around two pure ones, since it is instrumented.
_TWO_RESULTS = [
    Template("sincos", "$T ($T x, $T *cosine)", REALS, "*cosine = @cos(x); return @sin(x);"),
    Template("modf", "$T ($T x, $T *whole)", REALS, "*whole = @trunc(x); return @_modf(x);"),
    Template("_modf", UNARY, REALS, "@copysign(@isinf(x) ? ($T)0 : x - @trunc(x), x)"),
    Template("fract", "$T ($T x, $T *whole)", REALS, "*whole = @floor(x); return @_fract(x);"),
    Template(
        "_fract",
        UNARY,
        REALS,
        """
        $T below_one = ($S)(1 - 0x1p-$FRACTION / 2);
        $T part = @min(($T)(x - @floor(x)), below_one);
        return (@isinf(x) | (x == ($T)0)) ? @copysign(($T)0, x) : part;
        """,
    ),
    Template(
        "frexp",
        "$T ($T x, $N *exponent)",
        REALS,
        "$N n = @_frexp_exponent(x); *exponent = n; return @ldexp<$T, $N>(x, -n);",
    ),
    Template(
        "_frexp_exponent",
        "$N ($T x)",
        FULL,
        "$cast(@_is_ordinary(x) ? @_exponent(x) + 1 : ($I)0, $N)",
    ),
    Template(
        "remquo",
        "$T ($T x, $T y, $N *quotient)",
        REALS,
        "*quotient = @_quotient(x, y); return @remainder(x, y);",
    ),
    Template(
        "_quotient",
        "$N ($T x, $T y)",
        FULL,
        """
        // Seven bits are required, and libm's remquo gives three.
        $T divisor = @fabs(y), dividend = @fmod(@fabs(x), divisor * ($S)128);
        $T whole = @rint(dividend / divisor - @remainder(dividend, divisor) / divisor);
        $I low_bits = $cast(@isfinite(whole) ? whole : ($T)0, $I) & 127;
        return $cast(@signbit(x) != @signbit(y) ? -low_bits : low_bits, $N);
        """,
    ),
    Template(
        "lgamma_r", "$T ($T x, $N *sign)", REALS, "*sign = @_gamma_sign(x); return @lgamma(x);"
    ),
    Template(
        "_gamma_sign",
        "$N ($T x)",
        FULL,
        """
        $T whole = @floor(x);
        $I of_negative = @fabs(@_modulo_two(whole)) == ($T)1 ? ($I)-1 : ($I)1;
        return $cast(x > ($T)0 ? ($I)1 : x == whole ? ($I)0 : of_negative, $N);
        """,
    ),
]

_THROUGH_FLOAT = {
    UNARY: (
        *("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p"),
        *("sin", "cos", "tan", "asin", "acos", "atan"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "tgamma"),
        *("asinpi", "acospi", "atanpi", "sinpi", "cospi", "tanpi"),
        *("cbrt", "lgamma", "logb", "rsqrt"),
    ),
    BINARY: ("atan2", "atan2pi", "fmod", "hypot", "pow", "powr", "remainder"),
    WITH_INT: ("pown", "rootn"),
    "$N ($T x)": ("ilogb", "_frexp_exponent", "_gamma_sign"),
    "$N ($T x, $T y)": ("_quotient",),
}

TEMPLATES = [
    *_EXACT,
    *_REPRESENTATION,
    *_GAMMA,
    *_HALF_TURNS,
    *_TWO_RESULTS,
    *(through_float(name, form) for form, names in _THROUGH_FLOAT.items() for name in names),
]
