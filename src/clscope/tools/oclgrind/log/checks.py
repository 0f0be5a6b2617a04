"""How the checks differ when each occurrence of a fault is logged by itself.

An access that lies inside its object goes ahead, whatever else is wrong with it. What a skipped
load gives is uninitialized. Such a value is reported with where it goes, not where it came from.
"""

from collections.abc import Callable, Sequence
from functools import partial

from clscope.compiler.checks.accesses import Accesses, Body
from clscope.compiler.checks.functions import FunctionInstrumenter
from clscope.compiler.checks.kernel import insert_checks
from clscope.compiler.checks.operations import Operations
from clscope.compiler.checks.shadow_rules import shadow_type
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.compilation import Compilation, Pass, PassList
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.operations import Watch, is_pure, memory_accesses
from clscope.compiler.ir.types import I1, I32, I64, VOID
from clscope.compiler.tables import Use
from clscope.native.layout import Action

_LANE_INDICES = {"extractelement": 1, "insertelement": 2}


class LoggedShadows(Shadows):
    def require(self, value: Value, use: Use) -> None:
        if use != "address":  # `LoggedAccesses` reports it, with the address.
            super().require(value, use)

    def follow(self, instruction: Instruction) -> None:
        position = _LANE_INDICES.get(instruction.op)
        index = instruction.operands[position] if position else None
        if index is None or index not in self.bits:
            super().follow(instruction)
            return
        self.require(index, "index")
        bits, self.bits[index] = self.bits[index], zero(shadow_type(index.type))
        super().follow(instruction)
        self.bits[index] = bits

    def store(
        self,
        type: types.Type,
        shadow: Value | None,
        origin: Value,
        pointer: Value,
        offset: Value,
        use: Use,
    ) -> Instruction | None:
        if shadow:
            origin = self.origin_at(pointer, offset)
            self.require_for_local(shadow, pointer, offset)
        return super().store(type, shadow, origin, pointer, offset, use)

    def atomic(self, atomic: Instruction, offset: Value) -> Value | None:
        old = super().atomic(atomic, offset)
        pointer, _, *values = atomic.operands
        updates = values and atomic.operation not in ("store", "xchg")
        is_stored = self.objects.spaces(pointer) != {types.LOCAL} or self.bits.keys() & values
        if old and updates and not is_stored:
            self.require_for_local(old, pointer, offset)
        return old

    def require_for_local(self, shadow: Value, pointer: Value, offset: Value) -> None:
        """Reports a store to local memory, but only if every bit of the value is uninitialized.

        A partly initialized value may well be kept there for the sake of its initialized part.
        """
        emitter = self.emitter
        if types.LOCAL in self.objects.spaces(pointer):
            is_local = emitter.compare("eq", self.objects.field(pointer, "space"), types.LOCAL)
            is_all_uninitialized = emitter.invert(emitter.any_bit(emitter.invert(shadow)))
            both = emitter.binary("and", is_local, is_all_uninitialized)
            self.report(shadow, self.origin_at(pointer, offset), "store", both)


class LoggedAccesses(Accesses):
    runtime_decides_skips = True

    def load(self, load: Instruction) -> Value:
        pointer = load.operands[0]
        if self.facts.uninitialized.in_pointee(pointer):
            return super().load(load)

        def body(offsets: list[Value]) -> list[Value]:
            self.watch(load, 0, offsets[0])
            return [self.annotate(self.emitter.load(load.type, pointer), pointer, load.flags)]

        return self.guard_read(load, body)

    def guard_read(self, access: Instruction, body: Body) -> Value:
        if access.op != "load" or not self.facts.uninitialized.in_value(access):
            return super().guard_read(access, body)
        type = shadow_type(access.type)
        value, *shadow, done = self.guard(access, lambda offsets: [*body(offsets), number(I1, 1)])
        bits = shadow[0] if shadow else zero(type)
        self.shadows.bits[access] = self.emitter.select(done, bits, number(type, -1))
        self.shadows.origins[access] = zero(I64)
        return value

    def watch(
        self,
        instruction: Instruction,
        position: int,
        offset: Value,
        value: Value | None = None,
        *,
        is_in_memory: bool = False,
    ) -> None:
        """A compare-and-exchange counts as a write only if it is about to succeed."""
        is_exchange = instruction.is_compare_exchange
        if not is_exchange or (instruction, position) not in self.facts.proofs.watched:
            super().watch(instruction, position, offset, value, is_in_memory=is_in_memory)
            return
        emitter, (pointer, _, expected, _) = self.emitter, instruction.operands
        matches = emitter.compare("eq", emitter.load(expected.type, pointer), expected)
        action = emitter.select(matches, number(I32, Action.ATOMIC | Action.WRITES), Action.ATOMIC)
        where = self.objects.descriptor(pointer), offset, number(I64, expected.type.size)
        emitter.emit("watch", VOID, (self.site(instruction, position), *where, action), Watch(None))

    def guard(
        self, instruction: Instruction, body: Body, on_skip: Callable[[], None] | None = None
    ) -> Sequence[Value]:
        for pointer, _, action in memory_accesses(instruction):
            if bits := self.shadows.bits.get(pointer):
                target = self.shadows.origin_at(pointer, self.objects.offset(pointer))
                use: Use = "write-address" if action & Action.WRITES else "read-address"
                self.shadows.report(bits, target, use)
        return super().guard(instruction, body, on_skip)

    def check_bounds(
        self, instruction: Instruction, position: int, offset: Value, skip: Block
    ) -> bool:
        emitter, outside = self.emitter, Block("outside")
        if not super().check_bounds(instruction, position, offset, outside):
            return False
        inside = Block()
        emitter.jump(inside)
        emitter.enter(outside)
        self.check_subscripts(memory_accesses(instruction)[position], offset)
        emitter.jump(skip)
        emitter.enter(inside)
        return True


class LoggedOperations(Operations):
    def divide(self, division: Instruction) -> Value:
        """A division by zero gives zero."""
        emitter, (dividend, divisor) = self.emitter, division.operands
        if not is_pure(division):
            division.operands[0] = emitter.select(emitter.compare("ne", divisor, 0), dividend, 0)
            if dividend in self.shadows.bits:
                self.shadows.bits[division.operands[0]] = self.shadows.bits[dividend]
                self.shadows.origins[division.operands[0]] = zero(I64)
        return super().divide(division)


class _LoggedInstrumenter(FunctionInstrumenter):
    shadows_class = LoggedShadows
    accesses_class = LoggedAccesses
    operations_class = LoggedOperations


def _assume_skipped_loads(compilation: Compilation) -> None:
    """Gives a shadow to each load that may be skipped, since its result is then uninitialized."""
    facts = compilation.facts
    loads = (i for f in facts.unit.functions for i in f.instructions() if i.op == "load")
    skippable = [load for load in loads if (load, 0) not in facts.proofs.in_bounds]
    facts.uninitialized = facts.unaudited_uninitialized = facts.find_uninitialized(skippable)


def use_logged_checks(passes: PassList) -> None:
    passes.insert_after("analyse", Pass("assume-skipped-loads", _assume_skipped_loads))
    passes.replace(Pass("insert-checks", partial(insert_checks, instrumenter=_LoggedInstrumenter)))
