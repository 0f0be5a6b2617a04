"""How the checks differ when each occurrence of a fault is logged by itself.

An access that lies inside its object goes ahead, whatever else is wrong with it. What a skipped
load gives is unset. An unset value is reported with where it goes, not where it came from.
"""

from collections.abc import Callable, Sequence

from clscope.compiler.checks.accesses import Accesses, Body
from clscope.compiler.checks.emitter import REPORTS
from clscope.compiler.checks.services import Services
from clscope.compiler.checks.shadow_rules import shadow_type
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.types import I1, I64
from clscope.compiler.operations import Touch, is_pure, touches
from clscope.native.layout import Action, OriginBits

_LANE_INDICES = {"extractelement": 1, "insertelement": 2}


class LoggedShadows(Shadows):
    def target(self, pointer: Value, offset: Value) -> Value:
        """Like `place`, for an offset that has not been checked."""
        low_bits = self.emitter.binary("and", offset, (1 << OriginBits.VARIABLE) - 1)
        return self.place(pointer, low_bits)

    def require(self, value: Value, use: str, only_if: Value | None = None) -> None:
        if use != "address":  # `LoggedAccesses` reports it, with the address.
            super().require(value, use, only_if)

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
        if shadow and types.LOCAL in self.objects.spaces(pointer):
            space = self.objects.field(pointer, "space")
            self.report(shadow, origin, use, self.emitter.compare("eq", space, types.LOCAL))
        return super().store(type, shadow, origin, pointer, offset, use)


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

    def guard(
        self, access: Instruction, body: Body, on_skip: Callable[[], None] | None = None
    ) -> Sequence[Value]:
        for pointer, _, action in touches(access):
            if bits := self.shadows.bits.get(pointer):
                target = self.shadows.target(pointer, self.objects.offset(pointer))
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
        self.check_rows(access, touch, offset, skip)
        emitter.jump(skip)
        emitter.enter(inside)
        return True

    def check_rows(self, access: Instruction, touch: Touch, offset: Value, skip: Block) -> bool:
        emitter, row = self.emitter, touch.pointer
        while isinstance(row, Instruction) and row.op == "row":
            if row not in self.facts.proofs.safe:
                index = emitter.resize(row.operands[1], I64, signed=True)
                with emitter.when(emitter.compare("uge", index, row.detail)):
                    site = emitter.site("row", {"action": int(touch.action), "length": row.detail})
                    variable = self.objects.field(row, "id")
                    emitter.runtime("row_fault", REPORTS, variable, offset, index, site=site)
            row = row.operands[0]
        return False


class LoggedServices(Services):
    def divide(self, division: Instruction) -> Value:
        """A division by zero gives zero."""
        divisor, may_fail = division.operands[1], not is_pure(division)
        result = super().divide(division)
        if not may_fail:
            return result
        return self.emitter.select(self.emitter.compare("ne", divisor, 0), result, 0)
