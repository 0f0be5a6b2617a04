"""Finds the loads of an optimised module that the source may not make.

An optimiser may load from a variable before the branch that asks for it, since that cannot fault.
Such a load may well race, and its value is then dropped. So it gets no race check.
"""

from collections.abc import Mapping

from clscope.compiler.analysis.pointers import constant_offset
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Global, Instruction, Value
from clscope.compiler.ir.operations import is_pure
from clscope.compiler.unit import Unit


def mark_speculated_loads(unit: Unit) -> None:
    for function in unit.functions if unit.is_optimised else ():
        uses = users(function)
        for block in function.blocks:
            own = set(block.instructions)
            for load in block.instructions:
                if (
                    load.op == "load"
                    and not load.flags
                    and isinstance(constant_offset(load.operands[0])[0], Global)
                    and not _is_sure_to_count(load, uses, own)
                ):
                    load.notes = load.notes._replace(is_speculated=True)


def _is_sure_to_count(
    load: Instruction, uses: Mapping[Value, list[Instruction]], block: set[Instruction]
) -> bool:
    """Whether its value is stored or passed on in its own block, whatever a condition says."""
    pending, seen = [load], {load}
    while pending:
        for user in uses.get(pending.pop(), ()):
            # A condition may be the `and` of two that the source tests one after the other.
            is_choice = user.op in ("phi", "select") or user.type.scalar.flat == "i1"
            if user in block and user not in seen and not is_choice:
                if not is_pure(user):
                    return True
                seen.add(user)
                pending.append(user)
    return False
