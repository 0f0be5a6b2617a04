"""Tells whether two pointers of one function hold the same address, by value numbering."""

from collections import Counter
from collections.abc import Callable, Hashable

from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Instruction, Integer, Value
from clscope.compiler.ir.operations import DIVISIONS, address_steps, is_pure

_ADDRESSING = ("getelementptr", "subscript", "addrspacecast")


class Addresses:
    """Two pointers with equal numbers are equal, for as long as none of their `sources` changes."""

    def __init__(self, flow: ControlFlow, is_invariant: Callable[[Value], bool]) -> None:
        """`is_invariant` says whether a pointer leads only to memory that no work-item changes."""
        self._is_invariant = is_invariant
        self._numbers: dict[Value, int] = {}
        self._known: dict[Hashable, int] = {}
        for instruction in flow.block_of:
            if self._follows_operands(instruction):
                self._numbers[instruction] = self._compute(instruction)

    def number(self, value: Value) -> int:
        return self._numbers[value] if value in self._numbers else self._intern(value)

    def sources(self, pointer: Value) -> set[Instruction]:
        """The instructions behind the address that may give another value each time they run."""
        pending, seen = [pointer], {pointer}
        found = set()
        while pending:
            value = pending.pop()
            if not isinstance(value, Instruction):
                continue
            if value in self._numbers:
                pending += set(value.operands) - seen
                seen.update(value.operands)
            else:
                found.add(value)
        return found

    def _intern(self, description: Hashable) -> int:
        return self._known.setdefault(description, len(self._known))

    def _follows_operands(self, instruction: Instruction) -> bool:
        if instruction.op == "load":
            return not instruction.flags and self._is_invariant(instruction.operands[0])
        return is_pure(instruction) or instruction.op in ("subscript", *DIVISIONS)

    def _compute(self, instruction: Instruction) -> int:
        if instruction.op not in _ADDRESSING:
            operands = map(self.number, instruction.operands)
            return self._intern((instruction.op, instruction.type, instruction.detail, *operands))
        (base, strides), constant = self.split(instruction)
        return self._intern((base, constant, strides)) if constant or strides else base

    def split(self, pointer: Value) -> tuple[tuple[int, frozenset[tuple[int, int]]], int]:
        """An address is a base and a sum of bytes, whatever types it was computed with. Returns the
        numbers of the base and of each index with its stride, and apart from those the constant."""
        base = pointer
        constant, strides = 0, Counter[int]()
        while isinstance(base, Instruction) and base.op in _ADDRESSING:
            if base.op == "getelementptr":
                fields, steps, _ = address_steps(base)
                constant += fields
                for index, stride, _ in steps:
                    if isinstance(index, Integer):
                        constant += index.value * stride
                    else:
                        strides[self.number(index)] += stride
            base = base.operands[0]
        return (self.number(base), frozenset(strides.items())), constant
