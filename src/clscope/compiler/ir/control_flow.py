"""Control flow: the order of blocks, dominators and loops."""

from collections.abc import Callable, Iterable
from functools import cached_property

from clscope.compiler.ir.model import Block, Function, Instruction

Edges = Callable[[Block], Iterable[Block]]


def reverse_postorder(start: Block, edges: Edges) -> list[Block]:
    order, seen = [], {start}
    stack = [(start, iter(reversed(list(edges(start)))))]
    while stack:
        block = next(stack[-1][1], None)
        if block is None:
            order.append(stack.pop()[0])
        elif block not in seen:
            seen.add(block)
            stack.append((block, iter(reversed(list(edges(block))))))
    return order[::-1]


def reachable(starts: Iterable[Block], edges: Edges) -> set[Block]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        for block in edges(pending.pop()):
            if block not in seen:
                seen.add(block)
                pending.append(block)
    return seen


def _immediate_dominators(order: list[Block], incoming: Edges) -> dict[Block, Block]:
    """Cooper, Harvey and Kennedy's iterative algorithm, over blocks in reverse postorder.

    The first block is given as its own dominator.
    """
    rank = {block: position for position, block in enumerate(order)}
    parent = {order[0]: order[0]}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            common, *others = [source for source in incoming(block) if source in parent]
            for other in others:
                while common is not other:
                    if rank[common] > rank[other]:
                        common = parent[common]
                    else:
                        other = parent[other]
            if parent.get(block) is not common:
                parent[block], changed = common, True
    return parent


class ControlFlow:
    """A function's control-flow graph, and analyses of it that are computed on first use.

    It is valid until the function's branches change. Unreachable blocks are left out.
    """

    def __init__(self, function: Function) -> None:
        self.order = reverse_postorder(function.blocks[0], lambda block: block.successors)
        self.rank = {block: position for position, block in enumerate(self.order)}
        """Each block's position in `order`, which is reverse postorder."""
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in block.successors:
                self.predecessors[successor].append(block)

    @cached_property
    def block_of(self) -> dict[Instruction, Block]:
        return {instruction: block for block in self.order for instruction in block.instructions}

    @cached_property
    def dominator(self) -> dict[Block, Block]:
        """The immediate dominator of each block."""
        return _immediate_dominators(self.order, self.predecessors.__getitem__)

    @cached_property
    def children(self) -> dict[Block, list[Block]]:
        """Each block's children in the dominator tree."""
        found: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            found[self.dominator[block]].append(block)
        return found

    @cached_property
    def _spans(self) -> dict[Block, range]:
        """Each block's subtree, as a range of numbers in a preorder of the dominator tree."""
        sizes = dict.fromkeys(self.order, 1)
        for block in reversed(self.order[1:]):
            sizes[self.dominator[block]] += sizes[block]
        spans = {self.order[0]: range(sizes[self.order[0]])}
        for block in self.order:
            start = spans[block].start + 1
            for child in self.children[block]:
                spans[child] = range(start, start + sizes[child])
                start += sizes[child]
        return spans

    def dominates(self, first: Block, second: Block) -> bool:
        return self._spans[second].start in self._spans[first]

    @cached_property
    def frontiers(self) -> dict[Block, list[Block]]:
        """The dominance frontier of each block."""
        found: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block, sources in self.predecessors.items():
            if len(sources) < 2:
                continue
            for runner in sources:
                while runner is not self.dominator[block] and block not in found[runner][-1:]:
                    found[runner].append(block)
                    runner = self.dominator[runner]
        return found

    @cached_property
    def _post_dominators(self) -> dict[Block, Block]:
        end = Block()
        exits = [block for block in self.order if not block.successors]
        order = reverse_postorder(end, lambda b: exits if b is end else self.predecessors[b])
        found = _immediate_dominators(order, lambda block: block.successors or [end])
        return {block: join for block, join in found.items() if join is not end}

    def post_dominator_of(self, block: Block) -> Block | None:
        """The nearest block that every path from this one to an exit passes, if there is one."""
        return self._post_dominators.get(block)

    def control_dependent_on(self, block: Block) -> set[Block]:
        """The blocks that run, or run again, depending on which way `block` branches."""
        join = self.post_dominator_of(block)
        starts = [successor for successor in block.successors if successor is not join]
        return reachable(starts, lambda inner: (s for s in inner.successors if s is not join))

    @cached_property
    def latches(self) -> dict[Block, list[Block]]:
        """For each target of back edges, the blocks that jump back to it; outermost first."""
        found = {
            block: [source for source in sources if self.rank[source] >= self.rank[block]]
            for block, sources in self.predecessors.items()
        }
        return {block: sources for block, sources in found.items() if sources}

    @cached_property
    def loops(self) -> dict[Block, set[Block]]:
        """The blocks of each natural loop, by its header. Irreducible cycles are left out."""

        def body(header: Block) -> set[Block]:
            def inside(block: Block) -> list[Block]:
                return [] if block is header else self.predecessors[block]

            return reachable([header, *self.latches[header]], inside)

        return {
            header: body(header)
            for header, sources in self.latches.items()
            if all(self.dominates(header, source) for source in sources)
        }


def live_blocks(flow: ControlFlow, home: Block, used_in: set[Block]) -> set[Block]:
    """The blocks at whose start a value that `home` defines is live."""
    return reachable(
        used_in - {home}, lambda block: (b for b in flow.predecessors[block] if b is not home)
    )
