"""Finds, for each pointer, the object that it came from.

Where that is always the same one, its bounds are constants or are loaded once for the group.
Any other pointer travels with a second one, to a `layout.Object` that describes it.
"""

from clscope.compiler.analysis.footprints import index_terms
from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.checks.emitter import INSPECTS, QUERIES, Emitter
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Argument, Global, Instruction, Value, number, zero
from clscope.compiler.ir.types import I8, I32, I64, PTR
from clscope.compiler.operations import SAME_OBJECT
from clscope.compiler.unit import NULL
from clscope.native import layout

_FIELD_TYPES = {"base": PTR, "shadow": PTR, "cells": PTR, "next": PTR, "id": I32, "space": I32}
_SIZES = ("size", "read_size", "write_size")


def _field_address(builder: Builder, descriptor: Value, name: str, index: int = 0) -> Value:
    return builder.offset(descriptor, getattr(layout.Object, name).offset + 8 * index)


class Objects:
    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self.facts = emitter.facts
        self.unit = emitter.facts.unit
        self.own = {i: None for i in emitter.function.blocks[0].instructions if i.op == "alloca"}
        self.companions: dict[Value, Value] = {}
        self.outer_privates: Value | None = None

    def root(self, pointer: Value) -> Value | None:
        """The object, if it is always the same and this function can name it."""
        root = self.facts.pointers.only(pointer)
        if isinstance(root, Instruction):
            return root if root in self.own else None
        return None if root is None or self.unit.objects[root].kind == "indirect" else root

    def spaces(self, pointer: Value) -> set[int]:
        roots = self.facts.pointers.targets(pointer)
        return {self.unit.variable(root).space for root in roots if root is not NULL}

    def field(self, pointer: Value, name: str, index: int = 0) -> Value:
        if root := self.root(pointer):
            return self.field_of(root, name, index)
        address = _field_address(self.emitter, self.descriptor(pointer), name, index)
        return self.emitter.load(_FIELD_TYPES.get(name, I64), address, 4)

    def field_of(self, root: Value, name: str, index: int = 0) -> Value:
        variable, type = self.unit.variable(root), _FIELD_TYPES.get(name, I64)
        group = self.emitter.group
        if name in ("id", "space"):
            return number(type, getattr(variable, name))
        if name in _SIZES and (variable.size or not isinstance(root, Argument)):
            forbidden = name == "write_size" and variable.space == types.CONSTANT
            return number(type, 0 if forbidden else variable.size)
        if name == "base" and (isinstance(root, Instruction) or self.has_symbol(root)):
            return root
        if name == "shadow_mask" and (
            isinstance(root, Instruction) or variable.space == types.LOCAL
        ):
            return number(type, -1 if self.facts.unset.inside(root) else 0)
        if isinstance(root, Instruction):
            return self._private_field(root, name)
        return self.emitter.hoist(
            (root, name, index),
            lambda: group.load(type, _field_address(group, self._entry(root), name, index), 4),
        )

    def has_symbol(self, root: Value) -> bool:
        """Whether the variable stays in the compiled code. gdb finds `__local` ones only so."""
        kind = self.unit.objects[root].kind
        return isinstance(root, Global) and (
            kind == "constant" or (kind == "local" and self.unit.debug)
        )

    def _private_field(self, root: Instruction, name: str) -> Value:
        if name != "shadow":
            return zero(PTR)
        if not self.facts.unset.inside(root):
            return self.field_of(NULL, "shadow")
        return self.emitter.hoist((root, name), lambda: self._beside(root, root.detail))

    def _beside(self, root: Instruction, type: types.Type) -> Instruction:
        return self.emitter.group.alloca(type).attach("kept", "kept" in root.metadata)

    def _entry(self, root: Value) -> Value:
        distance = self.unit.objects[root].id * layout.size_of(layout.Object)
        emitter = self.emitter
        return emitter.hoist(
            (root, "entry"), lambda: emitter.group.offset(emitter.context("objects"), distance)
        )

    def descriptor(self, pointer: Value) -> Value:
        while not (root := self.root(pointer)) and pointer not in self.companions:
            assert isinstance(pointer, Instruction)
            pointer = pointer.operands[pointer.op == "derive"]
        if isinstance(root, Instruction):
            return self.emitter.hoist((root, "entry"), lambda: self._describe(root))
        return self._entry(root) if root else self.companions[pointer]

    def _describe(self, root: Instruction) -> Value:
        type = types.array(I64, layout.Object.slab_offset.offset // 8)
        descriptor, start = self.emitter.group.alloca(type).attach("kept", True), self.emitter.start
        for name in ("base", *_SIZES, "shadow", "shadow_mask", "cells", "id", "space"):
            start.store(self.field_of(root, name), _field_address(start, descriptor, name), 4)
        return descriptor

    def offset(self, pointer: Value) -> Value:
        """The distance from the start of the object."""
        emitter, root = self.emitter, self.root(pointer)
        shifted = isinstance(root, Argument) and self.facts.variant.offset_pointers
        plain = index_terms(pointer, root) if root and not shifted else None
        if plain is None:
            base = emitter.cast("ptrtoint", self.field(pointer, "base"), I64)
            return emitter.binary("sub", emitter.cast("ptrtoint", pointer, I64), base)
        total: Value = number(I64, plain[0])
        for index, stride in plain[1]:
            wide = emitter.resize(index, I64, signed=True)
            total = emitter.binary("add", total, emitter.binary("mul", wide, stride))
        return total

    def needs_companion(self, value: Value) -> bool:
        return is_pointer(value) and not self.root(value)

    def follow(self, instruction: Instruction, result: Value) -> None:
        """Call it for each instruction but phis, once its result has been emitted."""
        op, emitter = instruction.op, self.emitter
        if not self.needs_companion(instruction) or op in SAME_OBJECT or op == "derive":
            return
        if op == "select":
            condition, chosen, other = instruction.operands
            found = emitter.select(condition, self.descriptor(chosen), self.descriptor(other))
        else:
            found = emitter.runtime("lookup", QUERIES, result, result=PTR)
        self.companions[instruction] = found

    def lose_sight_of(self, pointer: Value) -> None:
        """The pointer leaves its companion, to be found again by its address."""
        if not (is_pointer(pointer) and self.facts.guards and self.facts.pointers.looks_up):
            return
        if self.spaces(pointer) - {types.PRIVATE}:
            outside = self.emitter.compare("ugt", self.offset(pointer), self.field(pointer, "size"))
            with self.emitter.when(outside):
                self.emitter.runtime("stray", INSPECTS, pointer, self.descriptor(pointer))

    def register_escaped(self) -> None:
        """Lists the private objects that `cs_lookup` may be asked for."""
        emitter, start = self.emitter, self.emitter.start
        escaped = [root for root in self.own if root in self.facts.pointers.escaped]
        if not escaped:
            return
        head = emitter.item_field(start, "privates")
        newest: Value = zero(PTR) if emitter.is_entry else start.load(PTR, head, 8)
        self.outer_privates = newest
        for root in escaped:
            descriptor = self.descriptor(root)
            start.store(newest, _field_address(start, descriptor, "next"), 8)
            newest = descriptor
        start.store(newest, head, 8)

    def unregister_escaped(self) -> None:
        if self.outer_privates:
            self.emitter.store(
                self.outer_privates, self.emitter.item_field(self.emitter, "privates"), 8
            )

    def pad_escaped(self) -> None:
        """So that the address just past one variable is not the start of the next."""
        for root in self.own:
            if root in self.facts.pointers.escaped:
                root.detail = types.array(I8, root.detail.size + 16)
