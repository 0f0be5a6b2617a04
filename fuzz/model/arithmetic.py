"""Operators, conversions and builtins. Each is given only the rows of the active work-items."""

from collections.abc import Callable

import numpy as np

from fuzz.language.types import Number, Scalar
from fuzz.model import Unpredictable, Values

COMPARISONS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
ATOMICS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_ARITHMETIC: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply}
_BITWISE: dict[str, np.ufunc] = {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor}


def _require(holds: Values, otherwise: str) -> None:
    if not holds.all():
        raise Unpredictable(otherwise)


def binary(operator: str, type: Number, left: Values, right: Values) -> Values:
    scalar = type.scalar
    result: Values
    if operator in _BITWISE:
        result = _BITWISE[operator](left, right)
    elif operator in ("/", "%"):
        result = _divide(operator, scalar, left, right)
    elif operator == ">>":
        result = left >> (right & scalar.bits - 1)
    elif operator == "<<":
        result = left << (right & scalar.bits - 1)
        if scalar.kind == "i":
            _require((left >= 0) & (result >> (right & scalar.bits - 1) == left), "signed overflow")
    else:
        result = _ARITHMETIC[operator](left, right)
        if scalar.kind == "f":
            _require(np.isfinite(result), "floating-point overflow")
        elif scalar.kind == "i" and type.size >= 4:  # Narrow scalars are promoted first.
            # A result that has wrapped is far from the exact one, even in floating point.
            exact = _ARITHMETIC[operator](left.astype("f8"), right.astype("f8"))
            _require(abs(exact - result) < 2.0 ** (scalar.bits - 1), "signed overflow")
    return result


def _divide(operator: str, scalar: Scalar, left: Values, right: Values) -> Values:
    """Rounds towards zero. By zero, it gives what clscope does: the dividend, and no remainder."""
    right = np.where(right == 0, 1, right)
    if scalar.kind == "i":
        _require((left != np.iinfo(scalar.dtype).min) | (right != -1), "signed overflow")
    remainder: Values = np.fmod(left, right)
    return remainder if operator == "%" else (left - remainder) // right


def convert(type: Number, values: Values) -> Values:
    dtype = type.scalar.dtype
    if values.dtype.kind == "f" and dtype.kind != "f":
        limits = np.iinfo(dtype)
        too_high, too_low = values >= float(limits.max + 1), values <= float(limits.min)
        values = np.where(too_high | too_low, 0, values).astype(dtype)
        values[too_high], values[too_low] = limits.max, limits.min
    values = values.astype(dtype)
    return values if values.shape[1] == type.lanes else values.repeat(type.lanes, axis=1)


def _clamp(x: Values, low: Values, high: Values) -> Values:
    _require(low <= high, "the limits of clamp are the wrong way round")
    return np.clip(x, low, high)


def _mad24(a: Values, b: Values, c: Values | int = 0) -> Values:
    low = -(1 << 23) if a.dtype.kind == "i" else 0
    for factor in (a, b):
        _require((low <= factor) & (factor < low + (1 << 24)), "a factor has over 24 bits")
    exact: Values = a.astype("i8") * b + c
    if a.dtype.kind == "i":
        _require(exact == exact.astype(a.dtype), "signed overflow")
    return exact


def _saturated(exact: Values, like: Values) -> Values:
    limits = np.iinfo(like.dtype)
    return np.clip(exact, int(limits.min), int(limits.max))


def _rotate(x: Values, by: Values) -> Values:
    bits, unsigned = 8 * x.itemsize, f"u{x.itemsize}"
    x, by = x.astype(unsigned), by.astype(unsigned) % bits
    rotated: Values = x << by | x >> (bits - by) % bits
    return rotated


def _popcount(x: Values) -> Values:
    octets = np.ascontiguousarray(x).view("u1").reshape(*x.shape, x.itemsize)
    counts: Values = np.unpackbits(octets, axis=-1).sum(axis=-1)
    return counts


BUILTINS: dict[str, Callable[..., Values]] = {
    "min": np.minimum,
    "max": np.maximum,
    "clamp": _clamp,
    "mul24": _mad24,
    "mad24": _mad24,
    "abs": np.abs,
    "fabs": np.abs,
    "floor": np.floor,
    "rotate": _rotate,
    "popcount": _popcount,
    "hadd": lambda a, b: (a.astype(object) + b.astype(object)) >> 1,
    "mul_hi": lambda a, b: a.astype(object) * b.astype(object) >> 8 * a.itemsize,
    "add_sat": lambda a, b: _saturated(a.astype(object) + b.astype(object), a),
    "sub_sat": lambda a, b: _saturated(a.astype(object) - b.astype(object), a),
}
