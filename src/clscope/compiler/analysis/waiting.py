"""Loops that may run long: they must notice a request to stop, and some must let others run."""

from collections.abc import Iterator, Mapping

from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import Flow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.operations import MEETINGS, is_pure
from clscope.compiler.unit import Unit

_LARGEST_IDLE_LOOP = 40
_MOST_UNWATCHED = 1 << 16
"""The iterations that a nest of loops may make without looking whether to stop."""


def calling(unit: Unit, direct: set[Instruction]) -> set[Value]:
    """The instructions, and with them the functions that reach one and the calls of those."""
    found: set[Value] = set(direct)
    for function in unit.functions:
        instructions = function.instructions()
        found.update(i for i in instructions if i.op == "call" and i.detail in found)
        if not found.isdisjoint(instructions):
            found.add(function)
    return found


def meetings(unit: Unit) -> set[Value]:
    return calling(unit, {i for f in unit.functions for i in f.instructions() if i.op in MEETINGS})


def listeners(unit: Unit) -> set[Value]:
    """What can see a write that another work-item makes meanwhile."""
    direct = set()
    for function in unit.functions:
        instructions = function.instructions()
        used = {value for instruction in instructions for value in instruction.operands}
        for i in instructions:
            pointer = i.operands[0].type if i.op == "load" and i.flags else None
            shared = isinstance(pointer, types.PointerType) and pointer.space != types.PRIVATE
            if i in used and (i.op == "atomic" or shared):
                direct.add(i)
    return calling(unit, direct)


def repeated_listeners(unit: Unit, listening: set[Value]) -> list[Instruction]:
    """The atomics and volatile loads among `listening` that a work-item may run many times."""
    found: list[Instruction] = []
    called_in_loop: set[Function] = set()
    for function in reversed(unit.functions):
        if function not in listening:
            continue
        flow = Flow(function)
        blocks = set(flow.order) if function in called_in_loop else _in_loops(flow)
        for instruction in function.instructions():
            if instruction in listening and flow.homes[instruction] in blocks:
                if instruction.op == "call":
                    called_in_loop.add(instruction.detail)
                else:
                    found.append(instruction)
    return found


def _in_loops(flow: Flow) -> set[Block]:
    return {block for header in flow.latches for block in flow.loops.get(header, flow.order)}


def may_claim_work(listener: Instruction) -> bool:
    """Whether it can give each work-item another answer, as a counter or a flag does."""
    return listener.op == "atomic" and listener.detail != "load"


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


def long_loops(flow: Flow, trips: Mapping[Block, int]) -> list[Block]:
    work: dict[Block, int] = {}
    for header in reversed(flow.loops):
        if header in trips:
            inner = max((work.get(block, 1) for block in flow.loops[header]), default=1)
            if inner * trips[header] <= _MOST_UNWATCHED:
                work[header] = inner * trips[header]
    return [header for header in flow.latches if header not in work]


def spinning_loops(
    function: Function, flow: Flow, listening: set[Value]
) -> Iterator[tuple[Block, bool]]:
    """The loops in which a work-item may be waiting for another, and whether each does no more."""
    for header, latches in flow.latches.items():
        body = flow.loops.get(header, flow.order)
        listens = any(i in listening for block in body for i in block.instructions)
        meets = header in flow.loops and any(
            i.op == "barrier"
            and not i.detail
            and all(flow.dominates(block, end) for end in latches)
            for block in body
            for i in block.instructions
        )
        if listens and not meets and not _is_counted(flow, header):
            yield header, sum(len(block.instructions) for block in body) <= _LARGEST_IDLE_LOOP


def _is_counted(flow: Flow, header: Block) -> bool:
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
    for counter in map(_bare, test.operands):
        if isinstance(counter, Instruction) and counter in header.phis():
            pairs = zip(counter.operands, counter.targets, strict=True)
            return all(
                _moves(_bare(value), counter, flow, body)
                for value, source in pairs
                if source in body
            )
    return False


def _moves(following: Value, counter: Value, flow: Flow, body: set[Block]) -> bool:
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
    source, step = map(_bare, following.operands)
    outside = not isinstance(step, Instruction) or step.op == "id" or flow.homes[step] not in body
    return source is counter and (isinstance(step, Integer) or outside)


def _bare(value: Value) -> Value:
    while isinstance(value, Instruction) and value.op in ("sext", "zext", "trunc", "reload"):
        value = value.operands[0]
    return value
