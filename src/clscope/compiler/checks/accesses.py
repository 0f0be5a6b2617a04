"""Loads, stores, atomics and copies, each behind its guard and with its shadows.

A guard that fails reports the fault. The access is then skipped only if it would corrupt memory,
so that results stay those of a real device wherever they can. A skipped load gives zero.
"""

from collections.abc import Callable, Sequence

from clscope.compiler.analysis.idioms.used_bytes import runs
from clscope.compiler.checks import local_tags
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.marks import Marker
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Instruction, Integer, Value, number, zero
from clscope.compiler.ir.operations import (
    FieldName,
    MemoryAccess,
    Subscript,
    Watch,
    memory_accesses,
    only_writes,
)
from clscope.compiler.ir.types import I32, I64, VOID
from clscope.compiler.tables import Claim, Site
from clscope.native import functions as runtime
from clscope.native.layout import Action, Order

Body = Callable[[list[Value]], Sequence[Value]]
"""Emits an access, given the offset of each of its pointers. Returns what it loaded."""


class Accesses:
    """Instruments accesses. `load`, `store`, `copy`, `fill` and `atomic` handle those opcodes."""

    runtime_decides_skips = False
    """Whether the runtime decides, for every access that fails its guard, if it goes ahead. If not,
    some are skipped whatever the runtime answers."""

    def __init__(self, emitter: Emitter, objects: Objects, shadows: Shadows) -> None:
        self.emitter = emitter
        self.facts = emitter.facts
        self.objects = objects
        self.shadows = shadows
        self.sites: dict[int, int] = {}
        """The site words of the instruction being guarded, by the position of each access."""

    def load(self, load: Instruction) -> Value:
        pointer = load.operands[0]

        def body(offsets: list[Value]) -> list[Value]:
            self.watch(load, 0, offsets[0])
            value = self.annotate(self.emitter.load(load.type, pointer), pointer, load.flags)
            if not self.facts.uninitialized.in_value(load):
                return [value]
            shadow = self.annotate(self.shadows.load(load.type, pointer, offsets[0]), pointer)
            return [value, self.emitter.invert(shadow)]

        return self.guard_read(load, body)

    def store(self, store: Instruction) -> None:
        value, pointer = store.operands
        shadows = self.shadows

        def body(offsets: list[Value]) -> list[Value]:
            bits, origin = shadows.bits.get(value), shadows.origin(value)
            if made := shadows.store(value.type, bits, origin, pointer, offsets[0], "store"):
                self.annotate(made, pointer)
            self.watch(store, 0, offsets[0], value)
            self.annotate(self.emitter.store(value, pointer), pointer, store.flags)
            return []

        self.objects.let_escape(value)
        self.guard(store, body)

    def copy(self, copy: Instruction) -> None:
        to, source, size = copy.operands

        def body(offsets: list[Value]) -> list[Value]:
            from_offset, to_offset = offsets
            self.shadows.copy(copy, to_offset, from_offset)
            self.watch(copy, 0, from_offset)
            self.watch(copy, 1, to_offset, source, is_in_memory=True)
            self.emitter.copy_bytes(to, source, size)
            return []

        def zero_destination() -> None:
            """A private variable that was to get the value is given zeros, as by a skipped load."""
            is_private = self.objects.spaces(to) == {types.PRIVATE}
            if is_private and (copy, 1) in self.facts.proofs.in_bounds:
                self.emitter.fill_bytes(to, 0, size)
                self.shadows.mark_initialized(to, self.objects.offset(to), size)

        self.guard(copy, body, zero_destination)

    def fill(self, fill: Instruction) -> None:
        to, byte, size = fill.operands

        def body(offsets: list[Value]) -> list[Value]:
            self.shadows.require(byte, "store")
            self.shadows.mark_initialized(to, offsets[0], size)
            self.emitter.fill_bytes(to, byte, size)
            self.watch(fill, 0, offsets[0], to, is_in_memory=True)
            return []

        self.guard(fill, body)

    def atomic(self, atomic: Instruction) -> Value:
        pointer, order, *values = atomic.operands
        emitter, facts = self.emitter, self.facts

        def body(offsets: list[Value]) -> list[Value]:
            self.watch(atomic, 0, offsets[0])
            # An operation that initializes bits updates their shadow first, since another thread
            # may read them as soon as it is done.
            sets_bits = atomic.operation in ("store", "xchg", "and", "or")
            shadow = self.shadows.atomic(atomic, offsets[0]) if sets_bits else None
            reach = order
            if self.objects.spaces(pointer) == {types.LOCAL}:
                reach = emitter.binary("and", order, ~Order.DEVICE)
            if facts.orders_by_atomics and values:
                emitter.runtime(runtime.BEFORE_ATOMIC, pointer, reach)
            if atomic in facts.idioms.arrivals:
                where = self.site(atomic, 0), self.objects.descriptor(pointer), offsets[0]
                emitter.runtime(runtime.BEFORE_ARRIVAL, *where, number(I64, atomic.type.size))
            made = emitter.emit("atomic", atomic.type, atomic.operands, atomic.operation)
            self.annotate(made, pointer)
            if atomic in facts.idioms.arrivals:
                self.arrive(atomic, made)
            if facts.orders_by_atomics and atomic in facts.polling_reads:
                emitter.runtime(runtime.AFTER_ATOMIC, pointer, reach)
            if not sets_bits:
                shadow = self.shadows.atomic(atomic, offsets[0])
            if atomic.type is VOID:
                return []
            return [made, shadow] if shadow else [made]

        return self.guard_read(atomic, body)

    def guard_read(self, access: Instruction, body: Body) -> Value:
        """Guards an access that has a result, and records the result's shadow and origin.

        `body` returns the result, and then its shadow if it has one.
        """
        results = self.guard(access, body)
        if len(results) > 1:
            pointer = access.operands[0]
            self.shadows.bits[access] = results[1]
            self.shadows.origins[access] = self.shadows.origin_at(
                pointer, self.objects.offset(pointer)
            )
        return results[0] if results else access

    def annotate(
        self, made: Instruction, pointer: Value, flags: tuple[str, ...] = ()
    ) -> Instruction:
        """Notes on `made`, for the target, the objects that `pointer` may point into.

        `made` is an access of the user's, or one to its shadow. Of `flags`, it keeps only
        `volatile`.
        """
        made.flags = tuple(flag for flag in flags if flag == "volatile")
        return made.for_objects(self.facts.pointers.targets(pointer))

    def site(self, instruction: Instruction, position: int) -> Value:
        """The site word of one of the instruction's accesses. All its checks share it."""
        emitter = self.emitter
        if position not in self.sites:
            access = memory_accesses(instruction)[position]
            site = Site(
                "access",
                builtin=instruction.notes.builtin,
                size=_constant_size(access),
                alignment=instruction.align,
                is_volatile="volatile" in instruction.flags,
                is_update=instruction in self.facts.idioms.updates,
                arrival=self.facts.idioms.by_last_arrival.get(instruction),
                proven=self.audited(instruction, position),
            )
            own_bit = emitter.causes.bit_of(instruction)
            causes = self.shadows.causes_of(access.pointer)
            self.sites[position] = emitter.add_site(site, own_bit, causes)
        return emitter.site_word(self.sites[position])

    def audited(self, instruction: Instruction, position: int) -> tuple[Claim, ...]:
        """The checks of this access that are there only to test their proofs."""
        proven, key = self.facts.proven, (instruction, position)
        if not self.facts.variant.audit:
            return ()
        claims: dict[Claim, bool] = {
            "bounds": key in proven.in_bounds,
            "alignment": key in proven.aligned,
            "race": key not in proven.watched,
        }
        return tuple(name for name, holds in claims.items() if holds)

    def watch(
        self,
        instruction: Instruction,
        position: int,
        offset: Value,
        value: Value | None = None,
        *,
        is_in_memory: bool = False,
    ) -> None:
        """Emits the race check, if the access needs one.

        `value` is what a plain write stores, or with `is_in_memory` the address of those bytes.
        """
        if (instruction, position) not in self.facts.proofs.watched:
            self.mark(instruction, position)
            return
        pointer, size, action = memory_accesses(instruction)[position]
        assert size
        emitter, idioms = self.emitter, self.facts.idioms
        where = self.site(instruction, position), self.objects.descriptor(pointer)
        if instruction in idioms.resets:
            emitter.runtime(runtime.BEFORE_RESET, where[0])
        parts = [(offset, size)]
        seed, used = idioms.seed_reads.get(instruction, 0), idioms.used_bytes.get(instruction)
        if position == 0 and (seed or used):
            assert isinstance(size, Integer)
            if seed:
                emitter.runtime(runtime.READ_SEED, *where, offset, number(I64, seed))
            watched = (used or (1 << size.value) - 1) >> seed << seed
            parts = [
                (emitter.binary("add", offset, run.start), number(I64, len(run)))
                for run in runs(watched)
            ]
        for part in parts:
            operands = [*where, *part, value] if value else [*where, *part]
            emitter.emit("watch", VOID, operands, Watch(action, is_in_memory))

    def mark(self, instruction: Instruction, position: int) -> None:
        """In a trial, emits the race filter's mark, if the access needs one."""
        if element := self.facts.tagged.get((instruction, position)):
            local_tags.test_tags(self.emitter, self.objects, instruction, position, element)
        found = self.facts.filter_in_use
        marks = found.marks if found else None
        if marks and (mark := marks.of_access.get((instruction, position))):
            pointer = memory_accesses(instruction)[position].pointer
            Marker(self.emitter, self.objects, pointer, marks).mark(mark)

    def mark_only(self, instruction: Instruction) -> None:
        """The handler of an inspector's access that is there for its address alone."""

        def body(offsets: list[Value]) -> list[Value]:
            for position in range(len(offsets)):
                self.mark(instruction, position)
            return []

        self.guard(instruction, body)

    def arrive(self, atomic: Instruction, old: Value) -> None:
        """Tells the runtime what an atomic, which returned `old`, has left in its counter."""
        emitter, (pointer, _, amount) = self.emitter, atomic.operands
        left = emitter.binary("add" if atomic.operation == "add" else "sub", old, amount)
        size = number(I64, old.type.size)
        emitter.runtime(runtime.ARRIVE, pointer, size, emitter.resize(left, I64))

    def guard(
        self, instruction: Instruction, body: Body, on_skip: Callable[[], None] | None = None
    ) -> Sequence[Value]:
        """Emits an instruction's checks, and `body` behind them.

        Returns the results of `body`, which are zeros if the access is skipped. `on_skip` emits
        what happens in its place.
        """
        emitter, skip = self.emitter, Block("skip")
        self.sites = {}
        offsets: list[Value] = []
        may_skip = False
        for position, access in enumerate(memory_accesses(instruction)):
            self.shadows.require(access.pointer, "address")
            offset = self.objects.offset(access.pointer) if self.facts.has_guards else zero(I64)
            offsets.append(offset)
            if self.facts.has_guards:
                may_skip |= self.check_bounds(instruction, position, offset, skip)
                may_skip |= self.check_subscripts(
                    access, offset, None if self.runtime_decides_skips else skip
                )
        results = body(offsets)
        if not may_skip:
            return results
        done, join = emitter.block, Block()
        emitter.jump(join)
        emitter.enter(skip)
        if on_skip:
            on_skip()
        skipped = emitter.block
        emitter.jump(join)
        emitter.enter(join)
        return [emitter.phi(r.type, (r, done), (zero(r.type), skipped)) for r in results]

    def check_bounds(
        self, instruction: Instruction, position: int, offset: Value, skip: Block
    ) -> bool:
        """Emits the test of one access's bounds and alignment, as far as they are not proven.

        Returns whether it emitted a test, which may branch to `skip`.
        """
        emitter, proofs, key = self.emitter, self.facts.proofs, (instruction, position)
        pointer, size, action = access = memory_accesses(instruction)[position]
        assert size
        tests = []
        if key not in proofs.in_bounds:
            if action & Action.WRITES:
                tests.append(self.fits(offset, size, pointer, "write_size"))
            if not only_writes(instruction, access):
                tests.append(self.fits(offset, size, pointer, "read_size"))
        if key not in proofs.aligned:
            excess = emitter.binary("and", offset, instruction.align - 1)
            tests.append(emitter.compare("eq", excess, 0))
        if not tests:
            return False
        passes = tests[0]
        for test in tests[1:]:
            passes = emitter.binary("and", passes, test)
        go, fault = Block(), Block("fault")
        emitter.branch(passes, go, fault)
        emitter.enter(fault)
        if action & Action.ATOMIC and only_writes(instruction, access):
            action |= Action.ONLY_STORES
        object_id, room = self.objects.field(pointer, "id"), self.objects.field(pointer, "size")
        site = self.site(instruction, position)
        is_harmless = emitter.runtime(
            runtime.FAULT, site, object_id, room, offset, size, number(I32, action)
        )
        may_be_in_buffer = bool(self.objects.spaces(pointer) & {types.GLOBAL, types.CONSTANT})
        if may_be_in_buffer or key not in proofs.aligned or self.runtime_decides_skips:
            emitter.branch(emitter.compare("ne", is_harmless, 0), go, skip)
        else:
            emitter.jump(skip)
        emitter.enter(go)
        return True

    def fits(self, offset: Value, size: Value, pointer: Value, field: FieldName) -> Value:
        """Whether `offset + size <= room`, with no sum that could wrap."""
        emitter, room = self.emitter, self.objects.field(pointer, field)
        if not isinstance(size, Integer) or size.value <= 0:
            starts_inside = emitter.compare("ule", offset, room)
            ends_inside = emitter.compare("ule", size, emitter.binary("sub", room, offset))
            return emitter.binary("and", starts_inside, ends_inside)
        if isinstance(room, Integer):
            return emitter.compare("ult", offset, max(room.value - size.value + 1, 0))
        builder = emitter.prologue if self.objects.root(pointer) else emitter
        slack = number(I64, size.value - 1)
        limit = emitter.once(
            (room, slack), lambda: builder.external("llvm.usub.sat.i64", I64, room, slack)
        )
        return emitter.compare("ult", offset, limit)

    def check_subscripts(
        self, access: MemoryAccess, offset: Value, skip: Block | None = None
    ) -> bool:
        """Checks each index of the access that has bounds of its own.

        An access past a row, but inside its object, is reported and goes ahead. Only a write past
        an array in a struct branches to `skip`, since it would corrupt another member. Returns
        whether such a branch was emitted.
        """
        may_skip, pointer = False, access.pointer
        while isinstance(pointer, Instruction) and pointer.op == "subscript":
            if pointer not in self.facts.proofs.safe:
                corrupts = access.action & Action.WRITES and pointer.detail_as(Subscript).is_member
                self.check_subscript(pointer, access, offset, skip if corrupts else None)
                may_skip |= bool(corrupts and skip)
            pointer = pointer.operands[0]
        return may_skip

    def check_subscript(
        self, subscript: Instruction, access: MemoryAccess, offset: Value, skip: Block | None
    ) -> None:
        emitter, length = self.emitter, subscript.detail_as(Subscript).length
        index = emitter.resize(subscript.operands[1], I64, signed=True)
        go, fault = Block(), Block("fault")
        emitter.branch(emitter.compare("ult", index, length), go, fault)
        emitter.enter(fault)
        site = Site(
            "subscript",
            size=_constant_size(access),
            action=int(access.action),
            length=length,
            proven=("subscript",) if subscript in self.facts.proven.safe else (),
        )
        word = emitter.site(
            site, emitter.causes.bit_of(subscript), self.shadows.causes_of(subscript)
        )
        object_id = self.objects.field(subscript, "id")
        emitter.runtime(runtime.SUBSCRIPT_FAULT, word, object_id, offset, index)
        emitter.jump(skip or go)
        emitter.enter(go)


def _constant_size(access: MemoryAccess) -> int:
    return access.size.value if isinstance(access.size, Integer) else 0
