"""Which accesses could take part in a race. Only those are watched as the kernel runs."""

from itertools import combinations_with_replacement
from typing import NamedTuple

from clscope.compiler.analysis.footprints import Footprint, are_apart
from clscope.compiler.analysis.intervals import Interval, add, exactly
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Integer
from clscope.compiler.ir.operations import Scope
from clscope.compiler.variant import LaunchShape
from clscope.native.layout import Action, Fence

ANY_PHASE = -1
_MOST_COMPARED = 128


class RaceUse(NamedTuple):
    """What matters, for races, about one access to one object."""

    action: int
    phases: int
    """A bit for each barrier that it may follow with no other between."""
    bytes: Interval | None = None
    footprint: Footprint | None = None

    def anywhere(self) -> "RaceUse":
        return RaceUse(self.action, self.phases)

    def moved(self, distance: int) -> "RaceUse":
        """The same use, seen from an object that starts `distance` bytes earlier."""
        shape = self.footprint
        return self._replace(
            bytes=self.bytes and add(self.bytes, exactly(distance)),
            footprint=shape and shape._replace(constant=shape.constant + distance),
        )


def local_phases(flow: ControlFlow) -> dict[Instruction, int]:
    """Two accesses to local memory that share no phase always have a barrier between them."""
    bits = {
        instruction: 0
        for block in flow.order
        for instruction in block.instructions
        if instruction.op == "barrier"
        and instruction.detail is Scope.WORK_GROUP
        and isinstance(flags := instruction.operands[0], Integer)
        and flags.value & Fence.LOCAL
    }
    bits = {barrier: 2 << position for position, barrier in enumerate(bits)}
    leaving: dict[Block, int] = dict.fromkeys(flow.order, 0)
    phases: dict[Instruction, int] = {}
    changed = True
    while changed:
        changed = False
        for block in flow.order:
            current = int(block is flow.order[0])
            for source in flow.predecessors[block]:
                current |= leaving[source]
            for instruction in block.instructions:
                current = phases[instruction] = bits.get(instruction, current)
            changed |= current != leaving[block]
            leaving[block] = current
    return phases


def conflicting(uses: set[RaceUse], shape: LaunchShape | None, in_group: bool) -> set[RaceUse]:
    if len(uses) > _MOST_COMPARED:
        coarse = {use: use.anywhere() for use in uses}
        if len(distinct := set(coarse.values())) > _MOST_COMPARED:
            return uses if any(use.action & Action.WRITES for use in uses) else set()
        found = conflicting(distinct, shape, in_group)
        return {use for use in uses if coarse[use] in found}
    pairs = combinations_with_replacement(uses, 2)
    return {use for pair in pairs if _may_race(*pair, shape, in_group) for use in pair}


def _may_race(a: RaceUse, b: RaceUse, shape: LaunchShape | None, in_group: bool) -> bool:
    if not (a.action | b.action) & Action.WRITES or a.action & b.action & Action.ATOMIC:
        return False
    if not a.phases & b.phases:
        return False
    if a.bytes and b.bytes and (a.bytes.high < b.bytes.low or b.bytes.high < a.bytes.low):
        return False
    return not (
        shape
        and a.footprint
        and b.footprint
        and are_apart(a.footprint, b.footprint, shape, in_group)
    )
