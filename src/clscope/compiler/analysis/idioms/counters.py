"""Finds the code that only the last group to arrive at a counter runs.

    if (atomic_inc(counter) == get_num_groups(0) - 1) { …; *counter = 0; }

It must depend on the ticket that the atomic returned, and not on which group this is. Whether that
ticket really was the last is for the runtime to see: see checks/idioms.c.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.ir.control_flow import ControlFlow, reachable
from clscope.compiler.ir.model import Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import DIVISIONS, Id, is_pure
from clscope.compiler.ir.types import IntegerType


class Arrival(NamedTuple):
    atomic: Instruction
    guarded: set[Block]
    """The blocks that run or not according to its ticket."""
    picks_one: bool
    """Whether the ticket is tested for being one value, and not that of the first to arrive."""


def arrivals(
    flow: ControlFlow, users: dict[Value, list[Instruction]], addresses: Addresses
) -> Iterator[Arrival]:
    """One for each atomic that may count the groups that have finished."""
    atomics = [i for i in flow.block_of if _may_count(i) and i in users]
    if not atomics:
        return
    loads: dict[int, list[Instruction]] = {}
    for load in (i for i in flow.block_of if i.op == "load"):
        loads.setdefault(addresses.number(load.operands[0]), []).append(load)
    ids = [i for i in flow.block_of if i.op == "id" and _tells_the_group(i.detail_as(Id))]
    by_id = {i for i in _dependents(flow, users, addresses, {}, ids) if i.op in ("br", "switch")}
    for atomic in atomics:
        by_ticket = _dependents(flow, users, addresses, loads, [atomic])
        guarded = set[Block]().union(*(_region(flow, branch) for branch in by_ticket))
        guarded &= reachable([flow.block_of[atomic]], lambda block: block.successors)
        for branch in by_id - by_ticket:
            if flow.block_of[atomic] not in (region := _region(flow, branch)):
                guarded -= region
        yield Arrival(
            atomic, guarded, flow.block_of[atomic] not in guarded and _picks(atomic, users)
        )


def _picks(ticket: Instruction, users: dict[Value, list[Instruction]]) -> bool:
    for user in users.get(ticket, ()):
        if user.op in ("zext", "sext", "trunc", "add") and _picks(user, users):
            return True
        if user.op == "icmp" and user.predicate in ("eq", "ne"):
            return not any(isinstance(each, Integer) and not each.value for each in user.operands)
    return False


def _may_count(instruction: Instruction) -> bool:
    return (
        instruction.op == "atomic"
        and instruction.operation in ("add", "sub")
        and isinstance(instruction.type, IntegerType)
    )


def _tells_the_group(query: Id) -> bool:
    return query.field in ("group_id", "global_id")


def _region(flow: ControlFlow, instruction: Instruction) -> set[Block]:
    is_branch = instruction.op in ("br", "switch")
    return flow.control_dependent_on(flow.block_of[instruction]) if is_branch else set()


def _dependents(
    flow: ControlFlow,
    users: dict[Value, list[Instruction]],
    addresses: Addresses,
    loads: dict[int, list[Instruction]],
    starts: Sequence[Instruction],
) -> set[Instruction]:
    """The values and branches that depend on `starts`.

    With `loads`, which lists the loads of each address, they are also followed through flags: one
    work-item mostly takes the ticket, and tells its group through a variable in local memory.
    """
    found, pending = set(starts), list(starts)
    while pending:
        value = pending.pop()
        followers = [user for user in users.get(value, ()) if _passes_on(user, value)]
        if value.op == "store":
            followers = loads.get(addresses.number(value.operands[1]), [])
        elif loads and (region := _region(flow, value)):
            join = flow.post_dominator_of(flow.block_of[value])
            followers = [i for block in region for i in block.instructions if i.op == "store"]
            followers += join.phis() if join else ()
        pending += set(followers) - found
        found.update(followers)
    return found


def _passes_on(user: Instruction, value: Value) -> bool:
    if user.op == "store":
        return user.operands[0] is value
    return is_pure(user) or user.op in ("phi", "br", "switch", "collective", *DIVISIONS)
