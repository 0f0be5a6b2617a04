"""A test of a launch's numbers that says whether the proofs made for another launch hold for it.

It is the list of steps that `analysis.tracing` noted, compiled to a Python function.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import cast

Operand = int | str
"""A constant, or the name of an earlier step's result: "v" and that step's position."""
Step = tuple[str, Operand, Operand]
"""An operation or a comparison, or "input" and a position. A comparison must hold."""
Predicate = Callable[[Sequence[int | None]], Sequence[int] | None]
"""Gives None if the proofs do not hold. If they do, it gives the numbers that were asked of it."""

_INFIX: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "<<": operator.lshift,
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "min": min,
    "max": max,
    "gcd": math.gcd,
    "bit_length": lambda number, _: number.bit_length(),
}
OPERATIONS = _INFIX | _FUNCTIONS
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_EXPRESSIONS = {
    **{name: f"{{}} {name} {{}}" for name in _INFIX},
    **{name: f"{name}({{}}, {{}})" for name in _FUNCTIONS},
    "min": "{0} if {0} < {1} else {1}",
    "max": "{0} if {0} > {1} else {1}",
}


def predicate(
    steps: Sequence[Step], numbers: Sequence[int | None], results: Sequence[Operand]
) -> Predicate:
    """`numbers` are those that the trace was made with. Any that is no input must stay the same."""
    inputs = {left for operation, left, _ in steps if operation == "input"}
    pick = operator.itemgetter(*(n for n in range(len(numbers)) if n not in inputs), slice(0))
    names = {"pick": pick, "fixed": pick(numbers), **_FUNCTIONS}
    lines = [
        "def holds(numbers):",
        "if pick(numbers) != fixed: return None",
        *(_statement(*each) for each in needed_steps(steps, results).items()),
        f"return [{', '.join(map(_text, results))}]",
    ]
    exec("\n ".join(lines), names)
    return cast(Predicate, names["holds"])


def _text(operand: Operand) -> str:
    return f"v{int(operand[1:])}" if isinstance(operand, str) else f"({int(operand)})"


def _statement(name: str, step: Step) -> str:
    operation, left, right = step[0], _text(step[1]), _text(step[2])
    if operation in _COMPARISONS:
        return f"if not {left} {operation} {right}: return None"
    if operation == "input":  # None stands for an integer that is no longer taken as known.
        return f"if ({name} := numbers[{left}]) is None: return None"
    return f"{name} = {_EXPRESSIONS[operation].format(left, right)}"


def needed_steps(steps: Sequence[Step], results: Iterable[Operand] = ()) -> dict[str, Step]:
    """The comparisons, and the steps that those or the `results` need, under their names."""
    needed, kept = set(results), []
    for position, step in reversed(list(enumerate(steps))):
        if step[0] in _COMPARISONS or f"v{position}" in needed:
            kept.append((f"v{position}", step))
            needed.update(step[1:])
    return dict(reversed(kept))
