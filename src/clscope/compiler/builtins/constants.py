"""Constants for templates that serve both float and double. Each is OpenCL C of the type `$S`."""

import math
from fractions import Fraction

_LN2 = Fraction("0.693147180559945309417232121458176568075500134360255")
_LN10 = Fraction("2.302585092994045684017991454684364207601101488628773")


def by_precision(in_float: float, in_double: float) -> str:
    return f"($S)($BITS == 32 ? {in_float!r} : {in_double!r})"


def _split(value: Fraction, float_bits: int, double_bits: int) -> tuple[str, str]:
    """The leading bits of a constant, and the rest.

    The rest is positive, so that an infinite multiple of the two is no NaN.
    """

    def leading(bits: int) -> Fraction:
        unit = Fraction(2) ** (math.frexp(value)[1] - bits)
        return math.floor(value / unit) * unit

    highs = leading(float_bits), leading(double_bits)
    return by_precision(*map(float, highs)), by_precision(*(float(value - each) for each in highs))


# The high part of these two is so short that its product with an exponent is exact.
LN2_HIGH, LN2_LOW = _split(_LN2, 15, 42)
LOG10_2_HIGH, LOG10_2_LOW = _split(_LN2 / _LN10, 15, 42)

LN10_HIGH, LN10_LOW = _split(_LN10, 24, 53)
LOG10_E_HIGH, LOG10_E_LOW = _split(1 / _LN10, 24, 53)

INTEGER_SHIFT = "($S)0x1.8p$FRACTION"
"""Adding it to a whole number leaves that in the low bits, with no conversion to overflow."""
