"""Translates the predicate of a specialised form for the fast path's C."""

import ctypes
from collections.abc import Mapping, Sequence

from clscope.compiler.predicates import Operand, Step
from clscope.native.fast_path_layout import Operation, PredicateStep

_OPERATIONS = {
    "+": Operation.ADD, "-": Operation.SUBTRACT, "*": Operation.MULTIPLY, "<<": Operation.SHIFT,
    "//": Operation.DIVIDE, "%": Operation.MODULO, "&": Operation.AND, "min": Operation.MIN,
    "max": Operation.MAX, "gcd": Operation.GCD, "bit_length": Operation.BIT_LENGTH,
    "==": Operation.EQUAL, "!=": Operation.UNEQUAL, "<": Operation.LESS, "<=": Operation.AT_MOST,
    ">": Operation.GREATER, ">=": Operation.AT_LEAST,
}  # fmt: skip


def translate(
    steps: Mapping[str, Step], numbers: Sequence[int | None], places: Mapping[int, slice]
) -> ctypes.Array[PredicateStep] | None:
    """`places` says where those of the `numbers` that may change lie in the kernel's block.

    None if a constant does not fit 64 bits.
    """
    made: list[tuple[Operation, int, int]] = []
    positions: dict[Operand, int] = {}

    def position(operand: Operand) -> int:
        if operand not in positions:
            assert isinstance(operand, int)
            positions[operand] = len(made)
            made.append((Operation.CONSTANT, operand, 0))
        return positions[operand]

    for name, (operation, left, right) in steps.items():
        if operation != "input":
            made.append((_OPERATIONS[operation], position(left), position(right)))
        elif place := places.get(int(left)):
            made.append((Operation.INPUT, place.start, place.stop - place.start))
        else:
            made.append((Operation.CONSTANT, numbers[int(left)] or 0, 0))
        positions[name] = len(made) - 1
    if not all(-(2**63) <= left < 2**63 for _, left, _ in made):
        return None
    return (PredicateStep * len(made))(*(PredicateStep(*step) for step in made))
