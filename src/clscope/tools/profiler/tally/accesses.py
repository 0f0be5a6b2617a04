"""The memory accesses that a kernel's author would count, without those that clscope adds."""

from collections.abc import Iterator
from typing import NamedTuple

from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Value
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.unit import NULL, WILD
from clscope.native.layout import Action


class SourceAccess(NamedTuple):
    action: str
    """"load", "store" or "atomic"."""
    pointer: Value
    size: Value | None
    """None for a copy that the work-group makes together."""
    space: int
    is_certain: bool
    """Whether the pointer is sure to be in `space`. If not, it is generic, and the access is listed
    once for each space that it may be in."""

    def happens(self, builder: Builder) -> Value:
        """Emits the test of whether the pointer is in `space` at run time."""
        space = builder.emit("space_of", types.I32, [self.pointer])
        return builder.compare("eq", space, self.space)


def accesses_of(instruction: Instruction, pointers: Pointers) -> Iterator[SourceAccess]:
    if instruction.op == "wait_events":
        return
    builtin = instruction.notes.builtin
    is_explicit = not builtin or builtin.startswith(("vload", "vstore"))
    for pointer, size, bits in memory_accesses(instruction):
        action = "atomic" if bits & Action.ATOMIC else "store" if bits & Action.WRITES else "load"
        spaces = _spaces(pointer, pointers)
        for space in spaces:
            # A builtin's own variables and tables are not the kernel's.
            if space in (types.GLOBAL, types.LOCAL) or is_explicit:
                yield SourceAccess(action, pointer, size, space, len(spaces) == 1)


def _is_register(root: Value) -> bool:
    """Whether the object is a private scalar or vector, which a GPU would keep in a register."""
    aggregates = (types.ArrayType, types.StructType)
    return isinstance(root, Instruction) and not isinstance(root.element_type, aggregates)


def _spaces(pointer: Value, pointers: Pointers) -> list[int]:
    roots = pointers.targets(pointer) - {NULL, WILD}
    if roots and all(map(_is_register, roots)):
        return []
    if isinstance(pointer.type, types.PointerType) and pointer.type.space != types.GENERIC:
        return [pointer.type.space]
    return sorted({pointers.unit.variable(root).space for root in roots})
