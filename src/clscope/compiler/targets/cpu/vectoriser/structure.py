"""Brings the body's control flow to a form that can run with masks, and orders its blocks.

Each loop gets one block that enters it, one that jumps back, and a block of its own for each exit.
A value leaves its loop only through a phi in such an exit, as in LLVM's loop-closed SSA form.
"""

from collections import defaultdict
from typing import NamedTuple

from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow, reachable
from clscope.compiler.ir.editing import split_edge, users
from clscope.compiler.ir.model import Block, Function, Instruction, Value, zero
from clscope.compiler.passes.promote import promote
from clscope.compiler.targets.cpu.vectoriser.body import Body, NotVectorisable


class Ending(NamedTuple):
    """A branch to a block that ends the launch."""

    condition: Value
    when: bool
    block: Block


def is_failure(block: Block) -> bool:
    """Whether it is where a check leads that fails, or a builtin's slow path."""
    calls = [i for i in block.instructions if i.op in ("call", "runtime")]
    return block.name in ("fault", "skip") or any("cold" in i.callee.attributes for i in calls)


def normalise_branches(body: Body) -> None:
    function = body.function
    for block in list(function.blocks):
        if block.last.op == "switch":
            _lower_switch(body, block)
        elif len(block.successors) == 2 and block.successors[0] is block.successors[1]:
            split_edge(function, block, 0)
    flow = ControlFlow(function)
    if flow.latches.keys() != flow.loops.keys():
        raise NotVectorisable("a loop has several entries")
    for header, latches in flow.latches.items():
        entries = [source for source in flow.predecessors[header] if source not in latches]
        _merge_edges(body, header, entries)
        latch = _merge_edges(body, header, latches)
        latch.last.metadata = latches[0].last.metadata
    flow = ControlFlow(function)
    exits = {
        (block, position): None
        for blocks in flow.loops.values()
        for block in sorted(blocks, key=flow.rank.__getitem__)
        for position, target in enumerate(block.successors)
        if target not in blocks and target.last.op != "unreachable"
    }
    for block, position in exits:
        split_edge(function, block, position)


def _lower_switch(body: Body, block: Block) -> None:
    for position in range(len(block.successors)):  # So that no target has a phi.
        split_edge(body.function, block, position)
    switch = block.instructions.pop()
    builder = Builder(body.module, block.instructions)
    builder.location = switch.location
    for case, target in zip(switch.operands[1:], switch.targets[1:], strict=True):
        builder.branch(builder.compare("eq", switch.operands[0], case), target, rest := Block())
        body.function.blocks.append(rest)
        builder.out = rest.instructions
    builder.jump(switch.targets[0])


def _merge_edges(body: Body, target: Block, sources: list[Block]) -> Block:
    """Leads the edges from `sources` to `target` through a new block, and returns that."""
    body.function.blocks.append(merged := Block())
    builder = Builder(body.module, merged.instructions)
    for phi in target.phis():
        pairs = list(zip(phi.operands, phi.targets, strict=True))
        moved = [pair for pair in pairs if pair[1] in sources]
        value = builder.phi(phi.type, *moved) if len(moved) > 1 else moved[0][0]
        pairs = [*(pair for pair in pairs if pair[1] not in sources), (value, merged)]
        phi.operands, phi.targets = [v for v, _ in pairs], [b for _, b in pairs]
    builder.location = sources[0].last.location
    builder.jump(target)
    for source in sources:
        source.last.targets = [merged if each is target else each for each in source.successors]
    return merged


class Structure:
    """A tree of the blocks. Run in its order, each block comes after all that lead to it, apart
    from back edges. A loop is the subtree of its header."""

    def __init__(self, body: Body) -> None:
        """Call it after `normalise_branches`. It changes the body."""
        self.endings: dict[Block, Ending] = {}
        """By the block that has the branch. They are cut out of the control flow."""
        self._close_loops(body)
        self._cut_endings(body.function)
        flow = self.flow = ControlFlow(body.function)
        exits = [block for block in flow.order if not block.successors]
        if len(reachable(exits, flow.predecessors.__getitem__)) < len(flow.order):
            raise NotVectorisable("a loop never ends")
        self.loop_of = _innermost_loops(flow)
        used = users(body.function)
        if any(i.op == "atomicrmw" and i in used for b in self.loop_of for i in b.instructions):
            # With a lock, one lane would wait for another that waits for the loop to end.
            raise NotVectorisable("a loop uses what an atomic returns")
        self.children: defaultdict[Block, list[Block]] = defaultdict(list)
        self.follows_parent: set[Block] = set()
        """The blocks that run for exactly the work-items that their parent has run for."""
        for block in flow.order[1:]:
            parent = flow.dominator[block]
            while (header := self.loop_of.get(parent)) and block not in flow.loops[header]:
                parent = flow.dominator[header]
            self.children[parent].append(block)
            if self._always_reaches(parent, block):
                self.follows_parent.add(block)

    def _always_reaches(self, start: Block, block: Block) -> bool:
        """Within one iteration of the loop around `start`."""
        flow, header = self.flow, self.loop_of.get(start)
        seen, pending = {start, block}, [start]
        while pending:
            if not (successors := pending.pop().successors):
                return False
            for each in successors:
                if each is header or not flow.dominates(start, each):
                    return False
                if header and each not in flow.loops[header]:
                    return False
                if each not in seen:
                    seen.add(each)
                    pending.append(each)
        return True

    def _cut_endings(self, function: Function) -> None:
        for block in function.blocks:
            ends = [each for each in block.successors if each.last.op == "unreachable"]
            if not ends:
                continue
            branch = block.last
            if len(ends) == len(branch.targets) or ends[0].instructions[0].op == "phi":
                raise NotVectorisable("it always ends the launch")
            self.endings[block] = Ending(branch.operands[0], ends[0] is branch.targets[0], ends[0])
            branch.operands = []
            branch.targets.remove(ends[0])

    def _close_loops(self, body: Body) -> None:
        """Inner loops go first, since the phis in their exits may be used outside the next."""
        flow = ControlFlow(body.function)
        for blocks in sorted(flow.loops.values(), key=len):
            _close_loop(body, flow, blocks)


def _innermost_loops(flow: ControlFlow) -> dict[Block, Block]:
    """For each block in a loop, the header of the innermost."""
    outermost_first = sorted(flow.loops.items(), key=lambda loop: -len(loop[1]))
    return {block: header for header, blocks in outermost_first for block in blocks}


def _close_loop(body: Body, flow: ControlFlow, blocks: set[Block]) -> None:
    """Passes each value that is used after the loop through a variable, and promotes that."""
    outside = [block for block in flow.order if block not in blocks]
    exits = [block for block in outside if not blocks.isdisjoint(flow.predecessors[block])]
    endings = {block for block in exits if block.last.op == "unreachable"}
    homes: dict[Value, Block] = {i: block for block in blocks for i in block.instructions}
    entry, variables = Builder(body.module, []), dict[Value, Value]()

    def reload(builder: Builder, value: Value) -> Value:
        if value not in variables:
            variables[value] = entry.alloca(value.type)
        return builder.load(value.type, variables[value])

    for block in outside:
        for user in list(block.instructions) if block not in endings else ():
            for position, value in enumerate(user.operands):
                place = user.targets[position] if user.op == "phi" else block
                if value in homes and place not in blocks:
                    builder = Builder(body.module, [])
                    user.operands[position] = reload(builder, value)
                    at = -1 if user.op == "phi" else block.instructions.index(user)
                    place.instructions[at:at] = builder.out
    for block in exits:
        builder, (source, *_) = Builder(body.module, []), flow.predecessors[block]
        there = [v for v in variables if block not in endings and flow.dominates(homes[v], block)]
        for value, phi in [(v, builder.phi(v.type, (v, source))) for v in there]:
            builder.store(phi, variables[value])
        first = len(list(block.phis()))
        block.instructions[first:first] = builder.out
    if variables:
        body.function.blocks[0].instructions[:0] = entry.out
        promote(body.function, keep_memory=False, initial=_nothing)


def _nothing(alloca: Instruction) -> Value:
    return zero(alloca.element_type)
