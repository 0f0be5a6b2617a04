"""Marks the indices into rows of 2-D arrays and into arrays inside structs, to be checked.

This runs while variables are still in memory, so it sees only what is written in the access
itself: `&a[4]` alone, or `p[5]` after `p = a[0]`, is no fault.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Global, Instruction, Integer, Value, zero
from clscope.compiler.ir.operations import Subscript, address_steps
from clscope.compiler.unit import Unit

_POINTERS: dict[str, tuple[int, ...]] = {
    "load": (0,),
    "store": (1,),
    "atomic": (0,),
    "copy": (0, 1),
    "fill": (0,),
}


def mark_subscripts(unit: Unit) -> None:
    """An optimiser indexes through any type that gives the right address."""
    for function in () if unit.is_optimised else unit.functions:
        rewrite(unit.module, function, _mark)


def _mark(builder: Builder, access: Instruction) -> Value:
    for position in _POINTERS.get(access.op, ()):
        for index, length, is_member in _indices(access.operands[position]):
            pointer = access.operands[position]
            bounds = Subscript(length, is_member)
            access.operands[position] = builder.emit(
                "subscript", pointer.type, (pointer, index), bounds
            )
    return access


def _indices(pointer: Value) -> list[tuple[Value, int, bool]]:
    """The indices in an address that need a check.

    Each comes with the length of its array, and whether that array is a member of a struct.
    """
    found = []
    while isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        _, (first, *steps), _ = address_steps(pointer)
        base = pointer.operands[0]
        stays_inside = first.value is zero(first.value.type)
        if _is_whole_variable(base, pointer.element_type):
            steps = steps[1:]  # The check of the object's bounds covers it, and says it better.
        for index, _, length in steps:
            # An array of one element or none at the end of a struct stands for a longer one.
            open_ended = length is None or (length <= 1 and _is_last_field(base))
            if (
                length
                and not open_ended
                and not (isinstance(index, Integer) and 0 <= index.value < length)
            ):
                found.append((index, length, _is_struct(pointer) or _is_struct(base)))
        if not stays_inside:
            break
        pointer = base
    return found


def _is_struct(pointer: Value) -> bool:
    """Whether it is a struct variable, or an address that is computed from a struct's type."""
    if isinstance(pointer, Global):
        return isinstance(pointer.content, types.StructType)
    return isinstance(pointer, Instruction) and isinstance(pointer.detail, types.StructType)


def _is_whole_variable(base: Value, type: types.Type) -> bool:
    if not isinstance(type, types.ArrayType):
        return False
    if isinstance(base, Global):
        return base.content.size == type.size
    return (
        isinstance(base, Instruction)
        and base.op == "alloca"
        and base.element_type.size == type.size
    )


def _is_last_field(pointer: Value) -> bool:
    """Whether the address may be that of a struct's last field, not counting tail padding."""
    if not isinstance(pointer, Instruction) or not isinstance(pointer.detail, types.StructType):
        return True  # clang leaves out the address of a first field: it may be the only one.
    index, fields = pointer.operands[-1], pointer.detail.fields
    padding = [f for f in fields[-1:] if isinstance(f, types.ArrayType) and f.element is types.I8]
    return not isinstance(index, Integer) or index.value >= len(fields) - 1 - len(padding)
