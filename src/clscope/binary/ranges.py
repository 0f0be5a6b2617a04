"""Looks up which of many address ranges holds an address."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Generic, TypeVar

T = TypeVar("T")


class RangeMap(Generic[T]):
    """Half-open ranges with a value each. Where they overlap, the one that starts last wins."""

    def __init__(self, ranges: Iterable[tuple[int, int, T]]) -> None:
        self._ranges = sorted(ranges, key=lambda entry: (entry[0], -entry[1]))
        self._starts = [entry[0] for entry in self._ranges]
        self._furthest_ends = list(accumulate((entry[1] for entry in self._ranges), max))

    def get(self, address: int) -> T | None:
        index = bisect_right(self._starts, address) - 1
        while index >= 0 and self._furthest_ends[index] > address:
            _, end, value = self._ranges[index]
            if address < end:
                return value
            index -= 1
        return None
