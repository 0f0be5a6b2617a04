"""Shadow propagation: how uninitialized bits pass through an operation.

A shadow has a 1 for each uninitialized bit. The rules are exact for moving, masking and choosing
bits. Integer arithmetic spreads them upwards, floating-point arithmetic keeps them in place, and
anything else spreads them over the whole lane.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from clscope.compiler import builtins
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Integer, Value, zero
from clscope.compiler.ir.opcodes import CASTS, Op
from clscope.compiler.passes.library import plain_name

OperandShadows = Sequence[Value | None]
"""The shadow of each operand; None for one that is always initialized."""

_MOVERS = {"select": 2, "bitselect": 2, "shuffle": 1, "shuffle2": 2, "rotate": 1}
"""Builtins that only move the bits of their first arguments, and how many those are."""


def shadow_type(type: types.Type) -> types.Type:
    return types.shaped_like(type, types.integer(type.bits))


def propagate(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    """Emits the shadow of the instruction's result. One operand at least must have a shadow."""
    return _RULES.get(instruction.op, _spread)(builder, instruction, shadows)


def _or_zeros(instruction: Instruction, shadows: OperandShadows) -> list[Value]:
    """The operands' shadows, with zero for an operand that has none."""
    pairs = zip(instruction.operands, shadows, strict=True)
    return [shadow or zero(shadow_type(value.type)) for value, shadow in pairs]


def _union(builder: Builder, *shadows: Value | None) -> Value:
    return reduce(lambda a, b: builder.binary("or", a, b), [s for s in shadows if s])


def _spread(
    builder: Builder, instruction: Instruction, shadows: OperandShadows, lanewise: bool = True
) -> Value:
    """A lane is uninitialized if that lane of any operand is; or, if not `lanewise`, any lane."""
    result = shadow_type(instruction.type)

    def flags(shadow: Value) -> Value:
        if lanewise and shadow.type.lanes == result.lanes:
            return shadow if shadow.type.bits == 1 else builder.compare("ne", shadow, 0)
        return builder.splat(builder.any_bit(shadow), result)

    return builder.cast("sext", _union(builder, *(flags(s) for s in shadows if s)), result)


def _with_selector(
    builder: Builder, instruction: Instruction, moved: Value, *selectors: Value | None
) -> Value:
    """The shadow `moved`, with whole lanes uninitialized where one of `selectors` is.

    Those are the shadows of what chose the bits to move: a condition, an index or a shift count.
    """
    return _union(
        builder, moved, _spread(builder, instruction, selectors) if any(selectors) else None
    )


def _same_bits(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    """A bit is uninitialized if that bit of any operand is."""
    return _union(builder, *shadows)


def _carry(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    """A carry can take an uninitialized bit upwards, so every bit from the lowest such is too."""
    combined = _union(builder, *shadows)
    factor = instruction.operands[1]
    if instruction.op == "mul" and isinstance(factor, Integer):
        # The factor's trailing zeros shift the bits up.
        combined = builder.binary("mul", combined, factor.value & -factor.value)
    return builder.binary("or", combined, builder.binary("sub", zero(combined.type), combined))


def _mask(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    """A bit of an `and` is initialized if either operand has an initialized 0 there. For an `or`,
    the same goes for an initialized 1."""
    undeciding = [
        _union(builder, value if instruction.op == "and" else builder.invert(value), shadow)
        for value, shadow in zip(instruction.operands, shadows, strict=True)
    ]
    return builder.binary("and", builder.binary("and", *undeciding), _union(builder, *shadows))


def _shift(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    moved = builder.binary(
        instruction.op, _or_zeros(instruction, shadows)[0], instruction.operands[1]
    )
    return _with_selector(builder, instruction, moved, shadows[1])


def _divide(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    """By a power of two, an unsigned division is a shift, and its remainder a mask."""
    divisor, shadow = instruction.operands[1], shadows[0]
    if not (
        shadow
        and isinstance(divisor, Integer)
        and divisor.value > 0
        and divisor.value.bit_count() == 1
    ):
        return _spread(builder, instruction, shadows)
    if instruction.op == "urem":
        return builder.binary("and", shadow, divisor.value - 1)
    return builder.binary("lshr", shadow, divisor.value.bit_length() - 1)


def _cast(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    source, result = _or_zeros(instruction, shadows)[0], shadow_type(instruction.type)
    if instruction.op == "bitcast":
        return builder.cast("bitcast", source, result)
    return builder.resize(source, result, signed=instruction.op == "sext")


def _compare(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    combined, predicate = _union(builder, *shadows), instruction.predicate
    left, right = instruction.operands
    if predicate in ("eq", "ne"):  # An initialized bit that differs decides it.
        bits = [builder.reinterpret(value, combined.type) for value in (left, right)]
        differing = builder.binary("and", builder.binary("xor", *bits), builder.invert(combined))
        return builder.binary(
            "and", builder.compare("ne", combined, 0), builder.compare("eq", differing, 0)
        )
    if predicate in ("slt", "sge") and right.name in ("0", "zeroinitializer"):
        return builder.compare("slt", combined, 0)  # Only the sign bit matters.
    return builder.compare("ne", combined, 0)


def _select(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    _, chosen, other = _or_zeros(instruction, shadows)
    moved = builder.select(instruction.operands[0], chosen, other)
    return _with_selector(builder, instruction, moved, shadows[0])


def _move_lanes(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    operands = [*_or_zeros(instruction, shadows)[:-1], instruction.operands[-1]]
    moved = builder.emit(instruction.op, shadow_type(instruction.type), operands)
    return _with_selector(builder, instruction, moved, shadows[-1])


def _call(builder: Builder, call: Instruction, shadows: OperandShadows) -> Value:
    """For a pure builtin. One that only moves bits is applied to the shadows themselves."""
    name = plain_name(call.callee)
    if name in _MOVERS:
        count = _MOVERS[name]
        pairs = zip(call.operands[:count], _or_zeros(call, shadows), strict=False)
        as_arguments = [builder.reinterpret(shadow, value.type) for value, shadow in pairs]
        moved = builder.call(call.callee, *as_arguments, *call.operands[count:])
        result = builder.reinterpret(moved, shadow_type(call.type))
        if name == "bitselect":
            return _union(builder, result, shadows[-1])
        return _with_selector(builder, call, result, *shadows[count:])
    if name in ("any", "all") and (shadow := shadows[0]):  # One initialized lane can decide it.
        value = call.operands[0] if name == "any" else builder.invert(call.operands[0])
        decisive = builder.compare("slt", builder.binary("and", value, builder.invert(shadow)), 0)
        has_uninitialized_sign = builder.any_bit(builder.compare("slt", shadow, 0))
        undecided = builder.binary(
            "and", has_uninitialized_sign, builder.invert(builder.any_bit(decisive))
        )
        return builder.resize(undecided, call.type)
    integers = all(isinstance(v.type.scalar, types.IntegerType) for v in (call, *call.operands))
    if name.startswith("convert_") and "_sat" not in name and integers and (shadow := shadows[0]):
        return builder.resize(shadow, call.type, signed=True)
    if name == "cross" and call.type.lanes == 4:  # It ignores the fourth lanes.
        shadows = [shadow and builder.shuffle(shadow, [0, 1, 2, 2]) for shadow in shadows]
    return _spread(builder, call, shadows, name.startswith("llvm.") or builtins.is_lanewise(name))


def _first_operand(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    return _or_zeros(instruction, shadows)[0]


_RULES: dict[Op, Callable[[Builder, Instruction, OperandShadows], Value]] = {
    **{op: _cast for op in CASTS if "fp" not in op},
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "xor"), _same_bits),
    **dict.fromkeys(("add", "sub", "mul"), _carry),
    **dict.fromkeys(("and", "or"), _mask),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
    **dict.fromkeys(("extractelement", "insertelement", "shufflevector"), _move_lanes),
    **dict.fromkeys(("freeze", "reload", "derive"), _first_operand),
    **dict.fromkeys(("udiv", "urem"), _divide),
    "icmp": _compare,
    "select": _select,
    "call": _call,
}
