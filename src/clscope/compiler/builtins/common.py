"""Common functions."""

from clscope.compiler.builtins.templates import (
    BINARY,
    FULL,
    TERNARY,
    UNARY,
    Template,
    through_float,
    with_scalars,
)
from clscope.compiler.builtins.types import REALS

_STEP = "$T ($T edge, $T x)"
_SMOOTHSTEP = "$T ($T low, $T high, $T x)"

TEMPLATES = [
    # Other templates count on these two to pass on a NaN in `x`.
    *with_scalars(Template("min", BINARY, REALS, "y < x ? y : x"), "y"),
    *with_scalars(Template("max", BINARY, REALS, "x < y ? y : x"), "y"),
    *with_scalars(Template("clamp", TERNARY, REALS, "@fmin(@fmax(x, y), z)"), "y", "z"),
    Template("degrees", UNARY, FULL, "x * ($S)(180 / M_PI)"),
    Template("radians", UNARY, FULL, "x * ($S)(M_PI / 180)"),
    through_float("degrees"),
    through_float("radians"),
    *with_scalars(Template("mix", TERNARY, FULL, "x + (y - x) * z"), "z"),
    *with_scalars(through_float("mix", TERNARY), "z"),
    *with_scalars(Template("step", _STEP, REALS, "x < edge ? ($T)0 : ($T)1"), "edge"),
    *with_scalars(
        Template(
            "smoothstep",
            _SMOOTHSTEP,
            FULL,
            """
            $T t = @clamp((x - low) / (high - low), ($T)0, ($T)1);
            return t * t * (($S)3 - ($S)2 * t);
            """,
        ),
        "low",
        "high",
    ),
    *with_scalars(through_float("smoothstep", _SMOOTHSTEP), "low", "high"),
    Template("sign", UNARY, REALS, "x != x ? ($T)0 : x == ($T)0 ? x : @copysign(($T)1, x)"),
]
