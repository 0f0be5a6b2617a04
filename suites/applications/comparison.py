"""A step's result beside its reference. A driver prints one for each step, and the runner reads it.

Applications fall back to their CPU code in silence, and would then agree with it perfectly. So a
comparison also names a kernel of its step, and counts only if clscope saw that kernel launched.
"""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float64]
Measure = Callable[[Values, Values], float]
"""How far a result is from a reference of the same shape."""

_PREFIX = "compared: "


@dataclass(frozen=True)
class Comparison:
    step: str
    kernel: str
    measure: str
    difference: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        return self.difference <= self.tolerance  # False for a NaN.


def absolute(result: Values, reference: Values) -> float:
    """The largest difference."""
    return float(np.abs(result - reference).max())


def relative(result: Values, reference: Values) -> float:
    """The largest difference, as a share of the reference's largest magnitude."""
    return absolute(result, reference) / float(np.abs(reference).max())


def mean(result: Values, reference: Values) -> float:
    """The mean difference, for two implementations that may decide a few elements differently."""
    return float(np.abs(result - reference).mean())


def compare(
    step: str,
    kernel: str,
    result: ArrayLike,
    reference: ArrayLike,
    tolerance: float = 0,
    measure: Measure = absolute,
) -> None:
    """Prints the comparison. An empty or all-zero reference shows nothing, so it never agrees."""
    ours, theirs = np.asarray(result, np.float64), np.asarray(reference, np.float64)
    comparable = ours.shape == theirs.shape and theirs.any()
    difference = measure(ours, theirs) if comparable else math.inf
    comparison = Comparison(step, kernel, measure.__name__, difference, tolerance)
    print(f"{_PREFIX}{json.dumps(asdict(comparison))}", flush=True)


def comparisons_in(output: str) -> list[Comparison]:
    """The other lines are the application's own."""
    lines = [line for line in output.splitlines() if line.startswith(_PREFIX)]
    return [Comparison(**json.loads(line.removeprefix(_PREFIX))) for line in lines]
