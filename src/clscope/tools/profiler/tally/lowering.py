"""Turns the calls that count into additions, once the kernel has been lowered for the CPU."""

from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Function, Instruction, Integer, Module, Value, zero
from clscope.compiler.ir.types import I64
from clscope.compiler.targets.cpu import convention
from clscope.compiler.targets.cpu.counters import update_tally
from clscope.compiler.unit import Unit
from clscope.tools.profiler.tally.tables import COUNT

_MOST_IN_REGISTERS = 48
"""A kernel with up to this many counters keeps them in variables until it returns."""


def lower_counters(unit: Unit) -> None:
    if unit.module.functions.pop(COUNT, None):
        for function in unit.functions:
            _lower(unit.module, function, function is unit.entry)


def _lower(module: Module, function: Function, is_entry: bool) -> None:
    """A small kernel counts in variables, which LLVM can keep in registers or sum up."""
    start = Builder(module, [])
    tally = convention.read_context(start, convention.worker_of(function), "tool_data")
    counters = {_counter(i) for i in function.instructions() if _is_count(i)}
    variables: dict[int, Value] = {}
    if is_entry and len(counters) <= _MOST_IN_REGISTERS:
        for counter in sorted(counters):
            variables[counter] = start.alloca(I64)
            start.store(zero(I64), variables[counter], 8)

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == "ret":
            for counter, variable in variables.items():
                _add(builder, builder.offset(tally, 8 * counter), builder.load(I64, variable, 8))
        if not _is_count(instruction):
            return instruction
        counter = _counter(instruction)
        place = variables.get(counter) or builder.offset(tally, 8 * counter)
        update_tally(builder, place, "add", instruction.operands[1])
        return None

    rewrite(module, function, rule)
    function.blocks[0].instructions[:0] = start.out


def _is_count(instruction: Instruction) -> bool:
    return instruction.op == "call" and instruction.callee.name == COUNT


def _counter(count: Instruction) -> int:
    counter = count.operands[0]
    assert isinstance(counter, Integer)
    return counter.value


def _add(builder: Builder, place: Value, step: Value) -> None:
    builder.store(builder.binary("add", builder.load(I64, place, 8), step), place, 8)
