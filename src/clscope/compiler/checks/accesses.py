"""Loads, stores, atomics and copies, each behind its guard and with its shadows.

A guard that fails reports the fault. The access is then skipped only if it would corrupt memory,
so that results stay those of a real device wherever they can. A skipped load gives zero.
"""

from collections.abc import Callable, Sequence

from clscope.compiler.checks.emitter import INSPECTS, REPORTS, SWITCHES, UPDATES, Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.shadows import UNSET_BIT, Shadows
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Instruction, Integer, Value, number, zero
from clscope.compiler.ir.types import I32, I64, VOID
from clscope.compiler.operations import READ, WRITE, Touch, only_writes, touches
from clscope.native.layout import Action, Order

_WORD_CHECKS = {
    READ: "read_word",
    WRITE: "write_word",
    Action.WRITES | Action.ATOMIC: "atomic_word",
}
_PLAIN_UPDATES = ("add", "sub", "and", "or", "xor")

Body = Callable[[list[Value]], Sequence[Value]]
"""Emits an access, given the offset of each of its pointers. Returns what it loaded."""


class Accesses:
    always_asks = False
    """Whether the runtime may let any access that fails its guard go ahead."""

    def __init__(self, emitter: Emitter, objects: Objects, shadows: Shadows) -> None:
        self.emitter = emitter
        self.facts = emitter.facts
        self.objects = objects
        self.shadows = shadows
        self.sites: dict[int, int] = {}

    def load(self, load: Instruction) -> Value:
        pointer = load.operands[0]

        def body(offsets: list[Value]) -> list[Value]:
            self.watch(load, 0, offsets[0])
            results = [self.share(self.emitter.load(load.type, pointer), pointer, load.flags)]
            if self.facts.unset.of(load):
                shadow = self.share(self.shadows.load(load.type, pointer, offsets[0]), pointer)
                return [*results, self.emitter.invert(shadow)]
            return [*results]

        return self.loaded(load, body)

    def store(self, store: Instruction) -> None:
        value, pointer = store.operands
        shadows = self.shadows

        def body(offsets: list[Value]) -> list[Value]:
            bits, origin = shadows.bits.get(value), shadows.origin(value)
            if kept := shadows.store(value.type, bits, origin, pointer, offsets[0], "store"):
                self.share(kept, pointer)
            self.watch(store, 0, offsets[0], value)
            self.share(self.emitter.store(value, pointer), pointer, store.flags)
            return []

        self.objects.lose_sight_of(value)
        self.guard(store, body)

    def copy(self, copy: Instruction) -> None:
        to, source, size = copy.operands

        def body(offsets: list[Value]) -> list[Value]:
            self.shadows.copy(copy, offsets[1], offsets[0])
            self.watch(copy, 0, offsets[0])
            self.watch(copy, 1, offsets[1], source, in_memory=True)
            self.emitter.move_bytes(to, source, size)
            return []

        def blank() -> None:
            """A private variable that was to get the value is given zeros, as by a skipped load."""
            if (copy, 1) in self.facts.proofs.in_bounds and self.objects.spaces(to) == {
                types.PRIVATE
            }:
                self.emitter.set_bytes(to, 0, size)
                self.shadows.mark_set(to, self.objects.offset(to), size)

        self.guard(copy, body, blank)

    def fill(self, fill: Instruction) -> None:
        to, byte, size = fill.operands

        def body(offsets: list[Value]) -> list[Value]:
            self.shadows.require(byte, "store")
            self.shadows.mark_set(to, offsets[0], size)
            self.emitter.set_bytes(to, byte, size)
            self.watch(fill, 0, offsets[0], to, in_memory=True)
            return []

        self.guard(fill, body)

    def atomic(self, atomic: Instruction) -> Value:
        pointer, order, *values = atomic.operands
        emitter, operation = self.emitter, atomic.detail
        type = values[0].type if values else atomic.type

        def body(offsets: list[Value]) -> list[Value]:
            self.watch(atomic, 0, offsets[0])
            # What sets bits marks their shadow first, since another thread may see them at once.
            sets_bits = operation in ("store", "xchg", "and", "or")
            shadow = self.atomic_shadow(atomic, type, offsets[0]) if sets_bits else None
            reach = order
            if self.objects.spaces(pointer) == {types.LOCAL}:
                reach = emitter.binary("and", order, ~Order.DEVICE)
            if self.facts.synchronises and values:
                emitter.runtime("before_atomic", SWITCHES, pointer, reach)
            result = self.perform(atomic, type)
            if self.facts.synchronises and atomic in self.facts.listeners:
                emitter.runtime("after_atomic", SWITCHES, pointer, reach)
            shadow = shadow if sets_bits else self.atomic_shadow(atomic, type, offsets[0])
            return [] if atomic.type is VOID else [result, shadow] if shadow else [result]

        return self.loaded(atomic, body)

    def atomic_shadow(self, atomic: Instruction, type: types.Type, offset: Value) -> Value | None:
        """Updates the shadow in memory, and returns that of the old value."""
        pointer, _, *values = atomic.operands
        emitter, shadows = self.emitter, self.shadows
        old = None
        if self.facts.unset.behind(pointer):
            old = emitter.invert(shadows.load(type, pointer, offset))
        if not values:
            return old
        kept = None if atomic.detail in ("store", "xchg") else old
        if old and atomic.detail in ("and", "or"):
            kept = self.decide_bits(atomic, old, offset)
        new, origin = kept, shadows.place(pointer, offset) if kept else zero(I64)
        for value in values:
            if bits := shadows.bits.get(value):
                origin = emitter.select(emitter.any_bit(bits), shadows.origin(value), origin)
                new = emitter.binary("or", new, bits) if new else bits
        if kept and new is kept and types.GLOBAL not in self.objects.spaces(pointer):
            return old
        if kept and new:
            # The shadow is right unless there is something to report or to add. Leaving it alone
            # spares a contended cache line, and keeps the bits that another thread is setting.
            is_news = emitter.any_bit(new)
            if self.facts.unset.is_set_bit_by_bit(atomic):
                is_news = emitter.compare("ne", new, kept)
            with emitter.when(is_news):
                shadows.store(type, new, origin, pointer, offset, "atomic")
        else:
            shadows.store(type, new, origin, pointer, offset, "atomic")
        return old

    def decide_bits(self, atomic: Instruction, old: Value, offset: Value) -> Value:
        """Marks as set the bits that an `and` clears or an `or` sets. Returns those still unset."""
        emitter, (pointer, _, value) = self.emitter, atomic.operands
        decided = emitter.invert(value) if atomic.detail == "and" else value
        if bits := self.shadows.bits.get(value):
            decided = emitter.binary("and", decided, emitter.invert(bits))
        with emitter.when(emitter.any_bit(emitter.binary("and", old, decided))):
            address = self.shadows.address(pointer, offset)
            marking = emitter.emit("atomicrmw", value.type, (address, decided), "seq_cst")
            marking.flags, marking.align = ("or",), value.type.size
        return emitter.binary("and", old, emitter.invert(decided))

    def perform(self, atomic: Instruction, type: types.Type) -> Value:
        pointer, _, *values = atomic.operands
        emitter, operation = self.emitter, atomic.detail
        # A work-group runs on one thread, so its local atomics need no lock.
        if self.objects.spaces(pointer) == {types.LOCAL} and operation in _PLAIN_UPDATES:
            old = emitter.load(type, pointer)
            emitter.store(emitter.binary(operation, old, values[0]), pointer)
            return old
        if operation == "load":
            made = emitter.load(type, pointer)
        elif operation == "store":
            made = emitter.store(values[0], pointer)
        elif operation == "cmpxchg":
            made = emitter.emit("cmpxchg", types.structure((type, types.I1)), (pointer, *values))
        else:
            made = emitter.emit("atomicrmw", type, (pointer, *values))
        made.flags = {"atomicrmw": (operation,), "cmpxchg": ()}.get(made.op, ("atomic",))
        made.detail = "seq_cst seq_cst" if made.op == "cmpxchg" else "seq_cst"
        made.align = type.size
        return emitter.emit("extractvalue", type, [made], (0,)) if made.op == "cmpxchg" else made

    def loaded(self, access: Instruction, body: Body) -> Value:
        results = self.guard(access, body)
        if results[1:]:
            pointer = access.operands[0]
            self.shadows.bits[access] = results[1]
            self.shadows.origins[access] = self.shadows.place(pointer, self.objects.offset(pointer))
        return results[0] if results else access

    def share(self, made: Instruction, pointer: Value, flags: tuple[str, ...] = ()) -> Instruction:
        """Notes an access that, in a kernel without races, no other work-item depends on."""
        made.flags = tuple(flag for flag in flags if flag == "volatile")
        root = self.objects.root(pointer)
        own = isinstance(root, Instruction) and "kept" in root.metadata
        return made.attach("parallel", own or types.PRIVATE not in self.objects.spaces(pointer))

    def site(self, access: Instruction, position: int, touch: Touch) -> int:
        if position not in self.sites:
            causes = self.emitter.causes
            feeding = (
                causes.feeding(touch.pointer) | (touch.pointer in self.shadows.bits) << UNSET_BIT
            )
            size = touch.size.value if isinstance(touch.size, Integer) else 0
            detail = {"size": size, "align": access.align, "via": access.metadata.get("via", "")}
            self.sites[position] = self.emitter.site(
                "access",
                detail,
                causes.bits.get(access, 0),
                feeding,
                self.audited(access, position),
            )
        return self.sites[position]

    def audited(self, access: Instruction, position: int) -> list[str]:
        """The checks of this access that are there only to test their proofs."""
        proven, key = self.facts.proven, (access, position)
        claims = {
            "bounds": key in proven.in_bounds,
            "alignment": key in proven.aligned,
            "race": key not in proven.watched,
        }
        return [name for name, holds in claims.items() if holds and self.facts.variant.audit]

    def watch(
        self,
        access: Instruction,
        position: int,
        offset: Value,
        value: Value | None = None,
        in_memory: bool = False,
    ) -> None:
        """The race check. `value` is what a plain write stores, or with `in_memory` its address."""
        if (access, position) not in self.facts.proofs.watched:
            return
        emitter, touch = self.emitter, touches(access)[position]
        site, where = (
            self.site(access, position, touch),
            (self.objects.descriptor(touch.pointer), offset),
        )
        effects = UPDATES if touch.action == WRITE else INSPECTS
        if touch.size is number(I64, 4) and touch.action in _WORD_CHECKS and not in_memory:
            word = [emitter.reinterpret(value, I32)] if value else []
            emitter.runtime(_WORD_CHECKS[touch.action], effects, *where, *word, site=site)
            return
        if value and not in_memory:
            emitter.store(value, emitter.scratch(value.type))
            value = emitter.scratch(value.type)
        assert touch.size
        action = number(I32, touch.action)
        if value:
            emitter.runtime("write_bytes", UPDATES, *where, touch.size, value, site=site)
        else:
            emitter.runtime("access", INSPECTS, *where, touch.size, action, site=site)

    def guard(
        self, access: Instruction, body: Body, on_skip: Callable[[], None] | None = None
    ) -> Sequence[Value]:
        emitter, skip = self.emitter, Block("skip")
        self.sites = {}
        offsets: list[Value] = []
        guarded = False
        for position, touch in enumerate(touches(access)):
            self.shadows.require(touch.pointer, "address")
            offsets.append(self.objects.offset(touch.pointer) if self.facts.guards else zero(I64))
            if self.facts.guards:
                guarded |= self.check_bounds(access, position, touch, offsets[-1], skip)
                guarded |= self.check_rows(touch, offsets[-1], None if self.always_asks else skip)
        results = body(offsets)
        if not guarded:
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
        self, access: Instruction, position: int, touch: Touch, offset: Value, skip: Block
    ) -> bool:
        emitter, proofs, key = self.emitter, self.facts.proofs, (access, position)
        pointer, size, action = touch
        assert size
        tests = []
        if key not in proofs.in_bounds:
            if action & Action.WRITES:
                tests.append(self.fits(offset, size, pointer, "write_size"))
            if not only_writes(access, touch):
                tests.append(self.fits(offset, size, pointer, "read_size"))
        if key not in proofs.aligned:
            tests.append(emitter.compare("eq", emitter.binary("and", offset, access.align - 1), 0))
        if not tests:
            return False
        passes = tests[0]
        for test in tests[1:]:
            passes = emitter.binary("and", passes, test)
        go, fault = Block(), Block("fault")
        emitter.branch(passes, go, fault)
        emitter.enter(fault)
        facts = self.objects.field(pointer, "id"), self.objects.field(pointer, "size"), offset, size
        site = self.site(access, position, touch)
        if action & Action.ATOMIC and only_writes(access, touch):
            action |= Action.ONLY_STORES
        harmless = emitter.runtime(
            "fault", REPORTS, *facts, number(I32, action), site=site, result=I32
        )
        may_be_in_buffer = bool(self.objects.spaces(pointer) & {types.GLOBAL, types.CONSTANT})
        if may_be_in_buffer or key not in proofs.aligned or self.always_asks:
            emitter.branch(emitter.compare("ne", harmless, 0), go, skip)
        else:
            emitter.jump(skip)
        emitter.enter(go)
        return True

    def fits(self, offset: Value, size: Value, pointer: Value, field: str) -> Value:
        emitter, room = self.emitter, self.objects.field(pointer, field)
        if not isinstance(size, Integer) or size.value <= 0:
            inside = emitter.compare("ule", offset, room)
            return emitter.binary(
                "and", inside, emitter.compare("ule", size, emitter.binary("sub", room, offset))
            )
        if isinstance(room, Integer):
            return emitter.compare("ult", offset, max(room.value - size.value + 1, 0))
        builder = emitter.group if self.objects.root(pointer) else emitter
        slack = number(I64, size.value - 1)

        def limit() -> Value:
            return builder.external("llvm.usub.sat.i64", I64, room, slack)

        return emitter.compare("ult", offset, emitter.hoist((room, slack), limit))

    def check_rows(self, touch: Touch, offset: Value, skip: Block | None = None) -> bool:
        """Running past a row, but not out of the object, goes ahead. Only a write past an array in
        a struct goes to `skip`, since it would corrupt another member. Returns whether one may."""
        emitter, row, may_skip = self.emitter, touch.pointer, False
        while isinstance(row, Instruction) and row.op == "row":
            if row not in self.facts.proofs.safe:
                index = emitter.resize(row.operands[1], I64, signed=True)
                go, fault = Block(), Block("fault")
                emitter.branch(emitter.compare("ult", index, row.detail), go, fault)
                emitter.enter(fault)
                size = touch.size.value if isinstance(touch.size, Integer) else 0
                detail = {"size": size, "action": int(touch.action), "length": row.detail}
                causes = emitter.causes.feeding(*row.operands)
                causes |= (row in self.shadows.bits) << UNSET_BIT
                proven = ["row"] if row in self.facts.proven.safe else []
                site = emitter.site("row", detail, emitter.causes.bits[row], causes, proven)
                variable = self.objects.field(row, "id")
                emitter.runtime("row_fault", REPORTS, variable, offset, index, site=site)
                if skip and touch.action & Action.WRITES and row.metadata["member"]:
                    emitter.jump(skip)
                    may_skip = True
                else:
                    emitter.jump(go)
                emitter.enter(go)
            row = row.operands[0]
        return may_skip
