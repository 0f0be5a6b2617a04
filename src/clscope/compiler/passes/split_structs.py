"""Splits small private structs into one variable for each field, which `promote` then takes.

Unoptimised C++ keeps every id, range and pointer in a struct. A pointer that goes through memory
loses its object, and an index its bounds, so nothing could be proven.

A struct is split only if each access is to one whole field at a fixed offset, and each copy is to
or from a fixed place in private memory. So no access that goes away could have been faulty.
"""

from collections.abc import Iterator
from typing import NamedTuple

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Function, Instruction, Integer, Module, Value, zero
from clscope.compiler.ir.operations import Subscript, address_steps
from clscope.compiler.passes.promote import is_like

_LARGEST = 512
"""In bytes."""
_MOST_FIELDS = 64

Fields = dict[int, types.Type]
"""By offset. Padding has fields of one byte, since a union may keep a value there."""


class _Place(NamedTuple):
    root: Value
    offset: int


def split_structs(module: Module, function: Function) -> bool:
    """Returns whether it split any."""
    splitter = _Splitter(function)
    splitter.keep_those_with_other_uses()
    if not splitter.fields:
        return False
    splitter.split(module)
    return True


def _leaves(type: types.Type, start: int) -> Iterator[tuple[int, types.Type]]:
    if isinstance(type, types.StructType):
        for offset, field in zip(type.offsets, type.fields, strict=True):
            yield from _leaves(field, start + offset)
    elif isinstance(type, types.ArrayType):
        for index in range(type.count if type.size else 0):
            yield from _leaves(type.element, start + index * type.element.size)
    else:
        yield start, type


def fields_of(type: types.Type) -> Fields:
    leaves, fields, offset = dict(_leaves(type, 0)), {}, 0
    while offset < type.size:
        fields[offset] = leaves.get(offset, types.I8)
        offset += fields[offset].stored
    return fields


def _distance(address: Instruction) -> int | None:
    """How far an instruction moves its first operand, if that is fixed and needs no check."""
    if address.op == "subscript":
        index, length = address.operands[1], address.detail_as(Subscript).length
        return 0 if isinstance(index, Integer) and 0 <= index.value < length else None
    if address.op != "getelementptr":
        return None
    distance, steps, _ = address_steps(address)
    for index, stride, _ in steps:
        if not isinstance(index, Integer):
            return None
        distance += index.value * stride
    return distance


class _Splitter:
    def __init__(self, function: Function) -> None:
        self._function = function
        allocas = [each for each in function.blocks[0].instructions if each.op == "alloca"]
        self._sizes: dict[Value, int] = {each: each.element_type.size for each in allocas}
        if function.is_kernel:
            self._sizes |= {p: p.by_value.size for p in function.parameters if p.by_value}
        small = {
            each: fields_of(each.element_type)
            for each in allocas
            if isinstance(each.element_type, types.StructType) and self._sizes[each] <= _LARGEST
        }
        self.fields: dict[Value, Fields] = {
            each: fields for each, fields in small.items() if len(fields) <= _MOST_FIELDS
        }
        """Of the structs that are to be split."""
        self._places = {root: _Place(root, 0) for root in self._sizes}
        for block in ControlFlow(function).order:
            for each in block.instructions:
                base = self._places.get(each.operands[0]) if each.operands else None
                if base and (distance := _distance(each)) is not None:
                    self._places[each] = _Place(base.root, base.offset + distance)
        self._variables: dict[_Place, Value] = {}

    def keep_those_with_other_uses(self) -> None:
        for user in self._function.instructions():
            for position, operand in enumerate(user.operands):
                place = self._places.get(operand)
                if place and place.root in self.fields and not self._allows(user, position, place):
                    del self.fields[place.root]

    def _allows(self, user: Instruction, position: int, place: _Place) -> bool:
        if user.op == "declare" or (position == 0 and user in self._places):
            return True
        if user.flags:
            return False
        if user.op == "load" or (user.op == "store" and position == 1):
            field = self.fields[place.root].get(place.offset)
            return bool(field and is_like((user.operands[0] if position else user).type, field))
        if user.op not in ("fill", "copy") or not (own := self._covered(place, user.operands[2])):
            return False
        if user.op == "fill":
            return user.operands[1] is zero(user.operands[1].type)
        other, size = self._places.get(user.operands[1 - position]), user.operands[2]
        assert isinstance(size, Integer)
        if not (other and 0 <= other.offset <= self._sizes[other.root] - size.value):
            return False
        return other.root not in self.fields or self._covered(other, size) == own

    def _covered(self, place: _Place, size: Value) -> Fields:
        """The fields that make up just these bytes, by their distance from the first; or none."""
        length = size.value if isinstance(size, Integer) else 0
        inside = {
            offset - place.offset: field
            for offset, field in self.fields[place.root].items()
            if place.offset <= offset <= place.offset + length - field.stored
        }
        return inside if sum(field.stored for field in inside.values()) == length else {}

    def split(self, module: Module) -> None:
        rewrite(module, self._function, self._rewritten)

    def _split_place(self, pointer: Value) -> _Place | None:
        place = self._places.get(pointer)
        return place if place and place.root in self.fields else None

    def _address(self, builder: Builder, pointer: Value, distance: int) -> Value:
        place = self._split_place(pointer)
        if place:
            return self._variables[_Place(place.root, place.offset + distance)]
        return builder.offset(pointer, distance)

    def _rewritten(self, builder: Builder, instruction: Instruction) -> Value | None:
        op, operands = instruction.op, instruction.operands
        if op == "alloca" and instruction in self.fields:
            for offset, field in self.fields[instruction].items():
                variable = builder.alloca(field).for_variable(instruction.variable)
                self._variables[_Place(instruction, offset)] = variable
            return None
        if self._split_place(instruction):
            return None
        place = next(filter(None, map(self._split_place, operands)), None)
        if not place:
            return instruction
        if op in ("load", "store"):
            operands[-1], instruction.align = self._variables[place], 1
            return instruction
        if op == "declare":
            for offset in self.fields[place.root]:
                builder.emit("declare", types.VOID, [self._variables[_Place(place.root, offset)]])
            return None
        # All is read before any is written, since the two places may overlap.
        values = {
            distance: builder.load(field, self._address(builder, operands[1], distance), 1)
            if op == "copy"
            else zero(field)
            for distance, field in self._covered(place, operands[2]).items()
        }
        for distance, value in values.items():
            builder.store(value, self._address(builder, operands[0], distance), 1)
        return None
