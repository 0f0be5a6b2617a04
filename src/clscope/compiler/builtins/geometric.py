"""Geometric functions.

`length`, `distance` and `normalize` must not overflow or underflow on the way. Halves and floats
are squared as doubles, and doubles are scaled by a power of two first. The products
of halves in `dot` and `cross` are floats.
"""

from functools import partial

from clscope.compiler.builtins.templates import BINARY, DOUBLE, FLOAT, HALF, UNARY, Template
from clscope.compiler.builtins.types import REALS, NumberType

_MEASURE = "$S ($T x)"
_MEASURE_OF_TWO = "$S ($T x, $T y)"

_geometric = partial(Template, widths=(1, 2, 3, 4), lanewise=False)


def _dot(gentype: NumberType) -> str:
    return " + ".join(map("{} * {}".format, gentype.lanes("x"), gentype.lanes("y")))


def _cross(gentype: NumberType) -> str:
    product = "x.yzx * y.zxy - x.zxy * y.yzx"
    return product if gentype.width == 3 else f"($T)({product}, ($S)0)"


TEMPLATES = [
    _geometric("dot", _MEASURE_OF_TWO, FLOAT + DOUBLE, _dot),
    _geometric("dot", _MEASURE_OF_TWO, HALF, "@dot<$F>($cast(x, $F), $cast(y, $F))"),
    _geometric("cross", BINARY, FLOAT + DOUBLE, _cross, widths=(3, 4)),
    _geometric(
        "cross", BINARY, HALF, "$cast(@cross<$F>($cast(x, $F), $cast(y, $F)), $T)", widths=(3, 4)
    ),
    _geometric(
        "_safe_scale",
        _MEASURE,
        DOUBLE,
        """
        double square = @dot(x, x);
        return square > 0x1p1000 ? 0x1p-600 : square < 0x1p-900 ? 0x1p600 : 1.0;
        """,
    ),
    Template("length", _MEASURE, REALS, "@fabs(x)", widths=(1,), lanewise=False),
    _geometric(
        "length",
        _MEASURE,
        DOUBLE,
        "double scale = @_safe_scale(x); return @fast_length(x * scale) / scale;",
    ),
    _geometric("length", _MEASURE, HALF + FLOAT, "@fast_length<$D>($cast(x, $D))"),
    _geometric("distance", _MEASURE_OF_TWO, REALS, "@length(x - y)"),
    _geometric(
        "_finite_direction",  # Infinite lanes count as 1, and the others beside them as 0.
        UNARY,
        REALS,
        """
        $T limit = @isinf(x) ? @copysign(($T)1, x) : ($T)0 * x;
        return @_any_true<$B>(@isinf(x)) ? limit : x;
        """,
    ),
    _geometric(
        "normalize",
        UNARY,
        DOUBLE,
        """
        x = @_finite_direction(x);
        double scale = @_safe_scale(x), size = @fast_length(x * scale);
        // Scaling down comes last: before the division it would flush the small lanes.
        return x * @max<double>(scale, 1.0) / (size == 0 ? 1.0 : size) * @min<double>(scale, 1.0);
        """,
    ),
    _geometric(
        "normalize",
        UNARY,
        HALF + FLOAT,
        "$cast(@_unit<$D>($cast(@_finite_direction(x), $D)), $T)",
    ),
    _geometric("fast_length", _MEASURE, FLOAT + DOUBLE, "@sqrt<$S>(@dot(x, x))"),
    _geometric("fast_distance", _MEASURE_OF_TWO, FLOAT, "@fast_length(x - y)"),
    _geometric(
        "_unit",  # The sum of the squares must be zero or a normal number.
        UNARY,
        FLOAT + DOUBLE,
        "$S size = @fast_length(x); return x / (size == 0 ? ($S)1 : size);",
    ),
    _geometric("fast_normalize", UNARY, FLOAT, "@_unit(@dot(x, x) < FLT_MIN ? x * 0x1p100f : x)"),
]
