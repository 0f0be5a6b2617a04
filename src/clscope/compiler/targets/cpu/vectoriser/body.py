"""The body of a loop over work-items, copied into a function of its own and brought to few forms.

The kernel itself changes only once all steps have succeeded. Values from outside the loop stay
operands of the copy, and are the same for all its work-items.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import reachable
from clscope.compiler.ir.editing import clone, rewrite
from clscope.compiler.ir.model import Argument, Block, Function, Instruction, Module, Value
from clscope.compiler.ir.types import I64, VOID
from clscope.compiler.passes.inline import inline_into
from clscope.compiler.targets.cpu import convention
from clscope.compiler.targets.cpu.work_item_loops import ItemLoop
from clscope.compiler.unit import callees_first
from clscope.native import functions as runtime
from clscope.native.prototypes import Effects

_MOST_INSTRUCTIONS = 3000
"""LLVM takes seconds over the vector code for a larger body."""
_LARGEST_INLINED = 4 * _MOST_INSTRUCTIONS
"""Most instructions of a builtin disappear once its variables are promoted."""
_CALLABLE = {
    each.name for each in runtime.FOR_KERNELS if each.effects in (Effects.REPORTS, Effects.WARNS)
} | {runtime.FREEZE_MEMORY.name, runtime.STOP.name}
"""They keep nothing that another work-item could disturb, so lanes may take turns to call them."""


class NotVectorisable(Exception):
    """The loop is left to LLVM. The argument says why, in words for `clscope compile`."""


@dataclass
class Body:
    """In it, a call of the runtime is a `runtime`, a `memset` a `fill`, a `memmove` a `copy`, and
    an update of a group's tally a `claim`, so that no pass takes them for pure."""

    module: Module
    function: Function
    x: Value
    """The local id in the first dimension, which is the loop's counter."""
    lane: Value = field(default_factory=lambda: Argument(I64, "lane"))
    own_accesses: set[Instruction] = field(default_factory=set)
    """Those to private arrays, in which each lane has bytes of its own: see `privates.py`."""


def blocks_of(loop: ItemLoop) -> set[Block]:
    """With those that end the launch."""
    return reachable([loop.header], lambda block: () if block is loop.latch else block.successors)


def require_short(blocks: Iterable[Block]) -> None:
    if sum(len(block.instructions) for block in blocks) > _MOST_INSTRUCTIONS:
        raise NotVectorisable("it is too long")


def copy_body(module: Module, kernel: Function, loop: ItemLoop, users: set[Function]) -> Body:
    """`users` are the functions of the user's that have stayed calls."""
    inside, x = blocks_of(loop), next(loop.header.phis())
    require_short(inside)
    copies = clone([block for block in kernel.blocks if block in inside], {})
    first, entry = copies[loop.header], Block()
    function = Function("body", VOID, ())
    function.blocks = [entry, *copies.values()]
    function.replace({first.instructions.pop(0): x})
    Builder(module, entry.instructions).jump(first)
    copies[loop.latch].instructions[-1] = Instruction("ret")

    if not users.isdisjoint(function.callees()):
        raise NotVectorisable("it calls a function that is not inlined")
    sizes = {f: len(f.instructions()) for f in callees_first(function) if _is_inlined(f)}
    while inline_into(function, sizes, _LARGEST_INLINED):
        pass
    for block in function.blocks:
        if block.last.op != "unreachable":
            for instruction in block.instructions:
                _require_supported(instruction)
    rewrite(module, function, _with_effects_named)
    return Body(module, function, x)


def _is_inlined(function: Function) -> bool:
    return function.defined and "cold" not in function.attributes


def _require_supported(instruction: Instruction) -> None:
    op = instruction.op
    if op in ("load", "store") and instruction.flags and not convention.is_stop_poll(instruction):
        raise NotVectorisable("it has a volatile or atomic access")
    if op in ("cmpxchg", "fence"):
        raise NotVectorisable("it has a compare-exchange or a fence")
    if op == "call":
        name = instruction.callee.name
        if _is_inlined(instruction.callee):
            raise NotVectorisable("its builtins are too large")
        if name.startswith("cs_") and name not in _CALLABLE:
            raise NotVectorisable("it has a check or a call that needs one work-item at a time")


def _with_effects_named(builder: Builder, instruction: Instruction) -> Value | None:
    operands = instruction.operands
    if instruction.op == "call":
        name = instruction.callee.name
        if name.startswith("llvm.lifetime."):
            return None
        if name.startswith("llvm.expect."):
            return operands[0]
        if name.startswith("llvm.memset."):
            return builder.fill_bytes(*operands[:3])
        if name.startswith(("llvm.memmove.", "llvm.memcpy.")):
            return builder.copy_bytes(*operands[:3])
        if name.startswith("cs_"):
            instruction.op = "runtime"
        elif instruction.type is VOID:
            raise NotVectorisable(f"it calls {name}")
    elif instruction.notes.tally == "update":
        total, variable = operands
        assert isinstance(total, Instruction) and isinstance(total.type, types.IntegerType)
        if total.op != "load":  # Otherwise the amount is 0.
            builder.emit("claim", VOID, (variable, total.operands[1]), total.op)
        return None
    return instruction
