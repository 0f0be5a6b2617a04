"""Decides whether the race filter can serve a kernel, and how: see `variant.RaceMode`."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.analysis.inspection import Inspection, find_inspection
from clscope.compiler.analysis.marks import MarkPlanner, Marks
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import AccessKey, Proofs
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Instruction, Integer, Value
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.unit import Unit
from clscope.compiler.variant import LaunchShape, RaceMode, Variant

_MOST_TAGS = 8
"""That one access to local memory may test."""
_ROOM: dict[RaceMode, int] = {"inspect": 4, "speculate": 2}
"""The bytes of marks that a byte of a buffer may have. Speculation also keeps copies."""


@dataclass
class RaceFilter:
    marks: Marks
    inspection: Inspection | None
    tagged: dict[AccessKey, int]
    """The accesses to local memory that a speculation filters, each with its object's element."""

    @property
    def mode(self) -> RaceMode:
        return "inspect" if self.inspection else "speculate"

    def digest(self, unit: Unit) -> str:
        """What it adds to `Proofs.digest`: where buffers overlap, their offsets decide this."""
        return repr([self.marks.layouts.get(root) for root in unit.objects])

    def fits(self, with_tags: bool) -> bool:
        """Whether its marks take no more memory than the exact check's cells would."""
        return all(
            layout.has_owners * (4 if with_tags else 1) + layout.shared_planes
            <= layout.element * _ROOM[self.mode]
            for layout in self.marks.layouts.values()
        )


def plan_filter(
    unit: Unit,
    pointers: Pointers,
    proofs: Proofs,
    variant: Variant,
    shape: LaunchShape,
    used_bytes: dict[Instruction, int],
) -> RaceFilter | None:
    """None if no access is watched, or if the filter cannot stand in."""

    def is_global(root: Value) -> bool:
        return unit.variable(root).space != types.LOCAL

    def may_be_global(key: AccessKey) -> bool:
        return any(map(is_global, pointers.targets(memory_accesses(key[0])[key[1]].pointer)))

    buffers = set(filter(is_global, proofs.watched_objects))
    if not proofs.watched or variant.in_lock_step:
        return None
    planner = MarkPlanner(pointers, used_bytes, proofs.fixed_stores)
    for function in unit.functions:
        flow = ControlFlow(function)
        keys = [(i, position) for i in flow.block_of for position in (0, 1)]
        if keys := [key for key in keys if key in proofs.watched and may_be_global(key)]:
            addresses = Addresses(
                flow, lambda pointer: proofs.is_invariant(unit, variant, pointers.targets(pointer))
            )
            if not all(planner.add(key, flow, addresses) for key in keys):
                return None
    roots, starts = list(unit.objects), dict(shape.starts)
    related = [{roots[each] for each in ids} for ids in variant.aliases]
    related += [{root} for root in buffers] + [set(each) for each, _ in planner.accesses]
    for family in (each for each in _joined(related) if each & buffers):
        variables = [unit.objects[root] for root in family]
        if any(variable.kind != "parameter" for variable in variables):
            return None
        if not planner.plan(family, [int(starts.get(variable.id, 0)) for variable in variables]):
            return None
    marks = planner.marks
    may_inspect = buffers and not variant.assumes_convergence  # That needs a copy anyway.
    if may_inspect and (
        found := find_inspection(unit, pointers, proofs, variant.aliases, marks.of_access)
    ):
        return RaceFilter(marks, found, {})
    tagged = _tagged(pointers, proofs.watched - marks.of_access.keys())
    is_useful = proofs.can_be_undone(unit) and (buffers or tagged)
    return RaceFilter(marks, None, tagged) if is_useful else None


def _joined(sets: Iterable[set[Value]]) -> list[set[Value]]:
    """The unions of those that have a member in common."""
    found: list[set[Value]] = []
    for new in sets:
        joined = new.union(*(each for each in found if each & new))
        found = [*(each for each in found if not each & new), joined]
    return found


def _tagged(pointers: Pointers, keys: set[AccessKey]) -> dict[AccessKey, int]:
    """Of these accesses to local memory, those to objects of which each touches a few elements.

    Objects that one pointer may lead into form a family, which has one size of element.
    """
    targets = {key: pointers.targets(memory_accesses(key[0])[key[1]].pointer) for key in keys}
    found: dict[AccessKey, int] = {}
    for roots in _joined(map(set, set(targets.values()))):
        members = [key for key, own in targets.items() if not roots.isdisjoint(own)]
        is_local = all(pointers.unit.variable(root).space == types.LOCAL for root in roots)
        if is_local and (element := _element(pointers, members)):
            found |= dict.fromkeys(members, element)
    return found


def _element(pointers: Pointers, keys: list[AccessKey]) -> int:
    """The bytes that one tag can stand for; 0 if an access would need too many."""
    element, largest = 0, 0
    for instruction, position in keys:
        pointer, size, _ = memory_accesses(instruction)[position]
        if not isinstance(size, Integer) or size.value <= 0:
            return 0
        alignment = max(pointers.alignment(pointer), instruction.align)
        element, largest = gcd(element, alignment, size.value), max(largest, size.value)
    return element if largest <= _MOST_TAGS * element else 0
