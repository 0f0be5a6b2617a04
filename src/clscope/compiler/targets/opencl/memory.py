"""The C for pointers, and for the accesses that go through them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from clscope.compiler.analysis.pointers import constant_offset, is_pointer
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Argument, Global, Instruction, Integer, Value
from clscope.compiler.ir.operations import address_steps
from clscope.compiler.ir.types import I64, Type
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.areas import WIDEST_ACCESS, Area
from clscope.compiler.targets.opencl.arithmetic import choose
from clscope.compiler.targets.opencl.body import Body
from clscope.compiler.targets.opencl.parts import Parts
from clscope.compiler.targets.opencl.targets import Targets

_LARGEST_UNROLLED = 256
"""In bytes, for a copy or a fill."""


class Place(NamedTuple):
    """Where an access goes."""

    areas: list[Area]
    number: str
    is_offset: bool
    """Whether `number` is an offset in the one area, and not an address."""
    alignment: int = 1

    def moved(self, distance: str, step: int) -> "Place":
        """`distance` is a multiple of `step`."""
        number = f"({self.number} + {distance})"
        return self._replace(number=number, alignment=math.gcd(self.alignment, step))


class Memory:
    def __init__(self, body: Body, targets: Targets) -> None:
        self.body, self.targets = body, targets

    # Pointers

    def number(self, pointer: Value) -> str:
        """As it is kept: see `areas`."""
        if isinstance(pointer, Global | Argument) and pointer not in self.body.known:
            return "0ul"
        return self.body.one(pointer)

    def address(self, pointer: Value) -> str:
        area = self.targets.only(pointer)
        return f"({area.address} + {self.number(pointer)})" if area else self.number(pointer)

    def parts_for(self, value: Value, result: Value | None = None) -> Parts:
        """The value's parts. A pointer is made to fit `result`, or else becomes an address."""
        if not is_pointer(value):
            return self.body.of(value)
        return [self.number(value) if result and self.targets.only(result) else self.address(value)]

    def pointer_arithmetic(self, instruction: Instruction) -> Parts:
        """For an instruction that takes or gives a pointer, and touches no memory."""
        body, operands = self.body, instruction.operands
        match instruction.op:
            case "getelementptr":
                fixed, steps, _ = address_steps(instruction)
                terms = self.parts_for(operands[0], instruction)
                for index, stride, _ in steps:
                    if isinstance(index, Integer):
                        fixed += index.value * stride
                    else:
                        wide = f"(ulong){parts.signed(body.one(index), index.type)}"
                        terms.append(f"{wide} * {stride}" if stride != 1 else wide)
                return [" + ".join([*terms, parts.integer(fixed)] if fixed else terms)]
            case "select":
                choices = (self.parts_for(each, instruction) for each in operands[1:])
                return choose(body.of(operands[0]), *choices)
            case "ptrtoint" | "ptrtoaddr" | "inttoptr":
                return self.parts_for(operands[0])
        return self.parts_for(operands[0], instruction)

    def place(self, pointer: Value, access: Instruction | None = None) -> Place:
        areas, only = self.targets.areas_of(pointer), self.targets.only(pointer)
        alignment = max(access.align, access.notes.alignment, 1) if access else 1
        if access and access.notes.objects and not only:
            areas = [each for each in areas if not each.owner or each.owner in access.notes.objects]
        start, distance = constant_offset(pointer)
        if _starts_an_area(start):
            alignment = distance
        return Place(areas, self.number(pointer), bool(only), math.gcd(alignment, WIDEST_ACCESS))

    def each(self, place: Place) -> Iterator[tuple[Area, str]]:
        """Gives each area with a pointer to the place in it. What the caller adds meanwhile runs
        only if the place is there."""
        for position, area in enumerate(place.areas):
            is_last = position == len(place.areas) - 1
            test = "" if is_last else f"if ({area.test.format(place.number)})"
            offset = place.number if place.is_offset else f"({place.number} - {area.address})"
            if not area.is_guarded and place.alignment > 1:
                offset = f"({offset} & ~{place.alignment - 1}ul)"
            with self.body.inside(f"{'else ' if position else ''}{test}".strip()):
                yield area, f"({area.start} + {offset})"

    # Accesses

    def read(self, place: Place, type: Type, is_volatile: bool = False) -> Parts:
        body, unit = self.body, _Unit.of(type, place)
        pieces = [body.variable(unit.element) for _ in range(unit.times * unit.lanes)]
        all_set = [f"({unit.element})~0ul"] * len(pieces)
        if not place.areas:
            body.assign(pieces, ["0"] * len(pieces))
        for area, pointer in self.each(place):
            if area.presence or not area.start:
                body.assign(pieces, all_set)
            if not area.start:
                continue
            with body.inside(area.presence and f"if ({area.presence})"):
                for position in range(unit.times):
                    loaded = unit.at(area, pointer, position, is_volatile)
                    if unit.lanes == 1:
                        body.assign([pieces[position]], [loaded])
                        continue
                    vector = body.variable(unit.name, loaded)
                    own = pieces[position * unit.lanes : (position + 1) * unit.lanes]
                    body.assign(own, [f"{vector}.s{lane:x}" for lane in range(unit.lanes)])
        return pieces if unit.is_whole else parts.from_pieces(pieces, unit.bits, type)

    def write(self, place: Place, type: Type, values: Parts, is_volatile: bool = False) -> None:
        unit = _Unit.of(type, place)
        pieces = values if unit.is_whole else parts.bit_pieces(values, type, unit.bits)
        for area, pointer in self.each(place):
            if not area.start or area.space in ("__constant", "CS_CONSTANT"):
                continue
            with self.body.inside(area.presence and f"if ({area.presence})"):
                for position in range(unit.times):
                    own = pieces[position * unit.lanes : (position + 1) * unit.lanes]
                    listed = ", ".join(f"({unit.element}){each}" for each in own)
                    value = listed if unit.lanes == 1 else f"({unit.name})({listed})"
                    self.body.add(f"{unit.at(area, pointer, position, is_volatile)} = {value};")

    def load(self, load: Instruction) -> None:
        place = self.place(load.operands[0], load)
        self.body.define(load, self.read(place, load.type, "volatile" in load.flags))

    def store(self, store: Instruction) -> None:
        value, pointer = store.operands
        place, is_volatile = self.place(pointer, store), "volatile" in store.flags
        self.write(place, value.type, self.parts_for(value), is_volatile)

    def copy(self, copy: Instruction) -> None:
        to, source = (self.place(each, copy) for each in copy.operands[:2])
        size = copy.operands[2]
        step, type = _steps_of(size, math.gcd(to.alignment, source.alignment))
        if isinstance(size, Integer) and size.value <= _LARGEST_UNROLLED:
            starts = [str(start) for start in range(0, size.value, step)]
            values = [self.read(source.moved(start, step), type) for start in starts]
            for start, value in zip(starts, values, strict=True):
                self.write(to.moved(start, step), type, value)
            return
        length = self.body.one(size)
        with self.body.counting(length, step) as distance:
            if set(to.areas) & set(source.areas):  # As `memmove` does.
                is_later = " > ".join(map(self.address, copy.operands[:2]))
                backwards = f"{is_later} ? {length} - {step} - {distance} : {distance}"
                distance = self.body.variable("ulong", backwards)
            value = self.read(source.moved(distance, step), type)
            self.write(to.moved(distance, step), type, value)

    def fill(self, fill: Instruction) -> None:
        pointer, byte, size = fill.operands
        to = self.place(pointer, fill)
        step, type = _steps_of(size, to.alignment)
        value = [self.body.variable("uint", f"{self.body.one(byte)} * 0x01010101u")] * type.lanes
        if isinstance(size, Integer) and size.value <= _LARGEST_UNROLLED:
            for start in range(0, size.value, step):
                self.write(to.moved(str(start), step), type, value)
            return
        with self.body.counting(self.body.one(size), step) as distance:
            self.write(to.moved(distance, step), type, value)


def _starts_an_area(pointer: Value) -> bool:
    if isinstance(pointer, Instruction):
        return pointer.op in ("alloca", "object_field")
    return bool(pointer.by_value) if isinstance(pointer, Argument) else isinstance(pointer, Global)


def _steps_of(size: Value, alignment: int) -> tuple[int, Type]:
    """The bytes that a copy or a fill handles at a time, and a type of that size."""
    step = math.gcd(size.value, alignment) if isinstance(size, Integer) else 1
    word = types.integer(8 * min(step, 4))
    return step, types.vector(word, step // 4) if step > 4 else word


class _Unit(NamedTuple):
    """The type through which a value is loaded or stored: the widest that its alignment allows."""

    element: str
    bits: int
    lanes: int
    times: int
    is_whole: bool
    """Whether its elements are the value's own parts, and not smaller pieces of them."""

    @classmethod
    def of(cls, type: Type, place: Place) -> "_Unit":
        alignment = place.alignment
        type = I64 if type.flat == "ptr" else type
        own = max(parts.part_bits(type), 8)
        bits = min(own, 8 * alignment)
        element = parts.c_type(type) if bits == own > 8 else parts.unsigned(bits)
        elements = len(parts.c_types(type)) * own // bits
        lanes = math.gcd(elements, 8 * alignment // bits)
        # LLVM would keep such a variable in a vector, and lose track of the lanes that are
        # constant, as most of a shadow's are.
        if any(area.space == "__private" for area in place.areas):
            lanes = 1
        return cls(element, bits, lanes, elements // lanes, bits == own)

    @property
    def name(self) -> str:
        return f"{self.element}{self.lanes if self.lanes > 1 else ''}"

    def at(self, area: Area, pointer: str, position: int, is_volatile: bool) -> str:
        qualifier = "volatile " if is_volatile or area.is_volatile else ""
        return f"(({qualifier}{area.space} m_{self.name} *){pointer})[{position}]"
