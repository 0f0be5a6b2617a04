"""Wraps each region of an instrumented kernel in a loop over the work-items of the group.

A value that lives across a cut is computed again after it if that is cheap, since the vectoriser
can then see how it depends on the work-item. Otherwise it is saved: once if it is the same for
the whole group, else in an array with a place for each work-item.
"""

from collections.abc import Callable
from dataclasses import dataclass

from clscope.compiler.analysis.flow import Flow
from clscope.compiler.checks.emitter import SWITCHES, Emitter
from clscope.compiler.checks.regions import Cut, crosses_cut, region_from
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import clone, keep_predecessors
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.types import I32, I64, VOID

ITEM_PADDING = 16
"""The arrays of saved values are as long as the group's size, rounded up to this."""

_CHEAP = frozenset({"add", "sub", "mul", "shl", "and", "sext", "zext", "trunc", "getelementptr"})
_LARGEST_RECIPE = 12


@dataclass
class _Saved:
    slot: Value
    """Holds it within a region. LLVM turns that back into a register."""
    home: Block
    live: set[Block]
    shared: tuple[Value, Value] | None
    """If it is the group's: where it is read, and where its next value is put meanwhile."""
    array: Value | None


class ItemLoops:
    def __init__(
        self, emitter: Emitter, local_ids: list[Value], sizes: list[Value], uniform: set[Value]
    ) -> None:
        self.emitter = emitter
        self.group = emitter.group
        self.function = emitter.function
        self.local_ids = local_ids
        self.sizes = sizes
        self.uniform = uniform
        self.saved_bytes = 0
        self.saved: dict[Value, _Saved] = {}
        self.count = self.group.binary(
            "mul", self.group.binary("mul", sizes[0], sizes[1]), sizes[2]
        )
        self.accesses = emitter.module.metadata.add("distinct !{}")
        self.kept: dict[Value, tuple[Value, int]] = {}

    def wrap(self) -> None:
        function, emitter = self.function, self.emitter
        flow = Flow(function)
        starts = [
            flow.order[0],
            *(t for b in flow.order if "cut" in b.last.metadata for t in b.successors),
        ]
        if len(starts) > 1:
            self.recompute(flow)
            self.save(flow := Flow(function))
            for alloca in [i for i in self.group.out if i.metadata.get("kept")]:
                size = types.round_up(alloca.detail.size, min(alloca.align, ITEM_PADDING))
                self.kept[alloca] = self.array(size), size
            self.group.out[:] = [i for i in self.group.out if i not in self.kept]
        heads = {start: Block("region") for start in starts}
        emitter.blocks = []
        for start, head in heads.items():
            self.wrap_region(
                sorted(region_from(start), key=flow.rank.__getitem__), start, head, heads
            )
        function.blocks = emitter.blocks

    def array(self, size: int) -> Value:
        group = self.group
        padded = group.binary(
            "and", group.binary("add", self.count, ITEM_PADDING - 1), -ITEM_PADDING
        )
        start = group.offset(
            self.emitter.context("saved"), group.binary("mul", padded, self.saved_bytes)
        )
        self.saved_bytes += size
        return start

    def crossing(self, flow: Flow) -> dict[Instruction, set[Block]]:
        used: dict[Instruction, set[Block]] = {}
        for user, home in flow.homes.items():
            for position, operand in enumerate(user.operands):
                place = user.targets[position] if user.op == "phi" else home
                if isinstance(operand, Instruction) and flow.homes.get(operand, place) is not place:
                    used.setdefault(operand, set()).add(place)
        found = {
            value: crosses_cut(flow, flow.homes[value], places) for value, places in used.items()
        }
        return {value: live for value, (crosses, live) in found.items() if crosses}

    def redirect(
        self, flow: Flow, values: set[Value], make: Callable[[Builder, Instruction], Value]
    ) -> None:
        """Gives each use of the values, outside their own block, what `make` emits before it."""
        at_end: dict[Block, Builder] = {b: Builder(self.emitter.module, []) for b in flow.order}
        for block in flow.order:
            builder = Builder(self.emitter.module, [])
            for user in block.instructions:
                for position, operand in enumerate(user.operands):
                    place = user.targets[position] if user.op == "phi" else block
                    if (
                        operand in values
                        and isinstance(operand, Instruction)
                        and flow.homes[operand] is not place
                    ):
                        twin = user.op == "phi" and user.targets.index(place) < position
                        made = (
                            user.operands[user.targets.index(place)]
                            if twin
                            else make(at_end[place] if user.op == "phi" else builder, operand)
                        )
                        user.operands[position] = made
                builder.out.append(user)
            block.instructions = builder.out
        for block, builder in at_end.items():
            block.instructions[-1:-1] = builder.out

    def recompute(self, flow: Flow) -> None:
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

        self.redirect(flow, {value for value in self.crossing(flow) if value in recipes}, again)

    def save(self, flow: Flow) -> None:
        group = self.group
        for value, live in self.crossing(flow).items():
            type = value.type
            shared = (group.alloca(type), group.alloca(type)) if value in self.uniform else None
            array = None if shared else self.array(type.size)
            self.saved[value] = _Saved(group.alloca(type), flow.homes[value], live, shared, array)
        self.redirect(
            flow, set(self.saved), lambda builder, v: builder.load(v.type, self.saved[v].slot)
        )
        for block in flow.order:
            builder = Builder(self.emitter.module, block.instructions[:-1])
            for value in block.instructions:
                if value in self.saved:
                    builder.store(value, self.saved[value].slot)
            block.instructions = [*builder.out, block.last]

    def wrap_region(
        self, blocks: list[Block], start: Block, head: Block, heads: dict[Block, Block]
    ) -> None:
        emitter, inside = self.emitter, set(blocks)
        end = next((b for b in blocks if "cut" in b.last.metadata or b.last.op == "ret"), None)
        used = {
            v
            for block in blocks
            for instruction in block.instructions
            for v in instruction.operands
        }
        emitter.location = None
        emitter.enter(head)
        loops = _Loops(emitter, self.sizes, self.count)
        given: dict[Value, Value] = dict(
            zip((emitter.item, *self.local_ids), loops.counters, strict=True)
        )
        index = loops.index
        for alloca, (array, size) in self.kept.items():
            if alloca in used:
                given[alloca] = emitter.offset(array, emitter.binary("mul", index, size))

        def place(value: Value, saved: _Saved) -> Value:
            assert saved.array
            return emitter.offset(saved.array, emitter.binary("mul", index, value.type.size))

        first = len(emitter.blocks) - 1
        for value, saved in self.saved.items():
            if start in saved.live and saved.slot in used:
                source = saved.shared[0] if saved.shared else place(value, saved)
                emitter.store(emitter.load(value.type, source).attach("parallel", True), saved.slot)
        twins = clone(blocks, given)
        emitter.jump(twins[start])
        copies = set(twins.values())
        for twin in twins.values():
            keep_predecessors(twin, copies.__contains__)
            emitter.enter(twin)
        if end is None:  # It never ends, so there is no second work-item.
            return
        branch = twins[end].instructions.pop()
        branch.targets = [heads[target] for target in end.successors]
        emitter.out, emitter.location = twins[end].instructions, branch.location
        emitter.jump(finish := Block("next.item"))
        emitter.enter(finish)
        leaving = {
            v: s
            for v, s in self.saved.items()
            if s.home in inside and not s.live.isdisjoint(end.successors)
        }
        for value, saved in leaving.items():
            target = saved.shared[1] if saved.shared else place(value, saved)
            emitter.store(emitter.load(value.type, saved.slot), target).attach("parallel", True)
        if branch.operands:
            decision = self.group.alloca(branch.operands[0].type)
            emitter.store(branch.operands[0], decision)
        for block in emitter.blocks[first:]:
            for instruction in block.instructions:
                if instruction.metadata.get("parallel"):
                    instruction.attach("!llvm.access.group", self.accesses)
        loops.finish(self.accesses)
        for value, saved in leaving.items():
            if saved.shared:
                emitter.store(emitter.load(value.type, saved.shared[1]), saved.shared[0])
        if cut := branch.metadata.get("cut"):
            self.pass_cut(cut)
        if branch.operands:
            branch.operands[0] = emitter.load(branch.operands[0].type, decision)
        emitter.out.append(branch)

    def pass_cut(self, cut: Cut) -> None:
        emitter = self.emitter
        if cut.barrier and emitter.facts.watches:
            emitter.external(
                "cs_pass_barrier",
                VOID,
                emitter.worker,
                cut.barrier.operands[0],
                attributes=SWITCHES,
            )
        if cut.polls:
            emitter.poll(cut.site, zero(I32))


class _Loops:
    """Two loops: over the rows of the group, and along each row."""

    def __init__(self, emitter: Emitter, sizes: list[Value], count: Value) -> None:
        self.emitter, self.sizes, self.count = emitter, sizes, count
        before, self.rows, self.row = emitter.block, Block("rows"), Block("row")
        emitter.jump(self.rows)
        emitter.enter(self.rows)
        self.first, self.y, self.z = (emitter.phi(I64, (zero(I64), before)) for _ in range(3))
        emitter.jump(self.row)
        emitter.enter(self.row)
        self.x = emitter.phi(I64, (zero(I64), self.rows))
        self.index = emitter.binary("add", self.first, self.x)
        y, z = (
            zero(I64) if size is number(I64, 1) else v
            for size, v in zip(sizes[1:], (self.y, self.z), strict=True)
        )
        self.counters = [emitter.resize(self.index, I32), self.x, y, z]

    def step(self, counter: Instruction, value: Value) -> Value:
        counter.operands.append(value)
        counter.targets.append(self.emitter.block)
        return value

    def finish(self, accesses: str) -> None:
        emitter, (width, height, _) = self.emitter, self.sizes
        next_row, done = Block("next.row"), Block()
        x = self.step(self.x, emitter.binary("add", self.x, 1))
        metadata = emitter.module.metadata
        parallel = metadata.add(f'!{{!"llvm.loop.parallel_accesses", {accesses}}}')
        rolled = metadata.add('!{!"llvm.loop.unroll.disable"}')
        loop = metadata.add(f"distinct !{{!self, {parallel}, {rolled}}}")
        emitter.branch(emitter.compare("ult", x, width), self.row, next_row).attach(
            "!llvm.loop", loop
        )
        emitter.enter(next_row)
        y = emitter.binary("add", self.y, 1)
        wraps = emitter.compare("eq", y, height)
        self.step(self.y, emitter.select(wraps, zero(I64), y))
        self.step(self.z, emitter.binary("add", self.z, emitter.resize(wraps, I64)))
        first = self.step(self.first, emitter.binary("add", self.first, width))
        outer = metadata.add(f"distinct !{{!self, {rolled}}}")
        emitter.branch(emitter.compare("ult", first, self.count), self.rows, done).attach(
            "!llvm.loop", outer
        )
        emitter.enter(done)
