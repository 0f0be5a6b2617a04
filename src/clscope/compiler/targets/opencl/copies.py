"""Turns each async copy into a loop, in which the work-items share out its elements.

What is left of the `async_copy` itself takes the event and the site, and gives the event.
"""

import math

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder
from clscope.compiler.ir.editing import rename_predecessor
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.operations import READ, WRITE, FieldName, Id, ObjectField, Watch
from clscope.compiler.ir.types import I32, I64, PTR, VOID
from clscope.native import functions as runtime
from clscope.native.layout import OriginBits


def note_alignments(facts: Facts) -> None:
    """Call it before the checks go in, while the pointers' analysis still holds."""
    for copy in facts.unit.entry.instructions():
        if copy.op == "async_copy":
            known = map(facts.pointers.alignment, copy.operands[:2])
            copy.notes = copy.notes._replace(alignment=math.gcd(copy.element_type.size, *known))


def expand_copies(facts: Facts) -> None:
    function = facts.unit.entry
    builder = BlockBuilder(facts.unit.module)
    for block in function.blocks:
        instructions, block.instructions = block.instructions, []
        builder.enter(block)
        for instruction in instructions:
            builder.out.append(instruction)
            if instruction.op == "async_copy":
                builder.location = instruction.location
                _Copy(facts, builder, instruction).emit()
        if builder.block is not block:
            rename_predecessor(builder.block.successors, block, builder.block)
    function.blocks = builder.blocks


class _Side:
    """The source or the destination, at one element."""

    def __init__(self, builder: BlockBuilder, operands: list[Value], distance: Value) -> None:
        pointer, self.descriptor, offset = operands
        self.builder = builder
        self.pointer = builder.offset(pointer, distance)
        self.offset = builder.binary("add", offset, distance)

    def field(self, name: FieldName, type: types.Type = I64) -> Value:
        return self.builder.emit("object_field", type, [self.descriptor], ObjectField(name))

    def shadow(self) -> Value:
        offset = self.builder.binary("and", self.offset, self.field("shadow_mask"))
        return self.builder.offset(self.field("shadow", PTR), offset)

    def origin(self) -> Value:
        id = self.builder.resize(self.field("id", I32), I64)
        return self.builder.binary(
            "or", self.builder.binary("shl", id, OriginBits.VARIABLE), self.offset
        )


class _Copy:
    def __init__(self, facts: Facts, builder: BlockBuilder, copy: Instruction) -> None:
        self.facts, self.builder, self.copy = facts, builder, copy
        to, source, self.count, self.stride, event, self.site, _, *sides = copy.operands
        self.to, self.source = [to, *sides[:2]], [source, *sides[2:]]
        self.size = number(I64, copy.element_type.size)
        self.gathers = types.space_of(to.type) == types.LOCAL
        copy.operands = [event, self.site]

    def emit(self) -> None:
        builder, size = self.builder, self.size
        x, y, z = (builder.emit("id", I64, (), Id("local_size", n)) for n in range(3))
        items = builder.binary("mul", builder.binary("mul", x, y), z)
        # One end is in local memory, so a larger count can only add more of the same fault.
        room = _Side(builder, self.to if self.gathers else self.source, zero(I64)).field("size")
        most = builder.binary("add", builder.binary("udiv", room, size), 1)
        count = builder.intrinsic("umin", I64, self.count, most)
        first, before = builder.resize(builder.emit("item", I32), I64), builder.block
        header, element, done = Block(), Block(), Block()
        builder.jump(header)
        builder.enter(header)
        index = builder.phi(I64, (first, before))
        builder.branch(builder.compare("ult", index, count), element, done)
        builder.enter(element)
        dense = builder.binary("mul", index, size)
        spread = builder.binary("mul", dense, self.stride)
        to = _Side(builder, self.to, dense if self.gathers else spread)
        self._element(to, _Side(builder, self.source, spread if self.gathers else dense))
        index.operands.append(builder.binary("add", index, items))
        index.targets.append(builder.block)
        builder.jump(header)
        builder.enter(done)

    def _aligned(self, access: Instruction) -> None:
        access.notes = access.notes._replace(alignment=self.copy.notes.alignment)

    def _may_access(self, side: _Side, action: int) -> Value:
        builder, limit = self.builder, side.field("write_size" if action else "read_size")
        has_room = builder.compare("ule", self.size, builder.binary("sub", limit, side.offset))
        fits = builder.binary("and", builder.compare("ult", side.offset, limit), has_room)
        before = builder.block
        with builder.when(builder.invert(fits)):
            where = side.field("id", I32), side.field("size"), side.offset, self.size
            answer = builder.runtime(runtime.FAULT, self.site, *where, number(I32, action))
            goes_ahead, faulted = builder.compare("ne", answer, 0), builder.block
        return builder.phi(fits.type, (fits, before), (goes_ahead, faulted))

    def _watch(self, side: _Side, position: int, action: int, *value: Value) -> None:
        if (self.copy, position) in self.facts.proofs.watched:
            operands = self.site, side.descriptor, side.offset, self.size, *value
            watch = self.builder.emit("watch", VOID, operands, Watch(action, bool(value)))
            watch.from_builtin(self.copy.notes.builtin)

    def _element(self, to: _Side, source: _Side) -> None:
        builder, size = self.builder, self.size
        has_shadows = "uninitialized" in self.facts.variant.checks
        reads, writes = self._may_access(source, READ), self._may_access(to, WRITE)
        with builder.when(reads):
            self._watch(source, 0, READ)
        with builder.when(builder.binary("and", writes, builder.invert(reads))):
            self._aligned(builder.fill_bytes(to.pointer, 0, size))
            if has_shadows:
                self._aligned(builder.fill_bytes(to.shadow(), -1, size))
        with builder.when(builder.binary("and", writes, reads)):
            self._watch(to, 1, WRITE, source.pointer)
            self._aligned(builder.copy_bytes(to.pointer, source.pointer, size))
            if has_shadows:
                self._copy_shadow(to, source)

    def _copy_shadow(self, to: _Side, source: _Side) -> None:
        builder, shadow = self.builder, source.shadow()
        used, to_global = number(I64, self.copy.element_type.stored), number(I32, not self.gathers)
        origins = to.origin(), source.origin()
        builder.runtime(
            runtime.UNINITIALIZED_COPY, self.site, shadow, used, *origins, to_global, zero(PTR)
        )
        if self.gathers:
            self._aligned(builder.copy_bytes(to.shadow(), shadow, self.size))
        else:
            self._aligned(builder.fill_bytes(to.shadow(), -1, self.size))
