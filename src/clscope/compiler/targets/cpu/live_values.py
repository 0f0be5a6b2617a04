"""Carries values and private variables from one region of a kernel to the next.

A value that lives across a cut is computed again after it if that is cheap, since the vectoriser
can then see how it depends on the work-item. Otherwise it is saved: once if it is the same for
the whole group, else in an array with a place for each work-item.
"""

from collections.abc import Callable
from dataclasses import dataclass

from clscope.compiler.checks import audit
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import Flow
from clscope.compiler.ir.model import Block, Instruction, Value
from clscope.compiler.targets.cpu.regions import crosses_cut
from clscope.native.layout import Limit

_CHEAP = frozenset({"add", "sub", "mul", "shl", "and", "sext", "zext", "trunc", "getelementptr"})
_LARGEST_RECIPE = 12


@dataclass
class Saved:
    type: types.Type
    home: Block
    live: set[Block]
    slot: Value
    """Holds it within a region. LLVM turns that back into a register."""
    place: Value
    """Its array; or, if it is the group's, the one place that a region reads it from."""
    following: Value | None
    """For the group's: where its next value waits, while other work-items still need this one."""


class Carried:
    def __init__(self, emitter: Emitter, count: Value, uniform: set[Value]) -> None:
        """`count` is the number of work-items, and `uniform` the values that they share."""
        self.emitter = emitter
        self.group = emitter.group
        self.count = count
        self.uniform = uniform
        self.bytes_for_an_item = 0
        self.saved: dict[Value, Saved] = {}
        self.kept: dict[Value, tuple[Value, int]] = {}
        """For each private variable that lives across a cut, its array and its size."""

    def arrange(self) -> None:
        self._recompute(Flow(self.emitter.function))
        self._save(Flow(self.emitter.function))
        for alloca in [i for i in self.group.out if i.metadata.get("kept")]:
            size = types.round_up(alloca.detail.size, alloca.align)
            self.bytes_for_an_item = types.round_up(self.bytes_for_an_item, alloca.align)
            self.kept[alloca] = self._array(size), size
        self.group.out[:] = [i for i in self.group.out if i not in self.kept]

    def enter(self, start: Block, used: set[Value], item: Value) -> dict[Value, Value]:
        """Loads what a region needs. Returns this work-item's address of each kept variable."""
        emitter = self.emitter
        for saved in self.saved.values():
            if start in saved.live and saved.slot in used:
                source = saved.place if saved.following else self._element(saved, item)
                emitter.store(emitter.load(saved.type, source).attach("parallel", True), saved.slot)
        return {
            alloca: emitter.offset(array, emitter.binary("mul", item, size))
            for alloca, (array, size) in self.kept.items()
            if alloca in used
        }

    def leave(self, region: set[Block], end: Block, item: Value) -> list[Saved]:
        """Stores what the region made for later ones. Give the result to `advance`."""
        emitter = self.emitter
        made = [
            s
            for s in self.saved.values()
            if s.home in region and not s.live.isdisjoint(end.successors)
        ]
        for saved in made:
            target = saved.following or self._element(saved, item)
            value = emitter.load(saved.type, saved.slot)
            if saved.following:
                audit.uniform(emitter, value, target, item)
            emitter.store(value, target).attach("parallel", True)
        return made

    def advance(self, made: list[Saved]) -> None:
        """After the last work-item, the group's values take their next ones."""
        for saved in made:
            if saved.following:
                self.emitter.store(self.emitter.load(saved.type, saved.following), saved.place)

    def _element(self, saved: Saved, item: Value) -> Value:
        return self.emitter.offset(saved.place, self.emitter.binary("mul", item, saved.type.size))

    def _array(self, size: int) -> Value:
        group, step = self.group, int(Limit.SAVED_PADDING)
        length = group.binary("and", group.binary("add", self.count, step - 1), -step)
        distance = group.binary("mul", length, self.bytes_for_an_item)
        self.bytes_for_an_item += size
        return group.offset(self.emitter.context("saved"), distance)

    def _redirect(
        self, flow: Flow, values: set[Value], make: Callable[[Builder, Instruction], Value]
    ) -> None:
        """Gives each use of the values, outside their own block, what `make` emits before it."""
        at_end = {block: Builder(self.emitter.module, []) for block in flow.order}
        made_at_end: dict[tuple[Block, Value], Value] = {}
        for block in flow.order:
            builder = Builder(self.emitter.module, [])
            for user in block.instructions:
                for position, value in enumerate(user.operands):
                    if value not in values or not isinstance(value, Instruction):
                        continue
                    place = user.targets[position] if user.op == "phi" else block
                    if flow.homes[value] is place:
                        continue
                    if user.op != "phi":
                        user.operands[position] = make(builder, value)
                        continue
                    if (place, value) not in made_at_end:
                        made_at_end[place, value] = make(at_end[place], value)
                    user.operands[position] = made_at_end[place, value]
                builder.out.append(user)
            block.instructions = builder.out
        for block, builder in at_end.items():
            block.instructions[-1:-1] = builder.out

    def _recompute(self, flow: Flow) -> None:
        recipes: dict[Value, tuple[Value, ...]] = {}
        costs: dict[Value, int] = {}
        for value in flow.homes:
            inner = [v for v in value.operands if isinstance(v, Instruction) and v in flow.homes]
            if value.op in _CHEAP and all(v in costs or v in self.uniform for v in inner):
                cost = 1 + sum(costs.get(v, 0) for v in inner)
                if cost <= _LARGEST_RECIPE:
                    costs[value], recipes[value] = cost, tuple(value.operands)

        def again(builder: Builder, value: Instruction) -> Value:
            twin = value.copy()
            twin.operands = [
                again(builder, v) if isinstance(v, Instruction) and v in recipes else v
                for v in recipes[value]
            ]
            builder.out.append(twin)
            return twin

        self._redirect(flow, {value for value in _crossing(flow) if value in recipes}, again)

    def _save(self, flow: Flow) -> None:
        group = self.group
        for value, live in _crossing(flow).items():
            type, is_shared = value.type, value in self.uniform
            place = group.alloca(type) if is_shared else self._array(type.size)
            following = group.alloca(type) if is_shared else None
            self.saved[value] = Saved(
                type, flow.homes[value], live, group.alloca(type), place, following
            )
        self._redirect(flow, set(self.saved), lambda to, v: to.load(v.type, self.saved[v].slot))
        for block in flow.order:
            builder = Builder(self.emitter.module, block.instructions[:-1])
            for value in block.instructions:
                if value in self.saved:
                    builder.store(value, self.saved[value].slot)
            block.instructions = [*builder.out, block.last]


def _crossing(flow: Flow) -> dict[Instruction, set[Block]]:
    """The values that live across a cut, each with the blocks at whose start it is live."""
    used: dict[Instruction, set[Block]] = {}
    for user, home in flow.homes.items():
        for position, operand in enumerate(user.operands):
            place = user.targets[position] if user.op == "phi" else home
            if isinstance(operand, Instruction) and flow.homes.get(operand, place) is not place:
                used.setdefault(operand, set()).add(place)
    found = {value: crosses_cut(flow, flow.homes[value], at) for value, at in used.items()}
    return {value: live for value, (crosses, live) in found.items() if crosses}
