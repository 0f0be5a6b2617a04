"""Finds, for each pointer, the object that it came from.

Where that is always the same one, its bounds are constants or are read once, in the prologue. Any
other pointer travels with its object's descriptor. A pointer that has been in memory or in an
integer has lost that, and the runtime finds it again by the address.
"""

from math import gcd

from clscope.compiler.analysis.footprints import index_terms
from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Argument, Global, Instruction, Integer, Value, number, zero
from clscope.compiler.ir.operations import (
    PRIVATE_OBJECT_FIELDS,
    SAME_OBJECT,
    FieldName,
    ObjectField,
)
from clscope.compiler.ir.types import I8, I32, I64, PTR, VOID, Type
from clscope.compiler.unit import NULL
from clscope.native import functions as runtime

_FIELD_TYPES: dict[FieldName, Type] = {
    **dict.fromkeys(("shadow", "cells", "marks", "tags", "taints"), PTR),
    **dict.fromkeys(("id", "space"), I32),
}
_ESCAPED_PADDING = 16
"""In bytes: see `Objects.pad_escaped`."""


def _read_field(builder: Builder, descriptor: Value, field: ObjectField, pointer: Value) -> Value:
    """Emits a read of a descriptor's field. The field `base` gets the type of `pointer`."""
    type = pointer.type if field.name == "base" else _FIELD_TYPES.get(field.name, I64)
    return builder.emit("object_field", type, (descriptor,), field)


def _bits_of(index: Value) -> int:
    """How many bits are enough for it."""
    if isinstance(index, Instruction) and index.op in ("sext", "zext"):
        return index.operands[0].type.bits
    return index.value.bit_length() if isinstance(index, Integer) else index.type.bits


class Objects:
    """Emits, for the pointers of one function, their descriptors, offsets and bounds."""

    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self.facts = emitter.facts
        self.unit = emitter.facts.unit
        self.allocas = {
            i: None for i in emitter.function.blocks[0].instructions if i.op == "alloca"
        }
        self.descriptors: dict[Value, Value] = {}
        """The descriptor of each pointer whose object is known only at run time."""
        self._link: Value | None = None

    def root(self, pointer: Value) -> Value | None:
        """The root of the pointer's object, if that is always the same one and is not a private
        variable of another function or an SVM allocation."""
        root = self.facts.pointers.only(pointer)
        if isinstance(root, Instruction):
            return root if root in self.allocas else None
        return None if root is None or self.unit.objects[root].kind == "indirect" else root

    def spaces(self, pointer: Value) -> set[int]:
        return self.facts.spaces_of(self.facts.pointers.targets(pointer))

    def field(self, pointer: Value, name: FieldName, element: int = 0) -> Value:
        """A field of the descriptor of the pointer's object."""
        if root := self.root(pointer):
            return self.field_of(root, name, element)
        field = ObjectField(name, element)
        return _read_field(self.emitter, self.descriptor(pointer), field, pointer)

    def field_of(self, root: Value, name: FieldName, element: int = 0) -> Value:
        """A field of a known object's descriptor. Where possible it is a constant."""
        variable, is_alloca = self.unit.variable(root), isinstance(root, Instruction)
        has_fixed_size = variable.size or not isinstance(root, Argument)
        match name:
            case "id":
                return number(I32, variable.id)
            case "space":
                return number(I32, variable.space)
            case "write_size" if has_fixed_size and variable.space == types.CONSTANT:
                return zero(I64)
            case "size" | "read_size" | "write_size" if has_fixed_size:
                return number(I64, variable.size)
            case "base" if is_alloca or isinstance(root, Global):
                return root
            case "shadow_mask" if is_alloca or variable.space == types.LOCAL:
                return number(I64, -1 if self.facts.uninitialized.in_object(root) else 0)
            case "shadow_mask" if root in self.facts.surely_shadowed:
                return number(I64, -1)
            case "shadow" if isinstance(root, Instruction):
                return self._private_shadow(root)
            case "taints" if isinstance(root, Instruction):
                return self._private_taints(root)
            case "cells" if is_alloca:
                return zero(PTR)
        emitter, field = self.emitter, ObjectField(name, element)
        return emitter.once(
            (root, field), lambda: _read_field(emitter.prologue, self._describe(root), field, root)
        )

    def _private_shadow(self, root: Instruction) -> Value:
        if not self.facts.uninitialized.in_object(root):
            return self.field_of(NULL, "shadow")  # Bytes that say "initialized".
        prologue = self.emitter.prologue
        return self.emitter.once(
            (root, "shadow"),
            lambda: prologue.alloca(root.element_type).for_objects(frozenset({root})),
        )

    def _private_taints(self, root: Instruction) -> Value:
        if not self.facts.taints.in_object(root):
            return zero(PTR)
        prologue = self.emitter.prologue
        return self.emitter.once(
            (root, "taints"),
            lambda: prologue.alloca(root.element_type).for_objects(frozenset({root})),
        )

    def descriptor(self, pointer: Value) -> Value:
        while not (root := self.root(pointer)) and pointer not in self.descriptors:
            assert isinstance(pointer, Instruction)
            pointer = pointer.operands[1] if pointer.op == "derive" else pointer.operands[0]
        return self._describe(root) if root else self.descriptors[pointer]

    def _describe(self, root: Value) -> Value:
        emitter = self.emitter

        def make() -> Value:
            if not isinstance(root, Instruction):
                return emitter.prologue.emit("object", PTR, (), self.unit.objects[root].id)
            fields = [self.field_of(root, name) for name in PRIVATE_OBJECT_FIELDS]
            return emitter.item_start.emit("private_object", PTR, fields)

        return emitter.once((root, "descriptor"), make)

    def offset(self, pointer: Value, unit: int = 1) -> Value:
        """The pointer's distance from the start of its object, in units of so many bytes. `unit` is
        a power of two that divides the distance."""
        emitter, root, shift = self.emitter, self.root(pointer), unit.bit_length() - 1
        is_shifted = isinstance(root, Argument) and self.facts.variant.offset_pointers
        terms = index_terms(pointer, root) if root and not is_shifted else None
        if terms is None:
            base = emitter.cast("ptrtoint", self.field(pointer, "base"), I64)
            distance = emitter.binary("sub", emitter.cast("ptrtoint", pointer, I64), base)
            return emitter.binary("lshr", distance, shift)
        constant, indices = terms
        # Dividing the terms shows LLVM that neighbours follow on. It holds if the sum cannot wrap.
        is_small = all(_bits_of(index) <= 32 and stride < 1 << 24 for index, stride in indices)
        common = gcd(unit, constant, *(stride for _, stride in indices)) if is_small else 1
        total: Value = number(I64, constant // common)
        for index, stride in indices:
            wide = emitter.resize(index, I64, signed=True)
            total = emitter.binary("add", total, emitter.binary("mul", wide, stride // common))
        return emitter.binary("lshr", total, (unit // common).bit_length() - 1)

    def needs_descriptor(self, value: Value) -> bool:
        return is_pointer(value) and not self.root(value)

    def track_descriptor(self, instruction: Instruction, result: Value) -> None:
        """Emits the descriptor of a pointer that cannot use its operand's, such as a loaded one.

        Call it for each instruction but phis, once `result` has been emitted.
        """
        op, emitter = instruction.op, self.emitter
        if not self.needs_descriptor(instruction) or op in SAME_OBJECT or op == "derive":
            return
        if op == "select":
            condition, chosen, other = instruction.operands
            found = emitter.select(condition, self.descriptor(chosen), self.descriptor(other))
        else:
            found = emitter.runtime(runtime.FIND_OBJECT, result)
        self.descriptors[instruction] = found

    def let_escape(self, pointer: Value) -> None:
        """Call it where a pointer is stored or returned, and so loses its descriptor.

        If the pointer lies outside its object, a look-up by address would not find that object
        again, so the runtime is told to remember it.
        """
        emitter, facts = self.emitter, self.facts
        if not (is_pointer(pointer) and facts.has_guards and facts.pointers.looks_up_objects):
            return
        if self.spaces(pointer) - {types.PRIVATE}:
            is_outside = emitter.compare("ugt", self.offset(pointer), self.field(pointer, "size"))
            with emitter.when(is_outside):
                emitter.runtime(runtime.REMEMBER_OBJECT, pointer, self.descriptor(pointer))

    def _escaped(self) -> list[Instruction]:
        return [root for root in self.allocas if root in self.facts.pointers.escaped]

    def link_escaped(self) -> None:
        """Tells the runtime of the private variables that it may be asked to find by address."""
        if descriptors := [self.descriptor(root) for root in self._escaped()]:
            self._link = self.emitter.item_start.emit("link_objects", PTR, descriptors)

    def unlink_escaped(self) -> None:
        if self._link:
            self.emitter.emit("unlink_objects", VOID, (self._link,))

    def pad_escaped(self) -> None:
        """Pads those variables, so that the address just past one is not the start of the next."""
        for root in self._escaped():
            root.detail = types.array(I8, root.element_type.size + _ESCAPED_PADDING)
