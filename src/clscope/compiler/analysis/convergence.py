"""The branches that code may assume a whole work-group to take alike.

In a valid kernel, all work-items of a group reach the same barriers. Often that cannot be proven:
the branch tests a flag in local memory, or an id against a size that happens to be a multiple of
the group's. Code that *assumes convergence* takes such a branch for uniform, and tests that it is.
If the work-items part there, the group ends at once. So no proof that rests on the assumption is
ever relied on where that is false, but the launch must then be undone and run again.
"""

from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Value
from clscope.compiler.ir.operations import CONVERGENT
from clscope.compiler.variant import Variant


def assumed_branches(flow: ControlFlow, variant: Variant) -> set[Value]:
    """Those that decide which barrier comes next, if the variant assumes convergence."""
    if not variant.assumes_convergence:
        return set()
    homes = {home for instruction, home in flow.block_of.items() if instruction.op in CONVERGENT}
    return {block.last for block in blocks_deciding(flow, homes)}


def blocks_deciding(flow: ControlFlow, blocks: set[Block]) -> list[Block]:
    """Those whose branch decides whether one of `blocks` runs."""
    return [
        block
        for block in flow.order
        if block.last.operands
        and block.successors
        and not blocks.isdisjoint(flow.control_dependent_on(block))
    ]
