"""Exponentials, and the hyperbolic and error functions that are made of them.

An argument is split into n log(2) + r, with a whole n and r within log(2) / 2 of zero.
"""

from clscope.compiler.builtins.constants import (
    INTEGER_SHIFT,
    LN2_HIGH,
    LN2_LOW,
    LN10_HIGH,
    LN10_LOW,
    LOG10_2_HIGH,
    LOG10_2_LOW,
    by_precision,
)
from clscope.compiler.builtins.templates import FULL, UNARY, Template

_EXP_LEAST, _EXP_GREATEST = by_precision(-105, -746), by_precision(89, 710)
_REDUCE = f"$T n = @rint(x * ($S)M_LOG2E), high = x - n * {LN2_HIGH}, low = n * -{LN2_LOW};"

_HELPERS = [
    Template(
        "_times_power_of_two",  # Two factors reach the subnormal numbers and infinity.
        "$T ($T x, $T n)",
        FULL,
        f"""
        $U biased = $as(n + ({INTEGER_SHIFT} + 2 * $BIAS), $U), first = biased >> 1;
        return x * $as(first << $FRACTION, $T) * $as((biased - first) << $FRACTION, $T);
        """,
    ),
    Template("_exp_reduced", "$T ($T r)", FULL, "($S)1 + (r + r * r * @_exp_polynomial(r))"),
    Template(
        "_expm1_reduced",  # Of r in two parts, which spares the error of rounding it.
        "$T ($T high, $T low)",
        FULL,
        "$T r = high + low; return high + (low + r * r * @_expm1_polynomial(r));",
    ),
    Template(
        "_exp_of_sum",  # For a `tail` that is far below 1, unless the result is 0 or infinite.
        "$T ($T x, $T tail)",
        FULL,
        f"""
        tail = @fabs(x) < -{_EXP_LEAST} ? tail : ($T)0;
        x = @min(@max(x, {_EXP_LEAST}), {_EXP_GREATEST});
        {_REDUCE}
        return @_times_power_of_two(($S)1 + @_expm1_reduced(high, low + tail), n);
        """,
    ),
    Template(
        "_half_exp",  # Of a number that is not negative. It is finite for longer than `exp` is.
        UNARY,
        FULL,
        f"""
        x = @min(x, {_EXP_GREATEST} + 1);
        {_REDUCE}
        return @_times_power_of_two(@_exp_reduced(high + low), n - ($S)1);
        """,
    ),
]

_EXPONENTIALS = {
    "exp": f"""
        x = @min(@max(x, {_EXP_LEAST}), {_EXP_GREATEST});
        $T n = @rint(x * ($S)M_LOG2E);
        return @_times_power_of_two(@_exp_reduced(x - n * {LN2_HIGH} - n * {LN2_LOW}), n);
        """,
    "exp2": f"""
        x = @min(@max(x, {by_precision(-151, -1076)}), {by_precision(129, 1025)});
        $T n = @rint(x);
        return @_times_power_of_two(@_exp_reduced((x - n) * ($S)M_LN2), n);
        """,
    "exp10": f"""
        x = @min(@max(x, {by_precision(-46, -324)}), {by_precision(39, 309)});
        $T n = @rint(x * ($S)(M_LN10 / M_LN2)), rest = x - n * {LOG10_2_HIGH};
        $T high = rest * {LN10_HIGH}, lost = @fma(rest, {LN10_HIGH}, -high);
        $T low = lost + rest * {LN10_LOW} - n * ({LOG10_2_LOW} * {LN10_HIGH});
        return @_times_power_of_two(($S)1 + @_expm1_reduced(high, low), n);
        """,
    "expm1": f"""
        x = @min(@max(x, ($S)-40), {_EXP_GREATEST});
        {_REDUCE}
        // 2**n itself may overflow where the result does not.
        $T half_power = $as($as(n + ({INTEGER_SHIFT} + $BIAS - 1), $U) << $FRACTION, $T);
        $T halved = half_power * @_expm1_reduced(high, low) + (half_power - ($S)0.5);
        return @fabs(x) < ($S)0x1p-60 ? x : halved + halved;
        """,
}

_HYPERBOLIC = {
    "cosh": "$T rising = @_half_exp(@fabs(x)); return rising + ($S)0.25 / rising;",
    "sinh": """
        $T size = @fabs(x), rising = @_half_exp(size), z = x * x;
        $T of_small = size + size * z * @_sinh_polynomial(z), of_large = rising - ($S)0.25 / rising;
        return @copysign(size < ($S)1 ? of_small : of_large, x);
        """,
    "tanh": """
        $T excess = @expm1(@min(($S)2 * @fabs(x), ($S)40));
        return @copysign(excess / (excess + ($S)2), x);
        """,
}

_ERROR_FUNCTIONS = {
    "erf": f"""
        $T size = @fabs(x), value = @expm1(size * @_erf_polynomial(size));
        return @copysign(size > {by_precision(3.92, 5.922)} ? ($T)1 : value, x);
        """,
    "erfc": f"""
        $T size = @min(@fabs(x), {by_precision(10.1, 27.3)}), inverse = ($S)1 / (size + ($S)4);
        $T factor = inverse * @_erfc_polynomial((size - ($S)4) * inverse);
        // Rounding the square would cost hundreds of ulps.
        $T square = size * size, lost = @fma(size, size, -square), n = @rint(square * ($S)-M_LOG2E);
        $T r = (-square - n * {LN2_HIGH}) - (lost + n * {LN2_LOW});
        $T value = @_times_power_of_two(factor * @_exp_reduced(r), n);
        return size < ($S)0x1p-60 ? ($T)1 : x < ($S)0 ? ($S)2 - value : value;
        """,
}

TEMPLATES = [
    *_HELPERS,
    *(
        Template(name, UNARY, FULL, body)
        for name, body in (_EXPONENTIALS | _HYPERBOLIC | _ERROR_FUNCTIONS).items()
    ),
]
