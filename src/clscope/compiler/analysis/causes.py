"""Which faults can follow from which.

A load that is skipped gives zero, and a division by that, or an index from it, is no second bug.
Each instruction that can be skipped gets one of 32 bits, and each value the bits that feed it.
"""

from collections.abc import Callable

from clscope.compiler.ir.model import Function, Instruction, Value

_BITS = 32


class Causes:
    def __init__(
        self, function: Function, can_fail: Callable[[Instruction], bool], first: int
    ) -> None:
        instructions = function.instructions()
        failing = [instruction for instruction in instructions if can_fail(instruction)]
        self.bits = {i: (first + position) % _BITS for position, i in enumerate(failing)}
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
        mask = 0
        for value in values:
            mask |= self._feeding.get(value, 0)
        return mask
