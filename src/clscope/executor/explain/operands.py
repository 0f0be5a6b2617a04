"""What the findings about values share: an operation's operands, and the use of its result."""

import math
import struct
from dataclasses import replace

from clscope.compiler.builtins.conversion_limits import STRUCT_CODES, real_of
from clscope.compiler.builtins.types import BITS, REALS, integer_range
from clscope.compiler.tables import Hazard, Use
from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.results.findings import Finding

_USES: dict[Use, str] = {
    "store": "reaches global memory here",
    "address": "decides this address",
    "branch": "decides this branch",
    "coordinate": "is a coordinate in this image",
    "printf": "is printed here",
    "finite-test": "is tested here, and a compiler may drop the test",
}
_MOST_DIGITS = 17


def hazard_of(context: LaunchContext, event: Event) -> Hazard:
    hazard = context.site(event.site).hazard
    assert hazard
    return hazard


def values_of(hazard: Hazard, event: Event) -> list[float]:
    def value(bits: int, element: str) -> float:
        if element in REALS:
            return real_of(bits, element)
        least, _ = integer_range(element)
        return (bits - least) % (1 << BITS[element]) + least

    given = event.values.operands
    return list(map(value, (given.first, given.second, given.third), hazard.operands))


def texts_of(hazard: Hazard, event: Event) -> list[str]:
    return list(map(_text, values_of(hazard, event), hazard.operands))


def _text(value: float, element: str) -> str:
    """A real number has as few digits as tell it from its neighbours."""
    if element not in REALS:
        return str(value)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    code = STRUCT_CODES[element]
    for digits in range(1, _MOST_DIGITS):
        shorter = float(f"{value:.{digits}g}")
        try:
            if struct.pack(code, shorter) == struct.pack(code, value):
                return repr(shorter)
        except OverflowError:  # It was rounded up past the type's greatest number.
            continue
    return repr(value)


def in_lane(hazard: Hazard, event: Event) -> str:
    return f"in lane {event.values.operands.lane}, " if hazard.is_vector else ""


def expression(hazard: Hazard, event: Event) -> str:
    """The operation with its operands' values, such as "sqrt(-1.0)"."""
    texts = texts_of(hazard, event)
    if hazard.name == "*+":
        return "{} * {} + {}".format(*texts)
    if hazard.name in ("+", "-", "*", "/", "%"):
        return f" {hazard.name} ".join(texts)
    return f"{hazard.name or 'narrowing'}({', '.join(texts)})"


def with_use(context: LaunchContext, event: Event, finding: Finding) -> Finding:
    """Adds the place where the result was used."""
    use, stack = context.site(event.other_site).use, context.stack(event.other_site)
    finding = replace(finding, details={**finding.details, "use": use})
    is_other_item = event.other_item != event.item
    return replace(
        finding,
        other_stack=stack,
        other_label=f"the result {_USES[use]}",
        other_work_item=context.work_item(event.group, event.other_item) if is_other_item else None,
    )
