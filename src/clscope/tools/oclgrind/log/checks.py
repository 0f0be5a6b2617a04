"""How the checks differ when each occurrence of a fault is logged by itself.

An access that lies inside its object goes ahead, whatever else is wrong with it. What a skipped
load gives is unset. An unset value is reported with where it goes, not where it came from.
"""

from collections.abc import Callable, Sequence

from clscope.compiler.checks.accesses import Accesses, Body
from clscope.compiler.checks.emitter import INSPECTS
from clscope.compiler.checks.services import Services
from clscope.compiler.checks.shadow_rules import shadow_type
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.types import I1, I32, I64
from clscope.compiler.operations import Touch, is_pure, touches
from clscope.native.layout import Action

_LANE_INDICES = {"extractelement": 1, "insertelement": 2}


class LoggedShadows(Shadows):
    def require(self, value: Value, use: str) -> None:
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
        use: str,
    ) -> Instruction | None:
        if shadow:
            origin = self.place(pointer, offset)
            self.require_for_local(shadow, pointer, offset)
        return super().store(type, shadow, origin, pointer, offset, use)

    def require_for_local(self, shadow: Value, pointer: Value, offset: Value) -> None:
        """A value that is partly set may well be kept in local memory for that part."""
        emitter = self.emitter
        if types.LOCAL in self.objects.spaces(pointer):
            is_local = emitter.compare("eq", self.objects.field(pointer, "space"), types.LOCAL)
            is_blank = emitter.invert(emitter.any_bit(emitter.invert(shadow)))
            both = emitter.binary("and", is_local, is_blank)
            self.report(shadow, self.place(pointer, offset), "store", both)


class LoggedAccesses(Accesses):
    shadows: LoggedShadows
    always_asks = True

    def load(self, load: Instruction) -> Value:
        pointer = load.operands[0]
        if self.facts.unset.behind(pointer):
            return super().load(load)

        def body(offsets: list[Value]) -> list[Value]:
            self.watch(load, 0, offsets[0])
            return [self.share(self.emitter.load(load.type, pointer), pointer, load.flags)]

        return self.loaded(load, body)

    def loaded(self, access: Instruction, body: Body) -> Value:
        if access.op != "load" or not self.facts.unset.of(access):
            return super().loaded(access, body)
        type = shadow_type(access.type)
        value, *shadow, done = self.guard(access, lambda offsets: [*body(offsets), number(I1, 1)])
        bits = shadow[0] if shadow else zero(type)
        self.shadows.bits[access] = self.emitter.select(done, bits, number(type, -1))
        self.shadows.origins[access] = zero(I64)
        return value

    def atomic_shadow(self, atomic: Instruction, type: types.Type, offset: Value) -> Value | None:
        old = super().atomic_shadow(atomic, type, offset)
        pointer, _, *values = atomic.operands
        updates = values and atomic.detail not in ("store", "xchg")
        is_stored = (
            self.objects.spaces(pointer) != {types.LOCAL} or self.shadows.bits.keys() & values
        )
        if old and updates and not is_stored:
            self.shadows.require_for_local(old, pointer, offset)
        return old

    def watch(
        self,
        access: Instruction,
        position: int,
        offset: Value,
        value: Value | None = None,
        in_memory: bool = False,
    ) -> None:
        """An exchange that fails only reads."""
        is_exchange = access.op == "atomic" and access.detail == "cmpxchg"
        if not is_exchange or (access, position) not in self.facts.proofs.watched:
            super().watch(access, position, offset, value, in_memory)
            return
        emitter, touch = self.emitter, touches(access)[position]
        expected = access.operands[2]
        matches = emitter.compare("eq", emitter.load(expected.type, touch.pointer), expected)
        action = emitter.select(matches, number(I32, touch.action), Action.ATOMIC)
        where = self.objects.descriptor(touch.pointer), offset, number(I64, expected.type.size)
        site = self.site(access, position, touch)
        emitter.runtime("access", INSPECTS, *where, action, site=site)

    def guard(
        self, access: Instruction, body: Body, on_skip: Callable[[], None] | None = None
    ) -> Sequence[Value]:
        for pointer, _, action in touches(access):
            if bits := self.shadows.bits.get(pointer):
                target = self.shadows.place(pointer, self.objects.offset(pointer))
                use = "write-address" if action & Action.WRITES else "read-address"
                self.shadows.report(bits, target, use)
        return super().guard(access, body, on_skip)

    def check_bounds(
        self, access: Instruction, position: int, touch: Touch, offset: Value, skip: Block
    ) -> bool:
        emitter, outside = self.emitter, Block("outside")
        if not super().check_bounds(access, position, touch, offset, outside):
            return False
        inside = Block()
        emitter.jump(inside)
        emitter.enter(outside)
        self.check_rows(touch, offset)
        emitter.jump(skip)
        emitter.enter(inside)
        return True


class LoggedServices(Services):
    def divide(self, division: Instruction) -> Value:
        """A division by zero gives zero."""
        emitter, (dividend, divisor) = self.emitter, division.operands
        if not is_pure(division):
            division.operands[0] = emitter.select(emitter.compare("ne", divisor, 0), dividend, 0)
            if dividend in self.shadows.bits:
                self.shadows.bits[division.operands[0]] = self.shadows.bits[dividend]
                self.shadows.origins[division.operands[0]] = zero(I64)
        return super().divide(division)
