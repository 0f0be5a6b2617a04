"""Which values and objects may hold bits that were never set. All others need no shadow."""

from collections.abc import Collection, Iterable

from clscope.compiler.analysis.pointers import Pointers, constant_offset
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.operations import READ, touches
from clscope.compiler.passes.padding import value_bytes
from clscope.compiler.tables import Variable
from clscope.compiler.unit import Unit

Origins = frozenset[Variable | None]
"""The one variable that unset bits come from. With None in it, there may be several."""

_LARGEST_FOLLOWED = 4096
_CLEAN: Origins = frozenset()
_SEVERAL: Origins = frozenset({None})
_ALWAYS_SET = frozenset({"alloca", "id", "printf", "async_copy", "image_field", "space_of"})


def _union(first: Origins, second: Origins) -> Origins:
    if not second or first == second:
        return first
    return _SEVERAL if first else second


def _own_origin(variable: Variable) -> Origins:
    return _SEVERAL if variable.kind == "indirect" else frozenset({variable})


class Unset:
    def __init__(
        self,
        unit: Unit,
        pointers: Pointers,
        buffers: Iterable[int] | None,
        doubted: Iterable[Value] = (),
        aliases: Iterable[Collection[int]] = (),
        trusts_filling: bool = True,
    ) -> None:
        """`buffers` and `doubted` values may be unset. With None for buffers, the check is off.

        With `trusts_filling`, a variable that is filled right after its declaration counts as set.
        """
        self.unit = unit
        self.pointers = pointers
        self._aliases = aliases
        self._values: dict[Value, Origins] = {}
        self._contents: dict[Value, Origins] = {}
        self.born_unset: set[Value] = set()
        self.filled: set[Value] = set()
        self.buffers_given_unset: set[Value] = set()
        self._bitwise: dict[str, set[Value]] = {"and": set(), "or": set()}
        if buffers is None:
            return
        self._values.update(dict.fromkeys(doubted, _SEVERAL))
        for root, variable in unit.objects.items():
            if variable.id in buffers or variable.space == types.LOCAL:
                self._contents[root] = _own_origin(variable)
        for function in unit.functions:
            for block in function.blocks:
                self._find_unset_privates(block)
        self.filled -= self.born_unset
        if not trusts_filling:
            self.born_unset |= self.filled
        for root in self.born_unset:
            self._contents[root] = frozenset({unit.variable(root)})
        work = [(f, i) for f in reversed(unit.functions) for i in f.instructions()]
        self._changed = True
        while self._changed:
            self._changed = False
            for function, instruction in work:
                self._visit(function, instruction)

    def of(self, value: Value) -> Origins:
        """For a function, of its result."""
        return self._values.get(value, _CLEAN)

    def inside(self, root: Value) -> Origins:
        return self._contents.get(root, _CLEAN)

    def behind(self, pointer: Value) -> Origins:
        found = _CLEAN
        for root in self.pointers.targets(pointer):
            found = _union(found, self.inside(root))
        return found

    def may_use(self, instruction: Instruction) -> bool:
        """Whether an operand, or memory that the instruction touches, may hold unset bits."""
        return any(map(self.of, instruction.operands)) or any(
            self.behind(touch.pointer) for touch in touches(instruction)
        )

    def is_set_bit_by_bit(self, atomic: Instruction) -> bool:
        """Whether it is an `and` or `or` on an object that the kernel applies both to.

        Such a kernel can give each bit either value, so the other bits of a word may be unset for
        now. With only one of the two, the result rests on what the word held before.
        """
        both = self._bitwise["and"] & self._bitwise["or"]
        return atomic.detail in self._bitwise and not both.isdisjoint(
            self.pointers.targets(atomic.operands[0])
        )

    def _find_unset_privates(self, block: Block) -> None:
        """A variable that is filled right after its declaration is as good as born set."""
        missing: dict[Value, bytearray] = {}
        for instruction in block.instructions:
            if instruction.op == "declare":
                alloca = instruction.operands[0]
                assert isinstance(alloca, Instruction)
                if alloca.detail.size > _LARGEST_FOLLOWED:
                    self.born_unset.add(alloca)
                else:
                    missing[alloca] = bytearray(value_bytes(alloca.detail))
            elif missing and instruction.op == "call" and instruction.detail.defined:
                self.born_unset.update(missing)
                missing.clear()
            for pointer, size, action in touches(instruction) if missing else ():
                root, start = constant_offset(pointer)
                if action == READ or instruction.op == "atomic":
                    self.born_unset.update(missing.keys() & self.pointers.targets(pointer))
                elif (
                    root in missing
                    and isinstance(size, Integer)
                    and 0 <= start <= len(missing[root]) - size.value
                ):
                    missing[root][start : start + size.value] = bytes(size.value)
                    if 0xFF not in missing[root]:
                        del missing[root]
                        self.filled.add(root)
        self.born_unset.update(missing)

    def _add(self, table: dict[Value, Origins], key: Value, origins: Origins) -> None:
        before = table.get(key, _CLEAN)
        if origins and (after := _union(before, origins)) is not before:
            self._changed |= after != before
            table[key] = after

    def _write(self, pointer: Value, origins: Origins) -> None:
        """What is stored to global memory is reported there, and then counts as set."""
        for root in self.pointers.targets(pointer) if origins else ():
            if isinstance(root, Instruction) or self.unit.objects[root].space == types.LOCAL:
                self._add(self._contents, root, origins)

    def _carry_into_buffers(self, pointer: Value) -> None:
        """A copy leaves optional bytes unset, in the buffer and in any that overlaps it."""
        objects = self.unit.objects
        numbers = {
            objects[root].id
            for root in self.pointers.targets(pointer)
            if root in objects and objects[root].space == types.GLOBAL
        }
        numbers.update(n for family in self._aliases if numbers & set(family) for n in family)
        for root, variable in objects.items():
            if variable.id in numbers and variable.kind in ("parameter", "indirect"):
                self.buffers_given_unset.add(root)
                self._add(self._contents, root, _own_origin(variable))

    def _visit(self, function: Function, instruction: Instruction) -> None:
        op, operands = instruction.op, instruction.operands
        origins = _CLEAN
        if op == "load":
            origins = self.behind(operands[0])
        elif op == "unset":
            origins = frozenset({instruction.detail})
        elif op == "store":
            self._write(operands[1], self.of(operands[0]))
        elif op == "fill":
            self._write(operands[0], self.of(operands[1]))
        elif op in ("copy", "async_copy"):
            self._write(operands[0], self.behind(operands[1]))
            layout = instruction.detail if op == "copy" else None
            if layout and layout.has_optional and self.behind(operands[1]):
                self._carry_into_buffers(operands[0])
        elif op == "atomic":
            if instruction.detail in self._bitwise:
                self._bitwise[instruction.detail] |= self.pointers.targets(operands[0])
            for value in operands[2:]:
                self._write(operands[0], self.of(value))
            origins = self.behind(operands[0])
        elif op == "call" and instruction.detail.defined:
            for argument, parameter in zip(operands, instruction.detail.parameters, strict=True):
                self._add(self._values, parameter, self.of(argument))
            origins = self.of(instruction.detail)
        elif op not in _ALWAYS_SET:
            for operand in operands:
                if operand in self._values:
                    origins = _union(origins, self._values[operand])
        if origins and (instruction.type is not types.VOID or op == "ret"):
            self._add(self._values, function if op == "ret" else instruction, origins)
