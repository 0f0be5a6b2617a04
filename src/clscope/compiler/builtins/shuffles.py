"""Miscellaneous vector functions: `shuffle` and `shuffle2`."""

from collections.abc import Iterator

from clscope.compiler.builtins.templates import Template
from clscope.compiler.builtins.types import NUMBERS, UNSIGNED, NumberType

_WIDTHS = (2, 4, 8, 16)


def _shuffles(result: NumberType) -> Iterator[Template]:
    mask = result.among(UNSIGNED)
    forms = {
        "shuffle": ("$T x", "x[{0} & ($WIDTH - 1)]"),
        "shuffle2": ("$T x, $T y", "({0} & $WIDTH ? y : x)[{0} & ($WIDTH - 1)]"),
    }
    for name, (sources, lane) in forms.items():
        body = f"({result})({', '.join(map(lane.format, mask.lanes('mask')))})"
        signature = f"{result} ({sources}, {mask} mask)"
        yield Template(name, signature, (result.element,), body, _WIDTHS, lanewise=False)


TEMPLATES = [
    template
    for element in NUMBERS
    for width in _WIDTHS
    for template in _shuffles(NumberType(element, width))
]
