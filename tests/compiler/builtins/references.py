"""The math functions in extended precision, with the edge cases that OpenCL C lays down."""

import mpmath
import numpy as np
from compiler.builtins.calls import EXACT

PI = EXACT("3.14159265358979323846264338")


def rounded_to_exact(value):
    significand, exponent = mpmath.frexp(value)
    return np.ldexp(EXACT(mpmath.nstr(significand, 22)), exponent)


def _by_mpmath(function, limit, otherwise):
    """mpmath has no signed zeros or infinite results, and is slow for huge arguments."""

    def one(x, special):
        if not 0 < abs(x) < limit or (x < 0 and x == int(x) and function is mpmath.gamma):
            return special
        with mpmath.workprec(80):
            return rounded_to_exact(function(mpmath.mpf(float(x))))

    return lambda x: np.array(list(map(one, x, otherwise(x))), EXACT)


def _gamma_limits(x):
    below = np.where(x == np.floor(x), np.nan, np.where(np.floor(x) % 2, -0.0, 0.0))
    return np.select([x == 0, x > 0, x < 0], [1 / x, np.inf, below], np.nan)


def _log_gamma(x):
    return mpmath.inf if x < 0 and x == int(x) else mpmath.loggamma(x).real


erf = _by_mpmath(mpmath.erf, 30, lambda x: np.where(x == 0, x, np.sign(x)))
erfc = _by_mpmath(mpmath.erfc, 30, lambda x: 1 - np.sign(x))
tgamma = _by_mpmath(mpmath.gamma, 200, _gamma_limits)
_sinpi = _by_mpmath(mpmath.sinpi, np.inf, lambda x: x * 0)
cospi = _by_mpmath(mpmath.cospi, np.inf, lambda x: x * 0 + 1)
_lgamma = _by_mpmath(_log_gamma, np.inf, lambda x: abs(x) + np.inf)


def lgamma(x):
    is_pole = (x < 0) & (x == np.floor(x))
    return np.where(is_pole, np.inf, _lgamma(np.where(is_pole, 1, x)))


def gamma_sign(x):
    return np.select([x > 0, x == np.floor(x), np.floor(x) % 2 == 1], [1, 0, -1], 1)


def sinpi(x):
    value = _sinpi(x)
    return np.where(value == 0, np.copysign(0, x), value)


def fract(x, dtype):
    part = np.minimum(x - np.floor(x), 1 - np.finfo(dtype).epsneg)
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), part)


def logb(x):
    return np.select([x == 0, ~np.isfinite(x)], [-np.inf, abs(x)], np.frexp(x)[1] - 1)


def ilogb(x):
    return np.select([x == 0, ~np.isfinite(x)], [-(2**31), 2**31 - 1], np.frexp(x)[1] - 1)


def powr(x, y):
    undefined = (x < 0) | np.isnan(x) | np.isnan(y) | ((x == 1) & np.isinf(y))
    undefined |= (y == 0) & ((x == 0) | np.isinf(x))
    return np.where(undefined, np.nan, abs(x) ** y)


def rootn(x, n):
    root = np.exp2(np.log2(abs(x)) / n)
    return np.select([n == 0, n % 2 == 1, x < 0], [np.nan, np.copysign(root, x), np.nan], root)


def remainder(x, y):
    rest, size = np.fmod(abs(x), 2 * abs(y)), abs(y)
    rest = np.select([2 * rest <= size, 2 * rest < 3 * size], [rest, rest - size], rest - 2 * size)
    return np.where(np.signbit(x), -rest, rest)


def quotient(x, y):
    """The low seven bits of the quotient, with its sign."""
    rest = np.fmod(abs(x), 128 * abs(y))
    bits = np.nan_to_num(np.rint((rest - remainder(rest, y)) / abs(y))).astype(int) % 128
    return np.where(np.signbit(x) == np.signbit(y), bits, -bits)


def by_magnitude(comparison, otherwise):
    return lambda x, y: np.select(
        [comparison(abs(x), abs(y)), comparison(abs(y), abs(x))], [x, y], otherwise(x, y)
    )
