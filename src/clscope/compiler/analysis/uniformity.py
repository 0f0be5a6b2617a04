"""Which values are the same in all work-items of a group, and which code they all run together."""

from collections.abc import Callable

from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Block, Function, Instruction, Value
from clscope.compiler.ir.operations import DIVISIONS, Id, is_pure


class Uniformity:
    def __init__(
        self, function: Function, flow: ControlFlow, is_invariant: Callable[[Value], bool]
    ) -> None:
        """`is_invariant` says whether a pointer leads only to memory that no work-item changes."""
        self.varying: set[Value] = set()
        self.divergent_blocks: set[Block] = set()
        """The blocks that some work-items may run without the others."""
        uses = users(function)
        pending = [i for i in flow.block_of if _starts_variation(i, is_invariant)]
        while pending:
            instruction = pending.pop()
            if instruction in self.varying or instruction not in flow.block_of:
                continue
            self.varying.add(instruction)
            pending += uses.get(instruction, ())
            if instruction.op in ("br", "switch"):
                own = flow.block_of[instruction]
                dependent, join = flow.control_dependent_on(own), flow.post_dominator_of(own)
                # A value made there may come from another iteration in each work-item.
                pending += [i for block in dependent - self.divergent_blocks for i in block.phis()]
                pending += join.phis() if join else ()
                self.divergent_blocks |= dependent


def _starts_variation(instruction: Instruction, is_invariant: Callable[[Value], bool]) -> bool:
    op = instruction.op
    if op == "id":
        return instruction.detail_as(Id).varies_in_group
    if op == "load":
        return bool(instruction.flags) or not is_invariant(instruction.operands[0])
    followed = op in (
        "phi",
        "br",
        "switch",
        "subscript",
        "uninitialized",
        "image_field",
        *DIVISIONS,
    )
    return not (followed or is_pure(instruction))
