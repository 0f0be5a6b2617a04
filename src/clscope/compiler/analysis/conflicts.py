"""Static race analysis: which accesses to an object could take part in a race.

Two accesses cannot race if neither writes, if both are atomic, if both store one value, if
work-items never share a byte through them, or if groups do not and a barrier always lies between
them. Only the others get a race check.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

from clscope.compiler.analysis.disjointness import are_disjoint, are_disjoint_across_groups
from clscope.compiler.analysis.footprints import Footprint
from clscope.compiler.analysis.intervals import Interval, add, exactly
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import Scope
from clscope.compiler.variant import LaunchShape
from clscope.native.layout import Action, Fence

ANY_PHASE = -1
"""A mask with all phases in it."""
_MOST_COMPARED = 128
"""Accesses are compared in pairs, so beyond this many their offsets are ignored."""


class AccessSummary(NamedTuple):
    """What matters, for races, about one access to one object."""

    action: int
    phases: int
    """A mask of the phases in which it may run: see `barrier_phases`."""
    bytes: Interval | None = None
    """The offsets that it may touch in any work-item, if they are known."""
    footprint: Footprint | None = None
    stores: Value | None = None
    """For an aligned store of the same value in every work-item: that value."""

    def at_any_offset(self) -> "AccessSummary":
        return AccessSummary(self.action, self.phases)

    def moved(self, distance: int) -> "AccessSummary":
        """The same access, seen from an object that starts `distance` bytes earlier."""
        footprint = self.footprint
        return self._replace(
            stores=None if distance else self.stores,
            bytes=self.bytes and add(self.bytes, exactly(distance)),
            footprint=footprint and footprint._replace(constant=footprint.constant + distance),
        )


def barrier_phases(flow: ControlFlow, fence: Fence) -> dict[Instruction, int]:
    """For each instruction, a mask of the phases in which it may run.

    A phase starts at the kernel's entry (bit 0), or at a work-group barrier with that fence (a bit
    for each), and lasts until the next such barrier. So two accesses of one group that share no
    phase always have a barrier between them.
    """
    barriers = [
        instruction
        for block in flow.order
        for instruction in block.instructions
        if instruction.op == "barrier"
        and instruction.detail is Scope.WORK_GROUP
        and isinstance(flags := instruction.operands[0], Integer)
        and flags.value & fence
    ]
    if not barriers:
        return {instruction: 1 for block in flow.order for instruction in block.instructions}
    bits = {barrier: 1 << position for position, barrier in enumerate(barriers, 1)}
    leaving: dict[Block, int] = dict.fromkeys(flow.order, 0)
    phases: dict[Instruction, int] = {}
    changed = True
    while changed:
        changed = False
        for block in flow.order:
            current = 1 if block is flow.order[0] else 0
            for source in flow.predecessors[block]:
                current |= leaving[source]
            for instruction in block.instructions:
                current = phases[instruction] = bits.get(instruction, current)
            changed |= current != leaving[block]
            leaving[block] = current
    return phases


def conflicting(
    uses: set[AccessSummary], shape: LaunchShape | None, in_group: bool
) -> set[AccessSummary]:
    """Those of one object's accesses that may race with another, or with themselves.

    With `in_group`, only work-items of one group share the object, as in local memory.
    """
    if len(uses) > _MOST_COMPARED:
        coarse = {use: use.at_any_offset() for use in uses}
        if len(distinct := set(coarse.values())) > _MOST_COMPARED:
            return uses if any(use.action & Action.WRITES for use in uses) else set()
        found = conflicting(distinct, shape, in_group)
        return {use for use in uses if coarse[use] in found}
    pairs = combinations_with_replacement(uses, 2)
    found = {use for pair in pairs if _may_race(*pair, shape, in_group) for use in pair}
    # A read of what its work-item has stored does not race with another's store of the same value.
    # The check must see both stores to tell that.
    values = {use.stores for use in found if use.stores}
    return found | {use for use in uses if use.stores in values}


def _may_race(
    a: AccessSummary, b: AccessSummary, shape: LaunchShape | None, in_group: bool
) -> bool:
    if not (a.action | b.action) & Action.WRITES or a.action & b.action & Action.ATOMIC:
        return False
    is_ordered = not a.phases & b.phases
    if (is_ordered and in_group) or (a.stores and a.stores is b.stores):
        return False
    if a.bytes and b.bytes and (a.bytes.high < b.bytes.low or b.bytes.high < a.bytes.low):
        return False
    if not (shape and a.footprint and b.footprint):
        return True
    if is_ordered and are_disjoint_across_groups(a.footprint, b.footprint, shape):
        return False
    return not are_disjoint(a.footprint, b.footprint, shape, in_group)
