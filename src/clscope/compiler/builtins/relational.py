"""Relational functions. As with the operators, true is 1 for a scalar and -1 in a vector."""

from clscope.compiler.builtins.templates import SCALAR, TERNARY, Template
from clscope.compiler.builtins.types import NUMBERS, REALS, SIGNED, WIDTHS

_COMPARISONS = {
    "isequal": "x == y",
    "isnotequal": "x != y",
    "isgreater": "x > y",
    "isgreaterequal": "x >= y",
    "isless": "x < y",
    "islessequal": "x <= y",
    "islessgreater": "(x < y) | (x > y)",
    "isordered": "(x == x) & (y == y)",
    "isunordered": "(x != x) | (y != y)",
}
_CLASSES = {
    "isfinite": "@fabs(x) < ($T)INFINITY",
    "isinf": "@fabs(x) == ($T)INFINITY",
    "isnan": "x != x",
    "isnormal": "@isfinite(x) & (@fabs(x) >= ($T)0x2p-$BIAS)",
    "signbit": "$as(x, $I) < ($I)0",
}
_TEST = "int ($T x)"
_VECTORS = WIDTHS[1:]

TEMPLATES = [
    *(Template(name, "$B ($T x, $T y)", REALS, body) for name, body in _COMPARISONS.items()),
    *(Template(name, "$B ($T x)", REALS, body) for name, body in _CLASSES.items()),
    *(Template(name, _TEST, SIGNED, "x < 0", SCALAR, lanewise=False) for name in ("any", "all")),
    Template("any", _TEST, SIGNED, "__builtin_reduce_or(x) < 0", _VECTORS, lanewise=False),
    Template("all", _TEST, SIGNED, "__builtin_reduce_and(x) < 0", _VECTORS, lanewise=False),
    Template("_any_true", _TEST, SIGNED, "x", SCALAR, lanewise=False),
    Template("_any_true", _TEST, SIGNED, "@any(x)", _VECTORS, lanewise=False),
    Template(
        "bitselect",
        TERNARY,
        NUMBERS,
        "$as(($U)(($as(x, $U) & ~$as(z, $U)) | ($as(y, $U) & $as(z, $U))), $T)",
    ),
    *(
        Template("select", f"$T ($T x, $T y, {mask} mask)", NUMBERS, "mask ? y : x")
        for mask in ("$I", "$U")
    ),
]
