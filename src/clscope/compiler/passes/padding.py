"""Notes which bytes of each struct copy hold values, since unset padding is no fault."""

import re
from collections.abc import Iterator

from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.metadata import Node
from clscope.compiler.ir.model import Function, Global, Instruction, Integer, Module, Value
from clscope.compiler.operations import address_steps

_LARGEST = 1 << 16
_SPARE_NAME = re.compile(r"_*(pad|padding|unused|reserved|dummy|spare|filler)[_\d]*", re.I)
"""Padding that is written out as a field, to match the host's layout."""


def mark_padding(module: Module, function: Function) -> None:
    spare: dict[types.Type, list[range]] = {}
    for copy in function.instructions():
        if (
            copy.op == "copy"
            and isinstance(size := copy.operands[2], Integer)
            and 0 < size.value <= _LARGEST
        ):
            pointees = map(_pointee, copy.operands[:2])
            known = next((type for type in pointees if type and type.size == size.value), None)
            by_type = bytearray(value_bytes(known)) if known else bytearray()
            if known and known not in spare:
                spare[known] = _spare_fields(module, known)
            for field in spare[known] if known else ():
                by_type[field.start : field.stop] = bytes(len(field))
            copy.detail = _used_bytes(module, copy, size.value, bytes(by_type) or None)


def _spare_fields(module: Module, type: types.Type) -> list[range]:
    """clang names a struct's type after its tag, or failing that its typedef."""
    if not isinstance(type, types.StructType) or not type.name:
        return []
    named = 'name: "{}"'.format(type.name.strip('%"').split(".")[1])
    for reference, text in module.metadata.texts.items():
        if named in text and ("DW_TAG_structure_type" in text or "DW_TAG_typedef" in text):
            node = module.metadata[reference]
            if debuginfo.size_of(node) == type.size:
                return list(_spare_within(node, 0))
    return []


def _spare_within(type: Node | None, start: int) -> Iterator[range]:
    element, _ = debuginfo.array_shape(type)
    struct, stride = debuginfo.unqualified(element, typedefs=True), debuginfo.size_of(element)
    if not (struct and stride and struct.fields.get("tag") == "DW_TAG_structure_type"):
        return
    members = struct.node("elements")
    for first in range(start, start + debuginfo.size_of(type), stride):
        for member in filter(None, members.nodes() if members else ()):
            offset = first + member.number("offset") // 8
            if _SPARE_NAME.fullmatch(member.string("name")):
                yield range(offset, offset + member.number("size") // 8)
            else:
                yield from _spare_within(member.node("baseType"), offset)


def _used_bytes(
    module: Module, copy: Instruction, size: int, by_type: bytes | None
) -> bytes | None:
    """clang's list of fields leaves out padding, but not that within an array or a 3-vector."""
    if "fields" not in copy.metadata:
        return by_type
    items = module.metadata[copy.metadata["fields"]].items
    used = bytearray(size)
    for start, length in zip(items[0::3], items[1::3], strict=True):
        first, count = int(start.split()[1]), int(length.split()[1])
        if by_type:
            used[first : first + count] = by_type[first : first + count]
        elif count <= 8:  # With no type to go by, a larger field may hide padding.
            used[first : first + count] = b"\xff" * count
    return bytes(used[:size])


def _pointee(pointer: Value) -> types.Type | None:
    if isinstance(pointer, Global):
        return pointer.content
    if isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        return address_steps(pointer)[2]
    return pointer.detail if isinstance(pointer, Instruction) and pointer.op == "alloca" else None


def value_bytes(type: types.Type) -> bytes:
    """A byte for each of the type's: 0 if it is padding."""
    if isinstance(type, types.ArrayType):
        return value_bytes(type.element) * type.count
    if not isinstance(type, types.StructType):
        return (b"\xff" * type.stored).ljust(type.size, b"\0")
    if type.name.lstrip('%"').startswith("union."):  # Any member may be in use, the smallest too.
        return b"\xff".ljust(type.size, b"\0")[: type.size]
    used = b""
    for offset, field in zip(type.offsets, type.fields, strict=True):
        used = used.ljust(offset, b"\0") + value_bytes(field)
    return used.ljust(type.size, b"\0")
