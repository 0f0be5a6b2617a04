"""Keeps a trial's count of claims, and whether a check has failed, out of memory.

Each function has a variable for each, which LLVM holds in a register and can sum across vector
lanes. They are added to the worker's own before anything that may take long or may not return, so
the runtime can judge a launch while it runs.
"""

from clscope.compiler.ir import editing
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Function, Instruction, Module, Value, zero
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.types import I32, I64, Type
from clscope.compiler.targets.cpu import convention
from clscope.native import functions as runtime
from clscope.native import layout
from clscope.native.prototypes import Effects

_FIELDS: dict[str, tuple[Type, Op]] = {"claims": (I64, "add"), "failures": (I32, "or")}
"""Of `layout.Context`: the type of each, and how two of its values are combined."""
_LEAVING = {
    each.name
    for each in runtime.FOR_KERNELS
    if each.effects in (Effects.SWITCHES, Effects.ENDS) and each is not runtime.PASS_BARRIER
}


def update_tally(builder: Builder, variable: Value, op: Op, amount: Value) -> None:
    store = builder.store(builder.binary(op, builder.load(amount.type, variable), amount), variable)
    store.notes = store.notes._replace(tally="update")


class Counters:
    """Those of one function."""

    def __init__(self, prologue: Builder) -> None:
        self._prologue = prologue
        self._variables: dict[str, Value] = {}

    def add(self, builder: Builder, field: str, amount: Value) -> None:
        type, op = _FIELDS[field]
        if field not in self._variables:
            self._variables[field] = self._prologue.alloca(type)
            self._prologue.store(zero(type), self._variables[field])
        update_tally(builder, self._variables[field], op, amount)

    def add_flushes(self, module: Module, function: Function) -> None:
        """Call it once the function has its loops over work-items."""

        def rule(builder: Builder, instruction: Instruction) -> Value:
            if _may_leave(instruction):
                for field, variable in self._variables.items():
                    type, op = _FIELDS[field]
                    distance = getattr(layout.Context, field).offset
                    total = builder.offset(convention.worker_of(function), distance)
                    old, new = builder.load(type, total, type.size), builder.load(type, variable)
                    handed_on = builder.store(builder.binary(op, old, new), total, type.size)
                    for store in handed_on, builder.store(zero(type), variable):
                        store.notes = store.notes._replace(tally="flush")
            return instruction

        if self._variables:
            editing.rewrite(module, function, rule)


def _may_leave(instruction: Instruction) -> bool:
    if instruction.op == "call":
        return instruction.callee.defined or instruction.callee.name in _LEAVING
    return instruction.op == "ret" or convention.is_stop_poll(instruction)
