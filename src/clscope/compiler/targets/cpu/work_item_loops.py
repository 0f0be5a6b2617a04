"""Wraps each region of an instrumented kernel in a loop over the work-items of the group."""

from typing import NamedTuple

from clscope.compiler.compilation import Compilation
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import clone, keep_predecessors
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.targets.cpu import convention
from clscope.compiler.targets.cpu.interior_code import InteriorCode
from clscope.compiler.targets.cpu.live_values import LiveValues
from clscope.compiler.targets.cpu.loop_builder import LoopBuilder
from clscope.compiler.targets.cpu.regions import Boundary, Regions
from clscope.compiler.targets.cpu.votes import Vote
from clscope.native import functions as runtime


class ItemLoop(NamedTuple):
    """A loop along one row of a work-group. The only phi of its header is the local id."""

    header: Block
    latch: Block


def wrap_in_loops(compilation: Compilation, regions: Regions) -> tuple[list[ItemLoop], int]:
    """Returns the loops, and the bytes that each work-item needs for what it carries across
    boundaries."""
    function = compilation.unit.entry
    prologue = function.blocks.pop(0)
    prologue.instructions.pop()
    builder = LoopBuilder(compilation, Builder(compilation.unit.module, prologue.instructions))
    wrapper = _Wrapper(builder, regions)
    wrapper.wrap()
    builder.prologue.jump(builder.blocks[0])
    function.blocks = [prologue, *builder.blocks]
    del function.parameters[:-2]
    return wrapper.loops, wrapper.live_values.bytes_for_an_item


class _Wrapper:
    def __init__(self, builder: LoopBuilder, regions: Regions) -> None:
        self.builder = builder
        self.regions = regions
        prologue, fixed = builder.prologue, builder.facts.variant.local_size
        self.sizes = [
            number(I64, fixed[dimension])
            if fixed
            else convention.read_context(prologue, builder.worker, "local_size", I64, dimension)
            for dimension in range(3)
        ]
        width, height, depth = self.sizes
        self.count = prologue.binary("mul", prologue.binary("mul", width, height), depth)
        self.live_values = LiveValues(builder, regions, self.count)
        self.heads: dict[Block, Block] = {}
        """For the first block of each region, the block before its loops."""
        self.loops: list[ItemLoop] = []
        self.flow = ControlFlow(builder.function)
        self.interior = InteriorCode(builder, self.flow, regions.edge_tests)

    def wrap(self) -> None:
        builder, regions, flow = self.builder, self.regions, self.flow
        for instruction in flow.block_of:
            if self.is_independent(instruction):
                builder.independent(instruction)
        builder.enter(Block("group"))
        is_interior = self.interior.is_interior()
        self.audit_interior(is_interior)
        later_starts = [t for b in flow.order if regions.ends_region(b) for t in b.successors]
        if later_starts:
            self.live_values.arrange()
        self.heads = {start: Block("region") for start in (flow.order[0], *later_starts)}
        if regions.are_for_interior:
            builder.branch(is_interior, self.heads[flow.order[0]], edge := Block("edge"))
            builder.enter(edge)
            self.wrap_whole(flow.order)
        else:
            builder.jump(self.heads[flow.order[0]])
        for start, head in self.heads.items():
            builder.location = None
            builder.enter(head)
            self.wrap_copies(start, is_interior)

    def audit_interior(self, is_interior: Value) -> None:
        builder = self.builder
        if builder.facts.variant.audit and isinstance(is_interior, Instruction):
            with builder.when(is_interior):
                loops = _Loops(builder, self.sizes, self.count)
                self.interior.audit(loops.index, loops.counters[1:])
                loops.finish()

    def wrap_copies(self, start: Block, is_interior: Value) -> None:
        """Emits a region's loops: for interior groups, for the others, or one for each."""
        builder, regions = self.builder, self.regions
        blocks = sorted(regions.region_from(start), key=self.flow.rank.__getitem__)
        has_edge_tests = any(i in regions.edge_tests for b in blocks for i in b.instructions)
        if has_edge_tests and not regions.are_for_interior:
            builder.branch(is_interior, interior := Block("interior"), edge := Block("edge"))
            builder.enter(interior)
            self.wrap_region(blocks, start, is_interior=True)
            builder.location = None
            builder.enter(edge)
        self.wrap_region(blocks, start, is_interior=regions.are_for_interior)

    def is_independent(self, instruction: Instruction) -> bool:
        """Whether no other work-item of the region can depend on this access, if there is no race.

        That holds for every load and store of the user's, but for those to a private variable whose
        memory is reused by one work-item after another.
        """
        objects = instruction.notes.objects
        if objects is None or instruction.op not in ("load", "store"):
            return False
        has_own_place = len(objects) == 1 and objects <= self.regions.per_item_variables
        has_own_place &= objects.isdisjoint(self.regions.register_arrays)
        return has_own_place or types.PRIVATE not in self.builder.facts.spaces_of(objects)

    def wrap_whole(self, blocks: list[Block]) -> None:
        """Emits one loop around all the kernel, in which a work-item goes past the boundaries."""
        builder = self.builder
        loops = _Loops(builder, self.sizes, self.count)
        addresses = self.live_values.addresses(set(blocks), loops.index)
        finish = Block("next.item")
        for block, copied in self.copy_blocks(blocks, blocks[0], loops, addresses).items():
            boundary = self.regions.boundaries.get(block.last)
            if block.last.op == "ret" or (boundary and boundary.polls):
                builder.out, last = copied.instructions, copied.instructions.pop()
                builder.location = last.location
                if boundary:  # Its successors have no phis.
                    self.poll(loops.counters[0])
                    builder.out.append(last)
                else:
                    builder.jump(finish)
        builder.enter(finish)
        self.loops.append(loops.finish())
        builder.emit("ret")

    def wrap_region(self, blocks: list[Block], start: Block, *, is_interior: bool) -> None:
        builder = self.builder
        end = next((b for b in blocks if self.regions.ends_region(b) or b.last.op == "ret"), None)
        boundary = self.regions.boundaries.get(end.last) if end else None
        vote = None
        if end and boundary and boundary.is_assumed and not builder.facts.variant.audit:
            vote = Vote(builder, end.last.operands[0].type)
        loops = _Loops(builder, self.sizes, self.count)
        addresses = self.live_values.enter(start, set(blocks), loops.index)
        region_copy = self.copy_blocks(blocks, start, loops, addresses)
        if is_interior:
            self.interior.assume_usual_answers(region_copy)
        if end is None:  # The region never ends, so no second work-item gets to run.
            return
        branch = region_copy[end].instructions.pop()
        branch.targets = [self.heads[target] for target in end.successors]
        builder.out, builder.location = region_copy[end].instructions, branch.location
        builder.jump(finish := Block("next.item"))
        builder.enter(finish)
        made = self.live_values.leave(set(blocks), end, loops.index)
        decision = None
        if vote:
            vote.cast(branch.operands[0])
        elif branch.operands:  # All work-items agree, so the last one's condition serves.
            decision = builder.prologue.alloca(branch.operands[0].type)
            builder.audit_uniform(branch.operands[0], decision, loops.index)
            builder.independent(builder.store(branch.operands[0], decision))

        self.loops.append(loops.finish())
        self.live_values.commit_uniform_values(made)
        if vote:
            branch.operands[0] = vote.result()
        if boundary:
            self.pass_boundary(boundary)
        if decision:
            branch.operands[0] = builder.load(decision.element_type, decision)
        builder.out.append(branch)

    def copy_blocks(
        self, blocks: list[Block], start: Block, loops: "_Loops", given: dict[Value, Value]
    ) -> dict[Block, Block]:
        """Copies them into the loops, with their counters in place of the work-item's ids."""
        *local_ids, _, item = self.builder.function.parameters
        given.update(zip((item, *local_ids), loops.counters, strict=True))
        region_copy = clone(blocks, given)
        self.builder.jump(region_copy[start])
        copies = set(region_copy.values())
        for copied in region_copy.values():
            keep_predecessors(copied, copies.__contains__)
            self.builder.enter(copied)
        return region_copy

    def pass_boundary(self, boundary: Boundary) -> None:
        """Emits what the group does once at a boundary, after the loops of a region."""
        builder, worker = self.builder, self.builder.worker
        if boundary.fence_flags and (builder.facts.checks_races or builder.facts.tagged):
            convention.call_runtime(builder, runtime.PASS_BARRIER, worker, boundary.fence_flags)
        if boundary.combines:
            convention.call_runtime(builder, runtime.COMBINE_GROUP, worker, *boundary.combines)
        if boundary.polls:
            self.poll(zero(I32))

    def poll(self, item: Value) -> None:
        builder, worker = self.builder, self.builder.worker
        with builder.when(convention.is_stop_requested(builder, worker)):
            convention.call_runtime(builder, runtime.STOP, worker, item, builder.site("loop"))
            builder.emit("unreachable")


class _Loops:
    """Two nested loops: over the rows of the group, and along each row.

    Creating it emits their headers; `finish` emits their latches, after the body.
    """

    def __init__(self, builder: LoopBuilder, sizes: list[Value], count: Value) -> None:
        self.builder, self.sizes, self.count = builder, sizes, count
        before, self.rows, self.row = builder.block, Block("rows"), Block("row")
        builder.jump(self.rows)
        builder.enter(self.rows)
        self.first, self.y, self.z = (builder.phi(I64, (zero(I64), before)) for _ in range(3))
        builder.jump(self.row)
        builder.enter(self.row)
        self.x = builder.phi(I64, (zero(I64), self.rows))
        self.index = builder.binary("add", self.first, self.x)
        y, z = (
            zero(I64) if size is number(I64, 1) else v
            for size, v in zip(sizes[1:], (self.y, self.z), strict=True)
        )
        self.counters = [builder.resize(self.index, I32), self.x, y, z]
        """The local linear id, and the three local ids."""

    def add_incoming(self, counter: Instruction, value: Value) -> Value:
        counter.operands.append(value)
        counter.targets.append(self.builder.block)
        return value

    def finish(self) -> ItemLoop:
        builder, (width, height, _), latch = self.builder, self.sizes, self.builder.block
        next_row, done = Block("next.row"), Block()
        x = self.add_incoming(self.x, builder.binary("add", self.x, 1))
        metadata = builder.module.metadata
        parallel = metadata.add(f'!{{!"llvm.loop.parallel_accesses", {builder.access_group}}}')
        rolled = metadata.add('!{!"llvm.loop.unroll.disable"}')
        loop = metadata.add(f"distinct !{{!self, {parallel}, {rolled}}}")
        builder.branch(builder.compare("ult", x, width), self.row, next_row).attach(
            "!llvm.loop", loop
        )
        builder.enter(next_row)
        y = builder.binary("add", self.y, 1)
        wraps = builder.compare("eq", y, height)
        self.add_incoming(self.y, builder.select(wraps, zero(I64), y))
        self.add_incoming(self.z, builder.binary("add", self.z, builder.resize(wraps, I64)))
        first = self.add_incoming(self.first, builder.binary("add", self.first, width))
        outer = metadata.add(f"distinct !{{!self, {rolled}}}")
        builder.branch(builder.compare("ult", first, self.count), self.rows, done).attach(
            "!llvm.loop", outer
        )
        builder.enter(done)
        return ItemLoop(self.row, latch)
