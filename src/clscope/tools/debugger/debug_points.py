"""What a kernel needs under gdb, once it has been lowered for the CPU.

A debug point is a call of debug.c, wherever another work-item may just have run or a check may just
have failed. gdb can then be stopped at the return address, which is in the user's own frame.
"""

import ctypes

from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Function, Global, Instruction, Value, number
from clscope.compiler.ir.types import I8, I32, PTR
from clscope.compiler.targets.cpu.convention import call_runtime, read_context, worker_of
from clscope.compiler.unit import Unit
from clscope.native import functions, layout
from clscope.native.events import Kind
from clscope.tools.debugger import library

_ENDINGS = {functions.STOP.name: Kind.STOPPED, functions.TRAP.name: Kind.TRAP}
_SILENT = (
    functions.FREEZE_MEMORY,
    functions.FIND_OBJECT,
    functions.REMEMBER_OBJECT,
    functions.PRINTF,
    functions.UNINITIALIZED_STORE,
    functions.TAINT_BORN,
)
_MAY_REPORT = {each.name for each in functions.FOR_KERNELS if each not in _SILENT}


def add_debug_points(unit: Unit) -> None:
    builtins = {function for function in unit.functions if "!dbg" not in function.metadata}
    for function in unit.functions:
        if function not in builtins:
            _finish_prologue(function)
            _add_points(unit, function, builtins)
    # It has no line, so it comes before the place where gdb puts a breakpoint on the kernel.
    start = Builder(unit.module, [])
    call_runtime(start, library.ENTER)
    _show_program_variables(unit, start)
    unit.entry.blocks[0].instructions[:0] = start.out


def _finish_prologue(function: Function) -> None:
    """Has the parameters stored before the place where `step` stops in the function.

    LLVM ends the prologue at the first line of the first block, or if that has none at its very
    start. The checked copy of a struct that is passed by value ends the block before any line.
    """
    first = function.blocks[0].instructions
    lined = (each for each in function.instructions() if each.location and each.op[0] != "#")
    start = next(lined, None)
    if not start or start in first:
        return
    known: set[Value] = {*function.parameters, *(each for each in first if each.op == "alloca")}
    for block in function.blocks[1:]:
        if start in block.instructions:
            before = block.instructions[: block.instructions.index(start)]
            stores = [each for each in before if each.op == "store" and {*each.operands} <= known]
            first[-1:-1] = [Instruction("store", operands=each.operands) for each in stores]
    first[-1].location = start.location


def _add_points(unit: Unit, function: Function, builtins: set[Function]) -> None:
    for block in function.blocks:
        builder = Builder(unit.module, [])
        for instruction in block.instructions:
            builder.location = instruction.location
            if ending := instruction.op == "call" and _ENDINGS.get(instruction.callee.name):
                call_runtime(builder, library.ENDING, number(I32, ending), instruction.operands[-1])
            elif instruction.op == "ret" and function is unit.entry:
                for _ in range(2):  # The first call returns if gdb is to stop here.
                    call_runtime(builder, library.LEAVE)
            builder.out.append(instruction)
            if not ending and _may_report(instruction, builtins):
                call_runtime(builder, library.POINT)
                # So that the return address is on this line, and not at the start of the next.
                builder.load(I8, worker_of(function)).flags = ("volatile",)
        block.instructions = builder.out


def _may_report(call: Instruction, builtins: set[Function]) -> bool:
    return call.op == "call" and (call.callee in builtins or call.callee.name in _MAY_REPORT)


def _show_program_variables(unit: Unit, start: Builder) -> None:
    """Lets gdb print program-scope variables.

    They live in another library, so their debug info goes on a pointer to each.
    """
    for root, variable in unit.objects.items():
        if variable.kind != "program" or not isinstance(root, Global) or not root.metadata:
            continue
        pointer = Global(f"{root.name}.address", PTR)
        described = unit.module.metadata[root.metadata["!dbg"]]
        described.update(expr="!DIExpression(DW_OP_deref)")
        pointer.metadata, root.metadata = root.metadata, {}
        objects = read_context(start, worker_of(unit.entry), "objects")
        base = variable.id * ctypes.sizeof(layout.Object) + layout.Object.base.offset
        start.store(start.load(PTR, start.offset(objects, base), 8), pointer, 8)
