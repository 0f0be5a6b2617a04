"""How a taint passes through an operation: see `analysis.taints`.

A taint has the size of its value, and each of its bytes is a label or 0. So it goes through memory
and through a change of type as the value does. Where an operation computes, a lane of the result
gets the greatest taint of those that it depends on.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from clscope.compiler import builtins
from clscope.compiler.analysis.taints import builtin_name
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Value, number, zero
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.tables import UNDEFINED_LABELS

OperandTaints = Sequence[Value | None]
"""None for an operand that is never tainted."""

_MOVERS = {"select": 2, "bitselect": 2, "shuffle": 1, "shuffle2": 2}
"""Builtins that only move the bits of their first arguments, and how many those are."""


def taint_type(type: types.Type) -> types.Type:
    return types.shaped_like(type, types.integer(32 if type.bits == 1 else type.bits))


def filled(type: types.Type, label: int) -> Value:
    """A taint of this type with the label in every byte."""
    return number(type, int.from_bytes(bytes([label]) * (type.bits // 8)))


def union(builder: Builder, *taints: Value | None) -> Value:
    return reduce(lambda a, b: builder.intrinsic("umax", a.type, a, b), [t for t in taints if t])


def greatest_lane(builder: Builder, taint: Value) -> Value:
    if not isinstance(taint.type, types.VectorType):
        return taint
    return builder.intrinsic("vector.reduce.umax", taint.type.scalar, taint)


def is_undefined(builder: Builder, taint: Value) -> Value:
    """For each lane, whether its label is that of an undefined result, and not of a NaN."""
    top_bits = builder.binary("and", taint, filled(taint.type, UNDEFINED_LABELS.start))
    return builder.compare("ne", top_bits, 0)


def propagate(builder: Builder, instruction: Instruction, taints: OperandTaints) -> Value:
    """Emits the taint of the instruction's result. One operand at least must have a taint."""
    return _RULES.get(instruction.op, _spread)(builder, instruction, taints)


def _or_zeros(instruction: Instruction, taints: OperandTaints) -> list[Value]:
    pairs = zip(instruction.operands, taints, strict=True)
    return [taint or zero(taint_type(value.type)) for value, taint in pairs]


def _spread(
    builder: Builder, instruction: Instruction, taints: OperandTaints, lanewise: bool = True
) -> Value:
    result = taint_type(instruction.type)

    def fitted(taint: Value) -> Value:
        if lanewise and taint.type.lanes == result.lanes:
            return builder.resize(taint, result)
        return builder.splat(builder.resize(greatest_lane(builder, taint), result.scalar), result)

    return union(builder, *(fitted(taint) for taint in taints if taint))


def _with_selectors(
    builder: Builder, instruction: Instruction, moved: Value, selectors: OperandTaints
) -> Value:
    """Adds the taints of what chose the bits to move: a condition, a mask or an index."""
    chosen = _spread(builder, instruction, selectors) if any(selectors) else None
    return union(builder, moved, chosen)


def _absorb(builder: Builder, instruction: Instruction, taints: OperandTaints) -> Value:
    """An untainted 0 decides an `and` or a product by itself, and all ones decide an `or`."""
    absorbing, parts = -1 if instruction.op == "or" else 0, []
    for taint, other, others in zip(taints, instruction.operands[::-1], taints[::-1], strict=True):
        if taint:
            matters = builder.compare("ne", other, absorbing)
            if others:
                matters = builder.binary("or", matters, builder.compare("ne", others, 0))
            parts.append(builder.select(matters, taint, 0))
    return union(builder, *parts)


def _select(builder: Builder, instruction: Instruction, taints: OperandTaints) -> Value:
    _, chosen, other = _or_zeros(instruction, taints)
    moved = builder.select(instruction.operands[0], chosen, other)
    return _with_selectors(builder, instruction, moved, taints[:1])


def _move_lanes(builder: Builder, instruction: Instruction, taints: OperandTaints) -> Value:
    operands = [*_or_zeros(instruction, taints)[:-1], instruction.operands[-1]]
    moved = builder.emit(instruction.op, taint_type(instruction.type), operands)
    return _with_selectors(builder, instruction, moved, taints[-1:])


def _bitcast(builder: Builder, instruction: Instruction, taints: OperandTaints) -> Value:
    taint, result = _or_zeros(instruction, taints)[0], taint_type(instruction.type)
    if taint.type.stored != result.stored:
        return _spread(builder, instruction, taints)
    return builder.cast("bitcast", taint, result)


def _call(builder: Builder, call: Instruction, taints: OperandTaints) -> Value:
    """For a pure builtin. One that only moves bits is applied to the taints themselves."""
    name = builtin_name(call)
    if count := _MOVERS.get(name):
        pairs = zip(call.operands[:count], _or_zeros(call, taints), strict=False)
        as_arguments = [builder.reinterpret(taint, value.type) for value, taint in pairs]
        moved = builder.call(call.callee, *as_arguments, *call.operands[count:])
        result = builder.reinterpret(moved, taint_type(call.type))
        return _with_selectors(builder, call, result, taints[count:])
    if name == "cross" and call.type.lanes == 4:  # It ignores the fourth lanes.
        taints = [taint and builder.shuffle(taint, [0, 1, 2, 2]) for taint in taints]
    return _spread(builder, call, taints, is_lanewise(call))


def is_lanewise(instruction: Instruction) -> bool:
    name = builtin_name(instruction)
    return not name or name.startswith("llvm.") or builtins.is_lanewise(name)


def _first_operand(builder: Builder, instruction: Instruction, taints: OperandTaints) -> Value:
    return _or_zeros(instruction, taints)[0]


_RULES: dict[Op, Callable[[Builder, Instruction, OperandTaints], Value]] = {
    **dict.fromkeys(("and", "or", "mul"), _absorb),
    **dict.fromkeys(("extractelement", "insertelement", "shufflevector"), _move_lanes),
    **dict.fromkeys(("freeze", "reload"), _first_operand),
    "bitcast": _bitcast,
    "select": _select,
    "call": _call,
}
