"""How uninitialized bits pass through an operation. A shadow has a 1 for each of them.

The rules are exact for moving, masking and choosing bits. Arithmetic spreads them upwards, and
anything else over the whole lane.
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
"""Of the operands; None for one that is always initialized."""

_MOVERS = {"select": 2, "bitselect": 2, "shuffle": 1, "shuffle2": 2, "rotate": 1}
"""Builtins that only move the bits of their first arguments, and how many those are."""


def shadow_type(type: types.Type) -> types.Type:
    return types.shaped_like(type, types.integer(type.bits))


def propagate(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    return _RULES.get(instruction.op, _spread)(builder, instruction, shadows)


def _all(instruction: Instruction, shadows: OperandShadows) -> list[Value]:
    pairs = zip(instruction.operands, shadows, strict=True)
    return [shadow or zero(shadow_type(value.type)) for value, shadow in pairs]


def _either(builder: Builder, *shadows: Value | None) -> Value:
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

    return builder.cast("sext", _either(builder, *(flags(s) for s in shadows if s)), result)


def _with_control(
    builder: Builder, instruction: Instruction, moved: Value, *control: Value | None
) -> Value:
    """`control` decided which bits were moved."""
    return _either(builder, moved, _spread(builder, instruction, control) if any(control) else None)


def _real(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    return _either(builder, *shadows)


def _carry(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    either = _either(builder, *shadows)
    factor = instruction.operands[1]
    if instruction.op == "mul" and isinstance(factor, Integer):
        either = builder.binary("mul", either, factor.value & -factor.value)
    return builder.binary("or", either, builder.binary("sub", zero(either.type), either))


def _mask(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    """An initialized 0 decides an `and`, and an initialized 1 an `or`."""
    open = [
        _either(builder, value if instruction.op == "and" else builder.invert(value), shadow)
        for value, shadow in zip(instruction.operands, shadows, strict=True)
    ]
    return builder.binary("and", builder.binary("and", *open), _either(builder, *shadows))


def _shift(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    moved = builder.binary(instruction.op, _all(instruction, shadows)[0], instruction.operands[1])
    return _with_control(builder, instruction, moved, shadows[1])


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
    source, result = _all(instruction, shadows)[0], shadow_type(instruction.type)
    if instruction.op == "bitcast":
        return builder.cast("bitcast", source, result)
    return builder.resize(source, result, signed=instruction.op == "sext")


def _compare(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    either, predicate = _either(builder, *shadows), instruction.predicate
    left, right = instruction.operands
    if predicate in ("eq", "ne"):  # An initialized bit that differs decides it.
        bits = [builder.reinterpret(value, either.type) for value in (left, right)]
        differing = builder.binary("and", builder.binary("xor", *bits), builder.invert(either))
        return builder.binary(
            "and", builder.compare("ne", either, 0), builder.compare("eq", differing, 0)
        )
    if predicate in ("slt", "sge") and right.name in ("0", "zeroinitializer"):
        return builder.compare("slt", either, 0)
    return builder.compare("ne", either, 0)


def _select(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    _, chosen, other = _all(instruction, shadows)
    moved = builder.select(instruction.operands[0], chosen, other)
    return _with_control(builder, instruction, moved, shadows[0])


def _move_lanes(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    operands = [*_all(instruction, shadows)[:-1], instruction.operands[-1]]
    moved = builder.emit(instruction.op, shadow_type(instruction.type), operands)
    return _with_control(builder, instruction, moved, shadows[-1])


def _call(builder: Builder, call: Instruction, shadows: OperandShadows) -> Value:
    name = plain_name(call.callee)
    if name in _MOVERS:
        count = _MOVERS[name]
        pairs = zip(call.operands[:count], _all(call, shadows), strict=False)
        disguised = [builder.reinterpret(shadow, value.type) for value, shadow in pairs]
        moved = builder.call(call.callee, *disguised, *call.operands[count:])
        result = builder.reinterpret(moved, shadow_type(call.type))
        if name == "bitselect":
            return _either(builder, result, shadows[-1])
        return _with_control(builder, call, result, *shadows[count:])
    if name in ("any", "all") and (shadow := shadows[0]):  # One initialized lane can decide it.
        value = call.operands[0] if name == "any" else builder.invert(call.operands[0])
        decisive = builder.compare("slt", builder.binary("and", value, builder.invert(shadow)), 0)
        is_open = builder.any_bit(builder.compare("slt", shadow, 0))
        undecided = builder.binary("and", is_open, builder.invert(builder.any_bit(decisive)))
        return builder.resize(undecided, call.type)
    integers = all(isinstance(v.type.scalar, types.IntegerType) for v in (call, *call.operands))
    if name.startswith("convert_") and "_sat" not in name and integers and (shadow := shadows[0]):
        return builder.resize(shadow, call.type, signed=True)
    if name == "cross" and call.type.lanes == 4:  # It ignores the fourth lanes.
        shadows = [shadow and builder.shuffle(shadow, [0, 1, 2, 2]) for shadow in shadows]
    return _spread(builder, call, shadows, name.startswith("llvm.") or builtins.is_lanewise(name))


def _first(builder: Builder, instruction: Instruction, shadows: OperandShadows) -> Value:
    return _all(instruction, shadows)[0]


_RULES: dict[Op, Callable[[Builder, Instruction, OperandShadows], Value]] = {
    **{op: _cast for op in CASTS if "fp" not in op},
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "xor"), _real),
    **dict.fromkeys(("add", "sub", "mul"), _carry),
    **dict.fromkeys(("and", "or"), _mask),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
    **dict.fromkeys(("extractelement", "insertelement", "shufflevector"), _move_lanes),
    **dict.fromkeys(("freeze", "reload", "derive"), _first),
    **dict.fromkeys(("udiv", "urem"), _divide),
    "icmp": _compare,
    "select": _select,
    "call": _call,
}
