"""The builtins whose result the specification leaves undefined for some arguments.

`checks.hazards` has the test for each `Rule`.
"""

from typing import Literal, NamedTuple

from clscope.compiler.builtins.types import NUMBERS, REALS

Rule = Literal["24-bits", "bounds", "edges", "fraction", "finite", "base", "angle", "length"]


class Domain(NamedTuple):
    rule: Rule
    elements: tuple[str, ...] = REALS
    """The element types of the overloads that it applies to."""


DOMAINS = {
    **dict.fromkeys(("mul24", "mad24"), Domain("24-bits", ("int", "uint"))),
    "clamp": Domain("bounds", NUMBERS),
    "smoothstep": Domain("edges"),
    "mix": Domain("fraction"),
    **dict.fromkeys(("min", "max"), Domain("finite")),
    **dict.fromkeys(("native_powr", "half_powr"), Domain("base")),
    **dict.fromkeys(("half_sin", "half_cos", "half_tan"), Domain("angle")),
    "fast_normalize": Domain("length"),
}
