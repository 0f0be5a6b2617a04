"""Turns work-group and sub-group functions into boundaries between regions.

The loop before one stores each work-item's arguments in two arrays, the runtime then combines them,
and the loop after it loads the results. This follows the checks, which add collectives of their own
for shadows and taints.
"""

import math
from functools import partial

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.editing import expand
from clscope.compiler.ir.model import Block, Instruction, Value, number
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.targets.cpu.regions import Boundary, Regions


def split_at_collectives(facts: Facts, regions: Regions) -> None:
    module, function = facts.unit.module, facts.unit.entry
    if not any(map(_is_collective, function.instructions())):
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
    expand(module, function, _is_collective, partial(_exchange, arrays, regions))


def _is_collective(instruction: Instruction) -> bool:
    return instruction.op == "collective"


def _exchange(
    arrays: tuple[Value, Value], regions: Regions, builder: BlockBuilder, call: Instruction
) -> Value:
    def own(array: Value) -> Value:
        item = builder.resize(builder.emit("item", I32), I64)
        return builder.offset(array, builder.binary("mul", item, 8))

    for array, value in zip(arrays, call.operands[:2], strict=True):
        builder.store(value, own(array), 8).for_objects(frozenset())
    builder.jump(rest := Block("after.collective"))
    regions.boundaries[builder.block.last] = Boundary(
        combines=(number(I32, call.detail_as(int)), *arrays)
    )
    builder.enter(rest)
    return builder.load(I64, own(arrays[1]), 8).for_objects(frozenset())
