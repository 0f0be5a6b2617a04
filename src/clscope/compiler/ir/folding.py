"""Constant folding of one instruction."""

import operator
from collections.abc import Callable

from clscope.compiler.ir.model import Instruction, Integer, Value, number

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def _unsigned(value: Integer) -> int:
    return value.value % (1 << value.type.bits)


def folded(instruction: Instruction) -> Value | None:
    """What a pure instruction folds to because its operands are constants, or None."""
    op, operands, type = instruction.op, instruction.operands, instruction.type
    first, last = (operands[0], operands[-1]) if operands else (None, None)
    if op == "getelementptr" and all(isinstance(i, Integer) and not i.value for i in operands[1:]):
        return first
    if not isinstance(first, Integer):
        return None
    if op == "select":
        return operands[1 if first.value else 2]
    if op in ("trunc", "sext", "zext"):
        signed = -first.value if first.type.bits == 1 else first.value
        return number(type, _unsigned(first) if op == "zext" else signed)
    if not isinstance(last, Integer):
        return None
    if op in _ARITHMETIC:
        exact = _ARITHMETIC[op](first.value, last.value)
        overflows = not -(1 << type.bits - 1) <= exact < 1 << type.bits - 1
        return None if overflows and instruction.notes.hazards else number(type, exact)
    if op == "icmp":
        predicate = instruction.predicate
        pair = (
            (first.value, last.value)
            if predicate[0] == "s"
            else (_unsigned(first), _unsigned(last))
        )
        return number(type, getattr(operator, predicate[-2:])(*pair))
    return None
