"""Which faults can follow from which, so that one bug gives one finding.

A load that is skipped gives zero, and a division by that zero, or an index made from it, is no
second bug. So each instruction that can fail gets one of 32 bits as its own, and each value has a
mask of the bits of the instructions that feed it. At run time a failure sets its bit in the
work-item, and a check whose mask has a set bit stays silent.
"""

from collections.abc import Callable

from clscope.compiler.ir.model import Function, Instruction, Value

_BITS = 32


class Causes:
    """A forward taint analysis of one function, from the instructions that can fail."""

    def __init__(
        self, function: Function, can_fail: Callable[[Instruction], bool], first: int
    ) -> None:
        """The instructions that `can_fail` get the bits from `first` on, modulo 32."""
        instructions = function.instructions()
        failing = [instruction for instruction in instructions if can_fail(instruction)]
        self.bits = {i: (first + position) % _BITS for position, i in enumerate(failing)}
        """The number of each such instruction's own bit."""
        self._feeding: dict[Value, int] = {}
        changed = bool(failing)
        while changed:
            changed = False
            for instruction in instructions:
                mask = 1 << self.bits[instruction] if instruction in self.bits else 0
                mask |= self.feeding(*instruction.operands)
                if mask != self._feeding.get(instruction, 0):
                    self._feeding[instruction], changed = mask, True

    def feeding(self, *values: Value) -> int:
        """The mask of the instructions whose failure could have affected one of the values."""
        mask = 0
        for value in values:
            mask |= self._feeding.get(value, 0)
        return mask
