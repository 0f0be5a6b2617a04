"""Runs the integer arithmetic of one work-group, for all its work-items at once.

It stands for every group of the launch, since the group's id, like all that is loaded from memory,
is unknown. Where a branch's condition is unknown, a work-item takes both ways, and is in doubt
until they meet again. A loop that such a branch may leave runs until its variables stop changing;
one that changes becomes unknown. This is abstract interpretation, with a constant for each lane.

Work-items that take different ways share local memory. But a branch that decides which barrier
comes next takes the whole group one way or the other, so there each way gets a copy of the state.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

from clscope.compiler.analysis.simulation import lanes
from clscope.compiler.analysis.simulation.arrays import PrivateArray
from clscope.compiler.analysis.simulation.lanes import UNKNOWN, Lanes, Mask, blend, join, mask_of
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value

_MOST_STEPS = 60_000
"""The instructions that one simulation may run, which take about a tenth of a second."""


class GaveUp(Exception):
    """The simulation did not reach its end, so it proves nothing."""


Privates = Mapping[Value, PrivateArray]


class Memory(Protocol):
    privates: Privates
    """Those of the work-items that are running. They go along with them."""

    def copy(self) -> Self: ...

    def absorb(self, other: Self) -> bool:
        """Keeps what holds of both. Returns whether that is a change."""

    def step(
        self, instruction: Instruction, value: Callable[[Value], Lanes], may: Mask, must: Mask
    ) -> None:
        """Runs one of the interpreter's `events`, which `may` may reach and `must` are sure to."""


class _Arrival(NamedTuple):
    """The work-items that wait at the start of a block, and their values for its phis."""

    who: Mask
    phis: dict[Instruction, Lanes]
    privates: Privates


@dataclass
class _State:
    values: dict[Value, Lanes]
    memory: Memory
    waiting: dict[tuple[float, Block], _Arrival] = field(default_factory=dict)
    """By a number that orders them, and the block."""
    doubts: dict[Block | None, Mask] = field(default_factory=dict)
    """The work-items that have taken both ways of a branch, by the block where those meet."""
    uncertain: set[Block] = field(default_factory=set)
    """The headers of the running loops that such a branch may leave."""


class Interpreter:
    def __init__(
        self,
        function: Function,
        flow: ControlFlow,
        items: int,
        needed: Collection[Instruction],
        events: Collection[Instruction],
    ) -> None:
        """Only the `needed` instructions are run. Of those, `events` are passed to the memory."""
        if flow.latches.keys() != flow.loops.keys():
            raise GaveUp
        self.flow, self.items, self.everybody = flow, items, (1 << items) - 1
        self.needed, self.events = needed, events
        self.steps = 0
        self.rank = {block: n for n, block in enumerate(_loops_together(flow, flow.order))}
        self.phis = {block: [i for i in block.phis() if i in needed] for block in flow.order}
        self.bodies = {
            block: [
                (i, None if i in events else lanes.rule_for(i))
                for i in block.instructions[:-1]
                if i in needed and (i in events or lanes.can_compute(i))
            ]
            for block in flow.order
        }
        uses, barriers = users(function), {flow.block_of[i] for i in events if i.op == "barrier"}
        self.outlive_loops = {
            value
            for body in flow.loops.values()
            for block in body
            for value in block.instructions
            if value in needed and any(flow.block_of[u] not in body for u in uses.get(value, ()))
        }
        """A work-item that has left the loop must keep its own value of these."""
        self.regions = {
            block: flow.control_dependent_on(block)
            for block in flow.order
            if block.last in needed and len(block.successors) > 1
        }
        self.forks = {block for block, region in self.regions.items() if region & barriers}
        self.at_forks: dict[Block, _State] = {}

    def run(self, given: Mapping[Value, Lanes], memory: Memory) -> None:
        """`given` has the values that are not computed here. Any other such value is unknown."""
        self.given, self.at_forks = given, {}
        pending = [_State(dict(given), memory)]
        pending[0].waiting[0, self.flow.order[0]] = _Arrival(self.everybody, {}, memory.privates)
        while pending:
            state = pending.pop()
            while state.waiting:
                order, block = key = min(state.waiting, key=lambda each: each[0])
                arrival = state.waiting.pop(key)
                if who := self._enter(state, block, arrival, order != self.rank[block]):
                    self._run_block(state, block, who)
                    pending += self._leave(state, block, who)

    def _value(self, state: _State, value: Value) -> Lanes:
        return (
            Lanes(value.value) if isinstance(value, Integer) else state.values.get(value, UNKNOWN)
        )

    def _define(self, state: _State, value: Value, new: Lanes, who: Mask) -> None:
        if who != self.everybody and value in self.outlive_loops:
            new = blend(who, new, state.values.get(value, UNKNOWN), self.items)
        state.values[value] = new

    def _enter(self, state: _State, block: Block, arrival: _Arrival, repeats: bool) -> Mask:
        """Sets the phis. Returns the work-items for which the block has to be run."""
        who, phis, state.memory.privates = arrival
        state.doubts.pop(block, None)
        if not repeats:
            state.uncertain.discard(block)
        elif block in state.uncertain:
            phis = {phi: join(state.values[phi], new) for phi, new in phis.items()}
            lost = 0
            for phi, new in phis.items():
                lost |= state.values[phi].known & ~new.known
            who &= lost
        for phi, new in phis.items():
            self._define(state, phi, new, who)
        return who

    def _run_block(self, state: _State, block: Block, who: Mask) -> None:
        self.steps += 1 + len(self.bodies[block])
        if self.steps > _MOST_STEPS:
            raise GaveUp
        sure = who
        for doubted in state.doubts.values():
            sure &= ~doubted

        def value(operand: Value) -> Lanes:
            return self._value(state, operand)

        for instruction, rule in self.bodies[block]:
            if not rule:
                state.memory.step(instruction, value, who, sure)
            elif instruction not in self.given:
                self._define(state, instruction, rule([*map(value, instruction.operands)]), who)

    def _leave(self, state: _State, block: Block, who: Mask) -> Iterable[_State]:
        """Sends the work-items on. Returns the states that take this one's place, if it forks."""
        branch, meeting = block.last, self.flow.post_dominator_of(block)
        if block not in self.regions:
            for target in [meeting] if meeting else block.successors:
                self._send(state, block, target, who)
            return ()
        condition = self._value(state, branch.operands[0])
        ways, doubted = _ways(branch, condition), who & ~condition.known
        if doubted and block in self.forks:
            return self._fork(state, block, who)
        if doubted:
            state.doubts[meeting] = state.doubts.get(meeting, 0) | doubted
            for header in self.flow.loops.keys() & self.regions[block]:
                if block in (body := self.flow.loops[header]):
                    if meeting in body:  # It may be reached in this iteration or in a later one.
                        raise GaveUp
                    state.uncertain.add(header)
        for target, takers in ways:
            self._send(state, block, target, who & takers | doubted)
        return ()

    def _fork(self, state: _State, block: Block, who: Mask) -> Iterable[_State]:
        """Joins the state with those that came here before. If that adds nothing, it ends here."""
        if who != self.everybody or state.waiting or state.doubts:
            raise GaveUp
        known = self.at_forks.get(block)
        if known is None:
            homes = self.flow.block_of
            values = {
                value: each
                for value, each in state.values.items()
                if value in self.given or self.flow.dominates(homes[value], block)  # type: ignore[index]
            }
            known = self.at_forks[block] = _State(values, state.memory)
        else:
            has_changed = known.memory.absorb(state.memory)
            for value, old in known.values.items():
                new = known.values[value] = join(old, state.values.get(value, UNKNOWN))
                has_changed |= bool(old.known & ~new.known & self.everybody)
            if not has_changed:
                return
        for target in set(block.successors):
            way = _State(dict(known.values), known.memory.copy())
            self._send(way, block, target, who)
            yield way

    def _send(self, state: _State, source: Block, target: Block, who: Mask) -> None:
        if not who:
            return
        order: float = self.rank[target]
        if source in (body := self.flow.loops.get(target, ())):
            # The next iteration starts when the loop's other blocks are done; inner loops first.
            order = max(map(self.rank.__getitem__, body)) + 1 - 1 / (1 + len(body))
        phis = {
            phi: self._value(state, phi.operands[phi.targets.index(source)])
            for phi in self.phis[target]
        }
        privates = state.memory.privates
        if earlier := state.waiting.get((order, target)):
            both = who & earlier.who
            for phi, old in earlier.phis.items():
                new = blend(who, phis[phi], old, self.items)
                phis[phi] = Lanes(new.numbers, new.known & (~both | join(old, phis[phi]).known))
            privates = {
                root: array.merged(who, earlier.privates[root], earlier.who)
                for root, array in privates.items()
            }
            who |= earlier.who
        state.waiting[order, target] = _Arrival(who, phis, privates)


def _ways(branch: Instruction, condition: Lanes) -> list[tuple[Block, Mask]]:
    """Each target, with the work-items that take it if the condition is known."""
    if branch.op == "br":
        holds = mask_of(condition.numbers != 0)
        return [(branch.targets[0], holds), (branch.targets[1], ~holds)]
    ways, rest = [], -1
    for case, target in zip(branch.operands[1:], branch.targets[1:], strict=True):
        assert isinstance(case, Integer)
        ways.append((target, mask_of(condition.numbers == case.value)))
        rest &= ~ways[-1][1]
    return [*ways, (branch.targets[0], rest)]


def _loops_together(flow: ControlFlow, blocks: list[Block]) -> list[Block]:
    """Reorders blocks from reverse postorder, so that those of each loop follow each other."""
    ordered: dict[Block, None] = {}
    for position, block in enumerate(blocks):
        if block in ordered:
            continue
        ordered[block] = None
        if body := flow.loops.get(block):
            inner = [each for each in blocks[position + 1 :] if each in body]
            ordered |= dict.fromkeys(_loops_together(flow, inner))
    return list(ordered)
