"""Adds the points at which a work-item polls for a request to stop, or yields to others.

A GPU runs work-items side by side. Here they share a thread, so one that waits for another in a
loop must yield, and one that takes work from a queue must leave some for the others.
"""

from clscope.compiler.analysis import waiting
from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import count_iterations, rename_predecessor, rewrite
from clscope.compiler.ir.model import Block, Function, Instruction, Value, number, zero
from clscope.compiler.ir.opcodes import LLVM_OPS_BY_NAME
from clscope.compiler.ir.types import I1, I32, I64
from clscope.compiler.tables import Site
from clscope.compiler.targets.cpu.regions import Boundary, Regions
from clscope.native import functions as runtime

_SPINS_BEFORE_YIELDING = 64


def add_scheduling_points(facts: Facts, function: Function, regions: Regions | None) -> None:
    flow = ControlFlow(function)
    polled = []
    for header in waiting.long_loops(flow, facts.proofs.trips):
        if boundary := regions and _boundary_in_each_iteration(flow, header, regions):
            boundary.polls = True  # A poll there is outside the loop over work-items.
        else:
            polled.append(header)
    if facts.work_claims or facts.spin_loops:
        _yield_after_reads(facts, function)
    _poll_in_loops(facts, function, flow, polled)


def _boundary_in_each_iteration(
    flow: ControlFlow, header: Block, regions: Regions
) -> Boundary | None:
    for block in sorted(flow.loops.get(header, ()), key=flow.rank.__getitem__):
        boundary = regions.boundaries.get(block.last)
        if boundary and all(flow.dominates(block, latch) for latch in flow.latches[header]):
            return boundary
    return None


def _loop_site(builder: Builder) -> Value:
    return builder.emit("site", I64, (), Site("loop"))


def _poll_in_loops(
    facts: Facts, function: Function, flow: ControlFlow, headers: list[Block]
) -> None:
    """Makes each iteration of these loops poll the stop flag. A spin loop also yields at times."""
    pieces: dict[Block, list[Block]] = {}
    for header in headers:
        phis = list(header.phis())
        rest = header.instructions[len(phis) :]
        header.instructions = phis
        builder = BlockBuilder(facts.unit.module)
        builder.enter(header)
        spins = count_iterations(builder, flow, header) if header in facts.spin_loops else None
        builder.location = next((i.location for i in (rest[-1], *rest) if i.location), None)
        site = _loop_site(builder)
        with builder.when(builder.emit("stop_requested", I1)):
            builder.runtime(runtime.STOP, site)
            builder.emit("unreachable")
        if spins:
            phase = builder.binary("urem", spins, _SPINS_BEFORE_YIELDING)
            with builder.when(builder.compare("eq", phase, _SPINS_BEFORE_YIELDING - 1)):
                builder.runtime(runtime.YIELD, site, number(I32, facts.spin_loops[header]))
        builder.out += rest
        pieces[header] = builder.blocks
    for header, blocks in pieces.items():
        rename_predecessor(blocks[-1].successors, header, blocks[-1])
    function.blocks = [piece for block in function.blocks for piece in pieces.get(block, [block])]


def _yield_after_reads(facts: Facts, function: Function) -> None:
    """After each of `Facts.repeated_reads`, calls the runtime, which may let others run."""
    reads, claims = set(facts.repeated_reads), set(facts.work_claims)

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction not in reads:
            return instruction
        builder.out.append(instruction)
        claimed = _changed_memory(builder, instruction) if instruction in claims else zero(I1)
        builder.runtime(runtime.GIVE_WAY, _loop_site(builder), builder.resize(claimed, I32))
        return None

    rewrite(facts.unit.module, function, rule)


def _changed_memory(builder: Builder, atomic: Instruction) -> Value:
    """Whether the atomic has changed its variable, as one that claims a piece of work does."""
    operation, bits = atomic.operation, types.integer(atomic.type.bits)
    old, given = (builder.reinterpret(value, bits) for value in (atomic, atomic.operands[2]))
    if operation == "cmpxchg":
        return builder.compare("eq", old, given)
    if operation == "xchg":
        return builder.compare("ne", old, given)
    if operation in ("add", "sub", "and", "or", "xor"):
        return builder.compare("ne", old, builder.binary(LLVM_OPS_BY_NAME[operation], old, given))
    return number(I1, 1)
