"""Decides whether a kernel can run as loops over its work-items, and where those loops end.

This is loop fission at barriers, as in PoCL's work-item loops. A boundary is a point that all
work-items reach together: a barrier, or a branch that decides which barrier comes next. Between two
boundaries lies a region, which one loop runs for the whole group. A kernel whose barriers are not
reached by all, by proof or by a tested assumption, runs on fibers instead, whose scheduler detects
divergence.
"""

from dataclasses import dataclass, field

from clscope.compiler.analysis import waiting
from clscope.compiler.analysis.convergence import assumed_branches, blocks_deciding
from clscope.compiler.analysis.facts import Facts
from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.analysis.uniformity import Uniformity
from clscope.compiler.ir.builder import BlockBuilder
from clscope.compiler.ir.control_flow import ControlFlow, live_blocks, reachable
from clscope.compiler.ir.editing import expand, split_edge
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value
from clscope.compiler.ir.operations import Id, Scope
from clscope.compiler.targets.cpu.inner_loops import InnerLoops
from clscope.compiler.targets.cpu.interior import EdgeTests, find_edge_tests
from clscope.native.layout import Collective, Limit

_MOST_COPIES = 3
"""Regions may share blocks, which are then copied: by at most this factor in all."""
_LEAST_VECTORISED_WIDTH = 8
"""The least width of a work-group that is worth vectorising."""
_LARGEST_DOUBLED = 800
"""In instructions. A larger region gets no second copy for interior groups."""


@dataclass
class Boundary:
    fence_flags: Value | None = None
    """If the boundary is a barrier, that barrier's flags."""
    polls: bool = False
    """Whether the kernel looks here for a request to stop."""
    is_assumed: bool = False
    """Whether it is a branch that is not proven uniform: see `analysis.convergence`."""
    is_stand_in: bool = False
    """Whether it only marks a collective, until `collectives.py` has split the kernel there."""
    combines: tuple[Value, ...] = ()
    """For a collective: the arguments of `cs_combine_group`."""


@dataclass
class Regions:
    """With no boundaries, the whole kernel is one region."""

    boundaries: dict[Instruction, Boundary] = field(default_factory=dict)
    """By the branch instruction that ends a region."""
    uniform_values: set[Value] = field(default_factory=set)
    per_item_variables: set[Value] = field(default_factory=set)
    """The private variables that live across a boundary, and so need a place for each work-item."""
    register_arrays: set[Value] = field(default_factory=set)
    """The private arrays that LLVM can keep in registers within a region."""
    edge_tests: EdgeTests = field(default_factory=dict)
    """The comparisons that are constants in interior groups: see `interior.py`."""
    are_vectorisable: bool = False
    """Whether nothing is known that keeps LLVM from vectorising each."""
    are_for_interior: bool = False
    """Whether the boundaries and `uniform_values` hold only in interior groups. The kernel then has
    no barrier, and the other groups run all of it in one loop."""

    def ends_region(self, block: Block) -> bool:
        return block.last in self.boundaries

    def region_from(self, start: Block) -> set[Block]:
        return reachable([start], lambda block: () if self.ends_region(block) else block.successors)

    def crosses_boundary(self, flow: ControlFlow, live: set[Block]) -> bool:
        """Whether a value is live across a boundary, given its `live_blocks`."""
        return any(
            self.ends_region(source) for block in live for source in flow.predecessors[block]
        )


def plan_regions(facts: Facts) -> Regions | None:
    """Splits the kernel's blocks at its boundaries. Returns None if it must run on fibers."""
    convergent = [i for i in facts.unit.entry.instructions() if i in facts.convergent]
    if _needs_fibers(facts, convergent):
        return None
    regions = _find_boundaries(facts, convergent)
    return regions or (None if convergent else Regions())


def gains_by_assuming_convergence(facts: Facts) -> bool:
    """Whether the kernel may need fibers only because a branch is not proven uniform."""
    function = facts.unit.entry
    convergent = [i for i in function.instructions() if i in facts.convergent]
    if not convergent or _needs_fibers(facts, convergent):
        return False
    flow = ControlFlow(function)
    divergent = Uniformity(function, flow, facts.is_invariant).divergent_blocks
    is_unproven = any(flow.block_of[barrier] in divergent for barrier in convergent)
    return is_unproven and facts.proven.can_be_undone(facts.unit)


def _needs_fibers(facts: Facts, convergent: list[Instruction]) -> bool:
    if facts.unit.debug or facts.spin_loops or facts.stepped:
        return True
    # Only on fibers can the next work-item claim work before this one is done.
    shares_out_work = bool(facts.work_claims) and any(
        waiting.decides_a_branch(each, facts.work_claims) for each in facts.unit.functions
    )
    return shares_out_work or not all(_can_be_boundary(i, facts) for i in convergent)


def _find_boundaries(facts: Facts, barriers: list[Instruction]) -> Regions | None:
    """None if the kernel cannot be split into regions, or has no reason to be."""
    function, fixed = facts.unit.entry, facts.variant.local_size
    is_wide = bool(fixed and fixed[0] >= _LEAST_VECTORISED_WIDTH)
    if not barriers and not is_wide:
        return None
    if any(i.op == "alloca" and i.align > Limit.ALIGNMENT for i in function.instructions()):
        return None
    expand(facts.unit.module, function, lambda i: i.op in ("barrier", "collective"), _end_block_at)
    flow = ControlFlow(function)
    assumed = assumed_branches(flow, facts.variant)

    def uniformity_with(*values: Value) -> Uniformity:
        return Uniformity(function, flow, facts.is_invariant, {*assumed, *values})

    uniformity = uniformity_with()
    # The blocks that all work-items must run together. A branch that leads to one is a boundary.
    run_together = {flow.block_of[barrier] for barrier in barriers}
    exits = [block for block in flow.order if not block.successors]
    if not run_together.isdisjoint(uniformity.divergent_blocks) or len(exits) > 1:
        return None

    regions = Regions()
    loops = None
    if is_wide:
        tests = regions.edge_tests = find_edge_tests(flow)
        inside = uniformity_with(*tests) if tests else uniformity
        rows = [i for i in flow.block_of if i.op == "id" and i.detail_as(Id).dimension]
        in_row = uniformity_with(*tests, *rows) if rows else inside
        loops = InnerLoops(facts, flow, inside, in_row)
        if not barriers and not loops.interchanged.isdisjoint(uniformity.divergent_blocks):
            regions.are_for_interior, uniformity = True, inside
        loops.interchanged -= uniformity.divergent_blocks
        run_together |= loops.interchanged
        regions.register_arrays = loops.register_arrays
    deciding = [
        block
        for block in blocks_deciding(flow, run_together)
        if block not in uniformity.divergent_blocks and block.last not in uniformity.varying
    ]
    for barrier in barriers:
        boundary = (
            Boundary(barrier.operands[0]) if barrier.op == "barrier" else Boundary(is_stand_in=True)
        )
        regions.boundaries[flow.block_of[barrier].last] = boundary
    for block in deciding:
        is_assumed = block.last.operands[0] in uniformity.varying
        regions.boundaries[block.last] = Boundary(is_assumed=is_assumed)
        for position in range(len(block.successors)):  # So that no region starts with a phi.
            split_edge(function, block, position)
    starts = [function.blocks[0], *(b for branch in regions.boundaries for b in branch.targets)]
    each = [regions.region_from(start) for start in starts]
    if not _are_small_with_one_end(function, regions, each):
        return None
    if loops:
        vectorisable = list(filter(loops.may_be_vectorised, each))
        regions.are_vectorisable = len(vectorisable) == len(each)
        if not regions.are_for_interior:
            _keep_useful_edge_tests(regions, vectorisable)
    if regions.boundaries:
        _find_per_item_variables(facts, ControlFlow(function), regions)
    regions.uniform_values = {
        i
        for i, home in flow.block_of.items()
        if i not in uniformity.varying and home not in uniformity.divergent_blocks
    }
    return regions


def _keep_useful_edge_tests(regions: Regions, vectorisable: list[set[Block]]) -> None:
    """A second copy of a region is worth its time to compile only if LLVM may vectorise it."""
    useful: set[Instruction] = set()
    for region in vectorisable:
        instructions = [i for block in region for i in block.instructions]
        if len(instructions) <= _LARGEST_DOUBLED:
            useful.update(instructions)
    regions.edge_tests = {i: usual for i, usual in regions.edge_tests.items() if i in useful}


def _are_small_with_one_end(function: Function, regions: Regions, found: list[set[Block]]) -> bool:
    """Whether each region has exactly one exit, and their copies stay within `_MOST_COPIES`."""
    return sum(map(len, found)) <= _MOST_COPIES * len(function.blocks) and all(
        sum(regions.ends_region(block) or not block.successors for block in region) == 1
        for region in found
    )


def _can_be_boundary(operation: Instruction, facts: Facts) -> bool:
    if operation.op == "collective":
        # The exact race check needs a sub-group to go as far as it can before the next one starts.
        is_ordered = facts.checks_races and operation.detail_as(int) & Collective.SUB_GROUP
        return bool(facts.variant.local_size) and not (facts.variant.in_lock_step or is_ordered)
    return (
        operation.op == "barrier"
        and operation.detail is Scope.WORK_GROUP
        and isinstance(operation.operands[0], Integer)
    )


def _end_block_at(builder: BlockBuilder, barrier: Instruction) -> Instruction:
    builder.out.append(barrier)
    builder.jump(rest := Block("after.barrier"))
    builder.enter(rest)
    return barrier


def _find_per_item_variables(facts: Facts, flow: ControlFlow, regions: Regions) -> None:
    declared: dict[Value, Block] = {}
    used: dict[Value, set[Block]] = {}
    for instruction, home in flow.block_of.items():
        if instruction.op == "declare":
            declared[instruction.operands[0]] = home
        for pointer in filter(is_pointer, instruction.operands):
            for root in facts.pointers.targets(pointer):
                used.setdefault(root, set()).add(home)
    for alloca in flow.order[0].instructions:
        if alloca.op == "alloca":
            live = live_blocks(flow, declared.get(alloca, flow.order[0]), used.get(alloca, set()))
            if alloca in facts.pointers.escaped or regions.crosses_boundary(flow, live):
                regions.per_item_variables.add(alloca)
