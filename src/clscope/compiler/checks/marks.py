"""Emits the race filter's marks, which `analysis.marks` explains."""

from functools import partial

from clscope.compiler.analysis.idioms.used_bytes import runs
from clscope.compiler.analysis.marks import OWNERS, Mark, Marks
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Value, number
from clscope.compiler.ir.types import I8, I32, I64, VOID
from clscope.native.layout import Limit


class Marker:
    """For an access through one pointer."""

    def __init__(self, emitter: Emitter, objects: Objects, pointer: Value, marks: Marks) -> None:
        self.emitter, self.objects, self.pointer = emitter, objects, pointer
        self.roots = emitter.facts.pointers.targets(pointer)
        self.layout = layout = marks.layouts[next(iter(self.roots))]
        self.variant = variant = emitter.facts.variant
        self.has_tags = layout.has_owners and variant.uses_tags
        own = {emitter.facts.unit.objects[root].id for root in self.roots}
        self.is_aliased = any(own.intersection(ids) for ids in variant.aliases)

    def mark(self, mark: Mark) -> None:
        """For an access that has passed its guard."""
        emitter, element = self.emitter, self.layout.element
        first = self.objects.offset(self.pointer, element)
        if self.is_aliased:
            first = emitter.binary("add", first, self.objects.field(self.pointer, "mark_start"))
        for run in runs(mark.bytes):
            start, count = emitter.binary("add", first, run.start // element), len(run) // element
            if self.has_tags and mark.plane == OWNERS:
                for each in range(count):
                    self._claim_by_tag(emitter.binary("add", start, each))
            elif self.has_tags:
                for each in range(count):
                    self._mark_unless_own(mark.plane, emitter.binary("add", start, each))
            else:
                plane = self.layout.shared_planes if mark.plane == OWNERS else mark.plane
                self._store(plane, start, count)
                if mark.plane == OWNERS:
                    emitter.emit("claim", VOID, (number(I64, count),))
            if self.variant.marks_chunks and (mark.writes or mark.plane == OWNERS):
                self._mark_chunks(start, count)

    def _store(self, plane: int, index: Value, count: int = 1) -> None:
        """Marks `count` elements with one store."""
        emitter, prologue, type = self.emitter, self.emitter.prologue, types.integer(8 * count)

        def start(builder: Builder) -> Value:
            distance = builder.binary("mul", self.objects.field(self.pointer, "plane_size"), plane)
            return builder.offset(self.objects.field(self.pointer, "marks"), distance)

        def stamps() -> Value:
            stamp = prologue.resize(prologue.emit("stamp", I8), type)
            return prologue.binary("mul", stamp, int.from_bytes(b"\1" * count))

        root = self.objects.root(self.pointer)
        first = (
            emitter.once((root, "plane", plane), partial(start, prologue))
            if root
            else start(emitter)
        )
        place = emitter.offset(first, index)
        self._annotate(emitter.store(emitter.once(("stamps", count), stamps), place))

    def _mark_chunks(self, start: Value, count: int) -> None:
        """Tells the runtime where to look, in a buffer that the launch hardly touches."""
        emitter = self.emitter
        plane = self.layout.shared_planes + (self.layout.has_owners and not self.has_tags)
        for each in {*range(0, count, Limit.MARK_CHUNK), count - 1}:
            index = emitter.binary("add", start, each)
            self._store(plane, emitter.binary("udiv", index, Limit.MARK_CHUNK))

    def _tag_at(self, index: Value) -> tuple[Value, Value, Value]:
        """The tag's address, this work-item's own tag, and whether another is there."""
        emitter, tags = self.emitter, self.objects.field(self.pointer, "tags")
        place, own = emitter.offset(tags, emitter.binary("mul", index, 4)), emitter.emit("tag", I32)
        return place, own, emitter.compare("ne", self._annotate(emitter.load(I32, place, 4)), own)

    def _claim_by_tag(self, index: Value) -> None:
        emitter, (place, own, is_new) = self.emitter, self._tag_at(index)
        self._annotate(emitter.store(own, place, 4))
        emitter.emit("claim", VOID, (emitter.resize(is_new, I64),))

    def _mark_unless_own(self, plane: int, index: Value) -> None:
        with self.emitter.when(self._tag_at(index)[2]):
            self._store(plane, index)

    def _annotate(self, access: Instruction) -> Instruction:
        return access.for_objects(self.roots)
