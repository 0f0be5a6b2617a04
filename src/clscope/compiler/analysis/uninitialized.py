"""Which values and objects may hold uninitialized bits. All others need no shadow.

It is a flow-insensitive taint analysis, through operands, memory and calls.
"""

from collections.abc import Collection, Iterable

from clscope.compiler.analysis.pointers import Pointers, constant_offset
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.ir.operations import READ, CopyMasks, calls_defined, memory_accesses
from clscope.compiler.passes.padding import value_bytes
from clscope.compiler.tables import Variable
from clscope.compiler.unit import Unit

Origins = frozenset[Variable | None]
"""Where uninitialized bits may come from: empty if there are none, else the one variable, or
`{None}` if there may be several."""

_LARGEST_TRACKED = 4096
"""In bytes. A larger private variable is not examined for being filled, and gets a shadow."""
_CLEAN: Origins = frozenset()
_SEVERAL: Origins = frozenset({None})
_ALWAYS_INITIALIZED = frozenset(
    {"alloca", "id", "printf", "async_copy", "image_field", "space_of", "assembly"}
)


def _union(first: Origins, second: Origins) -> Origins:
    if not second or first == second:
        return first
    return _SEVERAL if first else second


def _own_origin(variable: Variable) -> Origins:
    return _SEVERAL if variable.kind == "indirect" else frozenset({variable})


class MaybeUninitialized:
    def __init__(
        self,
        unit: Unit,
        pointers: Pointers,
        buffers: Iterable[int] | None,
        assumed: Iterable[Value] = (),
        aliases: Iterable[Collection[int]] = (),
        trusts_filling: bool = True,
        initialized: Collection[Value] = (),
    ) -> None:
        """Runs the analysis, unless `buffers` is None.

        `buffers` are the ids of the buffers that may hold uninitialized bytes. The `assumed` values
        count as maybe uninitialized whatever their operands are. `aliases` are as in a `Variant`.
        With `trusts_filling`, a variable that is filled right after its declaration needs no
        shadow, and nor does one of the objects that are proven `initialized` before each read.
        """
        self.unit = unit
        self.pointers = pointers
        self._aliases = aliases
        self._values: dict[Value, Origins] = {}
        self._contents: dict[Value, Origins] = {}
        self.start_uninitialized: set[Value] = set()
        """The private variables whose shadow starts as uninitialized."""
        self.filled: set[Value] = set()
        """The private variables that are fully written, before any read, in the block that declares
        them."""
        self.buffers_given_uninitialized: set[Value] = set()
        """The buffers into which the kernel may copy uninitialized bytes: see
        `CopyMasks.optional`."""
        self._bitwise: dict[str, set[Value]] = {"and": set(), "or": set()}
        """The objects that an atomic `and`, and an atomic `or`, may be applied to."""
        if buffers is None:
            return
        self._values.update(dict.fromkeys(assumed, _SEVERAL))
        for root, variable in unit.objects.items():
            is_filled = trusts_filling and root in initialized
            if variable.id in buffers or (variable.space == types.LOCAL and not is_filled):
                self._contents[root] = _own_origin(variable)
        for function in unit.functions:
            for block in function.blocks:
                self._find_uninitialized_privates(block)
        self.filled -= self.start_uninitialized
        if trusts_filling:
            self.start_uninitialized.difference_update(initialized)
        if not trusts_filling:
            self.start_uninitialized |= self.filled
        for root in self.start_uninitialized:
            self._contents[root] = frozenset({unit.variable(root)})
        for root in pointers.exposed:  # Inline assembly may have set any byte of it.
            self._contents.pop(root, None)
        work = [(f, i) for f in reversed(unit.functions) for i in f.instructions()]
        self._changed = True
        while self._changed:
            self._changed = False
            for function, instruction in work:
                self._visit(function, instruction)

    def in_value(self, value: Value) -> Origins:
        """Empty if the value is sure to be initialized. A function stands for its result."""
        return self._values.get(value, _CLEAN)

    def in_object(self, root: Value) -> Origins:
        """Empty if every byte of the object is sure to be initialized."""
        return self._contents.get(root, _CLEAN)

    def in_pointee(self, pointer: Value) -> Origins:
        found = _CLEAN
        for root in self.pointers.targets(pointer):
            found = _union(found, self.in_object(root))
        return found

    def may_use(self, instruction: Instruction) -> bool:
        """Whether an operand, or memory that it accesses, may hold uninitialized bits."""
        return any(map(self.in_value, instruction.operands)) or any(
            self.in_pointee(access.pointer) for access in memory_accesses(instruction)
        )

    def is_initialized_bit_by_bit(self, atomic: Instruction) -> bool:
        """Whether it is an `and` or `or` on an object that the kernel applies both to.

        Such a kernel can give each bit either value, so the other bits of a word may be
        uninitialized for now. With only one of the two, the result rests on what the word held.
        """
        both = self._bitwise["and"] & self._bitwise["or"]
        return atomic.operation in self._bitwise and not both.isdisjoint(
            self.pointers.targets(atomic.operands[0])
        )

    def _find_uninitialized_privates(self, block: Block) -> None:
        """Sorts the variables that the block declares into `filled` and `start_uninitialized`."""
        missing: dict[Value, bytearray] = {}  # 0xFF for each byte that is still to be written.
        for instruction in block.instructions:
            if instruction.op == "declare":
                alloca = instruction.operands[0]
                assert isinstance(alloca, Instruction)
                if alloca.element_type.size > _LARGEST_TRACKED:
                    self.start_uninitialized.add(alloca)
                else:
                    missing[alloca] = bytearray(value_bytes(alloca.element_type))
            elif missing and calls_defined(instruction):
                self.start_uninitialized.update(missing)
                missing.clear()
            if not missing:
                continue
            for pointer, size, action in memory_accesses(instruction):
                root, start = constant_offset(pointer)
                if action == READ or instruction.op == "atomic":
                    self.start_uninitialized.update(missing.keys() & self.pointers.targets(pointer))
                elif (
                    root in missing
                    and isinstance(size, Integer)
                    and 0 <= start <= len(missing[root]) - size.value
                ):
                    missing[root][start : start + size.value] = bytes(size.value)
                    if 0xFF not in missing[root]:
                        del missing[root]
                        self.filled.add(root)
        self.start_uninitialized.update(missing)

    def _add(self, table: dict[Value, Origins], key: Value, origins: Origins) -> None:
        before = table.get(key, _CLEAN)
        if origins and (after := _union(before, origins)) is not before:
            self._changed |= after != before
            table[key] = after

    def _write(self, pointer: Value, origins: Origins) -> None:
        """Taints the private and local objects that a write may reach.

        Global memory is not tainted: an uninitialized value is reported when it is stored there,
        and then counts as initialized.
        """
        if not origins:
            return
        for root in self.pointers.targets(pointer) - self.pointers.exposed:
            if isinstance(root, Instruction) or self.unit.objects[root].space == types.LOCAL:
                self._add(self._contents, root, origins)

    def _carry_into_buffers(self, pointer: Value) -> None:
        """A copy leaves optional bytes uninitialized, in the buffer and in any that overlaps it."""
        objects = self.unit.objects
        numbers = {
            objects[root].id
            for root in self.pointers.targets(pointer)
            if root in objects and objects[root].space == types.GLOBAL
        }
        numbers.update(n for family in self._aliases if numbers & set(family) for n in family)
        for root, variable in objects.items():
            if variable.id in numbers and variable.kind in ("parameter", "indirect"):
                self.buffers_given_uninitialized.add(root)
                self._add(self._contents, root, _own_origin(variable))

    def _visit(self, function: Function, instruction: Instruction) -> None:
        op, operands = instruction.op, instruction.operands
        origins = _CLEAN
        if op == "load":
            origins = self.in_pointee(operands[0])
        elif op == "uninitialized":
            origins = frozenset({instruction.variable})
        elif op == "store":
            self._write(operands[1], self.in_value(operands[0]))
        elif op == "fill":
            self._write(operands[0], self.in_value(operands[1]))
        elif op in ("copy", "async_copy"):
            self._write(operands[0], self.in_pointee(operands[1]))
            masks = instruction.detail
            if isinstance(masks, CopyMasks) and masks.has_optional and self.in_pointee(operands[1]):
                self._carry_into_buffers(operands[0])
        elif op == "atomic":
            if instruction.operation in self._bitwise:
                self._bitwise[instruction.operation] |= self.pointers.targets(operands[0])
            for value in operands[2:]:
                self._write(operands[0], self.in_value(value))
            origins = self.in_pointee(operands[0])
        elif calls_defined(instruction):
            for argument, parameter in zip(operands, instruction.callee.parameters, strict=True):
                self._add(self._values, parameter, self.in_value(argument))
            origins = self.in_value(instruction.callee)
        elif op not in _ALWAYS_INITIALIZED:
            for operand in operands:
                if operand in self._values:
                    origins = _union(origins, self._values[operand])
        if origins and (instruction.type is not types.VOID or op == "ret"):
            self._add(self._values, function if op == "ret" else instruction, origins)
