"""Guesses whether the vector code is quicker than the scalar. The unit is one scalar addition."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import DIVISIONS
from clscope.compiler.targets.cpu.vectoriser.masks import MaskedCode
from clscope.compiler.targets.cpu.vectoriser.strides import Strides
from clscope.compiler.targets.cpu.vectoriser.structure import Structure, is_failure

_LEAST_GAIN = 1.25
_LEAST_GAIN_WITHOUT_LOOPS = 0.9
"""The alternative is then not scalar code, but LLVM's vector code, which never skips a block."""
_BY_POSITION = 0.25
"""How often a branch on the ids is taken to lead to a block. Most lanes then go the same way."""
_TRIPS = 8
"""What each loop is taken to make."""
_ACTIVE = 0.75
"""The share of the lanes that are taken to stay active behind a branch at which they part."""
_FEWEST_ACTIVE = 0.4
_FREE = frozenset(
    {"phi", "alloca", "bitcast", "freeze", "ptrtoint", "inttoptr", "addrspacecast", "ret"}
)
_FOLDED = frozenset({"getelementptr", "trunc", "zext", "sext", "extractelement", "insertelement"})
"""In scalar code, they mostly become a part of another instruction."""
_VECTOR_OPERATION = 1.5
_DIVISION, _CALL = 8, 20
_GATHERED_LANE, _SCATTERED_LANE = 5, 10
"""Without AVX-512, or for bytes, a gather is made of scalar loads and costs as a scatter does."""
_ATOMIC = 40
_MISPREDICTION = 40
"""Scalar code has one at the end of each loop whose length differs between work-items."""


class _Runs(NamedTuple):
    """How often the vector code runs a block, and the share of the lanes that are active then."""

    times: float
    active: float


def block_costs(blocks: Iterable[Block], register_bits: int) -> dict[Block, float]:
    return {block: sum(_cost(i, register_bits) for i in block.instructions) for block in blocks}


def gain(
    code: MaskedCode, scalar: Mapping[Block, float], vector: Mapping[Block, float], width: int
) -> float:
    """Above 1 if vectorising is worth the risk of a wrong guess. `scalar` and `vector` are
    `block_costs`, and `width` is that of a work-group."""
    structure, strides, lanes = code.structure, code.strides, code.values.lanes
    runs = _estimate_runs(structure, strides, has_many_vectors=width >= 4 * lanes)
    before = sum(r.times * r.active * scalar.get(block, 0) for block, r in runs.items())
    before += sum(runs[loop].times / _TRIPS * _MISPREDICTION for loop in strides.divergent_loops)
    after = 0.0
    for block, origin in code.origins.items():
        (times, active), share = runs[origin], code.shares.get(block, 1)
        after += times * (1 - active**lanes if share is None else share) * vector.get(block, 0)
    least = _LEAST_GAIN if structure.flow.loops else _LEAST_GAIN_WITHOUT_LOOPS
    return before * width / max(after * -(-width // lanes), 1) / least


def _estimate_runs(
    structure: Structure, strides: Strides, has_many_vectors: bool
) -> dict[Block, _Runs]:
    runs = {structure.flow.order[0]: _Runs(1, 1)}
    for parent in structure.flow.order:
        is_check = any(map(is_failure, parent.successors))
        for block in structure.children[parent]:
            times, active = runs[parent]
            is_conditional = block not in structure.follows_parent and not is_check
            if block in structure.flow.loops:
                times *= _TRIPS
            elif is_failure(block) and block not in structure.follows_parent:
                times = 0
            have_parted = is_conditional and block in strides.joins
            if have_parted and has_many_vectors and strides.is_of_ids(parent.last):
                times *= _BY_POSITION
            elif have_parted or block in strides.divergent_loops:
                active = max(active * _ACTIVE, _FEWEST_ACTIVE)
            runs[block] = _Runs(times, active)
    return runs


def _cost(instruction: Instruction, register_bits: int) -> float:
    op, operands = instruction.op, instruction.operands
    if op in _FREE or (op == "br" and not operands):
        return 0
    widest = max((each.type for each in (instruction, *operands)), key=lambda t: t.lanes * t.bits)
    is_vector = isinstance(widest, types.VectorType)
    if op in DIVISIONS and _is_power_of_two(operands[1]):
        op = "lshr"
    if op in DIVISIONS and not is_vector:
        return 3 if isinstance(operands[1], Integer) else _DIVISION
    if op in DIVISIONS and widest.bits > 32:
        return widest.lanes * (_DIVISION + _GATHERED_LANE)
    name = instruction.callee.name if op in ("call", "runtime") else ""
    if name.startswith(("llvm.masked.gather", "llvm.masked.scatter")):
        is_native = "gather" in name and register_bits >= 512 and instruction.type.bits >= 32
        return widest.lanes * (_GATHERED_LANE if is_native else _SCATTERED_LANE)
    if name.startswith("llvm.masked.store") and register_bits < 512:
        return widest.lanes * _GATHERED_LANE
    if op == "atomicrmw" or name.startswith("atomic."):
        return widest.lanes * _ATOMIC
    if name and not name.startswith("llvm."):
        return widest.lanes * _CALL
    each = _DIVISION if op in ("fdiv", *DIVISIONS) or name.startswith("llvm.sqrt") else 1
    if widest.lanes * widest.bits <= 128:
        has_reals = any(isinstance(v.type.scalar, types.FloatType) for v in operands)
        return 0.25 if op in _FOLDED else each * (_VECTOR_OPERATION if has_reals else 1)
    return each * _VECTOR_OPERATION * -(-widest.lanes * widest.bits // register_bits)


def _is_power_of_two(value: Value) -> bool:
    value = value.elements[0] if isinstance(value, Aggregate) else value
    return isinstance(value, Integer) and value.value.bit_count() == 1
