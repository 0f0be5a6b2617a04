"""Adds the steps at which the lanes of a warp wait for each other, for `--warp`.

There is a step before each access through which work-items can see each other, after each branch
that has one in it, and at the end of each iteration of a loop that has one. The runtime always runs
the lanes at the lowest step (see run/lock_step.c). So steps are numbered in an order in which a
branch's arms come before their join, and all of a loop before whatever follows it.
"""

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import split_edge
from clscope.compiler.ir.model import Block, Function, Instruction, number
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.tables import Site
from clscope.errors import ClscopeError
from clscope.native import functions as runtime
from clscope.symbols import USER_PREFIX


def add_steps(facts: Facts) -> None:
    counts: dict[Function, int] = {}
    for function in facts.unit.functions:
        if function in facts.stepped:
            counts[function] = _Stepper(facts, function, counts).run()


class _Stepper:
    """Numbers one function's steps from 0. A call takes as many numbers as its callee has."""

    def __init__(self, facts: Facts, function: Function, counts: dict[Function, int]) -> None:
        self.facts = facts
        self.function = function
        self.counts = counts
        self.flow = ControlFlow(function)
        self.next_step = 0

    def run(self) -> int:
        """Returns how many numbers the function takes."""
        flow, stepped = self.flow, self.facts.stepped
        if len(flow.loops) < len(flow.latches):
            raise ClscopeError(
                f"`{self.function.name.removeprefix(USER_PREFIX)}` jumps into the middle of a "
                "loop, so --warp cannot tell where its work-items come together again"
            )
        active = {block for block in flow.order if not stepped.isdisjoint(block.instructions)}
        joins = self.joins(active)
        for block, is_end_of_loop in self.in_order():
            if not is_end_of_loop:
                self.add_to_block(block, block in joins)
            elif not active.isdisjoint(flow.loops[block]):
                self.add_to_back_edges(block)
        return self.next_step

    def joins(self, active: set[Block]) -> set[Block | None]:
        """Where lanes come together again after a branch that has one of the `active` blocks.

        With a `continue` or a `break` in the branch, the others do so before all of them do.
        """
        flow = self.flow
        merges = {
            block
            for block, sources in flow.predecessors.items()
            if len(sources) - len(flow.latches.get(block, ())) > 1
        }
        found: set[Block | None] = set()
        for block in flow.order:
            if len(block.successors) > 1 and active & (arms := flow.control_dependent_on(block)):
                found.add(flow.post_dominator_of(block))
                if block not in flow.loops:  # A loop's arms are its whole body.
                    found |= arms & merges
        return found

    def in_order(self) -> list[tuple[Block, bool]]:
        """Each block, and each loop's header once more, with True, after all blocks of the loop.

        It is reverse postorder, except that the blocks of a loop stay together.
        """
        flow = self.flow
        headers: dict[Block, list[int]] = {block: [] for block in flow.order}
        for header, body in flow.loops.items():
            for block in body:
                headers[block].append(flow.rank[header])
        keys = {(block, False): (*headers[block], flow.rank[block]) for block in flow.order}
        keys |= {(header, True): (*headers[header], len(flow.order)) for header in flow.loops}
        return sorted(keys, key=keys.__getitem__)

    def step(self, builder: Builder, accumulates: bool = False) -> None:
        site = builder.emit("site", I64, (), Site("step"))
        builder.runtime(runtime.STEP, site, number(I64, self.next_step), number(I32, accumulates))

    def add_to_block(self, block: Block, is_join: bool) -> None:
        builder = Builder(self.facts.unit.module, list(block.phis()))
        rest = block.instructions[len(builder.out) :]
        if is_join:
            builder.location = next((i.location for i in rest if i.location), None)
            self.step(builder)
            self.next_step += 1
        for instruction in rest:
            builder.location = instruction.location
            if instruction not in self.facts.stepped:
                builder.out.append(instruction)
            elif instruction.op == "call":
                self.add_call(builder, instruction)
            else:
                self.step(builder, instruction in self.facts.idioms.accumulations)
                builder.out.append(instruction)
                self.next_step += 1
        block.instructions = builder.out

    def add_call(self, builder: Builder, call: Instruction) -> None:
        builder.runtime(runtime.MOVE_STEPS, number(I64, self.next_step))
        builder.out.append(call)
        builder.runtime(runtime.MOVE_STEPS, number(I64, -self.next_step))
        self.next_step += self.counts[call.callee]

    def add_to_back_edges(self, header: Block) -> None:
        """All the ways back to the header share one step."""
        for latch in dict.fromkeys(self.flow.latches[header]):
            for position in [n for n, block in enumerate(latch.successors) if block is header]:
                edge = split_edge(self.function, latch, position)
                builder = Builder(self.facts.unit.module, [])
                builder.location = edge.last.location
                self.step(builder)
                edge.instructions[:0] = builder.out
        self.next_step += 1
