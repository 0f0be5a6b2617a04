"""Which values are the same in all work-items of a group, and which code they all run together."""

from collections.abc import Callable

from clscope.compiler.ir.control_flow import Flow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Block, Function, Instruction, Value
from clscope.compiler.operations import DIVISIONS, is_pure
from clscope.compiler.passes.work_items import LOCAL_FIELDS


class Uniformity:
    def __init__(self, function: Function, flow: Flow, is_fixed: Callable[[Value], bool]) -> None:
        """`is_fixed` says whether a pointer leads only to memory that no work-item changes."""
        self.varying: set[Value] = set()
        self.divided: set[Block] = set()
        """The blocks that some work-items may run without the others."""
        uses = users(function)
        pending = [i for i in flow.homes if _starts_variation(i, is_fixed)]
        while pending:
            instruction = pending.pop()
            if instruction in self.varying or instruction not in flow.homes:
                continue
            self.varying.add(instruction)
            pending += uses.get(instruction, ())
            if instruction.op in ("br", "switch"):
                home = flow.homes[instruction]
                governed, join = flow.governed_by(home), flow.join_of(home)
                # A value made there may come from another iteration in each work-item.
                pending += [i for block in governed - self.divided for i in block.phis()]
                pending += join.phis() if join else ()
                self.divided |= governed


def _starts_variation(instruction: Instruction, is_fixed: Callable[[Value], bool]) -> bool:
    op = instruction.op
    if op == "id":
        return instruction.detail[0] in LOCAL_FIELDS
    if op == "load":
        return bool(instruction.flags) or not is_fixed(instruction.operands[0])
    followed = op in ("phi", "br", "switch", "row", "unset", "image_field", *DIVISIONS)
    return not (followed or is_pure(instruction))
