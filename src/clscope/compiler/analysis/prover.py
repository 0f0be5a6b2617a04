"""Proves what it can of a kernel's accesses, arithmetic and loops."""

from collections import defaultdict
from dataclasses import replace
from functools import reduce

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.array_proofs import prove_arrays
from clscope.compiler.analysis.conflicts import (
    ANY_PHASE,
    AccessSummary,
    barrier_phases,
    conflicting,
)
from clscope.compiler.analysis.extents import offsets_of, rectangle_around
from clscope.compiler.analysis.footprints import (
    OffsetSum,
    ShiftedId,
    compared_ids,
    index_terms,
    induction_step,
)
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import MANY_TRIPS, AccessKey, Proofs
from clscope.compiler.analysis.ranges import Ranges
from clscope.compiler.analysis.tracing import bit_length, greatest, least
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import (
    Argument,
    Block,
    Constant,
    Function,
    Instruction,
    Integer,
    Value,
)
from clscope.compiler.ir.operations import (
    DIVISIONS,
    Id,
    MemoryAccess,
    Subscript,
    is_pure,
    memory_accesses,
    only_writes,
)
from clscope.compiler.unit import INDIRECT, NULL, WILD, Unit
from clscope.compiler.variant import LaunchShape, Touched, Variant
from clscope.native.layout import Action, Fence, Fixed

_SHARED_LAMBDA = "__SYCLKernel"
"""For `parallel_for_work_group`, DPC++ has all work-items build this object, with no barrier."""
_SMALL_OBJECT = 32 << 10
"""In bytes. Accesses to an object up to this size are worth vectorising in any order."""
_EXACT_ARITHMETIC = frozenset({"add", "sub", "mul", "and", "or", "xor", "sext", "zext", "trunc"})
_MOST_FIXED_LEVELS = 4


def prove(unit: Unit, pointers: Pointers, variant: Variant, shape: LaunchShape | None) -> Proofs:
    prover = _Prover(unit, pointers, variant, shape)
    for function in unit.functions:
        prover.visit(function)
    proofs = prover.proofs
    proofs.written |= pointers.exposed & unit.objects.keys()
    if {"races", "uninitialized"} & set(variant.checks) or variant.in_lock_step:
        prover.find_races()
    if shape and "uninitialized" in variant.checks:
        prover.find_touched(shape)
    if shape and variant.checks and prover.entry_ranges:
        prove_arrays(proofs, unit, pointers, variant, prover.entry_ranges)
    if "races" not in variant.checks:
        proofs = replace(
            proofs, watched=set(), watched_objects=set(), shared=set(), shared_objects=set()
        )
        if not variant.in_lock_step:
            proofs.conflicting = set()
    return proofs


def relevant_parameters(unit: Unit) -> list[int]:
    """The integer parameters that are worth specialising on: those that reach an address, a
    branch or a division. The prover is not told the others, so a wrong guess only costs speed."""
    instructions = unit.entry.instructions()
    pending = [
        v for i in instructions if i.op in ("getelementptr", "br", *DIVISIONS) for v in i.operands
    ]
    seen = set(pending)
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction) and (
            value.op == "phi" or is_pure(value) or value.op in DIVISIONS
        ):
            fresh = [
                v for v in value.operands if v not in seen and isinstance(v.type, types.IntegerType)
            ]
            seen.update(fresh)
            pending += fresh
    parameters = unit.entry.parameters
    return [
        n for n, p in enumerate(parameters) if p in seen and isinstance(p.type, types.IntegerType)
    ]


class _Prover:
    """Fills in `proofs`: call `visit` for each function, and then `find_races`."""

    def __init__(
        self, unit: Unit, pointers: Pointers, variant: Variant, shape: LaunchShape | None
    ) -> None:
        self.unit = unit
        self.pointers = pointers
        self.variant = variant
        self.shape = shape
        self.proofs = Proofs()
        self.uses: dict[Value, list[tuple[AccessKey, AccessSummary]]] = defaultdict(list)
        """The accesses that may be to each object outside private memory."""
        self.entry_ranges: Ranges | None = None
        self.phases: dict[int, dict[Instruction, int]] = {}
        """Of the entry's instructions, by the address space that the barriers fence."""

    def visit(self, function: Function) -> None:
        flow, is_entry = ControlFlow(function), function is self.unit.entry
        given: dict[Value, int] = {}
        if is_entry and self.shape:
            pairs = zip(function.parameters, self.shape.integers, strict=True)
            given = {parameter: value for parameter, value in pairs if value is not None}
        # In the debugger, variables can be changed at any time.
        ranges = Ranges(flow, self.shape, given) if not self.unit.debug else None
        self.entry_ranges = ranges  # The entry is visited last.
        if is_entry:
            self.phases = {
                types.LOCAL: barrier_phases(flow, Fence.LOCAL),
                types.GLOBAL: barrier_phases(flow, Fence.GLOBAL),
            }
        compared = compared_ids(ranges) if ranges and self.shape else []
        for block in flow.order:
            for instruction in block.instructions:
                for position, memory_access in enumerate(memory_accesses(instruction)):
                    self.access((instruction, position), memory_access, block, ranges, compared)
                if ranges and self.is_safe(instruction, block, ranges):
                    self.proofs.safe.add(instruction)
        if ranges:
            for header in flow.loops:
                self.count_trips(header, ranges)

    def is_safe(self, instruction: Instruction, block: Block, ranges: Ranges) -> bool:
        """Whether the instruction belongs in `Proofs.safe`. Unreachable code cannot fail."""
        op = instruction.op
        if op == "subscript":
            index = ranges.at(instruction.operands[1], block)
            return not index or index.within(
                between(0, instruction.detail_as(Subscript).length - 1)
            )
        if not isinstance(instruction.type, types.IntegerType) or instruction.type.bits == 1:
            return False
        if op in DIVISIONS:
            divisor = ranges.at(instruction.operands[1], block)
            return not divisor or divisor.low > 0
        return bool(
            self.shape
            and op in ("add", "sub", "mul")
            and ranges.without_overflow(instruction, block)
        )

    def count_trips(self, header: Block, ranges: Ranges) -> None:
        bounds = [] if (counted := ranges.loops.trips(header)) is None else [counted]
        for phi in header.phis():
            if isinstance(phi.type, types.IntegerType) and phi.type.bits > 1:
                counter, found = induction_step(phi, ranges), ranges.at(phi, header)
                if counter and found:
                    bounds.append((found.high - found.low) // abs(counter[1]))
        if bounds:
            trips = greatest(least(*bounds, MANY_TRIPS), 1)
            self.proofs.trips[header] = 1 << int(bit_length(trips - 1))

    def accessible_bytes(self, root: Value, reads: bool, writes: bool) -> int:
        """The bytes of the object that are sure to be there for this kind of access."""
        variable = self.unit.variable(root)
        if writes and variable.space == types.CONSTANT:
            return 0
        if variable.size or not isinstance(root, Argument):
            return variable.size
        if not self.shape or self.variant.offset_pointers:
            return 0
        position = variable.id - Fixed.COUNT
        readable, writable = self.shape.readable[position], self.shape.writable[position]
        if reads and writes:
            return least(readable, writable)
        return writable if writes else readable

    def access(
        self,
        key: AccessKey,
        memory_access: MemoryAccess,
        block: Block,
        ranges: Ranges | None,
        compared: list[ShiftedId],
    ) -> None:
        """Proves what it can of one access's alignment and bounds, and records it in `uses`."""
        pointer, size, action = memory_access
        align = key[0].align or 1
        if self.pointers.alignment(pointer) % align == 0:
            self.proofs.aligned.add(key)
        root = self.pointers.only(pointer)
        offset_terms = index_terms(pointer, root) if root else None
        use = AccessSummary(action, ANY_PHASE)
        if root and offset_terms and isinstance(size, Integer):
            offsets = _offsets(offset_terms, block, ranges)
            room = self.accessible_bytes(
                root, not only_writes(key[0], memory_access), bool(action & Action.WRITES)
            )
            if offsets and 0 <= offsets.low <= offsets.high <= room - size.value:
                self.proofs.in_bounds.add(key)
            if (
                offsets
                and offsets.low % align == offsets.step % align == 0
                and not self.variant.offset_pointers
            ):
                self.proofs.aligned.add(key)
            is_shared = not isinstance(root, Instruction) and not self.variant.offset_pointers
            if offsets and offsets.within(iv.everything(64)) and is_shared:
                use = use._replace(bytes=between(offsets.low, offsets.high + size.value - 1))
            if use.bytes and ranges and self.shape:
                terms = OffsetSum(ranges, block, compared)
                terms.constant, indices = offset_terms
                for index, stride in indices:
                    terms.add(index, stride)
                footprint = terms.footprint(size.value)
                use = use._replace(footprint=footprint)
                # An id and its own remainder are not independent, as intervals have it.
                exact = footprint.parts and offsets_of(footprint, self.shape)
                if exact and exact.within(Interval(0, room - size.value)):
                    self.proofs.in_bounds.add(key)
                along_x = terms.ids.get(Id("local_id", 0), 0) + terms.ids.get(Id("global_id", 0), 0)
                if room <= _SMALL_OBJECT or along_x == size.value:
                    self.proofs.sequential.add(key)
        if key in self.proofs.aligned and self.stores_fixed_value(key[0]):
            self.proofs.fixed_stores.add(key[0])
            use = use._replace(stores=key[0].operands[0])
        for target in self.pointers.targets(pointer):
            if isinstance(target, Instruction) or target in (NULL, WILD):
                continue
            if key[0].notes.is_speculated or self.unit.objects[target].name == _SHARED_LAMBDA:
                continue
            if action & Action.WRITES:
                self.proofs.written.add(target)
            phases = self.phases.get(self.unit.objects[target].space, {}) if size else {}
            self.uses[target].append((key, use._replace(phases=phases.get(key[0], ANY_PHASE))))

    def stores_fixed_value(self, access: Instruction) -> bool:
        """Whether it is a store that gives each byte the same value, whoever makes it."""
        if access.op != "store" or self.variant.uniform_writes or self.variant.in_lock_step:
            return False
        value = access.operands[0]
        return self.is_fixed(value) and not self.unit.debug and access.align >= value.type.stored

    def is_fixed(self, value: Value, depth: int = _MOST_FIXED_LEVELS) -> bool:
        """Whether it is computed from constants and arguments alone, as `level + 1` is."""
        if not isinstance(value, Instruction):
            return isinstance(value, Constant) or value in self.unit.entry.parameters
        is_arithmetic = depth > 0 and value.op in _EXACT_ARITHMETIC
        return is_arithmetic and all(self.is_fixed(each, depth - 1) for each in value.operands)

    def find_touched(self, shape: LaunchShape) -> None:
        for root, entries in self.uses.items():
            footprints = [use.footprint for _, use in entries if use.footprint]
            number = self.unit.objects[root].id
            is_known = len(footprints) == len(entries) and isinstance(root, Argument)
            if is_known and number in self.variant.uninitialized:
                # Branches may cut off a part of the rectangle, which only the intervals show.
                bytes = reduce(iv.join, (use.bytes for _, use in entries if use.bytes))
                rectangle = rectangle_around(dict.fromkeys(footprints), shape)
                self.proofs.touched[number] = Touched(*rectangle, bytes.low, bytes.high + 1)

    def find_races(self) -> None:
        """Decides which accesses to watch. Buffers that overlap are treated as one object."""
        by_id = list(self.unit.objects)
        families = [[by_id[number] for number in family] for family in self.variant.aliases]
        families += [[root] for root in self.uses if not any(root in f for f in families)]
        for family in families:
            is_alone = len(family) == 1
            starts = dict(self.shape.starts) if self.shape and not is_alone else {}
            are_starts_known = INDIRECT not in family and (is_alone or bool(starts))
            entries = []
            for root in family:
                start = starts.get(self.unit.objects[root].id, 0)
                for key, use in self.uses.get(root, ()):
                    summary = use.moved(start) if are_starts_known else use.at_any_offset()
                    entries.append((key, summary))
            in_group = self.unit.objects[family[0]].space == types.LOCAL
            found = conflicting({use for _, use in entries}, self.shape, in_group)
            keys = [key for key, use in entries if use in found]
            self.proofs.conflicting.update(keys)
            self.proofs.watched.update(keys)
            if found:
                self.proofs.watched_objects.update(family)
            if not self.proofs.written.isdisjoint(family):
                self.proofs.shared.update(key for key, _ in entries)
                self.proofs.shared_objects.update(family)


def _offsets(
    offset_terms: tuple[int, list[tuple[Value, int]]], block: Block, ranges: Ranges | None
) -> Interval | None:
    """The range of an offset that `index_terms` has split up, or None if nothing is known."""
    constant, indices = offset_terms
    total = exactly(constant)
    for index, stride in indices:
        found = (
            exactly(index.value)
            if isinstance(index, Integer)
            else ranges and ranges.at(index, block)
        )
        if not found:
            return None
        total = iv.add(total, iv.multiply(found, exactly(stride)))
    return total
