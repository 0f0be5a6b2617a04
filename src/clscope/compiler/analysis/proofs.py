"""Decides which checks a kernel needs. A check is left out only where it is proven to pass."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.conflicts import ANY_PHASE, RaceUse, conflicting, local_phases
from clscope.compiler.analysis.footprints import (
    OffsetSum,
    compared_ids,
    index_terms,
    induction_step,
)
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.ranges import Ranges
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Argument, Block, Function, Instruction, Integer, Value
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
from clscope.compiler.variant import LaunchShape, Variant
from clscope.native.layout import Action, Fixed

AccessKey = tuple[Instruction, int]
"""An instruction, and which of its `memory_accesses`."""

MANY_TRIPS = 1 << 17
"""As a bound on a loop's iterations, it stands for this many or more."""
_SMALL_OBJECT = 32 << 10


@dataclass
class Proofs:
    in_bounds: set[AccessKey] = field(default_factory=set)
    aligned: set[AccessKey] = field(default_factory=set)
    watched: set[AccessKey] = field(default_factory=set)
    """Those that may race."""
    sequential: set[AccessKey] = field(default_factory=set)
    """Those where neighbouring work-items touch neighbouring bytes, or the object is small."""
    safe: set[Instruction] = field(default_factory=set)
    """Subscripts and divisions that cannot fail, and arithmetic that cannot wrap."""
    trips: dict[Block, int] = field(default_factory=dict)
    """For a loop's header, a power of two that it runs no more often than."""
    watched_objects: set[Value] = field(default_factory=set)
    written: set[Value] = field(default_factory=set)
    shared: set[AccessKey] = field(default_factory=set)
    """Those that would be watched if none could be proven apart."""
    shared_objects: set[Value] = field(default_factory=set)

    def leaves_a_check(self, instruction: Instruction) -> bool:
        """Whether the instruction still needs a check of the memory kind."""
        if instruction.op == "subscript" or (
            instruction.op in DIVISIONS and not is_pure(instruction)
        ):
            return instruction not in self.safe
        keys = [(instruction, position) for position in range(len(memory_accesses(instruction)))]
        return any(key not in self.in_bounds or key not in self.aligned for key in keys)

    def unproven(self) -> "Proofs":
        """What remains if no proof is relied on, as in an audit."""
        return Proofs(
            watched=self.shared, watched_objects=self.shared_objects, written=self.written
        )

    def digest(self, unit: Unit) -> str:
        """Equal for two launches if the same code does for both. It covers every field."""
        blocks = [block for function in unit.functions for block in function.blocks]
        everything = [*unit.objects, *blocks, *(i for block in blocks for i in block.instructions)]
        numbers: dict[object, int] = {thing: n for n, thing in enumerate(everything)}

        def numbered(entry: object) -> tuple[int, ...]:
            return (numbers[entry[0]], entry[1]) if isinstance(entry, tuple) else (numbers[entry],)

        parts = [
            sorted(map(numbered, part.items() if isinstance(part, dict) else part))
            for part in vars(self).values()
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def prove(unit: Unit, pointers: Pointers, variant: Variant, shape: LaunchShape | None) -> Proofs:
    prover = _Prover(unit, pointers, variant, shape)
    for function in unit.functions:
        prover.visit(function)
    if "races" in variant.checks:
        prover.find_races()
    return prover.proofs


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
    def __init__(
        self, unit: Unit, pointers: Pointers, variant: Variant, shape: LaunchShape | None
    ) -> None:
        self.unit = unit
        self.pointers = pointers
        self.variant = variant
        self.shape = shape
        self.proofs = Proofs()
        self.uses: dict[Value, list[tuple[AccessKey, RaceUse]]] = defaultdict(list)

    def visit(self, function: Function) -> None:
        flow, is_entry = ControlFlow(function), function is self.unit.entry
        given: dict[Value, int] = {}
        if is_entry and self.shape:
            pairs = zip(function.parameters, self.shape.integers, strict=True)
            given = {parameter: value for parameter, value in pairs if value is not None}
        # In the debugger, variables can be changed at any time.
        ranges = Ranges(flow, self.shape, given) if not self.unit.debug else None
        phases = local_phases(flow) if is_entry else {}
        compared = compared_ids(ranges) if ranges and self.shape else []
        for block in flow.order:
            for instruction in block.instructions:
                for position, memory_access in enumerate(memory_accesses(instruction)):
                    phase = phases.get(instruction, ANY_PHASE) if memory_access.size else ANY_PHASE
                    self.access(
                        (instruction, position), memory_access, phase, block, ranges, compared
                    )
                if ranges and self.is_safe(instruction, block, ranges):
                    self.proofs.safe.add(instruction)
        if ranges:
            for header in flow.loops:
                self.count_trips(header, ranges)

    def is_safe(self, instruction: Instruction, block: Block, ranges: Ranges) -> bool:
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
            self.shape and op in ("add", "sub", "mul") and ranges.unwrapped(instruction, block)
        )

    def count_trips(self, header: Block, ranges: Ranges) -> None:
        for phi in header.phis():
            if isinstance(phi.type, types.IntegerType) and phi.type.bits > 1:
                counter, found = induction_step(phi, ranges), ranges.at(phi, header)
                if counter and found:
                    trips = (found.high - found.low) // abs(counter[1])
                    self.proofs.trips[header] = min(1 << max(trips - 1, 0).bit_length(), MANY_TRIPS)

    def room(self, root: Value, reads: bool, writes: bool) -> int:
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
            return min(readable, writable)
        return writable if writes else readable

    def access(
        self,
        key: AccessKey,
        memory_access: MemoryAccess,
        phase: int,
        block: Block,
        ranges: Ranges | None,
        compared: list[Instruction],
    ) -> None:
        pointer, size, action = memory_access
        align = key[0].align or 1
        if self.pointers.alignment(pointer) % align == 0:
            self.proofs.aligned.add(key)
        root = self.pointers.only(pointer)
        plain = index_terms(pointer, root) if root else None
        use = RaceUse(action, ANY_PHASE)
        if root and plain and isinstance(size, Integer):
            offsets = _offsets(plain, block, ranges)
            room = self.room(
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
                terms.constant = plain[0]
                for index, stride in plain[1]:
                    terms.add(index, stride)
                use = use._replace(footprint=terms.footprint(size.value))
                along_x = terms.ids.get(Id("local_id", 0), 0) + terms.ids.get(Id("global_id", 0), 0)
                if room <= _SMALL_OBJECT or along_x == size.value:
                    self.proofs.sequential.add(key)
        for target in self.pointers.targets(pointer):
            if isinstance(target, Instruction) or target in (NULL, WILD):
                continue
            if action & Action.WRITES:
                self.proofs.written.add(target)
            is_local = self.unit.objects[target].space == types.LOCAL
            self.uses[target].append((key, use._replace(phases=phase) if is_local else use))

    def find_races(self) -> None:
        by_id = list(self.unit.objects)
        families = [[by_id[number] for number in family] for family in self.variant.aliases]
        families += [[root] for root in self.uses if not any(root in f for f in families)]
        for family in families:
            starts = dict(self.shape.starts if self.shape else ()) if family[1:] else {}
            known = INDIRECT not in family and (bool(starts) or not family[1:])
            entries = [
                (
                    key,
                    use.moved(starts.get(self.unit.objects[root].id, 0))
                    if known
                    else use.anywhere(),
                )
                for root in family
                for key, use in self.uses.get(root, ())
            ]
            in_group = self.unit.objects[family[0]].space == types.LOCAL
            found = conflicting({use for _, use in entries}, self.shape, in_group)
            self.proofs.watched.update(key for key, use in entries if use in found)
            if found:
                self.proofs.watched_objects.update(family)
            if not self.proofs.written.isdisjoint(family):
                self.proofs.shared.update(key for key, _ in entries)
                self.proofs.shared_objects.update(family)


def _offsets(
    plain: tuple[int, list[tuple[Value, int]]], block: Block, ranges: Ranges | None
) -> Interval | None:
    """None if nothing is known."""
    total = exactly(plain[0])
    for index, stride in plain[1]:
        found = (
            exactly(index.value)
            if isinstance(index, Integer)
            else ranges and ranges.at(index, block)
        )
        if not found:
            return None
        total = iv.add(total, iv.multiply(found, exactly(stride)))
    return total
