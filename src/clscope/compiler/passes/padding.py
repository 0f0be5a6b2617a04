"""Gives each copy of a struct or union its `CopyMasks`: which bytes must be initialized.

The padding is found from the IR's types, from clang's list of the fields, and from the debug info.
"""

import re
from collections.abc import Iterator

from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.metadata import Node
from clscope.compiler.ir.model import Function, Global, Instruction, Integer, Module, Value
from clscope.compiler.ir.operations import CopyMasks, address_steps
from clscope.compiler.unit import Unit

_LARGEST_MASKED = 1 << 16
"""In bytes. A larger copy gets no masks."""
_SPARE_NAME = re.compile(r"_*(pad|padding|unused|reserved|dummy|spare|filler)[_\d]*", re.I)
"""Padding that is written out as a field, to match the host's layout."""
_AGGREGATES = ("DW_TAG_structure_type", "DW_TAG_union_type")


def mark_padding(unit: Unit) -> None:
    for function in unit.functions:
        if unit.is_optimised:
            _require_first_bytes(function)
        else:
            _mark_by_types(unit.module, function)


def _require_first_bytes(function: Function) -> None:
    """Where types tell nothing, only the first byte of a copy is sure to be no padding."""
    for copy in function.instructions():
        size = copy.operands[2] if copy.op == "copy" else None
        if isinstance(size, Integer) and 0 < size.value <= _LARGEST_MASKED:
            rest = size.value - 1
            copy.detail = CopyMasks(b"\xff" + bytes(rest), b"\0" + b"\xff" * rest)


def _mark_by_types(module: Module, function: Function) -> None:
    declared = {
        record.operands[0]: module.metadata[record.record_arguments[0]].node("type")
        for record in function.instructions()
        if record.op == "#dbg_declare"
    }
    named: dict[types.Type, Node | None] = {}
    for copy in function.instructions():
        size = copy.operands[2] if copy.op == "copy" else None
        if not isinstance(size, Integer) or not 0 < size.value <= _LARGEST_MASKED:
            continue
        pointees = map(_pointee, copy.operands[:2])
        known = next((type for type in pointees if type and type.size == size.value), None)
        if known and known not in named:
            named[known] = _source_type(module, known)
        candidates = [named.get(known) if known else None]
        candidates += [_declared_pointee(pointer, declared) for pointer in copy.operands[:2]]
        source_type = next((c for c in candidates if debuginfo.size_of(c) == size.value), None)
        by_type = value_bytes(known) if known else None
        values = _bytes_with_values(module, copy, size.value, by_type)
        if values is not None or source_type:
            required = bytearray(values or b"\xff" * size.value)
            optional = bytearray(size.value)
            unions = _union_tails(known, 0) if known else ()
            for span in (*unions, *_optional_within(source_type, 0)):
                required[span.start : span.stop] = bytes(len(span))
                optional[span.start : span.stop] = b"\xff" * len(span)
            copy.detail = CopyMasks(bytes(required), bytes(optional))


def value_bytes(type: types.Type) -> bytes:
    """A mask over the type's bytes: 0xFF for part of a value, 0 for padding. A union is taken to
    have no padding."""
    if isinstance(type, types.ArrayType):
        return value_bytes(type.element) * type.count
    if not isinstance(type, types.StructType):
        return (b"\xff" * type.stored).ljust(type.size, b"\0")
    if _is_union(type):
        return b"\xff" * type.size
    used = b""
    for offset, field in zip(type.offsets, type.fields, strict=True):
        used = used.ljust(offset, b"\0") + value_bytes(field)
    return used.ljust(type.size, b"\0")


def _is_union(type: types.StructType) -> bool:
    return type.name.lstrip('%"').startswith("union.")


def _union_tails(type: types.Type, start: int) -> Iterator[range]:
    """All but the first byte of each union within a value that lies at `start`."""
    if isinstance(type, types.ArrayType):
        inner = list(_union_tails(type.element, start))
        if not inner:
            return
        for distance in range(0, type.size, type.element.size):
            yield from (range(span.start + distance, span.stop + distance) for span in inner)
    elif isinstance(type, types.StructType) and _is_union(type):
        yield range(start + 1, start + type.size)
    elif isinstance(type, types.StructType):
        for offset, field in zip(type.offsets, type.fields, strict=True):
            yield from _union_tails(field, start + offset)


def _source_type(module: Module, type: types.Type) -> Node | None:
    """The debug info's type for a struct. clang names the IR's after its tag, or its typedef."""
    if not isinstance(type, types.StructType) or not type.name:
        return None
    qualified = type.name.strip('%"').partition(".")[2].partition(".")[0]
    named = 'name: "{}"'.format(qualified.rpartition("::")[2])
    for reference, text in module.metadata.texts.items():
        if named in text and any(tag in text for tag in (*_AGGREGATES, "DW_TAG_typedef")):
            node = module.metadata[reference]
            if debuginfo.size_of(node) == type.size:
                return node
    return None


def _declared_pointee(pointer: Value, declared: dict[Value, Node | None]) -> Node | None:
    """The source's type of a variable, or of what a pointer variable points to."""
    if pointer in declared:
        return declared[pointer]
    if not isinstance(pointer, Instruction) or pointer.op != "load":
        return None
    type = debuginfo.unqualified(declared.get(pointer.operands[0]), typedefs=True)
    is_pointer = type and type.fields.get("tag") == "DW_TAG_pointer_type"
    return type.node("baseType") if type and is_pointer else None


def _optional_within(type: Node | None, start: int) -> Iterator[range]:
    """The bytes of `CopyMasks.optional` within a value of this type that lies at `start`."""
    element, _ = debuginfo.array_shape(type)
    struct, stride = debuginfo.unqualified(element, typedefs=True), debuginfo.size_of(element)
    if not (struct and stride and struct.fields.get("tag") in _AGGREGATES):
        return
    members = struct.node("elements")
    for first in range(start, start + debuginfo.size_of(type), stride):
        if struct.fields["tag"] == "DW_TAG_union_type":
            yield range(first + 1, first + stride)
            continue
        for member in filter(None, members.nodes() if members else ()):
            offset = first + member.number("offset") // 8
            if _SPARE_NAME.fullmatch(member.string("name")):
                yield range(offset, offset + member.number("size") // 8)
            else:
                yield from _optional_within(member.node("baseType"), offset)


def _bytes_with_values(
    module: Module, copy: Instruction, size: int, by_type: bytes | None
) -> bytes | None:
    """A mask like that of `value_bytes` for the copy, or None if nothing is known of its type.

    clang's list of fields leaves out padding, but not that within an array or a 3-vector.
    `by_type`, the mask for the IR's type, supplies that.
    """
    if not copy.notes.struct_fields:
        return by_type
    items = module.metadata[copy.notes.struct_fields].items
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
    return (
        pointer.element_type
        if isinstance(pointer, Instruction) and pointer.op == "alloca"
        else None
    )
