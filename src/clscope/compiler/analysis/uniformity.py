"""Divergence analysis: which values are uniform in a work-group, and which code it runs together.

Variation starts at the work-item ids, and at whatever else may differ between work-items. It
spreads to the users of a value, and from a branch to the phis that depend on its direction.
"""

from collections.abc import Callable, Container

from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Block, Function, Instruction, Value
from clscope.compiler.ir.operations import DIVISIONS, Id, is_pure


class Uniformity:
    def __init__(
        self,
        function: Function,
        flow: ControlFlow,
        is_invariant: Callable[[Value], bool],
        assumed: Container[Value] = (),
    ) -> None:
        """`is_invariant` says whether a pointer leads only to memory that no work-item changes.
        The values in `assumed` are taken to be uniform, whatever their operands are."""
        self.varying: set[Value] = set()
        """The instructions whose result, or direction, may differ between work-items of a group."""
        self.divergent_blocks: set[Block] = set()
        """The blocks that some work-items may run without the others."""
        uses = users(function)
        pending = [i for i in flow.block_of if _is_source_of_divergence(i, is_invariant)]
        while pending:
            instruction = pending.pop()
            is_settled = instruction in self.varying or instruction in assumed
            if is_settled or instruction not in flow.block_of:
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


def _is_source_of_divergence(
    instruction: Instruction, is_invariant: Callable[[Value], bool]
) -> bool:
    """Whether the instruction may vary even if all its operands are uniform."""
    op = instruction.op
    if op == "id":
        return instruction.detail_as(Id).varies_in_group
    if op == "load":
        return bool(instruction.flags) or not is_invariant(instruction.operands[0])
    follows_operands = op in (
        "phi",
        "br",
        "switch",
        "subscript",
        "uninitialized",
        "image_field",
        *DIVISIONS,
    )
    return not (follows_operands or is_pure(instruction))
