"""Turns the probes of an instrumented kernel into code.

Until here they are calls of declared functions, which the passes carry along like pure builtins.
"""

from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Function, Instruction, Integer, Module, Value, zero
from clscope.compiler.ir.types import I64, PTR, VOID
from clscope.compiler.unit import Unit
from clscope.native import layout
from clscope.tools.profiler.tally.tables import COUNT, PROBES

_MOST_IN_REGISTERS = 48
_NOTES = ("nounwind", "willreturn", "nonlazybind", "memory(inaccessiblemem: readwrite)")


def lower_probes(unit: Unit) -> None:
    for name in PROBES:
        unit.module.functions.pop(name, None)
    for function in unit.functions:
        _lower(unit.module, function, function is unit.entry)


def _lower(module: Module, function: Function, is_entry: bool) -> None:
    """A small kernel counts in variables, so that LLVM can vectorise its loops or sum them up."""
    worker = [parameter for parameter in function.parameters if parameter.name == "worker"][-1]
    start = Builder(module, [])
    tally = start.load(PTR, start.offset(worker, layout.Context.tally.offset), 8)
    counters = {_counter(i) for i in function.instructions() if _probe(i) == COUNT}
    variables: dict[int, Value] = {}
    if is_entry and len(counters) <= _MOST_IN_REGISTERS:
        for counter in sorted(counters):
            variables[counter] = start.alloca(I64)
            start.store(zero(I64), variables[counter], 8)

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == "ret":
            for counter, variable in variables.items():
                _add(builder, builder.offset(tally, 8 * counter), builder.load(I64, variable, 8))
        name = _probe(instruction)
        if name == COUNT:
            counter = _counter(instruction)
            place = variables.get(counter) or builder.offset(tally, 8 * counter)
            _add(builder, place, instruction.operands[1])
        elif name:
            builder.external(name, VOID, worker, *instruction.operands, attributes=_NOTES)
        return None if name else instruction

    rewrite(module, function, rule)
    function.blocks[0].instructions[:0] = start.out


def _probe(instruction: Instruction) -> str:
    name = instruction.detail.name if instruction.op == "call" else ""
    return name if name in PROBES else ""


def _counter(count: Instruction) -> int:
    counter = count.operands[0]
    assert isinstance(counter, Integer)
    return counter.value


def _add(builder: Builder, place: Value, step: Value) -> None:
    builder.store(builder.binary("add", builder.load(I64, place, 8), step), place, 8)
