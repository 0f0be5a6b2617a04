"""Restores the alignment that an access through a cast pointer needs.

For `*(float4 *)&tile[1]`, clang gives the alignment that it knows `tile[1]` to have. A GPU's
compiler need not, so the check must ask for that of a `float4`.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Function, Global, Instruction, Module, Value


def require_natural_alignment(module: Module, function: Function) -> None:
    for access in function.instructions():
        if access.op in ("load", "store") and _is_in_plain_variable(access.operands[-1]):
            type = (access if access.op == "load" else access.operands[0]).type
            access.align = max(access.align, type.align)


def _is_in_plain_variable(pointer: Value) -> bool:
    """Whether the pointer is, by address arithmetic alone, into a variable that has no struct.

    A struct may be packed, and then its members need less than their natural alignment.
    """
    while isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        if not _is_plain(pointer.element_type):
            return False
        pointer = pointer.operands[0]
    if isinstance(pointer, Global):
        return _is_plain(pointer.content)
    return (
        isinstance(pointer, Instruction)
        and pointer.op == "alloca"
        and _is_plain(pointer.element_type)
    )


def _is_plain(type: types.Type) -> bool:
    while isinstance(type, types.ArrayType):
        type = type.element
    return not isinstance(type, types.StructType)
