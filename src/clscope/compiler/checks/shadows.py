"""The check for uninitialized values, in the manner of MemorySanitizer.

Each value and object that may be uninitialized has a shadow, with a 1 for each bit that is. Each
such value also has an origin: the variable or address that those bits came from. In memory a shadow
is inverted, so that fresh pages of zeros mean "uninitialized".
"""

from clscope.compiler.analysis.causes import UNINITIALIZED_BIT
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.shadow_rules import propagate, shadow_type
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Global, Instruction, Integer, Value, literal, number, zero
from clscope.compiler.ir.operations import CopyMasks
from clscope.compiler.ir.types import I1, I8, I32, I64, PTR
from clscope.compiler.passes.padding import value_bytes
from clscope.compiler.tables import Site, Use, Variable
from clscope.native import functions as runtime
from clscope.native.layout import Limit, OriginBits

_NO_OFFSET = (1 << OriginBits.VARIABLE) - 1
"""In an origin word, the offset that stands for a whole variable. It is also the field's mask."""


def origin_of(variable: Variable) -> Value:
    return number(I64, variable.id << OriginBits.VARIABLE | _NO_OFFSET)


class Shadows:
    """Emits the shadows and origins of one function, and the checks of their uses."""

    def __init__(self, emitter: Emitter, objects: Objects) -> None:
        self.emitter = emitter
        self.objects = objects
        self.analysis = emitter.facts.uninitialized
        self.bits: dict[Value, Value] = {}
        """The shadow of each value that may be uninitialized."""
        self.origins: dict[Value, Value] = {}
        self.current: Instruction | None = None
        """The instruction that is being instrumented."""

    def of(self, value: Value) -> Value:
        """The value's shadow, which is zero if the value is always initialized."""
        return self.bits.get(value) or zero(shadow_type(value.type))

    def sole_origin(self, value: Value) -> Value | None:
        """The origin, if it is known before the kernel runs."""
        origins = self.analysis.in_value(value)
        if not origins:
            return zero(I64)
        variable = next(iter(origins))
        return origin_of(variable) if variable else None

    def origin(self, value: Value) -> Value:
        return self.origins.get(value) or self.sole_origin(value) or zero(I64)

    def follow(self, instruction: Instruction) -> None:
        """Emits the shadow and origin of a result that depends only on its operands."""
        if self.analysis.in_value(instruction):
            shadows = [self.bits.get(operand) for operand in instruction.operands]
            self.bits[instruction] = propagate(self.emitter, instruction, shadows)
            self.merge_origins(instruction, instruction.operands)

    def merge_origins(self, value: Value, operands: list[Value]) -> None:
        """Gives `value` the origin of the first operand that is uninitialized at run time."""
        *others, last = [operand for operand in operands if operand in self.bits]
        origin = self.origin(last)
        if others and self.sole_origin(value):
            return
        for other in reversed(others):
            origin = self.emitter.select(
                self.emitter.any_bit(self.bits[other]), self.origin(other), origin
            )
        self.origins[value] = origin

    def require(self, value: Value, use: Use) -> None:
        """Reports the value if any bit of it is uninitialized."""
        if value in self.bits:
            self.report(self.bits[value], self.origin(value), use)

    def report(self, shadow: Value, origin: Value, use: Use, only_if: Value | None = None) -> None:
        """Emits a report for when any bit of `shadow` is set, and `only_if` holds."""
        emitter = self.emitter
        bad = emitter.any_bit(shadow)
        with emitter.when(emitter.binary("and", bad, only_if) if only_if else bad):
            emitter.runtime(runtime.UNINITIALIZED_USE, self.site(use), origin)

    def site(self, use: Use) -> Value:
        proven, user = self.emitter.facts.unaudited_uninitialized, self.current
        is_proven = user and proven is not self.analysis and not proven.may_use(user)
        site = Site("use", use=use, proven=("initialized",) if is_proven else ())
        return self.emitter.site(site, UNINITIALIZED_BIT)

    def causes_of(self, value: Value) -> int:
        """The earlier faults that would explain a fault with this value."""
        causes = self.emitter.causes.feeding(value)
        return causes | 1 << UNINITIALIZED_BIT if value in self.bits else causes

    def origin_at(self, pointer: Value, offset: Value) -> Value:
        """The origin word of an address."""
        emitter = self.emitter
        variable = emitter.resize(self.objects.field(pointer, "id"), I64)
        low_bits = emitter.binary("and", offset, _NO_OFFSET)  # A faulty offset may be negative.
        return emitter.binary("or", emitter.binary("shl", variable, OriginBits.VARIABLE), low_bits)

    def address(self, pointer: Value, offset: Value) -> Value:
        """Where the shadow of a byte lies. An object that has no shadow has a `shadow_mask` of 0,
        which leads every offset to bytes that say that it is initialized."""
        mask = self.objects.field(pointer, "shadow_mask")
        if not isinstance(mask, Integer):
            offset = self.emitter.binary("and", offset, mask)
        return self.emitter.offset(self.objects.field(pointer, "shadow"), offset)

    def load(self, type: types.Type, pointer: Value, offset: Value) -> Instruction:
        """Loads the shadow of a value in memory, as it is stored there: inverted."""
        return self.emitter.load(shadow_type(type), self.address(pointer, offset))

    def is_global(self, pointer: Value) -> Value:
        """An `i1` for whether the pointer's object is in global memory; a constant if possible."""
        spaces = self.objects.spaces(pointer)
        if types.GLOBAL not in spaces or spaces == {types.GLOBAL}:
            return number(I1, types.GLOBAL in spaces)
        return self.emitter.compare("eq", self.objects.field(pointer, "space"), types.GLOBAL)

    def needs_origins(self, pointer: Value) -> bool:
        """Whether uninitialized bits from elsewhere can come to lie in the object."""
        roots = self.emitter.facts.pointers.targets(pointer)
        variable = self.emitter.facts.unit.variable
        return any(self.analysis.in_object(root) - {variable(root)} for root in roots)

    def store(
        self,
        type: types.Type,
        shadow: Value | None,
        origin: Value,
        pointer: Value,
        offset: Value,
        use: Use,
    ) -> Instruction | None:
        """Emits the shadow's part in a store. Returns the store to the shadow, if there is one.

        Uninitialized bits that go to global memory are reported, and then count as initialized. In
        private and local memory they stay uninitialized.
        """
        emitter, is_global = self.emitter, self.is_global(pointer)
        always, never = is_global is number(I1, 1), is_global is number(I1, 0)
        if shadow and not never:
            # An optimiser copies a small struct, with its padding, as one integer.
            may_be_struct = emitter.facts.unit.is_optimised and isinstance(type, types.IntegerType)
            required = emitter.resize(shadow, I8) if may_be_struct else shadow
            self.report(required, origin, use, None if always else is_global)
            shadow = None if always else emitter.select(is_global, zero(shadow.type), shadow)
        if shadow and self.needs_origins(pointer):
            with emitter.when(emitter.any_bit(shadow)):
                place, size = self.origin_at(pointer, offset), number(I64, type.stored)
                emitter.runtime(runtime.UNINITIALIZED_STORE, place, size, origin)
        if not self.analysis.in_pointee(pointer):
            return None
        inverted = emitter.invert(shadow) if shadow else number(shadow_type(type), -1)
        return emitter.store(inverted, self.address(pointer, offset))

    def mark_initialized(self, pointer: Value, offset: Value, size: Value) -> None:
        emitter = self.emitter
        if self.analysis.in_pointee(pointer):
            length = emitter.binary("and", size, self.objects.field(pointer, "shadow_mask"))
            fixed = isinstance(size, Integer) and size.value <= Limit.INLINE_SHADOW
            emitter.fill_bytes(self.address(pointer, offset), -1, size if fixed else length)

    def atomic(self, atomic: Instruction, offset: Value) -> Value | None:
        """Updates the shadow in memory, and returns that of the old value."""
        emitter, (pointer, _, *values) = self.emitter, atomic.operands
        type = values[0].type if values else atomic.type
        old = None
        if self.analysis.in_pointee(pointer):
            old = emitter.invert(self.load(type, pointer, offset))
        if not values:
            return old
        kept = None if atomic.operation in ("store", "xchg") else old
        if old and atomic.operation in ("and", "or"):
            kept = self._decide_bits(atomic, old, offset)
        new, origin = kept, self.origin_at(pointer, offset) if kept else zero(I64)
        for value in values:
            if bits := self.bits.get(value):
                origin = emitter.select(emitter.any_bit(bits), self.origin(value), origin)
                new = emitter.binary("or", new, bits) if new else bits
        if kept and new is kept and types.GLOBAL not in self.objects.spaces(pointer):
            return old
        if kept and new:
            # The shadow is right unless there is something to report or to add. Leaving it alone
            # spares a contended cache line, and keeps the bits that another thread is setting.
            needs_update = emitter.any_bit(new)
            if self.analysis.is_initialized_bit_by_bit(atomic):
                needs_update = emitter.compare("ne", new, kept)
            with emitter.when(needs_update):
                self.store(type, new, origin, pointer, offset, "atomic")
        else:
            self.store(type, new, origin, pointer, offset, "atomic")
        return old

    def _decide_bits(self, atomic: Instruction, old: Value, offset: Value) -> Value:
        """Initializes the bits that an `and` clears or an `or` sets. Returns those that remain."""
        emitter, (pointer, _, value) = self.emitter, atomic.operands
        decided = emitter.invert(value) if atomic.operation == "and" else value
        if bits := self.bits.get(value):
            decided = emitter.binary("and", decided, emitter.invert(bits))
        with emitter.when(emitter.any_bit(emitter.binary("and", old, decided))):
            operands = self.address(pointer, offset), zero(I32), decided
            emitter.emit("atomic", value.type, operands, "or")
        return emitter.binary("and", old, emitter.invert(decided))

    def copy(self, copy: Instruction, to_offset: Value, from_offset: Value) -> None:
        """Emits the shadow's part in a copy.

        In private and local memory, the copied bits stay uninitialized. For global memory, see
        `CopyMasks`; without masks, every byte is required.
        """
        to, source, size = copy.operands
        if not self.analysis.in_pointee(source):
            self.mark_initialized(to, to_offset, size)
        elif isinstance(size, Integer) and 0 < size.value <= Limit.INLINE_SHADOW:
            _Copy(self, copy, to_offset, from_offset).emit_inline(size.value)
        else:
            _Copy(self, copy, to_offset, from_offset).emit_by_calls()

    def table(self, mask: bytes) -> Value:
        """A constant array of these bytes."""
        module = self.emitter.module
        table = Global(f"used.{len(module.globals)}.bytes", types.array(I8, len(mask)))
        table.linkage, table.constant = ("private", "unnamed_addr"), True
        table.initializer = literal(
            table.content, 'c"' + "".join(f"\\{byte:02X}" for byte in mask) + '"'
        )
        module.globals[table.name] = table
        return table

    def declare(self, alloca: Instruction) -> None:
        """Sets a private variable's shadow at the start of its lifetime."""
        if not self.analysis.in_object(alloca):
            return
        emitter, shadow = self.emitter, self.objects.field_of(alloca, "shadow")
        size = number(I64, alloca.element_type.size)
        if alloca not in self.analysis.start_uninitialized:
            emitter.fill_bytes(shadow, -1, size)
        elif alloca in self.analysis.filled:
            # An audit. Padding counts as initialized, as it would without one.
            padding = bytes(0xFF - byte for byte in value_bytes(alloca.element_type))
            emitter.copy_bytes(shadow, self.table(padding), size)
        else:
            emitter.fill_bytes(shadow, 0, size)


class _Copy:
    """The shadow's part in one `copy` from memory that may be uninitialized."""

    def __init__(
        self, shadows: Shadows, copy: Instruction, to_offset: Value, from_offset: Value
    ) -> None:
        self.shadows = shadows
        self.emitter = shadows.emitter
        self.to, self.source, self.size = copy.operands
        self.to_offset, self.from_offset = to_offset, from_offset
        self.masks = copy.detail if isinstance(copy.detail, CopyMasks) else None
        self.is_global = shadows.is_global(self.to)
        self.may_be_global = self.is_global is not number(I1, 0)
        self.tells_runtime = self.may_be_global or shadows.needs_origins(self.to)
        self.optional = b""
        """The mask of the bytes that stay uninitialized in global memory, if there are any."""
        has_shadow = shadows.analysis.in_pointee(self.to)
        if self.may_be_global and has_shadow and self.masks and self.masks.has_optional:
            self.optional = self.masks.optional

    def emit_inline(self, size: int) -> None:
        """For a small copy of constant size, whose shadow is handled as one integer."""
        emitter, masks = self.emitter, self.masks
        shadow = emitter.load(types.integer(8 * size), self.source_shadow())
        if self.tells_runtime:
            wanted = emitter.invert(shadow)
            if masks:
                mask = masks.required if self.may_be_global else masks.required_or_optional
                wanted = emitter.binary("and", wanted, int.from_bytes(mask, "little"))
            with emitter.when(emitter.any_bit(wanted)):
                emitter.store(shadow, emitter.scratch(shadow.type))
                self.tell_runtime(emitter.scratch(shadow.type), self.size)
        if self.shadows.analysis.in_pointee(self.to):
            in_global: Value = number(shadow.type, -1)
            if self.optional:
                others = ~int.from_bytes(self.optional, "little")
                in_global = emitter.select(
                    self.has_shadow(), emitter.binary("or", shadow, others), -1
                )
            emitter.store(emitter.select(self.is_global, in_global, shadow), self.to_shadow())

    def emit_by_calls(self) -> None:
        """For a copy of any size."""
        emitter, size = self.emitter, self.size
        length = emitter.binary("and", size, self.shadows.objects.field(self.source, "shadow_mask"))
        if self.tells_runtime:
            self.tell_runtime(self.source_shadow(), length)
        has_bits = emitter.compare("ne", length, 0)
        is_carried = emitter.binary("and", has_bits, emitter.invert(self.is_global))
        with emitter.when(is_carried):
            emitter.copy_bytes(self.to_shadow(), self.source_shadow(), size)
        if self.optional:
            in_part = emitter.binary("and", has_bits, self.is_global)
            in_part = emitter.binary("and", in_part, self.has_shadow())
            with emitter.when(in_part):
                both, mask = (self.to_shadow(), self.source_shadow()), self.optional
                emitter.runtime(runtime.COPY_OPTIONAL_SHADOW, *both, size, self.shadows.table(mask))
            is_carried = emitter.binary("or", is_carried, in_part)
        with emitter.when(emitter.invert(is_carried)):
            self.shadows.mark_initialized(self.to, self.to_offset, size)

    def source_shadow(self) -> Value:
        return self.shadows.address(self.source, self.from_offset)

    def to_shadow(self) -> Value:
        return self.shadows.address(self.to, self.to_offset)

    def has_shadow(self) -> Value:
        return self.emitter.compare("ne", self.shadows.objects.field(self.to, "shadow_mask"), 0)

    def tell_runtime(self, shadow: Value, length: Value) -> None:
        """Calls the runtime, which reports the required bytes that go uninitialized to global
        memory, and records the origins of other uninitialized bytes."""
        emitter, shadows = self.emitter, self.shadows
        emitter.runtime(
            runtime.UNINITIALIZED_COPY,
            shadows.site("store"),
            shadow,
            length,
            shadows.origin_at(self.to, self.to_offset),
            shadows.origin_at(self.source, self.from_offset),
            emitter.resize(self.is_global, I32),
            shadows.table(self.masks.required) if self.masks else zero(PTR),
        )
