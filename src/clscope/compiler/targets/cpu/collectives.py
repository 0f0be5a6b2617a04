"""Turns work-group and sub-group functions into boundaries between regions.

The loop before one stores each work-item's arguments in two arrays, the runtime then combines them,
and the loop after it loads the results. This follows the checks, which add collectives of their own
for shadows and taints.
"""

import math

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.editing import rename_predecessor
from clscope.compiler.ir.model import Block, Instruction, Value, number
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.targets.cpu.regions import Boundary, Regions


def split_at_collectives(facts: Facts, regions: Regions) -> None:
    module, function = facts.unit.module, facts.unit.entry
    homes = [b for b in function.blocks if any(i.op == "collective" for i in b.instructions)]
    if not homes:
        return
    assert facts.variant.local_size
    prologue, row = Builder(module, []), types.array(I64, math.prod(facts.variant.local_size))
    arrays = prologue.alloca(row), prologue.alloca(row)
    function.blocks[0].instructions[:0] = prologue.out
    # The plan's own boundaries stood in for those that are made here.
    regions.boundaries = {
        branch: each
        for branch, each in regions.boundaries.items()
        if each.polls or not each.is_stand_in
    }
    pieces: dict[Block, list[Block]] = {}
    results: dict[Value, Value] = {}
    for block in homes:
        instructions, block.instructions, builder = block.instructions, [], BlockBuilder(module)
        builder.enter(block)
        for each in instructions:
            if each.op == "collective":
                results[each] = _exchange(builder, each, arrays, regions)
            else:
                builder.out.append(each)
        rename_predecessor(builder.block.successors, block, builder.block)
        pieces[block] = builder.blocks
    function.blocks = [piece for block in function.blocks for piece in pieces.get(block, [block])]
    function.replace(results)


def _exchange(
    builder: BlockBuilder, call: Instruction, arrays: tuple[Value, Value], regions: Regions
) -> Value:
    def own(array: Value) -> Value:
        item = builder.resize(builder.emit("item", I32), I64)
        return builder.offset(array, builder.binary("mul", item, 8))

    builder.location = call.location
    for array, value in zip(arrays, call.operands[:2], strict=True):
        builder.store(value, own(array), 8).for_objects(frozenset())
    builder.jump(rest := Block("after.collective"))
    regions.boundaries[builder.block.last] = Boundary(
        combines=(number(I32, call.detail_as(int)), *arrays)
    )
    builder.enter(rest)
    return builder.load(I64, own(arrays[1]), 8).for_objects(frozenset())
