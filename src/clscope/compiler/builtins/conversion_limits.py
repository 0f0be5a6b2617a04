"""Which real numbers a conversion to an integer type can take."""

import math
import struct
from collections.abc import Callable
from functools import cache

from clscope.compiler.builtins.types import BITS, integer_range

STRUCT_CODES = {"half": "<e", "float": "<f", "double": "<d"}
_ROUNDINGS: dict[str, Callable[[float], int]] = {"rte": round, "rtp": math.ceil, "rtn": math.floor}


def real_of(bits: int, element: str) -> float:
    """The number that these bits stand for in a real type."""
    size = BITS[element] // 8
    value: float = struct.unpack(STRUCT_CODES[element], bits.to_bytes(8, "little")[:size])[0]
    return value


def rounded(function: str, value: float) -> int:
    """What a conversion of this name, or a cast, makes of a finite number if there is room."""
    return _ROUNDINGS.get(function[-3:], math.trunc)(value)


@cache
def limits(function: str, source: str, target: str) -> tuple[float, float]:
    """The least and the greatest number of the type `source` that fits once it is rounded."""
    least, greatest = integer_range(target)

    def farthest(sign: int) -> float:
        """The bits of positive numbers are in the order of their values, so it can bisect them."""
        low, high = 0, 1 << BITS[source] - 1
        while high - low > 1:
            value = sign * real_of(middle := (low + high) // 2, source)
            fits = math.isfinite(value) and least <= rounded(function, value) <= greatest
            low, high = (middle, high) if fits else (low, middle)
        return sign * real_of(low, source)

    return farthest(-1), farthest(1)
