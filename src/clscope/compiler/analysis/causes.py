"""Which faults can follow from which, so that one bug gives one finding.

A load that is skipped gives zero, and a division by that zero, or an index made from it, is no
second bug. So each instruction whose failure could make another check fail gets a bit of its own,
and each value has a mask of the bits of the instructions that feed it. At run time a failure sets
its bit in the work-item, and a check whose mask has a set bit stays silent.

A work-item has 32 bits. In a kernel with more such instructions some share one, and a fault may
then silence an unrelated one in the same work-item. The first fault is always reported.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence

from clscope.compiler.ir.model import Function, Instruction, Value
from clscope.compiler.ir.operations import DIVISIONS, memory_accesses

UNINITIALIZED_BIT = 31
"""Set by any report of an uninitialized value."""
NO_CONSEQUENCE_BIT = 30
"""Set by a fault that no other check depends on. It is in no mask."""

_OWN_BITS = 30


class Causes:
    """A forward taint analysis within each function, from the instructions that can fail."""

    def __init__(
        self, functions: Sequence[Function], can_fail: Callable[[Instruction], bool]
    ) -> None:
        self._bits: dict[Instruction, int] = {}
        self._feeding: dict[Value, int] = {}
        numbers: dict[Hashable, int] = {}
        for function in functions:
            instructions = function.instructions()
            relevant = _feeding_checks(instructions)
            failing = [each for each in instructions if each in relevant and can_fail(each)]
            for instruction in failing:
                # Divisions by one divisor fail together, so one bit serves them all.
                key = (instruction.operands[1],) if instruction.op in DIVISIONS else instruction
                self._bits[instruction] = numbers.setdefault(key, len(numbers)) % _OWN_BITS
            if failing:
                self._propagate([each for each in instructions if each in relevant])

    def _propagate(self, instructions: list[Instruction]) -> None:
        changed = True
        while changed:
            changed = False
            for instruction in instructions:
                mask = 1 << self._bits[instruction] if instruction in self._bits else 0
                mask |= self.feeding(*instruction.operands)
                if mask != self._feeding.get(instruction, 0):
                    self._feeding[instruction], changed = mask, True

    def bit_of(self, instruction: Instruction) -> int:
        """The bit that a failure of this instruction sets."""
        return self._bits.get(instruction, NO_CONSEQUENCE_BIT)

    def feeding(self, *values: Value) -> int:
        """The mask of the instructions whose failure could have affected one of the values.

        They must be operands that a check tests: see `_tested_operands`.
        """
        mask = 0
        for value in values:
            mask |= self._feeding.get(value, 0)
        return mask


def _tested_operands(instruction: Instruction) -> Iterator[Value]:
    """The values on which it depends whether a check of this instruction fails."""
    if instruction.op in DIVISIONS:
        yield instruction.operands[1]
    elif instruction.op in ("async_copy", "image_fault"):
        yield from instruction.operands
    for access in memory_accesses(instruction):
        yield access.pointer


def _feeding_checks(instructions: list[Instruction]) -> set[Instruction]:
    """The backward slice of all that is tested. A subscript is in that of its access."""
    found: set[Instruction] = set()
    pending = [value for each in instructions for value in _tested_operands(each)]
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction) and value not in found:
            found.add(value)
            pending += value.operands
    return found
