"""Tries, by simulation, the claims about local and private arrays that algebra has not proven.

Their indices mostly depend only on local ids and loop counters. So one simulated group shows, for
all groups, whether an access is in bounds, whether it races, and whether it reads a byte that may
not have been set.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from clscope.compiler.analysis.ranges import Ranges
from clscope.compiler.analysis.simulation import lanes
from clscope.compiler.analysis.simulation.arrays import LocalArray, PrivateArray
from clscope.compiler.analysis.simulation.interpreter import GaveUp, Interpreter, Privates
from clscope.compiler.analysis.simulation.lanes import Lanes, Mask, mask_of
from clscope.compiler.ir.model import Function, Instruction, Integer, Value
from clscope.compiler.ir.operations import WRITE, Id, Scope, Subscript
from clscope.compiler.ir.slicing import backward_slice
from clscope.native.layout import Fence


class ArrayAccess(NamedTuple):
    key: tuple[Instruction, int]
    root: Value
    size: int
    action: int
    constant: int
    indices: list[tuple[Value, int]]
    """With `constant`, its offset: see `footprints.index_terms`."""
    may_race: bool


@dataclass
class Claims:
    in_bounds: set[tuple[Instruction, int]]
    subscripts: set[Instruction]
    """Those whose index stays inside its array."""
    race_free: set[Value]
    initialized: set[Value]
    """The objects of which no byte is read before it is set."""

    def copy(self) -> "Claims":
        return Claims(*(set(part) for part in vars(self).values()))


def surviving(
    claims: Claims,
    function: Function,
    ranges: Ranges,
    accesses: Collection[ArrayAccess],
    sizes: Mapping[Value, int],
    barriers: Collection[Instruction],
) -> Claims:
    """Those of the claims that hold. `accesses` are all that are made to the objects of `sizes`.

    The whole group must reach each of the `barriers` together.
    """
    assert ranges.shape
    by_instruction: dict[Instruction, list[ArrayAccess]] = {}
    for access in accesses:
        by_instruction.setdefault(access.key[0], []).append(access)
    declares = [i for i in ranges.flow.block_of if i.op == "declare" and i.operands[0] in sizes]
    events = {*by_instruction, *claims.subscripts, *declares, *barriers}
    knowable = _knowable(ranges, function)

    def inputs(instruction: Instruction) -> Iterable[Value]:
        if instruction in by_instruction:
            return [index for each in by_instruction[instruction] for index, _ in each.indices]
        follows = instruction in knowable or instruction.op in ("br", "switch", "subscript")
        return instruction.operands[instruction.op == "subscript" :] if follows else ()

    needed = backward_slice(ranges.flow, events, inputs)
    given, numbers = _given(ranges, needed, knowable), _numbers(ranges, needed, inputs)
    items, best = math.prod(ranges.shape.local_size), Claims(set(), set(), set(), set())
    # The launch's other numbers are used only if need be, since that ties the proofs to them.
    for uses_numbers in (False, True) if numbers else (False,):
        if uses_numbers:
            given |= {value: Lanes(int(number)) for value, number in numbers.items()}
        locals = {
            r: LocalArray(n, items) for r, n in sizes.items() if not isinstance(r, Instruction)
        }
        privates = {r: PrivateArray((0,) * n) for r, n in sizes.items() if r not in locals}
        memory = _Arrays(locals, privates, by_instruction, claims.copy())
        try:
            Interpreter(function, ranges.flow, items, needed, events).run(given, memory)
        except GaveUp:
            break
        best = memory.claims
        if best == claims:
            break
    return best


def _knowable(ranges: Ranges, function: Function) -> set[Value]:
    """The values that may be known without the group's id, and without reading memory."""
    found: set[Value] = {value for value in function.parameters if value in ranges.known}
    for instruction in ranges.flow.block_of:
        if instruction.op == "id":
            is_knowable = instruction.detail_as(Id).field not in ("group_id", "global_id")
        elif instruction.op == "phi":
            is_knowable = True
        else:
            known = [v in found or isinstance(v, Integer) for v in instruction.operands]
            needs_one = instruction.op in ("and", "or", "select") and instruction.type.bits == 1
            is_knowable = lanes.can_compute(instruction) and (needs_one or all(known))
        if is_knowable:
            found.add(instruction)
    return found


def _given(ranges: Ranges, needed: set[Instruction], knowable: set[Value]) -> dict[Value, Lanes]:
    """The local ids and sizes, and the comparisons that come out the same in every group."""
    assert ranges.shape
    sizes = ranges.shape.local_size
    ids = np.indices(sizes[::-1]).reshape(3, -1)[::-1]
    given: dict[Value, Lanes] = {}
    for instruction in needed:
        if instruction.op == "id":
            field, dimension = instruction.detail_as(Id)
            if field == "local_id" and sizes[dimension] > 1:
                given[instruction] = Lanes(ids[dimension])
            elif "local" in field:
                given[instruction] = Lanes(0 if field == "local_id" else sizes[dimension])
        elif instruction.op == "icmp" and instruction not in knowable:
            outcome = ranges.outcome(instruction, ranges.flow.block_of[instruction])
            if outcome is not None:
                given[instruction] = Lanes(int(outcome))
    return given


def _numbers(
    ranges: Ranges, needed: set[Instruction], inputs: Callable[[Instruction], Iterable[Value]]
) -> dict[Value, int]:
    """The integer arguments and global sizes that the needed instructions use."""
    found = {}
    for value in {value for instruction in needed for value in inputs(instruction)}:
        is_size = isinstance(value, Instruction) and value.op == "id" and _is_global_size(value)
        if (is_size or not isinstance(value, Instruction)) and (known := ranges.known.get(value)):
            found[value] = known.low
    return found


def _is_global_size(query: Instruction) -> bool:
    return query.detail_as(Id).field in ("global_size", "global_offset", "num_groups")


@dataclass
class _Arrays:
    """The interpreter's memory. It strikes out the claims that an event may break."""

    locals: dict[Value, LocalArray]
    privates: Privates
    accesses: Mapping[Instruction, list[ArrayAccess]]
    claims: Claims
    """Shared by all copies."""

    def copy(self) -> Self:
        return replace(self, locals={root: array.copy() for root, array in self.locals.items()})

    def absorb(self, other: Self) -> bool:
        changes = [mine.absorb(other.locals[root]) for root, mine in self.locals.items()]
        before = self.privates
        self.privates = {r: mine.merged(-1, other.privates[r], -1) for r, mine in before.items()}
        return any(changes) or self.privates != before

    def step(
        self, instruction: Instruction, value: Callable[[Value], Lanes], may: Mask, must: Mask
    ) -> None:
        if instruction.op == "barrier":
            for array in self._fenced_by(instruction):
                array.pass_barrier()
        elif instruction.op == "declare":
            root = instruction.operands[0]
            self.privates = {**self.privates, root: PrivateArray((0,) * self.privates[root].size)}
        elif instruction.op == "subscript":
            length = instruction.detail_as(Subscript).length
            if may & ~_below(value(instruction.operands[1]), length):
                self.claims.subscripts.discard(instruction)
        else:
            for access in self.accesses[instruction]:
                self._access(access, _offsets(access, value), may, must)

    def _fenced_by(self, barrier: Instruction) -> Iterator[LocalArray]:
        flags = barrier.operands[0]
        fences = isinstance(flags, Integer) and flags.value & Fence.LOCAL
        if fences and barrier.detail is Scope.WORK_GROUP:
            yield from self.locals.values()

    def _access(self, access: ArrayAccess, offsets: Lanes, may: Mask, must: Mask) -> None:
        claims, root, size = self.claims, access.root, access.size
        array = self.locals.get(root) or self.privates[root]
        inside = _below(offsets, array.size - size + 1)
        is_known = not may & ~inside
        if not is_known:
            claims.in_bounds.discard(access.key)
        if access.may_race and root in claims.race_free:
            assert isinstance(array, LocalArray)
            if not is_known or array.races(offsets, size, may, access.action):
                claims.race_free.discard(root)
        if root not in claims.initialized:
            return
        if access.action != WRITE:
            if not array.are_set(offsets if is_known else None, size, may):
                claims.initialized.discard(root)
        elif isinstance(array, PrivateArray) and may & inside:
            self.privates = {**self.privates, root: array.with_set(offsets, size, may & inside)}
        elif isinstance(array, LocalArray) and must & inside:
            array.set(offsets, size, must & inside)


def _below(values: Lanes, limit: int) -> Mask:
    """The work-items whose value is known to be at least 0, and less than the limit."""
    return values.known & mask_of((values.numbers >= 0) & (values.numbers < limit))


def _offsets(access: ArrayAccess, value: Callable[[Value], Lanes]) -> Lanes:
    """The sum wraps at 64 bits, as an address does."""
    total, known = access.constant, -1
    for index, stride in access.indices:
        numbers, own = value(index)
        total, known = total + _wrapped(numbers * stride), known & own
        total = _wrapped(total)
    return Lanes(total, known)


def _wrapped(numbers: lanes.Numbers) -> lanes.Numbers:
    return (numbers + 2**63) % 2**64 - 2**63 if isinstance(numbers, int) else numbers
