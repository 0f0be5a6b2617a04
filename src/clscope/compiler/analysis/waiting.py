"""Finds where work-items may wait for each other, and the loops that may run long."""

from collections.abc import Container, Iterator, Mapping

from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.ir.operations import CONVERGENT, Scope, is_pure
from clscope.compiler.unit import Unit

_LARGEST_IDLE_LOOP = 40
"""In instructions. A spin loop up to this size is taken to do nothing but wait."""
_MOST_UNPOLLED = 1 << 16
"""The iterations that a nest of loops may make without polling the flag that stops a launch."""


def _with_callers(unit: Unit, direct: set[Instruction]) -> set[Value]:
    """The instructions, the functions that reach one of them, and the calls of those functions."""
    found: set[Value] = set(direct)
    for function in unit.functions:
        instructions = function.instructions()
        found.update(i for i in instructions if i.op == "call" and i.callee in found)
        if not found.isdisjoint(instructions):
            found.add(function)
    return found


def convergent(unit: Unit) -> set[Value]:
    """The convergent operations, with the functions and calls that lead to them."""
    direct = {i for f in unit.functions for i in f.instructions() if i.op in CONVERGENT}
    return _with_callers(unit, direct)


def stepped(unit: Unit, conflicting: set[Instruction], polling: set[Value]) -> set[Value]:
    """The accesses whose order among the lanes of a warp can show, with the functions and calls
    that lead to them. `conflicting` are those that may race.

    Atomics do not race with each other, but once a result is used their order shows too.
    """
    atomics = {i for f in unit.functions for i in f.instructions() if i.op == "atomic"}
    direct = {access for access in conflicting if access.op not in CONVERGENT}
    return _with_callers(unit, direct if polling.isdisjoint(atomics) else direct | atomics)


def polling_reads(unit: Unit, ignored: Container[Instruction] = ()) -> set[Value]:
    """The atomics and volatile loads whose result is used, with the functions and calls that lead
    to them. Through these, a work-item can see what another writes meanwhile."""
    direct = set()
    for function in unit.functions:
        instructions = function.instructions()
        used = {value for instruction in instructions for value in instruction.operands}
        direct |= {i for i in instructions if i in used and _may_see_other_writes(i)}
    return _with_callers(unit, {each for each in direct if each not in ignored})


def _may_see_other_writes(instruction: Instruction) -> bool:
    if instruction.op == "load" and instruction.flags:
        return types.space_of(instruction.operands[0].type) != types.PRIVATE
    return instruction.op == "atomic"


def repeated_reads(unit: Unit, polling: set[Value], retrying: set[Block]) -> list[Instruction]:
    """The atomics and volatile loads among `polling` that a work-item may run many times. The loops
    with the headers in `retrying` do not count."""
    found: list[Instruction] = []
    called_in_loop: set[Function] = set()
    for function in reversed(unit.functions):
        if function not in polling:
            continue
        flow = ControlFlow(function)
        blocks = set(flow.order) if function in called_in_loop else _in_loops(flow, retrying)
        for instruction in function.instructions():
            if instruction in polling and flow.block_of[instruction] in blocks:
                if instruction.op == "call":
                    called_in_loop.add(instruction.callee)
                else:
                    found.append(instruction)
    return found


def _in_loops(flow: ControlFlow, ignored: set[Block]) -> set[Block]:
    headers = flow.latches.keys() - ignored
    return {block for header in headers for block in flow.loops.get(header, flow.order)}


def may_claim_work(read: Instruction) -> bool:
    """Whether it can give each work-item another answer, as a counter or a flag does."""
    return read.op == "atomic" and read.detail != "load"


def decides_a_branch(function: Function, values: list[Instruction]) -> bool:
    """Whether one of the values, or what is computed from it, may decide a branch."""
    uses = users(function)
    pending, seen = list(values), set(values)
    while pending:
        value = pending.pop()
        if value.op in ("br", "switch"):
            return True
        followers = [
            user
            for user in uses.get(value, ())
            if user not in seen and (user.op in ("br", "switch", "phi") or is_pure(user))
        ]
        seen.update(followers)
        pending += followers
    return False


def long_loops(flow: ControlFlow, trips: Mapping[Block, int]) -> list[Block]:
    """The headers of the loops that are not proven to end soon."""
    work: dict[Block, int] = {}
    for header in reversed(flow.loops):
        if header in trips:
            inner = max((work.get(block, 1) for block in flow.loops[header]), default=1)
            if inner * trips[header] <= _MOST_UNPOLLED:
                work[header] = inner * trips[header]
    return [header for header in flow.latches if header not in work]


def spinning_loops(
    function: Function, flow: ControlFlow, polling: set[Value]
) -> Iterator[tuple[Block, bool]]:
    """The header of each loop in which a work-item may be waiting for another, and whether the loop
    is small enough to be doing nothing else."""
    for header, latches in flow.latches.items():
        body = flow.loops.get(header, flow.order)
        polls = [i for block in body for i in block.instructions if i in polling]
        has_barrier = header in flow.loops and any(
            i.op == "barrier"
            and i.detail is Scope.WORK_GROUP
            and all(flow.dominates(block, end) for end in latches)
            for block in body
            for i in block.instructions
        )
        moves_on = all(_is_probe(read, flow, header) for read in polls)
        if not (moves_on or has_barrier or _is_counted(flow, header)):
            yield header, sum(len(block.instructions) for block in body) <= _LARGEST_IDLE_LOOP


def _is_probe(read: Instruction, flow: ControlFlow, header: Block) -> bool:
    """Whether it tries to take another element in each iteration, as an insertion into a hash table
    does. That looks for a free place, and waits for nobody."""
    if not read.is_compare_exchange or header not in flow.loops:
        return False
    address = read.operands[0]
    if not isinstance(address, Instruction) or address.op != "getelementptr":
        return False
    body = flow.loops[header]
    return any(
        isinstance(slot, Instruction)
        and slot in header.phis()
        and all(
            _is_next_count(_unwrapped(value), slot, flow, body)
            for value, source in zip(slot.operands, slot.targets, strict=True)
            if source in body
        )
        for slot in map(_unwrapped, address.operands[1:])
    )


def _unwrapped(index: Value) -> Value:
    """The index before it is reduced to the size of its table."""
    index = _without_casts(index)
    if isinstance(index, Instruction) and index.op in ("and", "urem", "srem"):
        return _without_casts(index.operands[0])
    return index


def _is_counted(flow: ControlFlow, header: Block) -> bool:
    """Whether the header leaves the loop by comparing a counter that moves in each iteration."""
    body, branch = flow.loops.get(header), header.last
    test = branch.operands[0] if branch.op == "br" and branch.operands else None
    if (
        not body
        or not isinstance(test, Instruction)
        or test.op != "icmp"
        or body.issuperset(branch.targets)
    ):
        return False
    for counter in map(_without_casts, test.operands):
        if isinstance(counter, Instruction) and counter in header.phis():
            pairs = zip(counter.operands, counter.targets, strict=True)
            return all(
                _is_next_count(_without_casts(value), counter, flow, body)
                for value, source in pairs
                if source in body
            )
    return False


def _is_next_count(following: Value, counter: Value, flow: ControlFlow, body: set[Block]) -> bool:
    """Whether `following` is the counter, changed by a step that is the same in each iteration."""
    if not isinstance(following, Instruction) or following.op not in (
        "add",
        "sub",
        "shl",
        "lshr",
        "ashr",
        "sdiv",
        "udiv",
    ):
        return False
    source, step = map(_without_casts, following.operands)
    outside = (
        not isinstance(step, Instruction) or step.op == "id" or flow.block_of[step] not in body
    )
    return source is counter and (isinstance(step, Integer) or outside)


def _without_casts(value: Value) -> Value:
    while isinstance(value, Instruction) and value.op in ("sext", "zext", "trunc", "reload"):
        value = value.operands[0]
    return value
