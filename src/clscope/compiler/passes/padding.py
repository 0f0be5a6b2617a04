"""Notes which bytes of each struct copy hold values, since unset padding is no fault."""

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Function, Global, Instruction, Integer, Module, Value
from clscope.compiler.operations import address_steps

_LARGEST = 1 << 16


def mark_padding(module: Module, function: Function) -> None:
    for copy in function.instructions():
        if (
            copy.op == "copy"
            and isinstance(size := copy.operands[2], Integer)
            and 0 < size.value <= _LARGEST
        ):
            copy.detail = _used_bytes(module, copy, size.value)


def _used_bytes(module: Module, copy: Instruction, size: int) -> bytes | None:
    """clang's list of fields leaves out padding, but not that within an array or a 3-vector."""
    known = [type for type in map(_pointee, copy.operands[:2]) if type and type.size == size]
    by_type = value_bytes(known[0]) if known else None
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
