"""Carries taints through calls and memory, and reports them where they are used.

`analysis.taints` explains them. The taints of a private or local object lie in memory of the same
size, which its descriptor points to.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from clscope.compiler.analysis.taints import NANS, UNDEFINED, is_in_image_function
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.taint_rules import greatest_lane, is_undefined, taint_type, union
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Argument, Instruction, Value, number, zero
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.ir.types import I32, I64, PTR, VOID
from clscope.compiler.tables import Site, Use
from clscope.native import functions as runtime
from clscope.native.layout import Collective

_REPLACING = ("store", "xchg")


class Taints:
    """Those of one function."""

    def __init__(self, emitter: Emitter, objects: Objects) -> None:
        self.emitter, self.objects, self.facts = emitter, objects, emitter.facts
        self.analysis = emitter.facts.taints
        self.known: dict[Value, Value] = {}
        """The taint of each value that may have one."""
        self.result_place = Argument(PTR, "result.taint")
        """Where the function puts its result's taint, if that may have one."""
        self.effects: dict[Op, Callable[[Instruction], None]] = {
            "load": self._load,
            "store": self._store,
            "atomic": self._atomic,
            "copy": self._copy,
            "fill": self._fill,
            "declare": self._declare,
            "async_copy": self._async_copy,
            "collective": self._collective,
            "printf": self._printf,
            "br": self._branch,
            "switch": self._branch,
            "ret": self._ret,
        }
        """Each emits the taints' part in an instruction, ahead of the instruction itself."""

    def of(self, value: Value) -> Value:
        return self.known.get(value) or zero(taint_type(value.type))

    def report(self, value: Value, use: Use, only_if: Value | None = None) -> None:
        """Reports the value if any lane of it is tainted, and `only_if` holds."""
        emitter, labels = self.emitter, self.analysis.in_value(value)
        counts_nans = use in ("store", "finite-test")
        if value not in self.known or not (counts_nans or labels & UNDEFINED):
            return
        taint = self.known[value]
        if labels & NANS and not counts_nans:
            taint = emitter.select(is_undefined(emitter, taint), taint, 0)
        is_tainted = emitter.any_bit(taint)
        with emitter.when(emitter.binary("and", is_tainted, only_if) if only_if else is_tainted):
            greatest = emitter.resize(greatest_lane(emitter, taint), I64)
            emitter.runtime(runtime.TAINT_USED, emitter.site(Site("use", use=use)), greatest)

    def report_addresses(self, instruction: Instruction) -> None:
        """An image function tests its coordinates first, and they are reported there."""
        for access in memory_accesses(instruction):
            if access.pointer in self.known and not self._is_in_image_function(instruction):
                self.report(access.pointer, "address")

    def _is_in_image_function(self, instruction: Instruction) -> bool:
        return is_in_image_function(self.facts.unit, self.emitter.function, instruction)

    def _branch(self, branch: Instruction) -> None:
        for condition in branch.operands[:1]:
            self.report(condition, "coordinate" if self._is_in_image_function(branch) else "branch")

    def _printf(self, call: Instruction) -> None:
        for argument in call.operands:
            self.report(argument, "printf")

    def _ret(self, ret: Instruction) -> None:
        if self.analysis.in_value(self.emitter.function):
            self.emitter.store(self.of(ret.operands[0]), self.result_place)

    def _collective(self, call: Instruction) -> None:
        """A broadcast moves the taint with the value. A sum gets the greatest of its terms'."""
        emitter, (value, operand), how = self.emitter, call.operands, call.detail_as(int)
        if not self.analysis.in_value(call):
            return
        if how & Collective.OPERATION != Collective.BROADCAST:
            kinds = Collective.OPERATION | Collective.REAL | Collective.SIGNED
            how, operand = how & ~kinds | Collective.MAX, zero(I64)
        site = emitter.site(Site("barrier", builtin=call.notes.builtin))
        operands = self.of(value), operand, site, emitter.iteration
        self.known[call] = emitter.emit("collective", I64, operands, how)

    # Memory

    def _is_global(self, pointer: Value) -> Value | None:
        """None if it is sure to be."""
        if self.objects.spaces(pointer) == {types.GLOBAL}:
            return None
        return self.emitter.compare("eq", self.objects.field(pointer, "space"), types.GLOBAL)

    def _report_store(self, value: Value, pointer: Value) -> None:
        if value in self.known and types.GLOBAL in self.objects.spaces(pointer):
            self.report(value, "store", self._is_global(pointer))

    @contextmanager
    def _place(self, access: Instruction, position: int, size: Value) -> Iterator[Value]:
        """Gives the address of the taints of an access's bytes. What is emitted meanwhile runs only
        if the object has taints, and the bytes are inside it."""
        emitter, objects = self.emitter, self.objects
        pointer = memory_accesses(access)[position].pointer
        start, offset = objects.field(pointer, "taints"), objects.offset(pointer)
        with ExitStack() as conditions:
            if not objects.root(pointer):
                conditions.enter_context(emitter.when(emitter.compare("ne", start, zero(PTR))))
            if (access, position) not in self.facts.proofs.in_bounds:
                room = objects.field(pointer, "size")
                ends_inside = emitter.compare("ule", size, emitter.binary("sub", room, offset))
                fits = emitter.binary("and", emitter.compare("ule", offset, room), ends_inside)
                conditions.enter_context(emitter.when(fits))
            yield emitter.offset(start, offset)

    def _annotate(self, made: Instruction, pointer: Value) -> Instruction:
        return made.for_objects(self.facts.pointers.targets(pointer))

    def _read(self, access: Instruction, type: types.Type) -> Value:
        emitter, pointer = self.emitter, access.operands[0]
        if self.objects.root(pointer) and (access, 0) in self.facts.proofs.in_bounds:
            with self._place(access, 0, zero(I64)) as place:
                return self._annotate(emitter.load(type, place), pointer)
        variable = emitter.scratch(type)
        emitter.store(zero(type), variable)
        with self._place(access, 0, number(I64, type.stored)) as place:
            emitter.store(self._annotate(emitter.load(type, place), pointer), variable)
        return emitter.load(type, variable)

    def _write(self, access: Instruction, pointer: Value, taint: Value) -> None:
        with self._place(access, 0, number(I64, taint.type.stored)) as place:
            self._annotate(self.emitter.store(taint, place), pointer)

    def _load(self, load: Instruction) -> None:
        if self.analysis.in_value(load):
            self.known[load] = self._read(load, taint_type(load.type))

    def _store(self, store: Instruction) -> None:
        value, pointer = store.operands
        self._report_store(value, pointer)
        if self.analysis.in_pointee(pointer):
            self._write(store, pointer, self.of(value))

    def _atomic(self, atomic: Instruction) -> None:
        pointer, _, *values = atomic.operands
        if values:
            self._report_store(values[-1], pointer)
        if not self.analysis.in_pointee(pointer):
            return
        old = self._read(atomic, taint_type((values[-1] if values else atomic).type))
        if atomic.type is not VOID:
            self.known[atomic] = old
        if values:
            kept = None if atomic.operation in _REPLACING else old
            self._write(atomic, pointer, union(self.emitter, kept, self.of(values[-1])))

    def _declare(self, declare: Instruction) -> None:
        """Bytes that are never written may still be copied, as padding is."""
        alloca = declare.operands[0]
        if isinstance(alloca, Instruction) and self.analysis.in_object(alloca):
            emitter, size = self.emitter, number(I64, alloca.element_type.size)
            location, emitter.location = emitter.location, None
            emitter.fill_bytes(self.objects.field_of(alloca, "taints"), 0, size)
            emitter.location = location

    def _clear(self, access: Instruction, position: int, size: Value) -> None:
        if self.analysis.in_pointee(memory_accesses(access)[position].pointer):
            with self._place(access, position, size) as place:
                self.emitter.fill_bytes(place, 0, size)

    def _fill(self, fill: Instruction) -> None:
        self._clear(fill, 0, fill.operands[2])

    def _copy(self, copy: Instruction) -> None:
        emitter, (to, source, size) = self.emitter, copy.operands
        if not self.analysis.in_pointee(source):
            self._clear(copy, 1, size)
            return
        if not self.objects.root(source):
            has_none = emitter.compare("eq", self.objects.field(source, "taints"), zero(PTR))
            with emitter.when(has_none):
                self._clear(copy, 1, size)
        with self._place(copy, 0, size) as taints:
            self._report_copy(taints, size, to)
            if self.analysis.in_pointee(to):
                with self._place(copy, 1, size) as place:
                    emitter.copy_bytes(place, taints, size)

    def _report_copy(self, taints: Value, size: Value, to: Value) -> None:
        emitter = self.emitter
        if types.GLOBAL not in self.objects.spaces(to):
            return
        if is_global := self._is_global(to):
            size = emitter.select(is_global, size, 0)
        emitter.runtime(runtime.TAINTS_COPIED, emitter.site(Site("use")), taints, size)

    def _async_copy(self, copy: Instruction) -> None:
        """Its local side is one run of bytes. The group's first work-item sees to their taints."""
        emitter, (to, source, count, *_) = self.emitter, copy.operands
        if not (self.analysis.in_pointee(to) or self.analysis.in_pointee(source)):
            return
        with emitter.when(emitter.compare("eq", emitter.emit("item", I32), 0)):
            size = emitter.binary("mul", count, copy.element_type.size)
            self._clear(copy, 1, size)
            if self.analysis.in_pointee(source):
                with self._place(copy, 0, size) as taints:
                    self._report_copy(taints, size, to)
