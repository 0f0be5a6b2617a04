"""Folds constants, merges repeated computations and drops dead ones. No access is touched."""

from collections.abc import Callable, Iterable

from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import keep_predecessors, rename_predecessor
from clscope.compiler.ir.folding import folded
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.ir.operations import is_pure
from clscope.compiler.ir.types import VOID
from clscope.compiler.passes.address_spaces import infer_address_spaces
from clscope.compiler.passes.normalize import remove_unreachable

_REMOVABLE = frozenset({"phi", "uninitialized", "alloca", "subscript"})


def simplify(function: Function) -> None:
    _fold_all(function)
    if infer_address_spaces(function):  # Folding may have brought a cast to an access.
        _fold_all(function)
    remove_dead(function)
    _merge_blocks(function)


def simplify_lowered(function: Function) -> None:
    """For code that has no address spaces any more."""
    _fold_all(function)
    remove_dead(function)
    _merge_blocks(function)


def _fold_all(function: Function) -> None:
    while _fold(function):
        remove_unreachable(function)


def remove_dead(function: Function, everything: bool = True) -> None:
    """Without `everything`, pure instructions stay, since a debugger may step to them."""
    _keep_needed(function, lambda i: not (i.op in _REMOVABLE or (everything and is_pure(i))))


def remove_unused(function: Function) -> None:
    """For finished code, in which a call has effects unless it is of an intrinsic with a result."""

    def has_effects(each: Instruction) -> bool:
        if each.op == "call" and not each.callee.name.startswith("llvm."):
            return True
        return each.type is VOID

    _keep_needed(function, has_effects)


def _keep_needed(function: Function, is_needed: Callable[[Instruction], bool]) -> None:
    live = _with_operands(i for i in function.instructions() if is_needed(i))
    for block in function.blocks:
        block.instructions = [i for i in block.instructions if i in live]


def needed_values(function: Function) -> set[Value]:
    """Those that would be left of the debug form, were it not for the debugger."""
    dispensable = _REMOVABLE | {"spill", "reload"}
    instructions = function.instructions()
    return _with_operands(i for i in instructions if not (i.op in dispensable or is_pure(i)))


def _with_operands(roots: Iterable[Value]) -> set[Value]:
    pending = list(roots)
    live = set(pending)
    while pending:
        user = pending.pop()
        if not isinstance(user, Instruction):
            continue
        for operand in user.operands:
            if operand not in live:
                live.add(operand)
                pending.append(operand)
    return live


def _fold(function: Function) -> bool:
    """One round of constant folding and common subexpression elimination.

    Returns whether it made a branch unconditional, which may allow more.
    """
    flow = ControlFlow(function)
    replacements: dict[Value, Value] = {}
    known: dict[tuple[object, ...], tuple[Instruction, Block]] = {}
    again = False
    for block in flow.order:
        kept = []
        for instruction in block.instructions:
            instruction.operands = [replacements.get(v, v) for v in instruction.operands]
            same: Value | None = None
            if instruction.op == "phi":
                others = {value for value in instruction.operands if value is not instruction}
                same = others.pop() if len(others) == 1 else None
            elif is_pure(instruction) and not (same := folded(instruction)):
                key = (
                    instruction.op,
                    instruction.type,
                    instruction.detail,
                    instruction.flags,
                    instruction.notes.hazards,
                    *instruction.operands,
                )
                if key in known and flow.dominates(known[key][1], block):
                    same = known[key][0]
                else:
                    known[key] = instruction, block
            if same:
                replacements[instruction] = same
            else:
                kept.append(instruction)
        block.instructions = kept
        again |= _fold_branch(block)
    function.replace(replacements)
    return again


def _fold_branch(block: Block) -> bool:
    branch = block.last
    if not branch.targets or not branch.operands or not isinstance(branch.operands[0], Integer):
        return False
    if branch.op == "switch":
        return _fold_switch(block)
    taken, skipped = branch.targets if branch.operands[0].value else branch.targets[::-1]
    if taken is skipped:
        return False
    branch.operands, branch.targets = [], [taken]
    keep_predecessors(skipped, lambda source: source is not block)
    return True


def _fold_switch(block: Block) -> bool:
    """For a switch on a constant. One with several edges to the case that it takes is left alone,
    since that block's phis have an entry for each edge."""
    switch = block.last
    value, *cases = switch.operands
    taken = switch.targets[cases.index(value) + 1 if value in cases else 0]
    if switch.targets.count(taken) > 1:
        return False
    for skipped in switch.targets:
        if skipped is not taken:
            keep_predecessors(skipped, lambda source: source is not block)
    block.instructions[-1] = Instruction("br", location=switch.location, targets=[taken])
    return True


def _merge_blocks(function: Function) -> None:
    """Joins each block to its only successor, if it is that one's only predecessor."""
    flow = ControlFlow(function)
    merged: set[Block] = set()
    replacements: dict[Value, Value] = {}
    for block in flow.order:
        while block not in merged and block.last.op == "br" and len(block.successors) == 1:
            follower = block.successors[0]
            if len(flow.predecessors[follower]) > 1 or follower is block:
                break
            replacements.update((phi, phi.operands[0]) for phi in follower.phis())
            block.instructions[-1:] = [i for i in follower.instructions if i.op != "phi"]
            rename_predecessor(block.successors, follower, block)
            merged.add(follower)
    function.blocks = [block for block in flow.order if block not in merged]
    function.replace(replacements)
