"""The pass `vectorise`: tries each loop over work-items, and puts vector code in where it pays."""

from collections.abc import Sequence

from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Block, Function, Instruction, Module
from clscope.compiler.passes.promote import promote
from clscope.compiler.passes.simplify import remove_unused
from clscope.compiler.targets.cpu.manifest import LoopOutcome
from clscope.compiler.targets.cpu.vectoriser import costs, privates
from clscope.compiler.targets.cpu.vectoriser.body import (
    Body,
    NotVectorisable,
    blocks_of,
    copy_body,
    require_short,
)
from clscope.compiler.targets.cpu.vectoriser.masks import MaskedCode, undefined_value
from clscope.compiler.targets.cpu.vectoriser.scalarising import scalarise
from clscope.compiler.targets.cpu.vectoriser.strides import Strides
from clscope.compiler.targets.cpu.vectoriser.structure import Structure, normalise_branches
from clscope.compiler.targets.cpu.work_item_loops import ItemLoop
from clscope.compiler.unit import Unit
from clscope.compiler.variant import Variant
from clscope.system.machine import vector_bits

_FEWEST_BITS = 256
"""Before AVX2, there are no masked loads."""
_FEWEST_LANES = 4
_LANE_BITS = 32


def vectorise(unit: Unit, loops: Sequence[ItemLoop], variant: Variant) -> list[LoopOutcome]:
    """An audit is left out, since it compares each work-item with the one before."""
    bits, always = variant.vector_bits or vector_bits(), variant.always_vectorises
    if not variant.local_size or variant.audit or bits < _FEWEST_BITS:
        return []
    kernel, module, (width, _, _) = unit.entry, unit.module, variant.local_size
    lanes = min(bits // _LANE_BITS, max(1 << (width - 1).bit_length(), _FEWEST_LANES))
    variables = privates.KernelVariables(kernel, set[Block]().union(*map(blocks_of, loops)))
    outcomes = []
    for loop in loops:
        place = next(iter(debuginfo.places(module.metadata, loop.latch.last.location)), None)
        try:
            if width < _FEWEST_LANES and not always:
                raise NotVectorisable("a group is too narrow")
            body = copy_body(module, kernel, loop, set(unit.functions))
            privates.promote_scalars(body, variables)
            blocks, gain = _vector_code(body, width, lanes, bits)
            if gain < 1 and not always:
                raise NotVectorisable("it would not be faster")
        except NotVectorisable as reason:
            outcomes.append(LoopOutcome(place, 0, str(reason)))
        else:
            _replace_body(module, kernel, loop, blocks, lanes, width)
            outcomes.append(LoopOutcome(place, lanes))
    return outcomes


def _vector_code(body: Body, width: int, lanes: int, bits: int) -> tuple[list[Block], float]:
    """Returns its blocks, and its `costs.gain`."""
    scalar = costs.block_costs(body.function.blocks, bits)
    privates.spread_arrays(body, lanes)
    scalarise(body)
    require_short(body.function.blocks)
    normalise_branches(body)
    structure = Structure(body)
    strides = Strides(body, structure)

    code = MaskedCode(body, structure, strides, lanes, has_masks=bits >= 512)
    function = Function("lanes", types.VOID, ())
    function.blocks = code.emit(width)
    function.blocks[-1].instructions.append(Instruction("ret"))
    promote(function, keep_memory=False, initial=undefined_value)
    remove_unused(function)
    vector = costs.block_costs(function.blocks, bits)
    return function.blocks, costs.gain(code, scalar, vector, width)


def _replace_body(
    module: Module, kernel: Function, loop: ItemLoop, blocks: list[Block], lanes: int, width: int
) -> None:
    old, x = blocks_of(loop) - {loop.header}, next(loop.header.phis())
    _, after = loop.latch.successors
    loop.header.name, loop.header.instructions = "vector.row", [x]
    Builder(module, loop.header.instructions).jump(blocks[0])

    builder = Builder(module, blocks[-1].instructions)
    builder.out.pop()
    builder.location = loop.latch.last.location
    following = builder.binary("add", x, lanes)
    position = x.targets.index(loop.latch)
    x.operands[position], x.targets[position] = following, blocks[-1]
    hints = '!{!"llvm.loop.unroll.disable"}', '!{!"llvm.loop.isvectorized", i32 1}'
    node = module.metadata.add(f"distinct !{{!self, {', '.join(map(module.metadata.add, hints))}}}")
    is_inside = builder.compare("ult", following, width)
    builder.branch(is_inside, loop.header, after).attach("!llvm.loop", node)

    first = blocks[0].instructions
    kernel.blocks[0].instructions[:0] = [i for i in first if i.op == "alloca"]
    blocks[0].instructions = [i for i in first if i.op != "alloca"]
    kept = [block for block in kernel.blocks if block not in old]
    position = kept.index(loop.header) + 1
    kernel.blocks = [*kept[:position], *blocks, *kept[position:]]
