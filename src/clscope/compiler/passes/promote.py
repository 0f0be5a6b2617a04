"""Turns private variables that are only loaded and stored into SSA values.

Where LLVM's mem2reg would give `undef`, this gives an `uninitialized` that names the variable. For
the debugger the variable also stays in memory: the kernel computes with that, and the checks follow
the SSA value beside it.
"""

from collections.abc import Callable

from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Function, Instruction, Value
from clscope.compiler.passes.simplify import remove_dead, simplify
from clscope.compiler.unit import Unit


def promote_variables(unit: Unit) -> None:
    for function in unit.functions:
        if unit.debug and function not in unit.builtins:
            promote(function, keep_memory=True)
            remove_dead(function, everything=False)
        else:
            promote(function, keep_memory=False)
            simplify(function)


def _uninitialized(alloca: Instruction) -> Instruction:
    return Instruction("uninitialized", alloca.element_type).for_variable(alloca.variable)


def promote(
    function: Function, keep_memory: bool, initial: Callable[[Instruction], Value] = _uninitialized
) -> None:
    """SSA construction after Cytron et al.: places phis, then renames along the dominator tree.

    With `keep_memory`, the stores and loads stay, as `spill` and `reload`. `initial` gives what a
    variable holds before its first store.
    """
    allocas = promotable(function)
    if not allocas:
        return
    flow = ControlFlow(function)
    phis = _place_phis(flow, allocas)
    replacements: dict[Value, Value] = {}
    current: dict[Value, Value] = {slot: initial(alloca) for slot, alloca in allocas.items()}
    unset = [value for value in current.values() if isinstance(value, Instruction)]
    # A dict on this stack holds the values to restore once a block's subtree is done.
    pending: list[Block | dict[Value, Value]] = [flow.order[0]]
    while pending:
        block = pending.pop()
        if isinstance(block, dict):
            current.update(block)
            continue
        changed: dict[Value, Value] = {**phis.get(block, {})}
        kept = list(phis.get(block, {}).values())
        for instruction in block.instructions:
            op = instruction.op
            slot = instruction.operands[-1] if op in ("load", "store", "declare") else instruction
            if slot not in current:
                kept.append(instruction)
                continue
            if op == "declare":
                changed[slot] = made = _uninitialized(allocas[slot])
                kept.append(made)
                continue
            if op == "store":
                changed[slot], instruction.op = instruction.operands[0], "spill"
            elif op == "load":
                value, instruction.op = changed.get(slot) or current[slot], "reload"
                instruction.operands = [value, slot]
                if not keep_memory:
                    replacements[instruction] = value
            if keep_memory:
                kept.append(instruction)
        block.instructions = kept
        pending.append({slot: current[slot] for slot in changed})
        current.update(changed)
        for successor in block.successors:
            for slot, phi in phis.get(successor, {}).items():
                phi.operands.append(current[slot])
                phi.targets.append(block)
        pending += flow.children[block]
    function.blocks[0].instructions[:0] = unset
    function.replace(replacements)


def promotable(function: Function) -> dict[Value, Instruction]:
    instructions = function.instructions()
    found: dict[Value, Instruction] = {
        i: i
        for i in instructions
        if i.op == "alloca" and not isinstance(i.element_type, types.ArrayType | types.StructType)
    }
    for user in instructions:
        for position, operand in enumerate(user.operands):
            if operand in found and not _is_plain_use(user, position, found[operand].element_type):
                del found[operand]
    return found


def _is_plain_use(user: Instruction, position: int, type: types.Type) -> bool:
    if user.op == "load":
        return is_like(user.type, type) and not user.flags
    if user.op == "store":
        return position == 1 and is_like(user.operands[0].type, type) and not user.flags
    return user.op in ("declare", "#dbg_declare")


def is_like(accessed: types.Type, held: types.Type) -> bool:
    if isinstance(accessed, types.PointerType) and isinstance(held, types.PointerType):
        return accessed.space == held.space
    return accessed.flat == held.flat


def _place_phis(
    flow: ControlFlow, allocas: dict[Value, Instruction]
) -> dict[Block, dict[Value, Instruction]]:
    """A phi in the iterated dominance frontier of each variable's stores.

    The form is semi-pruned: a variable that every block writes before it reads gets no phi.
    """
    writers: dict[Value, dict[Block, None]] = {alloca: {} for alloca in allocas}
    read_first: dict[Value, None] = {}
    for block in flow.order:
        for instruction in block.instructions:
            if (
                instruction.op in ("load", "store", "declare")
                and instruction.operands[-1] in allocas
            ):
                slot = instruction.operands[-1]
                if instruction.op != "load":
                    writers[slot][block] = None
                elif block not in writers[slot]:
                    read_first[slot] = None
    phis: dict[Block, dict[Value, Instruction]] = {}
    for slot in read_first:
        pending = list(writers[slot])
        while pending:
            for block in flow.frontiers[pending.pop()]:
                if slot not in phis.setdefault(block, {}):
                    phis[block][slot] = Instruction("phi", allocas[slot].element_type)
                    phis[block][slot].name = slot.name
                    pending.append(block)
    return phis
