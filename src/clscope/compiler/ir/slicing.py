"""Program slicing: the instructions of a function on which some chosen ones depend."""

from collections.abc import Callable, Iterable

from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Value


def backward_slice(
    flow: ControlFlow,
    roots: Iterable[Instruction],
    inputs: Callable[[Instruction], Iterable[Value]],
    blocks: Iterable[Block] = (),
) -> set[Instruction]:
    """The roots, their `inputs`, the branches that decide whether they run, and so on.

    The branches that decide whether the `blocks` run count as roots too.
    A branch that is not in the slice can be replaced by a jump to its block's post-dominator.
    """
    deciding, unavoidable = _control_dependences(flow)
    found: set[Instruction] = set()
    pending: list[Value] = [*roots, *unavoidable, *(i for b in blocks for i in deciding[b])]
    while pending:
        value = pending.pop()
        if not isinstance(value, Instruction) or value in found or value not in flow.block_of:
            continue
        found.add(value)
        pending += inputs(value)
        pending += deciding[flow.block_of[value]]
        if value.op == "phi":
            pending += (source.last for source in value.targets)
    return found


def _control_dependences(
    flow: ControlFlow,
) -> tuple[dict[Block, list[Instruction]], list[Instruction]]:
    """The branches that directly decide whether each block runs; and those whose ways may never
    meet again."""
    deciding: dict[Block, list[Instruction]] = {block: [] for block in flow.order}
    unavoidable = []
    for block in flow.order:
        join = flow.post_dominator_of(block)
        for successor in block.successors if len(block.successors) > 1 else ():
            runner: Block | None = successor
            while runner and runner is not join:
                deciding[runner].append(block.last)
                runner = flow.post_dominator_of(runner)
            if not runner:
                unavoidable.append(block.last)
    return deciding, unavoidable
