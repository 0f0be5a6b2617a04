"""Puts off the reports about values until the work-group ends, so that LLVM can vectorise.

A call of the runtime keeps the loop over work-items from being vectorised, however seldom it is
made. A store under a condition does not. So each such call stores its arguments in a table on the
stack instead, and `cs_replay` makes the calls from that. Masked stores are slow on AMD's AVX2, so
in code that will be vectorised a work-item with nothing to report stores what was there before.

The table has rows of 32-bit words, with a column for each work-item. First comes a row for each
call, which counts how often it was reached. Then come the rows with the latest arguments.
"""

import math
from collections.abc import Container
from dataclasses import dataclass

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import (
    Aggregate,
    Function,
    Global,
    Instruction,
    Integer,
    Module,
    Value,
    number,
    zero,
)
from clscope.compiler.ir.operations import is_pure
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.targets.cpu import convention
from clscope.compiler.targets.cpu.counters import update_tally
from clscope.native import functions as runtime
from clscope.native.layout import Deferred, SiteBits

_FUNCTIONS: dict[object, Deferred] = {
    runtime.TAINT_BORN: Deferred.TAINT_BORN,
    runtime.TAINT_USED: Deferred.TAINT_USED,
    runtime.VALUE_FAULT: Deferred.VALUE_FAULT,
}
_ENDINGS = (runtime.STOP.name, runtime.TRAP.name)
_MOST_BYTES = 1 << 20
_ROW_ALIGNMENT = 64


@dataclass
class DeferredReports:
    calls: Global
    """A `layout.DeferredCall` for each."""
    count: int
    rows: Value
    is_needed: Value
    """A variable that counts what there is to report. A birth alone is nothing."""

    def add_replays(self, module: Module, function: Function) -> None:
        """Call it once the kernel has its loops over work-items."""

        def rule(builder: Builder, each: Instruction) -> Value:
            if each.op == "ret" or (each.op == "call" and each.callee.name in _ENDINGS):
                worker, is_needed = (
                    convention.worker_of(function),
                    builder.load(I32, self.is_needed),
                )
                table = self.calls, number(I32, self.count), self.rows
                convention.call_runtime(builder, runtime.REPLAY, worker, is_needed, *table)
            return each

        rewrite(module, function, rule)


def defer_reports(facts: Facts, is_vectorisable: bool) -> DeferredReports | None:
    """Leaves the calls as they are, and returns None, if the kernel is no case for vectorising."""
    unit, local_size = facts.unit, facts.variant.local_size
    if not local_size or len(unit.functions) > 1:
        return None
    instructions = unit.entry.instructions()
    calls = [i for i in instructions if i.op == "runtime" and i.detail in _FUNCTIONS]
    if not calls or any(isinstance(i.type, types.VectorType) for i in instructions):
        return None
    if any(i.detail is runtime.TAINTS_COPIED for i in instructions):  # It needs the births now.
        return None
    items, first_rows, rows = math.prod(local_size), {}, len(calls)
    for call in calls:
        first_rows[call] = rows
        rows += sum(map(_words, _arguments(call)))
    if 4 * rows * items > _MOST_BYTES:
        return None

    prologue = Builder(unit.module, [])
    table, is_needed = prologue.alloca(types.array(I32, rows * items)), prologue.alloca(I32)
    table.align = _ROW_ALIGNMENT
    prologue.fill_bytes(table, 0, number(I64, 4 * len(calls) * items))
    prologue.store(zero(I32), is_needed)
    nothing = convention.opaque_zero(prologue)
    unit.entry.blocks[0].instructions[:0] = prologue.out
    positions = {call: position for position, call in enumerate(calls)}
    conditions = _make_unconditional(unit.entry, positions) if is_vectorisable else {}

    def rule(builder: Builder, call: Instruction) -> Value | None:
        if call not in positions:
            return call
        column = builder.binary("mul", builder.resize(builder.emit("item", I32), I64), 4)

        def cell(row: int) -> Value:
            return builder.offset(builder.offset(table, 4 * row * items), column)

        def held(row: int) -> Value:
            return _of_no_object(builder.load(I32, builder.offset(cell(row), nothing), 4))

        condition, is_birth = conditions.get(call), call.detail is runtime.TAINT_BORN
        times = once = builder.resize(condition, I32) if condition else number(I32, 1)
        if condition or not is_birth:
            times = builder.binary("or" if is_birth else "add", held(positions[call]), once)
        if not is_birth:
            # LLVM would turn a flag into a phi of constants, and not know that for a reduction.
            update_tally(builder, is_needed, "add", once)
        _of_no_object(builder.store(times, cell(positions[call]), 4))
        row = first_rows[call]
        for argument in _arguments(call):
            for part in range(_words(argument)):
                word = builder.resize(builder.binary("lshr", argument, 32 * part), I32)
                word = builder.select(condition, word, held(row)) if condition else word
                _of_no_object(builder.store(word, cell(row), 4))
                row += 1
        return None

    described = _describe(unit.module, first_rows)
    rewrite(unit.module, unit.entry, rule)
    return DeferredReports(described, len(calls), table, is_needed)


def _make_unconditional(function: Function, calls: Container[Value]) -> dict[Value, Value]:
    """Moves each call that is all that a branch does ahead of it, and returns their conditions."""
    flow, conditions = ControlFlow(function), dict[Value, Value]()
    for block in flow.order:
        (*body, end), sources = block.instructions, flow.predecessors[block]
        own = [i for i in body if i in calls]
        if not own or len(sources) != 1 or not all(i in own or is_pure(i) for i in body):
            continue
        branch = sources[0].last
        if branch.op == "br" and branch.targets == [block, *end.targets] and branch.operands:
            sources[0].instructions[-1:-1], block.instructions = body, [end]
            conditions.update(dict.fromkeys(own, branch.operands[0]))
    return conditions


def _of_no_object(access: Instruction) -> Instruction:
    """Marks an access as one that no other work-item depends on: see `work_item_loops`."""
    return access.for_objects(frozenset())


def _arguments(call: Instruction) -> list[Value]:
    """Those that are not known when compiling."""
    return call.operands[1:] if call.detail is runtime.TAINT_USED else call.operands[2:]


def _words(argument: Value) -> int:
    if isinstance(argument, Instruction) and argument.op == "zext":
        return 1
    return 0 if argument is zero(I64) else 2


def _describe(module: Module, first_rows: dict[Instruction, int]) -> Global:
    fields: list[int] = []
    for call, first_row in first_rows.items():
        site, second = call.operands[:2]
        assert isinstance(site, Integer)
        constant = second.value if isinstance(second, Integer) else 0
        words = [*map(_words, _arguments(call)), 0, 0][:3]
        site_number = site.value % (1 << SiteBits.OWN)
        fields += _FUNCTIONS[call.detail], site_number, constant, first_row, *words
    table = module.globals["deferred.calls"] = Global(
        "deferred.calls", types.array(I32, len(fields))
    )
    table.linkage, table.constant = ("private", "unnamed_addr"), True
    table.initializer = Aggregate(table.content, [number(I32, field) for field in fields])
    return table
