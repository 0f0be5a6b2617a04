"""The `native_` and `half_` functions.

The `half_` ones may be 8192 ulps out, and the `native_` ones any amount. These are far closer.
"""

from clscope.compiler.builtins.templates import BINARY, FLOAT, UNARY, Template

_UNARY = {
    **{name: f"@{name}(x)" for name in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt")},
    "exp10": "@exp2(x * 3.3219281f)",
    "log10": "@log2(x) * 0.30103f",
    "recip": "1.0f / x",
}
_BINARY = {"divide": "x / y", "powr": "@exp2(y * @log2(x))"}
_TRIGONOMETRIC = ("sin", "cos", "tan")
"""Their `native_` forms are in `trigonometric`."""

TEMPLATES = [
    *(Template(f"half_{name}", UNARY, FLOAT, f"@native_{name}(x)") for name in _TRIGONOMETRIC),
    *(
        Template(prefix + name, signature, FLOAT, body)
        for prefix in ("native_", "half_")
        for signature, bodies in ((UNARY, _UNARY), (BINARY, _BINARY))
        for name, body in bodies.items()
    ),
]
