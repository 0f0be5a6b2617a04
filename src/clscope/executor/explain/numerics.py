"""Findings of the check `numerics`. Correct programs do these things too, so all are warnings."""

from dataclasses import replace

from clscope.compiler.builtins.domains import DOMAINS, Rule
from clscope.compiler.builtins.types import integer_range
from clscope.executor.explain import operands
from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.results.findings import Finding

_RULES: dict[Rule, tuple[str, str]] = {
    "24-bits": ("a factor that does not fit in 24 bits", "multiply with `*`"),
    "bounds": ("a lower bound above its upper bound", "swap the bounds, or test them first"),
    "edges": (
        "a NaN, or a first edge that is not below the second",
        "for a falling step, write `1 - smoothstep(low, high, x)`",
    ),
    "fraction": ("a weight outside 0 to 1", "to extrapolate, write `x + (y - x) * a`"),
    "finite": ("an infinity or a NaN", "use fmin or fmax, which are defined for them"),
    "base": ("a negative base", "use pown or pow, or take fabs of the base"),
    "angle": ("an angle beyond 65536", "use the function without `half_`"),
    "length": ("a vector whose squared length overflows", "use normalize"),
}
"""What each rule forbids, and the cure."""


def domain(context: LaunchContext, event: Event) -> Finding:
    hazard = operands.hazard_of(context, event)
    forbidden, help = _RULES[DOMAINS[hazard.name].rule]
    expression = operands.expression(hazard, event)
    found = context.finding(
        event,
        "builtin-domain",
        f"{hazard.name} gets {forbidden}",
        label=f"{operands.in_lane(hazard, event)}{expression} differs between devices",
        help=help,
        details={"function": hazard.name, "operation": expression},
    )
    return operands.with_use(context, event, replace(found, severity="warning"))


def not_a_number(context: LaunchContext, event: Event) -> Finding:
    hazard = operands.hazard_of(context, event)
    expression, outcome = operands.expression(hazard, event), "NaN"
    message = "a NaN is made from numbers, and reaches global memory"
    help = "keep the operands inside the operation's domain, or test them first"
    if hazard.promises_finite:
        message = "a NaN or an infinity is made, though the build options promise finite maths"
        help = "test the operands first, or build without finite or fast maths"
        outcome = "not finite"
    found = context.finding(
        event,
        "not-a-number",
        message,
        label=f"{operands.in_lane(hazard, event)}{expression} is {outcome}",
        help=help,
        details={"operation": expression},
    )
    return operands.with_use(context, event, replace(found, severity="warning"))


def overflow(context: LaunchContext, event: Event) -> Finding:
    hazard = operands.hazard_of(context, event)
    element, expression = hazard.operands[0], operands.expression(hazard, event)
    least, greatest = integer_range(element)
    found = context.finding(
        event,
        "signed-overflow",
        f"arithmetic on {element} overflows",
        label=f"{expression} overflows {least} to {greatest}",
        notes=("here it wraps, but another compiler may assume that it never happens",),
        help=f"compute in u{element} if it is meant to wrap, or else in a wider type",
        details={"operation": expression},
    )
    return replace(found, severity="warning")
