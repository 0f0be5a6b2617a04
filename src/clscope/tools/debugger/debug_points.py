"""What a kernel needs under gdb, once its checks are in.

It calls the runtime's debug.c wherever another work-item may just have run or a check may just
have failed. gdb can then be stopped at the return address, which is in the user's own frame.
"""

from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Function, Global, Instruction, number
from clscope.compiler.ir.types import I8, I32, PTR, VOID
from clscope.compiler.unit import Unit
from clscope.native import layout

_ATTRIBUTES = ("nounwind", "nonlazybind")
_HIDDEN_PARAMETERS = 4
_ENDINGS = {"cs_stop": layout.Kind.STOPPED, "cs_trap": layout.Kind.TRAP}
_QUIET = ("cs_touch", "cs_lookup", "cs_stray", "cs_printf", "cs_unset_store")


def add_debug_points(unit: Unit) -> None:
    builtins = {function for function in unit.functions if "!dbg" not in function.metadata}
    for function in unit.functions:
        if function not in builtins:
            _add_points(unit, function, builtins)
    # It has no line, so it comes before the place where gdb puts a breakpoint on the kernel.
    start = Builder(unit.module, [])
    start.external("cs_debug_enter", VOID, attributes=_ATTRIBUTES)
    _show_program_variables(unit, start)
    unit.entry.blocks[0].instructions[:0] = start.out


def _add_points(unit: Unit, function: Function, builtins: set[Function]) -> None:
    worker = function.parameters[0 if function is unit.entry else -_HIDDEN_PARAMETERS]
    for block in function.blocks:
        builder = Builder(unit.module, [])
        for instruction in block.instructions:
            builder.location = instruction.location
            callee = instruction.detail.name if instruction.op == "call" else ""
            if callee in _ENDINGS:
                kind, site = number(I32, _ENDINGS[callee]), instruction.operands[-1]
                builder.external("cs_debug_ending", VOID, kind, site, attributes=_ATTRIBUTES)
            elif instruction.op == "ret" and function is unit.entry:
                for _ in range(2):  # The first call returns if gdb is to stop here.
                    builder.external("cs_debug_leave", VOID, attributes=_ATTRIBUTES)
            builder.out.append(instruction)
            if callee and callee not in _ENDINGS and _may_report(instruction, builtins):
                builder.external("cs_debug_point", VOID, attributes=_ATTRIBUTES)
                # So that the return address is on this line, and not at the start of the next.
                builder.load(I8, worker).flags = ("volatile",)
        block.instructions = builder.out


def _may_report(call: Instruction, builtins: set[Function]) -> bool:
    name = call.detail.name
    return call.detail in builtins or (name.startswith("cs_") and name not in _QUIET)


def _show_program_variables(unit: Unit, start: Builder) -> None:
    """They live in another library, so their debug info goes on a pointer to each."""
    metadata, worker = unit.module.metadata, unit.entry.parameters[0]
    for root, variable in unit.objects.items():
        if variable.kind != "program" or not isinstance(root, Global) or not root.metadata:
            continue
        pointer = Global(f"{root.name}.address", PTR)
        described = metadata[root.metadata["!dbg"]]
        described.update(expr="!DIExpression(DW_OP_deref)")
        pointer.metadata, root.metadata = root.metadata, {}
        objects = start.load(PTR, start.offset(worker, layout.Context.objects.offset), 8)
        base = variable.id * layout.size_of(layout.Object) + layout.Object.base.offset
        start.store(start.load(PTR, start.offset(objects, base), 8), pointer, 8)
