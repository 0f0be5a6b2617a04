"""Decides whether a kernel can run as loops over its work-items, and where those loops end.

A cut is a point that all work-items reach together: a barrier, or a branch that decides which
barrier comes next. Between two cuts lies a region, which one loop runs for the whole group. A
kernel whose barriers are not provably reached by all runs on fibers instead, which can tell.
"""

from dataclasses import dataclass

from clscope.compiler.analysis import waiting
from clscope.compiler.analysis.uniformity import Uniformity
from clscope.compiler.checks.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import Flow, reachable
from clscope.compiler.ir.editing import rename_predecessor
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.operations import is_pure, touches
from clscope.native.layout import Limit

_MOST_COPIES = 3
"""Regions may share blocks, which are then copied: by at most this factor in all."""
_UNROLLED = 400
"""The instructions, in all its iterations, of a loop that is better unrolled."""
_NARROWEST = 8


@dataclass
class Cut:
    """A note on the branch that ends a region."""

    barrier: Instruction | None = None
    polls: bool = False
    site: int = 0


def region_from(start: Block) -> set[Block]:
    return reachable([start], lambda b: () if "cut" in b.last.metadata else b.successors)


def plan_regions(facts: Facts) -> set[Value] | None:
    """Marks the cuts. Returns the values that a whole group shares, or None for fibers."""
    function = facts.unit.entry
    meetings = [i for i in function.instructions() if i in facts.meetings]
    if facts.unit.debug or facts.spinning or not all(map(_is_plain_barrier, meetings)):
        return None
    if facts.claims and any(
        waiting.decides_a_branch(each, facts.claims) for each in facts.unit.functions
    ):
        return None  # Only on fibers can the next work-item claim work before this one is done.
    if any(i.op == "alloca" and i.align > Limit.ALIGNMENT for i in function.instructions()):
        return None if meetings else set()
    fixed = facts.variant.local_size
    is_wide = bool(fixed and fixed[0] >= _NARROWEST)
    if not meetings and not is_wide:
        return set()
    _isolate_barriers(function)
    flow = Flow(function)
    uniformity = Uniformity(function, flow, facts.is_fixed)
    anchors = {flow.homes[barrier] for barrier in meetings}
    exits = [block for block in flow.order if not block.successors]
    if not anchors.isdisjoint(uniformity.divided) or len(exits) > 1:
        return None if meetings else set()

    for header in flow.loops:
        if (
            is_wide
            and _could_vectorise(facts, flow, uniformity, header)
            and not _unroll(facts, flow, header)
        ):
            anchors.add(header)  # Each iteration then runs for all work-items.
    forks = {
        b: flow.governed_by(b)
        for b in flow.order
        if b.last.operands
        and b.successors
        and b not in uniformity.divided
        and b.last not in uniformity.varying
    }
    deciding = [block for block, governed in forks.items() if not anchors.isdisjoint(governed)]
    cuts = {flow.homes[b].last: Cut(barrier=b) for b in meetings} | {
        b.last: Cut() for b in deciding
    }
    for branch, cut in cuts.items():
        branch.attach("cut", cut)
    for block in deciding:
        _split_edges(function, block)
    starts = [function.blocks[0], *(target for branch in cuts for target in branch.targets)]
    regions = [region_from(start) for start in starts]
    ends = [sum("cut" in b.last.metadata or not b.successors for b in region) for region in regions]
    if sum(map(len, regions)) > _MOST_COPIES * len(function.blocks) or set(ends) != {1}:
        for branch in cuts:
            branch.metadata = {}
        return None if meetings else set()
    if cuts:
        _mark_kept_privates(facts, Flow(function))
    return {
        i
        for i, home in flow.homes.items()
        if i not in uniformity.varying and home not in uniformity.divided
    }


def _is_plain_barrier(meeting: Instruction) -> bool:
    return (
        meeting.op == "barrier" and not meeting.detail and isinstance(meeting.operands[0], Integer)
    )


def _isolate_barriers(function: Function) -> None:
    """Makes each barrier the last thing in its block."""
    blocks: list[Block] = []
    for block in function.blocks:
        instructions, block.instructions = block.instructions, []
        blocks.append(block)
        for instruction in instructions:
            blocks[-1].instructions.append(instruction)
            if instruction.op == "barrier":
                rest = Block("after.barrier")
                blocks[-1].instructions.append(
                    Instruction("br", location=instruction.location, targets=[rest])
                )
                blocks.append(rest)
        if blocks[-1] is not block:
            rename_predecessor(blocks[-1].successors, block, blocks[-1])
    function.blocks = blocks


def _split_edges(function: Function, block: Block) -> None:
    """So that no region starts with a phi."""
    branch = block.last
    for position, target in enumerate(branch.targets):
        edge = branch.targets[position] = Block()
        edge.instructions = [Instruction("br", location=branch.location, targets=[target])]
        function.blocks.append(edge)
        for phi in target.phis():
            phi.targets[phi.targets.index(block)] = edge


def _unroll(facts: Facts, flow: Flow, header: Block) -> bool:
    """Has LLVM unroll the loop if it is short, and says whether it is."""
    size = sum(1 + 2 * (i.op == "call") for block in flow.loops[header] for i in block.instructions)
    if facts.proven.trips.get(header, _UNROLLED) * size > _UNROLLED:
        return False
    metadata = facts.unit.module.metadata
    fully = metadata.add('!{!"llvm.loop.unroll.full"}')
    loop = metadata.add(f"distinct !{{!self, {fully}}}")
    for latch in flow.latches[header]:
        latch.last.attach("!llvm.loop", loop)
    return True


def _could_vectorise(facts: Facts, flow: Flow, uniformity: Uniformity, header: Block) -> bool:
    """Whether only this loop keeps LLVM from vectorising the one over work-items around it."""
    body = flow.loops[header]
    instructions = [i for block in body for i in block.instructions]
    if header in uniformity.divided or any(b in flow.latches and b is not header for b in body):
        return False
    for instruction in instructions:
        op = instruction.op
        if isinstance(instruction.type, types.VectorType) or (
            facts.guards and facts.proven.leave_a_check(instruction)
        ):
            return False
        if op in ("load", "store"):
            pointer, key = touches(instruction)[0].pointer, (instruction, 0)
            steady = key in facts.proven.sequential or pointer not in uniformity.varying
            doubtful = op == "store" and facts.unset.of(instruction.operands[0])
            if not steady or doubtful or key in facts.proven.watched or facts.unset.of(pointer):
                return False
        elif op == "br":
            if any(map(facts.unset.of, instruction.operands)):
                return False
        elif op not in ("phi", "row", "unset") and not is_pure(instruction):
            return False
    return True


def crosses_cut(flow: Flow, home: Block, used_in: set[Block]) -> tuple[bool, set[Block]]:
    """Whether what `home` defines lives across a cut, and the blocks at whose start it is live."""
    live = reachable(
        used_in - {home}, lambda block: (b for b in flow.predecessors[block] if b is not home)
    )
    return any(
        "cut" in source.last.metadata for block in live for source in flow.predecessors[block]
    ), live


def _mark_kept_privates(facts: Facts, flow: Flow) -> None:
    """A private variable that lives across a cut needs a place for each work-item."""
    declared: dict[Value, Block] = {}
    used: dict[Value, set[Block]] = {}
    for instruction, home in flow.homes.items():
        if instruction.op == "declare":
            declared[instruction.operands[0]] = home
        for operand in instruction.operands:
            for root in (
                facts.pointers.targets(operand)
                if isinstance(operand.type, types.PointerType)
                else ()
            ):
                used.setdefault(root, set()).add(home)
    for alloca in flow.order[0].instructions:
        if alloca.op == "alloca":
            home = declared.get(alloca, flow.order[0])
            if (
                alloca in facts.pointers.escaped
                or crosses_cut(flow, home, used.get(alloca, set()))[0]
            ):
                alloca.attach("kept", True)
