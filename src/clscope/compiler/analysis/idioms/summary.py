"""Runs the analyses of this package, and holds what they found in a kernel."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.analysis.idioms.counters import arrivals
from clscope.compiler.analysis.idioms.seeds import SeedFinder
from clscope.compiler.analysis.idioms.updates import updates_by
from clscope.compiler.analysis.idioms.used_bytes import partly_used
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import AccessKey
from clscope.compiler.ir import debuginfo, editing
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Function, Instruction, Integer, Value
from clscope.compiler.ir.operations import DIVISIONS, Id
from clscope.compiler.tables import SourcePlace
from clscope.compiler.unit import Unit

_WARP_CONSTANTS: dict[str, tuple[int, ...]] = {
    "and": (31, 63, -32, -64, 32),
    **dict.fromkeys(("lshr", "ashr"), (5, 6)),
    **dict.fromkeys(("icmp", *DIVISIONS), (32, 64)),
}
"""By opcode: the operands with which code finds a work-item's warp, or its lane in that warp."""


@dataclass
class Idioms:
    seed_reads: dict[Instruction, int] = field(default_factory=dict)
    """For a read that seeds a compare-exchange loop: how many of its leading bytes do."""
    arrivals: set[Instruction] = field(default_factory=set)
    """The atomics that may count the groups that have finished."""
    resets: set[Instruction] = field(default_factory=set)
    """The stores that may reset such a counter."""
    by_last_arrival: dict[Instruction, SourcePlace] = field(default_factory=dict)
    """For an access that only the last to arrive at a counter makes: where it arrives."""
    used_bytes: dict[Instruction, int] = field(default_factory=dict)
    """For a read of which only a part is used: a mask of those bytes."""
    updates: set[Instruction] = field(default_factory=set)
    """The loads and stores that together change a value in place, as `+=` does."""
    accumulations: set[Instruction] = field(default_factory=set)
    """Those of the stores that add or subtract. Work-items that all shift or mask one value in lock
    step mean it to be done once, but those that all add to it mean each to count."""
    counts_in_warps: bool = False
    """Whether the kernel divides its work-items into runs of 32 or 64."""

    def carried_over(self, twin: Unit, unit: Unit) -> "Idioms":
        """What was found in `twin`, for the same kernel with none of its calls inlined.

        One access of `unit` may have many copies in `twin`, and is harmless only if all are.
        """
        copies: dict[int, list[Instruction]] = {}
        for access in _numbered(twin):
            copies.setdefault(access.notes.access_number, []).append(access)
        result = Idioms(counts_in_warps=self.counts_in_warps)
        for access in _numbered(unit):
            if not (same := copies.get(access.notes.access_number)):
                continue
            for own, known, rule in (
                (result.resets, self.resets, all),
                (result.arrivals, self.arrivals, any),
                (result.updates, self.updates, any),
                (result.accumulations, self.accumulations, any),
            ):
                if rule(copy in known for copy in same):
                    own.add(access)
            if all(copy in self.by_last_arrival for copy in same):
                result.by_last_arrival[access] = self.by_last_arrival[same[0]]
            if size := min(self.seed_reads.get(copy, 0) for copy in same):
                result.seed_reads[access] = size
            if all(copy in self.used_bytes for copy in same):
                for copy in same:
                    used = result.used_bytes.get(access, 0) | self.used_bytes[copy]
                    result.used_bytes[access] = used
        return result


def _numbered(unit: Unit) -> list[Instruction]:
    return [i for f in unit.functions for i in f.instructions() if i.notes.access_number]


def find_idioms(
    unit: Unit,
    pointers: Pointers,
    is_invariant: Callable[[Value], bool],
    accesses: Collection[AccessKey],
    is_strict: bool,
) -> Idioms:
    """Looks only at `accesses`. With `is_strict`, none of them is taken for harmless."""
    found = Idioms()
    if not accesses:
        return found
    for function in unit.functions:
        users = editing.users(function)
        found.counts_in_warps |= _counts_in_warps(function, users)
        own = [i for i in function.instructions() if (i, 0) in accesses]
        if not own:
            continue
        flow = ControlFlow(function)
        addresses = Addresses(flow, is_invariant)
        stores = [i for i in own if i.op == "store"]
        for update in (each for store in stores for each in updates_by(store, addresses)):
            found.updates.add(update.store)
            if flow.block_of[update.load] is flow.block_of[update.store]:
                found.updates.add(update.load)  # No work-item makes it without the store.
            if update.adds:
                found.accumulations.add(update.store)
        for atomic, guarded, picks_one in arrivals(flow, users, addresses):
            after = [access for access in own if flow.block_of[access] in guarded]
            if picks_one and (places := debuginfo.places(unit.module.metadata, atomic.location)):
                found.by_last_arrival |= dict.fromkeys(after, places[0])
            counters = pointers.targets(atomic.operands[0])
            stored = [access for access in after if access.op == "store" and not is_strict]
            if resets := [i for i in stored if counters & pointers.targets(i.operands[1])]:
                found.arrivals.add(atomic)
                found.resets.update(resets)
        if is_strict:
            continue
        reads = [i for i in own if i.op in ("load", "copy")]
        seeds = SeedFinder(flow, pointers, addresses)
        found.seed_reads |= {read: size for read in reads if (size := seeds.seed_bytes(read))}
        found.used_bytes |= partly_used(flow, reads)
    return found


def _counts_in_warps(function: Function, users: dict[Value, list[Instruction]]) -> bool:
    pending = [
        i for i in function.instructions() if i.op == "id" and i.detail_as(Id).varies_in_group
    ]
    seen = set(pending)
    while pending:
        for user in users.get(pending.pop(), ()):
            last = user.operands[-1]
            if isinstance(last, Integer) and last.value in _WARP_CONSTANTS.get(user.op, ()):
                return True
            if user not in seen and user.op in ("trunc", "sext", "zext", "add", "mul"):
                seen.add(user)
                pending.append(user)
    return False
