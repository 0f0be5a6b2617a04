"""A function's variables in memory, and their types (DWARF 5, chapters 4 and 5)."""

import math
from typing import NamedTuple

from clscope import datalayout
from clscope.binary.dwarf import forms, units
from clscope.binary.dwarf.units import Attributes, CompilationUnit, Entry
from clscope.datalayout import DataLayout

# The codes of DW_AT_*, DW_TAG_*, DW_ATE_* and DW_OP_*.
_LOCATION, _BYTE_SIZE, _BIT_SIZE, _UPPER_BOUND, _COUNT = 0x02, 0x0B, 0x0D, 0x2F, 0x37
_MEMBER_LOCATION, _DECLARATION, _ENCODING, _FRAME_BASE, _TYPE = 0x38, 0x3C, 0x3E, 0x40, 0x49
_ARRAY, _ENUMERATION, _MEMBER, _UNION, _INHERITANCE, _SUBRANGE, _BASE = (
    *(0x01, 0x04, 0x0D, 0x17, 0x1C, 0x21, 0x24),
)
_STRUCTS, _VARIABLES, _SCOPES = (0x02, 0x13), (0x05, 0x34), (0x0B, 0x1D)
_POINTERS = (0x0F, 0x10, 0x42)
"""A pointer, and the two kinds of reference."""
_ALIASES = (0x16, 0x26, 0x35, 0x37, 0x47)
"""A typedef, and `const`, `volatile`, `restrict` and `_Atomic`."""
_KINDS: dict[int, datalayout.NumberKind] = {4: "real", **dict.fromkeys((5, 6, 7, 8), "integer")}
_REG_RBP, _REG_RSP, _BREG_RSP, _FBREG, _CALL_FRAME_CFA = 0x56, 0x57, 0x77, 0x91, 0x9C
_EXPRESSIONS = (0x0A, 0x18)
"""The forms block1 and exprloc. Any other location is a list, for a value that moves about."""
_DEEPEST_TYPE = 24


class DataType(NamedTuple):
    layout: DataLayout
    element: DataLayout
    """Of an array; for any other type, `layout` again."""
    pointers: tuple[tuple[int, DataLayout], ...] = ()
    """The offset of each pointer in it, and what that points at."""


class StackVariable(NamedTuple):
    name: str
    address: int
    type: DataType
    is_in_scope: bool
    """If not, another may be in its place."""


class StackFrame(NamedTuple):
    """The addresses between which a function's variables lie, while it makes a call on x86-64."""

    stack_pointer: int
    frame_address: int
    """The canonical frame address: just above its return address."""


def variables_in(
    unit: CompilationUnit, function: Entry, address: int, frame: StackFrame
) -> list[StackVariable]:
    """Those that have one place on the stack. `address` is where its code has got to."""
    bases = {
        _CALL_FRAME_CFA: frame.frame_address,
        _REG_RBP: frame.frame_address - 16,
        _REG_RSP: frame.stack_pointer,
    }
    base = _expression(unit, function.attributes, _FRAME_BASE)
    origins = {_FBREG: bases.get(base[0]) if base else None, _BREG_RSP: frame.stack_pointer}
    found, scopes = [], [(function, True)]
    while scopes:
        scope, is_in_scope = scopes.pop()
        for entry in unit.children(scope):
            if entry.tag in _SCOPES:
                ranges = unit.ranges(entry.attributes)
                scopes.append((entry, any(low <= address < high for low, high in ranges)))
                continue
            place = _expression(unit, entry.attributes, _LOCATION)
            if entry.tag in _VARIABLES and place and (origin := origins.get(place[0])):
                distance, end = forms.sleb(place, 1)
                declared = _referred(unit, entry.attributes, units.ABSTRACT_ORIGIN) or entry
                type = _type_of(unit, declared.attributes)
                if type and end == len(place):
                    name = unit.string(declared.attributes.get(units.NAME))
                    found.append(StackVariable(name, origin + distance, type, is_in_scope))
    return found


def _expression(unit: CompilationUnit, attributes: Attributes, name: int) -> bytes:
    form, position = attributes.get(name, (0, 0))
    if form not in _EXPRESSIONS:
        return b""
    length, position = forms.uleb(unit.sections("info"), position - 1)
    return unit.sections("info")[position : position + length]


def _referred(unit: CompilationUnit, attributes: Attributes, name: int) -> Entry | None:
    """None for an entry of another unit."""
    form, offset = attributes.get(name, (0, 0))
    return unit.entry(unit.offset + offset) if form in forms.UNIT_REFERENCES else None


def _number(attributes: Attributes, name: int) -> int | None:
    form, value = attributes.get(name, (0, 0))
    return value if form in forms.CONSTANTS else None


def _type_of(
    unit: CompilationUnit, attributes: Attributes, depth: int = 0, follows: bool = True
) -> DataType | None:
    """None if its size is not known. With `follows`, its pointers are listed."""
    entry = _referred(unit, attributes, _TYPE)
    if entry is None or depth > _DEEPEST_TYPE:
        return None
    own = entry.attributes
    name, size = unit.string(own.get(units.NAME)), _number(own, _BYTE_SIZE) or 0
    if entry.tag in _POINTERS:
        layout = datalayout.number("pointer", "opaque", unit.encoding.address_size)
        target = _type_of(unit, own, depth + 1, follows=False) if follows else None
        return DataType(layout, layout, ((0, target.element),) if target else ())
    if entry.tag in _ALIASES:
        inner = _type_of(unit, own, depth + 1, follows)
        if inner and name and inner.element is inner.layout:
            layout = inner.layout.named(name)
            return DataType(layout, layout, inner.pointers)
        return inner
    if entry.tag == _ARRAY:
        return _array(unit, entry, depth)
    if not size:
        return None
    if entry.tag in _STRUCTS:
        return _struct(unit, entry, name or "struct", size, depth, follows)
    kind = _KINDS.get(_number(own, _ENCODING) or 0, "opaque") if entry.tag == _BASE else "opaque"
    layout = datalayout.number(name, "integer" if entry.tag == _ENUMERATION else kind, size)
    if entry.tag == _UNION:
        layout = _vector(unit, entry, depth) or layout
    return DataType(layout, layout)


def _array(unit: CompilationUnit, entry: Entry, depth: int) -> DataType | None:
    element = _type_of(unit, entry.attributes, depth + 1, follows=False)
    extents = []
    for each in unit.children(entry):
        count, last = (_number(each.attributes, name) for name in (_COUNT, _UPPER_BOUND))
        if each.tag == _SUBRANGE:
            extents.append(count or (0 if last is None else last + 1))
    if not (element and extents and all(extents)):
        return None
    return DataType(element.layout.repeated(math.prod(extents)), element.element)


def _vector(unit: CompilationUnit, union: Entry, depth: int) -> DataLayout | None:
    """OpenCL's headers declare `cl_float4` as a union, whose first member is its array `s`."""
    first = next(unit.children(union), None)
    if first and unit.string(first.attributes.get(units.NAME)) == "s":
        lanes = _type_of(unit, first.attributes, depth + 1, follows=False)
        if lanes and lanes.layout.size == _number(union.attributes, _BYTE_SIZE):
            return lanes.layout
    return None


def _struct(
    unit: CompilationUnit, entry: Entry, name: str, size: int, depth: int, follows: bool
) -> DataType:
    fields, is_known = [], True
    pointers: list[tuple[int, DataLayout]] = []
    for member in unit.children(entry):
        own = member.attributes
        if member.tag not in (_MEMBER, _INHERITANCE) or _DECLARATION in own:
            continue
        offset, type = _number(own, _MEMBER_LOCATION), _type_of(unit, own, depth + 1, follows)
        if offset is None or type is None or _BIT_SIZE in own:
            is_known = False
            continue
        fields.append((unit.string(own.get(units.NAME)), offset, type.layout))
        pointers += ((offset + at, target) for at, target in type.pointers)
    layout = datalayout.structure(name, size, fields)
    if not is_known:
        layout = datalayout.number(name, "opaque", size)
    return DataType(layout, layout, tuple(pointers[: datalayout.MOST_MEMBERS]))
