"""Keeps the provenance of a pointer that goes through plain integer arithmetic.

An `inttoptr` of an integer that was computed from exactly one pointer becomes a `derive`. Its
result is then checked against that pointer's object.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Function, Instruction, Module, Value

_DEEPEST = 12
"""How many levels of arithmetic are searched for the pointer."""


def keep_provenance(module: Module, function: Function) -> None:
    for cast in function.instructions():
        if cast.op == "inttoptr" and isinstance(cast.type, types.PointerType):
            sources = _sources(cast.operands[0], _DEEPEST)
            if sources is not None and len(sources) == 1:
                cast.op = "derive"
                cast.operands += sources


def _sources(value: Value, depth: int) -> list[Value] | None:
    """The pointers that an integer is made of, or None if it cannot be told."""
    if not isinstance(value, Instruction):
        return []
    if value.op == "ptrtoint":
        return value.operands if isinstance(value.operands[0].type, types.PointerType) else []
    if value.op in ("phi", "select", "xor") or not depth:
        return None
    if value.op not in ("add", "sub", "and", "or"):
        return []
    left, right = (_sources(operand, depth - 1) for operand in value.operands)
    if left is None or right is None or (value.op == "sub" and right):
        return None
    return left + right
