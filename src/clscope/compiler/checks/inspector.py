"""Cuts a kernel down to its inspector: see `analysis.inspection`."""

from clscope.compiler.analysis.inspection import Inspection
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Instruction, zero
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.passes.normalize import remove_unreachable
from clscope.compiler.unit import Unit, callees_first


def keep_inspector(unit: Unit, inspection: Inspection) -> None:
    flow, needed = ControlFlow(unit.entry), inspection.needed
    for access in inspection.only_marked:
        pointers = [each.pointer for each in memory_accesses(access)]
        access.operands = [
            zero(value.type) if isinstance(value, Instruction) and value not in pointers else value
            for value in access.operands
        ]
    for block in flow.order:
        branch = block.last
        if len(branch.targets) > 1 and branch not in needed:
            join = flow.post_dominator_of(block)
            assert join
            branch = Instruction("br", location=branch.location, targets=[join])
        block.instructions = [*(i for i in block.instructions[:-1] if i in needed), branch]
    remove_unreachable(unit.entry)
    unit.functions = callees_first(unit.entry)
