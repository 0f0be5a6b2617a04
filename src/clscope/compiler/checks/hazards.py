"""Emits the test of whether an operation has gone wrong, for each kind of `Hazard`.

Each test gives an `i1` for each lane of the operation's result.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from clscope.compiler.builtins import conversion_limits, image_rules
from clscope.compiler.builtins.domains import DOMAINS, Rule
from clscope.compiler.builtins.image_rules import SamplerBits
from clscope.compiler.builtins.types import REALS, SIGNED
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Value, number
from clscope.compiler.ir.types import I32
from clscope.compiler.tables import Hazard

Operands = Sequence[Value]


def _either(builder: Builder, *conditions: Value) -> Value:
    return reduce(lambda a, b: builder.binary("or", a, b), conditions)


def conversion_overflows(builder: Builder, hazard: Hazard, value: Value) -> Value:
    least, greatest = conversion_limits.limits(hazard.name, hazard.operands[0], hazard.result)
    is_below = builder.compare_reals("ult", value, least)  # So is a NaN.
    return _either(builder, is_below, builder.compare_reals("ogt", value, greatest))


def is_special(builder: Builder, value: Value, or_infinite: bool) -> Value:
    """Whether it is a NaN, or if asked an infinity."""
    if not or_infinite:
        return builder.compare_reals("uno", value, 0.0)
    return builder.compare_reals("ueq", builder.intrinsic("fabs", value.type, value), math.inf)


def nan_is_born(
    builder: Builder, hazard: Hazard, result: Value, operands: Operands, is_lanewise: bool
) -> Value:
    def had_one(operand: Value) -> Value:
        lanes = is_special(builder, operand, hazard.promises_finite)
        if is_lanewise and lanes.type.lanes == result.type.lanes:
            return lanes
        return builder.splat(builder.any_bit(lanes), result.type)

    reals = [
        each for each in dict.fromkeys(operands) if isinstance(each.type.scalar, types.FloatType)
    ]
    had_none = builder.invert(_either(builder, *map(had_one, reals)))
    return builder.binary("and", is_special(builder, result, hazard.promises_finite), had_none)


def arithmetic_overflows(builder: Builder, arithmetic: Instruction) -> Value:
    """LLVM's intrinsics for this would keep it from vectorising."""
    op, (left, right) = arithmetic.op, arithmetic.operands
    if op in ("sdiv", "srem"):
        is_least = builder.compare("eq", left, 1 << left.type.bits - 1)
        return builder.binary("and", is_least, builder.compare("eq", right, -1))
    wrapped = builder.binary(op, left, right)
    if op == "mul":
        wide = types.integer(2 * left.type.bits)
        a, b, short = (builder.resize(each, wide, signed=True) for each in (left, right, wrapped))
        return builder.compare("ne", builder.binary("mul", a, b), short)
    # A sum overflows if its sign is that of neither term. For `a - b`, the sum is `a`.
    total, *terms = (wrapped, left, right) if op == "add" else (left, wrapped, right)
    differences = (builder.binary("xor", total, term) for term in terms)
    return builder.compare("slt", builder.binary("and", *differences), 0)


def image_mismatches(
    builder: Builder, hazard: Hazard, type: Value, sampler: Value | None = None
) -> Value:
    position = builder.binary(
        "and", builder.binary("sub", type, image_rules.FIRST_CHANNEL_TYPE), 31
    )
    fits = builder.binary("lshr", number(I32, image_rules.fitting_types(hazard.name)), position)
    found = [builder.compare("eq", builder.binary("and", fits, 1), 0)]
    if not sampler:
        return found[0]

    def has(bits: int) -> Value:
        return builder.compare("ne", builder.binary("and", sampler, bits), 0)

    addressing = builder.binary("and", sampler, SamplerBits.ADDRESSING)
    repeats = builder.compare("uge", addressing, SamplerBits.ADDRESS_REPEAT)
    if hazard.operands[0] == "int":
        return _either(
            builder, *found, repeats, has(SamplerBits.NORMALIZED | SamplerBits.FILTER_LINEAR)
        )
    found.append(builder.binary("and", repeats, builder.invert(has(SamplerBits.NORMALIZED))))
    if image_rules.suffix_of(hazard.name) in ("i", "ui"):
        found.append(has(SamplerBits.FILTER_LINEAR))
    return _either(builder, *found)


def is_outside_domain(builder: Builder, hazard: Hazard, call: Instruction) -> Value:
    operands = [builder.splat(operand, call.type) for operand in call.operands]
    return _DOMAIN_TESTS[DOMAINS[hazard.name].rule](builder, hazard.operands[0], operands)


def _has_wide_factor(builder: Builder, element: str, operands: Operands) -> Value:
    shifted = [builder.binary("add", each, (element in SIGNED) << 23) for each in operands[:2]]
    return builder.compare("uge", _either(builder, *shifted), 1 << 24)


def _has_crossed_bounds(builder: Builder, element: str, operands: Operands) -> Value:
    if element in REALS:
        return builder.compare_reals("ogt", *operands[1:])
    return builder.compare("sgt" if element in SIGNED else "ugt", *operands[1:])


def _has_crossed_edges(builder: Builder, element: str, operands: Operands) -> Value:
    low, high, x = operands
    return _either(builder, builder.compare_reals("uge", low, high), is_special(builder, x, False))


def _is_no_fraction(builder: Builder, element: str, operands: Operands) -> Value:
    is_below = builder.compare_reals("olt", operands[2], 0.0)
    return _either(builder, is_below, builder.compare_reals("ogt", operands[2], 1.0))


def _is_not_finite(builder: Builder, element: str, operands: Operands) -> Value:
    return _either(builder, *(is_special(builder, each, True) for each in operands))


def _has_negative_base(builder: Builder, element: str, operands: Operands) -> Value:
    return builder.compare_reals("olt", operands[0], 0.0)


def _is_large_angle(builder: Builder, element: str, operands: Operands) -> Value:
    return builder.compare_reals(
        "ogt", builder.intrinsic("fabs", operands[0].type, *operands), 2**16
    )


def _is_too_long(builder: Builder, element: str, operands: Operands) -> Value:
    squares = builder.binary("fmul", operands[0], operands[0])
    lanes = [squares]
    if isinstance(squares.type, types.VectorType):
        lanes = [builder.lane(squares, lane) for lane in range(squares.type.lanes)]
    total = reduce(lambda a, b: builder.binary("fadd", a, b), lanes)
    return builder.splat(builder.compare_reals("oeq", total, math.inf), squares.type)


_DOMAIN_TESTS: dict[Rule, Callable[[Builder, str, Operands], Value]] = {
    "24-bits": _has_wide_factor,
    "bounds": _has_crossed_bounds,
    "edges": _has_crossed_edges,
    "fraction": _is_no_fraction,
    "finite": _is_not_finite,
    "base": _has_negative_base,
    "angle": _is_large_angle,
    "length": _is_too_long,
}
