"""OpenCL C types, with their sizes and alignments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


@dataclass(frozen=True)
class Scalar:
    name: str
    kind: str
    """As in numpy: "i" for signed, "u" for unsigned, "f" for floating point."""
    size: int

    @property
    def scalar(self) -> "Scalar":
        return self

    @property
    def lanes(self) -> int:
        return 1

    @property
    def alignment(self) -> int:
        return self.size

    @property
    def bits(self) -> int:
        return 8 * self.size

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{self.kind}{self.size}")

    def wrap(self, value: int) -> int:
        """The value of this integer type that has the same low bits."""
        lowest = -(1 << self.bits - 1) if self.kind == "i" else 0
        return (value - lowest) % (1 << self.bits) + lowest


@dataclass(frozen=True)
class Vector:
    scalar: Scalar
    lanes: int

    @property
    def name(self) -> str:
        return f"{self.scalar.name}{self.lanes}"

    @property
    def size(self) -> int:
        return self.scalar.size * (4 if self.lanes == 3 else self.lanes)

    @property
    def alignment(self) -> int:
        return self.size


@dataclass(frozen=True)
class Array:
    element: "Type"
    length: int

    @property
    def size(self) -> int:
        return self.element.size * self.length

    @property
    def alignment(self) -> int:
        return self.element.alignment


@dataclass(frozen=True)
class Record:
    """A struct or a union. Its fields are named by position: f0, f1 and so on."""

    name: str
    fields: tuple["Type", ...]
    is_union: bool = False

    @cached_property
    def offsets(self) -> list[int]:
        offsets, end = [], 0
        for field in self.fields:
            offsets.append(0 if self.is_union else round_up(end, field.alignment))
            end = offsets[-1] + field.size
        return offsets

    @cached_property
    def size(self) -> int:
        ends = (start + field.size for start, field in zip(self.offsets, self.fields, strict=True))
        return round_up(max(ends), self.alignment)

    @cached_property
    def alignment(self) -> int:
        return max(field.alignment for field in self.fields)


@dataclass(frozen=True)
class Pointer:
    target: "Type"
    space: str
    is_const: bool = False
    may_alias: bool = False
    """Whether it may reach objects of another type, which C otherwise forbids."""
    size = 8
    alignment = 8


Number = Scalar | Vector
Type = Scalar | Vector | Array | Record | Pointer

CHAR, UCHAR = Scalar("char", "i", 1), Scalar("uchar", "u", 1)
SHORT, USHORT = Scalar("short", "i", 2), Scalar("ushort", "u", 2)
INT, UINT = Scalar("int", "i", 4), Scalar("uint", "u", 4)
LONG, ULONG = Scalar("long", "i", 8), Scalar("ulong", "u", 8)
FLOAT, DOUBLE = Scalar("float", "f", 4), Scalar("double", "f", 8)
NARROW = (CHAR, UCHAR, SHORT, USHORT)
INTEGERS = (*NARROW, INT, UINT, LONG, ULONG)


def number(type: Type) -> Number:
    """Tells the type checker what the caller knows."""
    assert isinstance(type, Number), type
    return type


def pointer(type: Type) -> Pointer:
    """Tells the type checker what the caller knows."""
    assert isinstance(type, Pointer), type
    return type


def with_lanes(scalar: Scalar, lanes: int) -> Number:
    return scalar if lanes == 1 else Vector(scalar, lanes)


def integer(kind: str, size: int) -> Scalar:
    return next(type for type in INTEGERS if (type.kind, type.size) == (kind, size))


def scalars_in(type: Type, start: int = 0) -> Iterator[tuple[int, Scalar]]:
    """Each scalar with its offset. The bytes that none covers are padding."""
    match type:
        case Scalar() | Vector():
            for lane in range(type.lanes):
                yield start + lane * type.scalar.size, type.scalar
        case Array(element, length):
            for position in range(length):
                yield from scalars_in(element, start + position * element.size)
        case Record():
            for offset, field in zip(type.offsets, type.fields, strict=True):
                yield from scalars_in(field, start + offset)
