"""Edits that many passes make."""

from collections.abc import Callable, Iterable, Mapping

from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Function, Instruction, Module, Value, zero
from clscope.compiler.ir.types import I64

Rule = Callable[[Builder, Instruction], Value | None]


def rewrite(module: Module, function: Function, rule: Rule) -> None:
    """Gives each instruction to `rule`, which may emit others before it.

    The rule returns the instruction to keep it, another value to replace it, or None to drop it.
    """
    replacements: dict[Value, Value] = {}
    for block in function.blocks:
        builder = Builder(module, [])
        for instruction in block.instructions:
            builder.location = instruction.location
            result = rule(builder, instruction)
            if result is instruction:
                builder.out.append(instruction)
            elif result is not None:
                replacements[instruction] = result
        block.instructions = builder.out
    function.replace(replacements)


def users(function: Function) -> dict[Value, list[Instruction]]:
    """For each value, the instructions that have it as an operand."""
    found: dict[Value, list[Instruction]] = {}
    for block in function.blocks:
        for instruction in block.instructions:
            for operand in instruction.operands:
                found.setdefault(operand, []).append(instruction)
    return found


def sink(function: Function, values: Iterable[Instruction]) -> None:
    """Moves each value that has one user to just before that user, unless that is a phi or is one
    of the values itself."""
    uses, values = users(function), dict.fromkeys(values)
    moved: dict[Instruction, list[Instruction]] = {}
    for value in values:
        if len(own := uses.get(value, [])) == 1 and own[0].op != "phi" and own[0] not in values:
            moved.setdefault(own[0], []).append(value)
    gone = {value for each in moved.values() for value in each}
    for block in function.blocks:
        kept = (i for i in block.instructions if i not in gone)
        block.instructions = [each for i in kept for each in (*moved.get(i, ()), i)]


def count_iterations(builder: Builder, flow: ControlFlow, header: Block) -> Instruction:
    """Emits a counter of a loop's iterations, which is 0 whenever the loop is entered.

    `builder` must be positioned right after the phis of `header`.
    """
    counter = builder.phi(I64)
    following = builder.binary("add", counter, 1)
    counter.targets = list(flow.predecessors[header])
    counter.operands = [
        following if source in flow.latches[header] else zero(I64) for source in counter.targets
    ]
    return counter


def expand(
    module: Module,
    function: Function,
    applies: Callable[[Instruction], bool],
    rule: Callable[[BlockBuilder, Instruction], Value],
) -> None:
    """Replaces each instruction to which it `applies` by what `rule` emits, which may be blocks.

    A rule may also emit the instruction itself, and return it.
    """
    blocks: list[Block] = []
    results: dict[Value, Value] = {}
    for block in function.blocks:
        instructions, block.instructions, builder = block.instructions, [], BlockBuilder(module)
        builder.enter(block)
        for each in instructions:
            if applies(each):
                builder.location = each.location
                results[each] = rule(builder, each)
            else:
                builder.out.append(each)
        if builder.block is not block:
            rename_predecessor(builder.block.successors, block, builder.block)
        blocks += builder.blocks
    function.blocks = blocks
    function.replace({old: new for old, new in results.items() if new is not old})


def rename_predecessor(successors: Iterable[Block], old: Block, new: Block) -> None:
    """Makes the phis of `successors` name `new` as their predecessor in place of `old`."""
    for successor in successors:
        for phi in successor.phis():
            phi.targets = [new if block is old else block for block in phi.targets]


def split_edge(function: Function, block: Block, position: int) -> Block:
    """Puts a new block on the edge to one of the block's successors, and returns it."""
    branch, target = block.last, block.successors[position]
    edge = branch.targets[position] = Block()
    edge.instructions = [Instruction("br", location=branch.location, targets=[target])]
    function.blocks.append(edge)
    for phi in target.phis():
        phi.targets[phi.targets.index(block)] = edge
    return edge


def keep_predecessors(block: Block, keep: Callable[[Block], bool]) -> None:
    """Drops from the block's phis the entries of the predecessors that `keep` rejects."""
    for phi in block.phis():
        pairs = [pair for pair in zip(phi.operands, phi.targets, strict=True) if keep(pair[1])]
        phi.operands, phi.targets = [value for value, _ in pairs], [b for _, b in pairs]


def clone(blocks: Iterable[Block], given: Mapping[Value, Value]) -> dict[Block, Block]:
    """Copies blocks, and returns the copy of each. `given` replaces values from outside them."""
    values = dict(given)
    copies: dict[Block, Block] = {}
    for block in blocks:
        duplicate = copies[block] = Block(block.name)
        duplicate.instructions = [instruction.copy() for instruction in block.instructions]
        values.update(zip(block.instructions, duplicate.instructions, strict=True))
    for duplicate in copies.values():
        for instruction in duplicate.instructions:
            instruction.operands = [values.get(value, value) for value in instruction.operands]
            if instruction.targets:
                instruction.targets = [copies.get(block, block) for block in instruction.targets]
    return copies
