"""Derives the coefficients of `builtins.polynomials`, by weighted least squares at Chebyshev nodes.

    python tests/compiler/builtins/fits.py NAME float|double TERMS

prints a polynomial's coefficients and its error. Each coefficient is rounded before those of higher
powers are solved for, so that they make up for its rounding.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np

TYPES = {"float": np.float32, "double": np.float64}
_WORKING_BITS = 320
_NODES_FOR_A_TERM = 4


@dataclass(frozen=True)
class Goal:
    function: Callable
    interval: tuple[float, float]
    weight: Callable
    """The relative error in the builtin's result, for an error of 1 in the polynomial."""


def _odd_series(function, first=1):
    """The `p` of `function(s) = s * (first + z * p(z))`, where z is the square of s."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - first) / z


def _exp_series(r):
    return (mp.expm1(r) - r) / r**2


def _scaled_erfc(t):
    x = 4 * (1 + t) / (1 - t)
    return (x + 4) * mp.exp(x * x) * mp.erfc(x)


def goals(element):
    log_series = _odd_series(lambda s: 2 * mp.atanh(s), 2)
    half_ln2, log_range, quarter_turn = (-0.347, 0.347), (0, 0.02944), (0, 0.62)
    erf_end, erfc_end = (4, 10.1) if element == "float" else (6, 27.3)
    return {
        "exp": Goal(_exp_series, half_ln2, lambda r: r * r / mp.exp(r)),
        "expm1": Goal(_exp_series, half_ln2, lambda r: r * r / abs(mp.expm1(r))),
        "sinh": Goal(_odd_series(mp.sinh), (0, 1), lambda z: z),
        "log": Goal(log_series, log_range, lambda z: z / 2),
        # A logarithm's relative error grows by up to 745 in a power.
        "pow_log": Goal(
            lambda z: (log_series(z) - mp.mpf(2) / 3) / z, log_range, lambda z: 745 * z * z / 2
        ),
        # These two are in double, for a result in float, whose ulp is 2**29 times as large.
        "short_log": Goal(log_series, log_range, lambda z: 104 * z / 2 / 2**29),
        "short_exp2": Goal(lambda r: (2**r - 1) / r, (-0.5, 0.5), lambda r: abs(r) / 2**29),
        "sin": Goal(_odd_series(mp.sin), quarter_turn, lambda z: z),
        "cos": Goal(
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, quarter_turn, lambda z: z * z
        ),
        "asin": Goal(_odd_series(mp.asin), (0, 0.25), lambda z: z),
        "atan": Goal(_odd_series(mp.atan), (0, 1), lambda z: z),
        "erf": Goal(
            lambda x: mp.log(mp.erfc(x)) / x, (0, erf_end), lambda x: x * mp.erfc(x) / mp.erf(x)
        ),
        "erfc": Goal(
            _scaled_erfc, (-1, (erfc_end - 4) / (erfc_end + 4)), lambda t: 1 / _scaled_erfc(t)
        ),
    }


def _nodes(goal, count):
    low, high = map(mp.mpf, goal.interval)
    angles = (mp.pi * (k + 0.5) / count for k in range(count))
    return [(low + high) / 2 + (high - low) / 2 * mp.cos(angle) for angle in angles]


@mp.workprec(_WORKING_BITS)
def fit(name, element, terms):
    """The coefficients, from the constant up."""
    goal = goals(element)[name]
    samples = [
        (x, goal.weight(x) ** 2, goal.function(x)) for x in _nodes(goal, _NODES_FOR_A_TERM * terms)
    ]
    moments = [mp.fsum(w * x**k for x, w, _ in samples) for k in range(2 * terms)]
    # The normal equations, with their right sides. Eliminating from the highest power down leaves
    # an equation for each coefficient in terms of the lower ones.
    rows = [
        [*moments[k : k + terms], mp.fsum(w * y * x**k for x, w, y in samples)]
        for k in range(terms)
    ]
    for k in reversed(range(terms)):
        for lower in range(k):
            ratio = rows[lower][k] / rows[k][k]
            rows[lower] = [a - ratio * b for a, b in zip(rows[lower], rows[k], strict=True)]
    coefficients = []
    for k, row in enumerate(rows):
        exact = (row[-1] - mp.fdot(row[:k], coefficients)) / row[k]
        coefficients.append(float(TYPES[element](float(exact))))
    return coefficients


@mp.workprec(_WORKING_BITS)
def error_in_ulps(name, element, coefficients):
    """The most that the polynomial, if evaluated exactly, adds to the error of a result."""
    goal = goals(element)[name]
    errors = (
        abs(mp.fdot(coefficients, (x**k for k in range(len(coefficients)))) - goal.function(x))
        * goal.weight(x)
        for x in _nodes(goal, 200)
    )
    return float(max(errors)) / float(np.finfo(TYPES[element]).epsneg)


if __name__ == "__main__":
    name, element, terms = sys.argv[1:]
    found = fit(name, element, int(terms))
    print(*map(TYPES[element], found))
    print(f"{error_in_ulps(name, element, found):.2f} ulps")
