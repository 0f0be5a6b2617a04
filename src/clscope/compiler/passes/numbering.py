"""Numbers the accesses to shared memory, so that two forms of a kernel can be compared."""

from clscope.compiler.ir import types
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.unit import Unit


def number_accesses(unit: Unit) -> None:
    """An access that is inlined keeps its number in every copy."""
    shared = (
        instruction
        for function in unit.functions
        for instruction in function.instructions()
        if any(
            types.space_of(a.pointer.type) != types.PRIVATE for a in memory_accesses(instruction)
        )
    )
    for number, access in enumerate(shared, 1):
        access.notes = access.notes._replace(access_number=number)
