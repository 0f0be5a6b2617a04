"""The types of a kernel's data, laid out as its compiler lays them out."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clscope.compiler.program import Program
from clscope.errors import ClscopeError

if TYPE_CHECKING:
    from clscope.compiler.ir.metadata import Node
    from clscope.compiler.ir.model import Module

Array = NDArray[Any]
Bytes = NDArray[np.uint8]

MAX_FIELDS = 100_000

SCALARS: dict[str, np.dtype[Any]] = {
    name: np.dtype(f"<{code}")
    for name, code in {
        **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
        **{"long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"},
    }.items()
}
_BY_DTYPE = {dtype: name for name, dtype in SCALARS.items()}
_NUMPY_NAMES = {dtype.name: name for name, dtype in SCALARS.items() if dtype.itemsize > 1}


@dataclass(frozen=True)
class Field:
    """Numbers of one type that lie side by side in an element."""

    path: str
    offset: int
    dtype: np.dtype[Any]
    count: int = 1

    def label(self, index: int) -> str:
        return self.path if self.count == 1 else f"{self.path}[{index}]"


@dataclass(frozen=True)
class DataType:
    """A scalar has `dtype`, a vector or array `item` and `length`, a struct or union `members`."""

    name: str
    size: int
    dtype: np.dtype[Any] | None = None
    item: "DataType | None" = None
    length: int = 0
    members: tuple[tuple[str, int, "DataType"], ...] = ()
    """The name, offset in bytes and type of each."""
    is_union: bool = False

    @functools.cached_property
    def fields(self) -> tuple[Field, ...]:
        """The runs of numbers in an element, without padding. A union is its largest member."""
        fields = []
        for field in self._fields("", 0):
            fields.append(field)
            if len(fields) > MAX_FIELDS:
                raise ClscopeError(f"`{self.name}` has more than {MAX_FIELDS} members")
        return tuple(fields)

    def _fields(self, path: str, offset: int) -> Iterator[Field]:
        if self.dtype is not None:
            yield Field(path, offset, self.dtype)
        elif self.item and self.item.dtype is not None:
            yield Field(path, offset, self.item.dtype, self.length)
        elif self.item:
            for index in range(self.length):
                yield from self.item._fields(f"{path}[{index}]", offset + index * self.item.size)
        for name, start, member in self.distinct_members():
            yield from member._fields(f"{path}.{name}", offset + start)

    def distinct_members(self) -> list[tuple[str, int, "DataType"]]:
        """The members that do not overlap: of a union, only the largest.

        An anonymous struct or union is replaced by its own members.
        """
        chosen = self.members
        if self.is_union:
            chosen = tuple(sorted(chosen, key=lambda each: -each[2].size)[:1])
        members = []
        for name, start, member in chosen:
            if name:
                members.append((name, start, member))
            else:
                for inner, offset, part in member.distinct_members():
                    members.append((inner, start + offset, part))
        return members

    @property
    def width(self) -> int:
        """How many numbers an element has."""
        return sum(field.count for field in self.fields)

    @property
    def scalar(self) -> np.dtype[Any] | None:
        """The type of a scalar, or of a vector's lanes."""
        return self.item.scalar if self.item else self.dtype

    def view(self, data: Bytes, field: Field) -> Array:
        """One field of each whole element of `data`, a row each. It is a view, not a copy."""
        count = len(data) // self.size
        if not count:
            return np.empty((0, field.count), field.dtype)
        strides = (self.size, field.dtype.itemsize)
        return np.ndarray((count, field.count), field.dtype, data, field.offset, strides)

    def numpy(self) -> np.dtype[Any]:
        if self.dtype is not None:
            return self.dtype
        if self.item:
            return np.dtype((self.item.numpy(), (self.size // self.item.size,)))
        members = self.distinct_members()
        return np.dtype(
            {
                "names": [name for name, _, _ in members],
                "offsets": [offset for _, offset, _ in members],
                "formats": [member.numpy() for _, _, member in members],
                "itemsize": self.size,
            }
        )


def scalar_name(dtype: np.dtype[Any]) -> str:
    return _BY_DTYPE.get(dtype, str(dtype))


def builtin(name: str) -> DataType | None:
    """One of OpenCL's own types, by its OpenCL or numpy name.

    "int8" and "int16" are vectors, as in a kernel, and not numpy's integers.
    """
    name = re.sub(r"^unsigned\s+", "u", name.lower()).removeprefix("cl_")
    found = re.fullmatch(r"([a-z]+)(2|3|4|8|16)?", name)
    if not found or found[1] not in SCALARS:
        return builtin(_NUMPY_NAMES[name]) if name in _NUMPY_NAMES else None
    scalar = DataType(found[1], SCALARS[found[1]].itemsize, SCALARS[found[1]])
    if not found[2]:
        return scalar
    lanes = int(found[2])
    stored_lanes = 4 if lanes == 3 else lanes
    return DataType(name, scalar.size * stored_lanes, item=scalar, length=lanes)


VOID = DataType("void", 1, SCALARS["uchar"])
"""The pointee of a `void*`, or a struct that is never defined."""


class ProgramTypes:
    """The types of a program's parameters. It reads debug info only for those not built in."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[tuple[str, int], DataType] = {}

    @functools.cached_property
    def _module(self) -> "Module":
        from clscope.compiler.ir import parser

        return parser.parse(self._program.ir())

    def of_parameter(self, kernel: str, index: int) -> DataType:
        """The type of a parameter that is a value, or the pointee of one that is a pointer."""
        from clscope.compiler.ir.debuginfo import unqualified

        signature = self._program.kernels[kernel]
        parameter = signature.parameters[index]
        known = builtin(parameter.element_type)
        if known and known.name == parameter.element_type:
            return known
        reference = self._module.functions[signature.entry_point].metadata.get("!dbg")
        prototype = self._module.metadata[reference].node("type") if reference else None
        declared = prototype.node("types") if prototype else None
        node = declared.nodes()[index + 1] if declared else None
        if parameter.kind != "value":
            pointer = unqualified(node, typedefs=True)
            node = pointer.node("baseType") if pointer else None
        return self._convert(node)

    def named(self) -> dict[str, DataType]:
        """The types of the parameters of all kernels."""
        return {
            parameter.element_type: self.of_parameter(name, index)
            for name, kernel in self._program.kernels.items()
            for index, parameter in enumerate(kernel.parameters)
            if parameter.kind not in ("image", "sampler")
        }

    def _convert(self, node: "Node | None", outer: int = 0) -> DataType:
        """The type of a node of debug info. `outer` counts the structs and arrays around it."""
        if node is None:
            return VOID
        if (node.reference, outer) not in self._known:
            self._known[node.reference, outer] = self._read(node, outer)
        return self._known[node.reference, outer]

    def _read(self, node: "Node", outer: int) -> DataType:
        from clscope.compiler.ir import debuginfo
        from clscope.compiler.ir.values import require_nesting

        bare, size = debuginfo.unqualified(node, typedefs=True), debuginfo.size_of(node)
        if bare is None or not size:
            return VOID
        name, tag = debuginfo.name_of(node), bare.fields.get("tag", "")
        listed = bare.node("elements")
        elements = [each for each in listed.nodes() if each] if listed else []
        if tag == "DW_TAG_array_type":
            if "DIFlagVector" in bare.fields.get("flags", ""):
                lane = self._convert(bare.node("baseType"))
                return DataType(name, size, item=lane, length=elements[0].number("count"))
            require_nesting(outer + len(elements))
            item = self._convert(bare.node("baseType"), outer + len(elements))
            for extent in reversed(elements):
                length = max(extent.number("count"), 0)
                item = DataType(f"{item.name}[{length}]", item.size * length, None, item, length)
            return item
        if tag in ("DW_TAG_structure_type", "DW_TAG_union_type"):
            require_nesting(outer + 1)
            members = tuple(
                (each.string("name"), each.number("offset") // 8, member)
                for each in elements
                if each.number("size")
                and (member := self._convert(each.node("baseType"), outer + 1))
            )
            return DataType(name, size, members=members, is_union="union" in tag)
        if tag == "DW_TAG_enumeration_type":
            return DataType(name, size, np.dtype(f"<i{size}"))
        encoding = bare.fields.get("encoding", "").removeprefix("DW_ATE_")
        kind = "f" if encoding == "float" else "i" if encoding.startswith("signed") else "u"
        return DataType(name, size, np.dtype(f"<{kind}{size}"))
