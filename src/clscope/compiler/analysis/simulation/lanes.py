"""Integers that have a value for each work-item of a group, and may be unknown for some."""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clscope.compiler.analysis.counting import builtin_name
from clscope.compiler.ir.model import Instruction
from clscope.compiler.ir.types import IntegerType

Mask = int
"""A set of work-items, with a bit for each. -1 is all of them."""
Numbers = Any
"""An `int` that is the same for all work-items, or an array of `int64` with an entry for each."""


class Lanes(NamedTuple):
    numbers: Numbers
    """Read as signed, except that a boolean is 0 or 1."""
    known: Mask = -1


UNKNOWN = Lanes(0, 0)


def mask_of(truths: Numbers) -> Mask:
    if isinstance(truths, np.ndarray):
        return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")
    return -1 if truths else 0


@lru_cache(maxsize=4096)
def members(mask: Mask, count: int) -> np.ndarray[Any, Any]:
    """The mask as an array of booleans."""
    data = (mask & (1 << count) - 1).to_bytes(-(-count // 8), "little")
    return np.unpackbits(np.frombuffer(data, "u1"), count=count, bitorder="little").view(bool)


def blend(mask: Mask, new: Lanes, old: Lanes, count: int) -> Lanes:
    """`new` for the work-items of the mask, and `old` for the others."""
    known = new.known & mask | old.known & ~mask
    if not old.known & ~mask & (1 << count) - 1 or new.numbers is old.numbers:
        return Lanes(new.numbers, known)
    return Lanes(np.where(members(mask, count), new.numbers, old.numbers), known)


def join(a: Lanes, b: Lanes) -> Lanes:
    """What is known if it may be either."""
    return Lanes(a.numbers, a.known & b.known & mask_of(a.numbers == b.numbers))


def _choose(truths: Numbers, chosen: Numbers, other: Numbers) -> Numbers:
    if isinstance(truths, np.ndarray):
        return np.where(truths, chosen, other)
    return chosen if truths else other


_Rule = Callable[..., Numbers]
_ANY_SIGN: dict[str, _Rule] = {
    "add": operator.add,
    "sub": operator.sub,
    **dict.fromkeys(("mul", "mul24"), operator.mul),
    "mad24": lambda a, b, c: a * b + c,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & 63),
    "ashr": lambda a, b: a >> (b & 63),
    **dict.fromkeys(("trunc", "sext", "freeze"), lambda a: a),
    **{name: getattr(operator, name) for name in ("eq", "ne")},
    **{f"s{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
_NOT_NEGATIVE: dict[str, _Rule] = {
    "lshr": _ANY_SIGN["ashr"],
    "zext": lambda a: a,
    **dict.fromkeys(("sdiv", "udiv"), lambda a, b: a // _choose(b == 0, 1, b)),
    **dict.fromkeys(("srem", "urem"), lambda a, b: a % _choose(b == 0, 1, b)),
    "min": lambda a, b: _choose(a < b, a, b),
    "max": lambda a, b: _choose(a > b, a, b),
    **{f"u{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
"""These are computed only from operands that are not negative, where the sign does not matter."""


def _name(instruction: Instruction) -> str:
    if instruction.op == "icmp":
        return instruction.predicate
    return builtin_name(instruction) or instruction.op


def can_compute(instruction: Instruction) -> bool:
    types = [value.type for value in (instruction, *instruction.operands)]
    if not all(isinstance(type, IntegerType) and type.bits <= 64 for type in types):
        return False
    name, on_booleans = _name(instruction), types[-1].bits == 1
    if on_booleans:
        return name in ("select", "and", "or", "xor", "zext", "eq", "ne")
    return name == "select" or name in _ANY_SIGN or name in _NOT_NEGATIVE


def rule_for(instruction: Instruction) -> Callable[[list[Lanes]], Lanes]:
    """A function from the operands of an instruction that `can_compute` to its result."""
    name, bits = _name(instruction), instruction.type.bits
    if name == "select":
        return _select
    compute = _ANY_SIGN.get(name) or _NOT_NEGATIVE[name]
    half, is_unsigned = 1 << bits - 1, name in _NOT_NEGATIVE
    is_shift, is_division = name in ("shl", "lshr", "ashr"), name.endswith(("div", "rem"))

    def rule(operands: list[Lanes]) -> Lanes:
        known = -1
        for numbers, own in operands:
            known &= own & mask_of(numbers >= 0) if is_unsigned else own
        last = operands[-1].numbers
        if is_shift:
            known &= mask_of((last >= 0) & (last < bits))
        elif is_division:
            known &= mask_of(last != 0)
        elif bits == 1 and name in ("and", "or"):  # One operand may decide it.
            decisive = name == "or"
            for numbers, own in operands:
                known |= own & mask_of(numbers == decisive)
        if not known:
            return UNKNOWN
        result = compute(*(numbers for numbers, _ in operands))
        if bits == 1:
            result = result & 1
        elif bits < 64 or isinstance(result, int):
            result = (result + half & 2 * half - 1) - half
        return Lanes(result, known)

    return rule


def _select(operands: list[Lanes]) -> Lanes:
    condition, chosen, other = operands
    holds = mask_of(condition.numbers != 0)
    known = condition.known & (holds & chosen.known | ~holds & other.known)
    return Lanes(_choose(condition.numbers != 0, chosen.numbers, other.numbers), known)
