"""Wraps each region of an instrumented kernel in a loop over the work-items of the group."""

from clscope.compiler.checks import audit
from clscope.compiler.checks.emitter import SWITCHES, Emitter
from clscope.compiler.ir.control_flow import Flow
from clscope.compiler.ir.editing import clone, keep_predecessors
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.types import I32, I64, VOID
from clscope.compiler.targets.cpu.live_values import Carried
from clscope.compiler.targets.cpu.regions import Cut, region_from


class ItemLoops:
    def __init__(
        self, emitter: Emitter, local_ids: list[Value], sizes: list[Value], uniform: set[Value]
    ) -> None:
        """`local_ids` stand for the loops' counters, and `uniform` values are the whole group's."""
        self.emitter = emitter
        self.placeholders = [emitter.item, *local_ids]
        self.sizes = sizes
        group = emitter.group
        self.count = group.binary("mul", group.binary("mul", sizes[0], sizes[1]), sizes[2])
        self.carried = Carried(emitter, self.count, uniform)
        self.accesses = emitter.module.metadata.add("distinct !{}")
        self.heads: dict[Block, Block] = {}

    def wrap(self) -> int:
        """Returns the bytes that each work-item needs for what it carries across cuts."""
        emitter, flow = self.emitter, Flow(self.emitter.function)
        after_cuts = [t for b in flow.order if "cut" in b.last.metadata for t in b.successors]
        if after_cuts:
            self.carried.arrange()
        self.heads = {start: Block("region") for start in (flow.order[0], *after_cuts)}
        emitter.blocks = []
        for start in self.heads:
            self.wrap_region(start, sorted(region_from(start), key=flow.rank.__getitem__))
        emitter.function.blocks = emitter.blocks
        return self.carried.bytes_for_an_item

    def wrap_region(self, start: Block, blocks: list[Block]) -> None:
        emitter = self.emitter
        emitter.location = None
        emitter.enter(self.heads[start])
        loops = _Loops(emitter, self.sizes, self.count)
        first = len(emitter.blocks) - 1
        twins = self.copy_region(start, blocks, loops)
        end = next((b for b in blocks if "cut" in b.last.metadata or b.last.op == "ret"), None)
        if end is None:  # It never ends, so there is no second work-item.
            return
        branch = twins[end].instructions.pop()
        branch.targets = [self.heads[target] for target in end.successors]
        emitter.out, emitter.location = twins[end].instructions, branch.location
        emitter.jump(finish := Block("next.item"))
        emitter.enter(finish)
        made = self.carried.leave(set(blocks), end, loops.index)
        decisions = {value: emitter.group.alloca(value.type) for value in branch.operands[:1]}
        for value, place in decisions.items():
            audit.uniform(emitter, value, place, loops.index)
            emitter.store(value, place)
        for instruction in (i for block in emitter.blocks[first:] for i in block.instructions):
            if instruction.metadata.get("parallel"):
                instruction.attach("!llvm.access.group", self.accesses)

        loops.finish(self.accesses)
        self.carried.advance(made)
        if cut := branch.metadata.get("cut"):
            self.pass_cut(cut)
        for value, place in decisions.items():
            branch.operands[0] = emitter.load(value.type, place)
        emitter.out.append(branch)

    def copy_region(self, start: Block, blocks: list[Block], loops: "_Loops") -> dict[Block, Block]:
        used = {v for block in blocks for i in block.instructions for v in i.operands}
        given = self.carried.enter(start, used, loops.index)
        given.update(zip(self.placeholders, loops.counters, strict=True))
        twins = clone(blocks, given)
        self.emitter.jump(twins[start])
        copies = set(twins.values())
        for twin in twins.values():
            keep_predecessors(twin, copies.__contains__)
            self.emitter.enter(twin)
        return twins

    def pass_cut(self, cut: Cut) -> None:
        emitter = self.emitter
        if cut.barrier and emitter.facts.watches:
            flags = cut.barrier.operands[0]
            emitter.external("cs_pass_barrier", VOID, emitter.worker, flags, attributes=SWITCHES)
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
