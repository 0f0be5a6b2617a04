"""Arithmetic on strided intervals: sets of integers of the form low, low + step, … high."""

from typing import NamedTuple

from clscope.compiler.analysis import tracing
from clscope.compiler.analysis.tracing import gcd


class Interval(NamedTuple):
    low: int
    high: int
    step: int = 1
    """0 for a single number."""

    @property
    def count(self) -> int:  # type: ignore[override]
        return (self.high - self.low) // self.step + 1 if self.step else 1

    def within(self, other: "Interval") -> bool:
        return other.low <= self.low and self.high <= other.high


def between(low: int, high: int, step: int = 1) -> Interval:
    return Interval(low, high, step if high > low else 0)


def exactly(value: int) -> Interval:
    return Interval(value, value, 0)


def everything(bits: int) -> Interval:
    """All values of a type, read as signed. A boolean is 0 or 1."""
    return Interval(-(1 << bits - 1), (1 << bits - 1) - 1) if bits > 1 else Interval(0, 1)


def add(a: Interval, b: Interval) -> Interval:
    return Interval(a.low + b.low, a.high + b.high, gcd(a.step, b.step))


def negate(a: Interval) -> Interval:
    return Interval(-a.high, -a.low, a.step)


def multiply(a: Interval, b: Interval) -> Interval:
    corners = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
    step = gcd(a.low * b.step, a.step * b.low, a.step * b.step)
    return between(tracing.least(*corners), tracing.greatest(*corners), step)


def join(a: Interval, b: Interval) -> Interval:
    """The smallest interval that holds both."""
    return Interval(
        tracing.least(a.low, b.low),
        tracing.greatest(a.high, b.high),
        gcd(a.step, b.step, a.low - b.low),
    )


def clip(a: Interval, low: int, high: int) -> Interval | None:
    """The members from `low` to `high`, or None if there are none."""
    if low <= a.low and a.high <= high:
        return a
    step = a.step or 1
    first = a.low if low <= a.low else low + (a.low - low) % step
    last = a.high if a.high <= high else high - (high - a.low) % step
    return between(first, last, step) if first <= last else None


def least(a: Interval, b: Interval) -> Interval:
    """The values that `min(x, y)` can take, for x in `a` and y in `b`."""
    return between(tracing.least(a.low, b.low), tracing.least(a.high, b.high), join(a, b).step)


def greatest(a: Interval, b: Interval) -> Interval:
    return negate(least(negate(a), negate(b)))


def widen(old: Interval, new: Interval, bits: int) -> Interval:
    """The widening operator: an interval that holds both.

    A bound that has moved jumps to 0 or to the limit of the type, so that the analysis of a loop
    reaches a fixed point in a few rounds.
    """
    both, full = join(old, new), everything(bits)
    low = old.low
    if both.low != old.low:
        low = 0 if both.low >= 0 else full.low
    high = old.high if both.high == old.high else full.high
    step = both.step or 1
    return between(low + (both.low - low) % step, high - (high - both.low) % step, step)
