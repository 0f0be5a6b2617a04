"""Finds the loops that only retry a compare-exchange with a newer guess, as a sum of floats does.

    do { old = *p; } while (atomic_cmpxchg(p, old, f(old)) != old);

Such a loop goes round only when another work-item has just made progress. So unlike a lock it waits
for nobody, and need not yield.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.analysis.idioms.seeds import SeedFinder
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Integer, Value, zero
from clscope.compiler.ir.operations import CONVERGENT, READ, WRITE, calls_defined, memory_accesses
from clscope.compiler.unit import Unit

_TESTS_FOR_EQUAL = {"eq": True, "oeq": True, "ne": False, "une": False}


@dataclass
class UpdateLoops:
    headers: set[Block] = field(default_factory=set)
    contained: set[Instruction] = field(default_factory=set)
    """The instructions of those from which no value gets out, so that they hand out no work."""


def find_update_loops(
    unit: Unit, pointers: Pointers, is_invariant: Callable[[Value], bool]
) -> UpdateLoops:
    found = UpdateLoops()
    for function in unit.functions:
        if not any(each.is_compare_exchange for each in function.instructions()):
            continue
        flow = ControlFlow(function)
        seeds = SeedFinder(flow, pointers, Addresses(flow, is_invariant))
        for header, body in flow.loops.items():
            own = {i for block in body for i in block.instructions}
            if _only_retries(header, own, seeds):
                found.headers.add(header)
                if not _lets_values_out(own, flow, pointers):
                    found.contained |= own
    return found


def _only_retries(header: Block, own: set[Instruction], seeds: SeedFinder) -> bool:
    flow, body = seeds.flow, seeds.flow.loops[header]
    exchanges = [each for each in own if each.is_compare_exchange]
    if len(exchanges) != 1 or not all(_only_reads(i, seeds) for i in own if i is not exchanges[0]):
        return False
    (exchange,) = exchanges
    exits = [block for block in body if not body.issuperset(block.successors)]
    if len(exits) != 1 or exits[0].last.op != "br" or len(body & flow.latches.keys()) > 1:
        return False
    branch = exits[0].last
    is_in_each_round = all(
        flow.dominates(block, latch)
        for block in (exits[0], flow.block_of[exchange])
        for latch in flow.latches[header]
    )
    compared = _compared_for_equality(branch.operands[0], branch.targets[0] not in body)
    if not (is_in_each_round and compared):
        return False
    guess = _same_bits(exchange.operands[2])
    if compared == {exchange, guess} and _is_latest(guess, exchange, header, seeds):
        return True
    # With a union the guess lies in memory, which the search for seeds follows.
    return exchange in seeds.seeded_exchanges


def _only_reads(instruction: Instruction, seeds: SeedFinder) -> bool:
    """Whether all that it may change is the work-item's own."""
    if calls_defined(instruction) or instruction.op in CONVERGENT:
        return False
    return all(
        action == READ
        or _is_atomic_read(instruction)
        or all(isinstance(root, Instruction) for root in seeds.pointers.targets(pointer))
        for pointer, _, action in memory_accesses(instruction)
    )


def _is_atomic_read(access: Instruction) -> bool:
    """OpenCL 1.2 has no atomic load, so kernels add 0."""
    if access.op != "atomic":
        return False
    adds_nothing = access.operation in ("add", "or") and access.operands[2] is zero(access.type)
    return adds_nothing or access.operation == "load"


def _compared_for_equality(condition: Value, holds: bool) -> set[Value] | None:
    """The two values that are equal exactly if the condition `holds`, or does not."""
    if not isinstance(condition, Instruction) or not condition.operands:
        return None
    first, *rest = condition.operands
    if condition.op in ("zext", "trunc"):
        return _compared_for_equality(first, holds)
    constant = rest[0].value if rest and isinstance(rest[0], Integer) else None
    if condition.op == "xor" and condition.type.bits == 1 and constant:
        return _compared_for_equality(first, not holds)
    if condition.op not in ("icmp", "fcmp") or condition.predicate not in _TESTS_FOR_EQUAL:
        return None
    means_equal = _TESTS_FOR_EQUAL[condition.predicate] == holds
    if constant == 0:  # A test of a `bool`.
        return _compared_for_equality(first, not means_equal)
    return set(map(_same_bits, condition.operands)) if means_equal else None


def _same_bits(value: Value) -> Value:
    while isinstance(value, Instruction) and value.op in ("bitcast", "freeze"):
        value = value.operands[0]
    return value


def _is_latest(guess: Value, exchange: Instruction, header: Block, seeds: SeedFinder) -> bool:
    """Whether each retry's guess is what the last exchange found, or has been read since."""
    body, number = seeds.flow.loops[header], seeds.addresses.number
    if guess is exchange:
        return True
    if not isinstance(guess, Instruction) or seeds.flow.block_of[guess] not in body:
        return False
    if guess.op in ("load", "atomic"):
        return number(guess.operands[0]) == number(exchange.operands[0])
    if guess.op != "phi" or seeds.flow.block_of[guess] is not header:
        return False
    carried = [
        _same_bits(v) for v, b in zip(guess.operands, guess.targets, strict=True) if b in body
    ]
    return all(
        each not in list(header.phis()) and _is_latest(each, exchange, header, seeds)
        for each in carried
    )


def _lets_values_out(own: set[Instruction], flow: ControlFlow, pointers: Pointers) -> bool:
    def variables(instruction: Instruction, ignored: int) -> set[Value]:
        used = (each.pointer for each in memory_accesses(instruction) if each.action != ignored)
        return {
            root
            for each in used
            for root in pointers.targets(each)
            if isinstance(root, Instruction)
        }

    written = set[Value]().union(*(variables(each, READ) for each in own))
    if not written.isdisjoint(pointers.escaped) or not written.issubset(flow.block_of):
        return True
    return any(
        not own.isdisjoint(each.operands)
        or not written.isdisjoint(variables(each, WRITE))
        or (calls_defined(each) and any(written & pointers.targets(v) for v in each.operands))
        for each in flow.block_of
        if each not in own
    )
