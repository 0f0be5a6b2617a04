"""The check for unset values: a shadow and an origin beside each doubtful value and object.

In memory a shadow is inverted, 1 for set, so that fresh pages of zeros mean unset.
"""

from clscope.compiler.checks.emitter import INSPECTS, REPORTS, UPDATES, Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.shadow_rules import propagate, shadow_type
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Global, Instruction, Integer, Value, literal, number, zero
from clscope.compiler.ir.types import I1, I8, I32, I64, PTR
from clscope.compiler.passes.padding import value_bytes
from clscope.compiler.tables import Variable
from clscope.native.layout import Limit, OriginBits

_NO_OFFSET = (1 << OriginBits.VARIABLE) - 1
UNSET_BIT = 31
"""The bit of a site word that stands for any report of an unset value."""


def origin_of(variable: Variable) -> Value:
    return number(I64, variable.id << OriginBits.VARIABLE | _NO_OFFSET)


class Shadows:
    def __init__(self, emitter: Emitter, objects: Objects) -> None:
        self.emitter = emitter
        self.objects = objects
        self.unset = emitter.facts.unset
        self.bits: dict[Value, Value] = {}
        self.origins: dict[Value, Value] = {}
        self.current: Instruction | None = None
        """The instruction that is being instrumented."""

    def of(self, value: Value) -> Value:
        return self.bits.get(value) or zero(shadow_type(value.type))

    def sole_origin(self, value: Value) -> Value | None:
        """The origin, if it is known before the kernel runs."""
        variable = next(iter(self.unset.of(value)), None)
        return origin_of(variable) if variable else None if self.unset.of(value) else zero(I64)

    def origin(self, value: Value) -> Value:
        return self.origins.get(value) or self.sole_origin(value) or zero(I64)

    def follow(self, instruction: Instruction) -> None:
        """For an instruction whose result is made of its operands alone."""
        if self.unset.of(instruction):
            shadows = [self.bits.get(operand) for operand in instruction.operands]
            self.bits[instruction] = propagate(self.emitter, instruction, shadows)
            self.inherit(instruction, instruction.operands)

    def inherit(self, value: Value, operands: list[Value]) -> None:
        *others, last = [operand for operand in operands if operand in self.bits]
        origin = self.origin(last)
        if others and self.sole_origin(value):
            return
        for other in reversed(others):
            origin = self.emitter.select(
                self.emitter.any_bit(self.bits[other]), self.origin(other), origin
            )
        self.origins[value] = origin

    def require(self, value: Value, use: str) -> None:
        """Reports the value if any bit of it is unset."""
        if value in self.bits:
            self.report(self.bits[value], self.origin(value), use)

    def report(self, shadow: Value, origin: Value, use: str, only_if: Value | None = None) -> None:
        emitter = self.emitter
        bad = emitter.any_bit(shadow)
        with emitter.when(emitter.binary("and", bad, only_if) if only_if else bad):
            emitter.runtime("unset", REPORTS, origin, site=self.site(use))

    def site(self, use: str) -> int:
        proven = self.emitter.facts.proven_unset
        is_proven = self.current and proven is not self.unset and not proven.may_use(self.current)
        return self.emitter.site("unset", use, UNSET_BIT, proven=["set"] if is_proven else [])

    def place(self, pointer: Value, offset: Value) -> Value:
        """The origin word of an address."""
        emitter = self.emitter
        variable = emitter.resize(self.objects.field(pointer, "id"), I64)
        low_bits = emitter.binary("and", offset, _NO_OFFSET)  # A faulty offset may be negative.
        return emitter.binary("or", emitter.binary("shl", variable, OriginBits.VARIABLE), low_bits)

    def address(self, pointer: Value, offset: Value) -> Value:
        mask = self.objects.field(pointer, "shadow_mask")
        if not isinstance(mask, Integer):
            offset = self.emitter.binary("and", offset, mask)
        return self.emitter.offset(self.objects.field(pointer, "shadow"), offset)

    def load(self, type: types.Type, pointer: Value, offset: Value) -> Instruction:
        """The inverted shadow."""
        return self.emitter.load(shadow_type(type), self.address(pointer, offset))

    def is_global(self, pointer: Value) -> Value:
        spaces = self.objects.spaces(pointer)
        if types.GLOBAL not in spaces or spaces == {types.GLOBAL}:
            return number(I1, types.GLOBAL in spaces)
        return self.emitter.compare("eq", self.objects.field(pointer, "space"), types.GLOBAL)

    def needs_notes(self, pointer: Value) -> bool:
        """Whether unset bits from elsewhere can come to lie in the object."""
        roots = self.emitter.facts.pointers.targets(pointer)
        variable = self.emitter.facts.unit.variable
        return any(self.unset.inside(root) - {variable(root)} for root in roots)

    def store(
        self,
        type: types.Type,
        shadow: Value | None,
        origin: Value,
        pointer: Value,
        offset: Value,
        use: str,
    ) -> Instruction | None:
        """Returns the store to the shadow, if there is one."""
        emitter, is_global = self.emitter, self.is_global(pointer)
        always, never = is_global is number(I1, 1), is_global is number(I1, 0)
        if shadow and not never:
            self.report(shadow, origin, use, None if always else is_global)
            shadow = None if always else emitter.select(is_global, zero(shadow.type), shadow)
        if shadow and self.needs_notes(pointer):
            with emitter.when(emitter.any_bit(shadow)):
                emitter.runtime(
                    "unset_store",
                    REPORTS,
                    self.place(pointer, offset),
                    number(I64, type.stored),
                    origin,
                )
        if not self.unset.behind(pointer):
            return None
        inverted = emitter.invert(shadow) if shadow else number(shadow_type(type), -1)
        return emitter.store(inverted, self.address(pointer, offset))

    def mark_set(self, pointer: Value, offset: Value, size: Value) -> None:
        emitter = self.emitter
        if self.unset.behind(pointer):
            length = emitter.binary("and", size, self.objects.field(pointer, "shadow_mask"))
            fixed = isinstance(size, Integer) and size.value <= Limit.INLINE_SHADOW
            emitter.set_bytes(self.address(pointer, offset), -1, size if fixed else length)

    def copy(self, copy: Instruction, to_offset: Value, from_offset: Value) -> None:
        """Into private and local memory, unset bits are carried on. Into global memory they are
        reported and then count as set, but for those that `padding.Layout` excuses."""
        emitter = self.emitter
        to, source, size = copy.operands
        if not self.unset.behind(source):
            self.mark_set(to, to_offset, size)
            return
        is_global, layout = self.is_global(to), copy.detail
        may_be_global = is_global is not number(I1, 0)
        explains = may_be_global or self.needs_notes(to)
        carries_some = may_be_global and layout and layout.has_optional and self.unset.behind(to)

        def explain(shadow: Value, length: Value) -> None:
            places = self.place(to, to_offset), self.place(source, from_offset)
            flag = emitter.resize(is_global, I32)
            used = self._table(layout.required) if layout else zero(PTR)
            emitter.runtime(
                "unset_copy", INSPECTS, shadow, length, *places, flag, used, site=self.site("store")
            )

        if isinstance(size, Integer) and 0 < size.value <= Limit.INLINE_SHADOW:
            shadow = emitter.load(types.integer(8 * size.value), self.address(source, from_offset))
            if explains:
                wanted: Value = emitter.invert(shadow)
                if layout:
                    noted = layout.required if may_be_global else layout.required_or_optional
                    wanted = emitter.binary("and", wanted, int.from_bytes(noted, "little"))
                with emitter.when(emitter.any_bit(wanted)):
                    emitter.store(shadow, emitter.scratch(shadow.type))
                    explain(emitter.scratch(shadow.type), size)
            if self.unset.behind(to):
                in_global: Value = number(shadow.type, -1)
                if carries_some:
                    others = ~int.from_bytes(layout.optional, "little")
                    has_shadow = emitter.compare("ne", self.objects.field(to, "shadow_mask"), 0)
                    in_global = emitter.select(has_shadow, emitter.binary("or", shadow, others), -1)
                emitter.store(
                    emitter.select(is_global, in_global, shadow), self.address(to, to_offset)
                )
            return
        length = emitter.binary("and", size, self.objects.field(source, "shadow_mask"))
        if explains:
            explain(self.address(source, from_offset), length)
        has_bits = emitter.compare("ne", length, 0)
        carries = emitter.binary("and", has_bits, emitter.invert(is_global))
        with emitter.when(carries):
            emitter.move_bytes(self.address(to, to_offset), self.address(source, from_offset), size)
        if carries_some:
            has_shadow = emitter.compare("ne", self.objects.field(to, "shadow_mask"), 0)
            in_part = emitter.binary("and", emitter.binary("and", has_bits, is_global), has_shadow)
            with emitter.when(in_part):
                shadows = self.address(to, to_offset), self.address(source, from_offset)
                emitter.runtime(
                    "carry_unset", UPDATES, *shadows, size, self._table(layout.optional)
                )
            carries = emitter.binary("or", carries, in_part)
        with emitter.when(emitter.invert(carries)):
            self.mark_set(to, to_offset, size)

    def _table(self, mask: bytes) -> Value:
        module = self.emitter.module
        table = Global(f"used.{len(module.globals)}.bytes", types.array(I8, len(mask)))
        table.linkage, table.constant = ("private", "unnamed_addr"), True
        table.initializer = literal(
            table.content, 'c"' + "".join(f"\\{byte:02X}" for byte in mask) + '"'
        )
        module.globals[table.name] = table
        return table

    def declare(self, alloca: Value, size: Value) -> None:
        if self.unset.inside(alloca):
            shadow = self.objects.field_of(alloca, "shadow")
            if alloca in self.unset.filled and alloca in self.unset.born_unset:
                # An audit. Padding counts as set, as it would without one.
                assert isinstance(alloca, Instruction)
                padding = bytes(0xFF - byte for byte in value_bytes(alloca.detail))
                self.emitter.move_bytes(shadow, self._table(padding), size)
            else:
                self.emitter.set_bytes(shadow, 0 if alloca in self.unset.born_unset else -1, size)
