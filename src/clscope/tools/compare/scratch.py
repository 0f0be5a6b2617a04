"""Memory that our device shares with the vendors' processes, for a launch's inputs and outputs.

It is used again for each launch, since fresh pages cost more than the copying itself.
"""

import mmap
import os
from typing import NamedTuple

import numpy as np

from clscope.system import memfd

Data = bytes | memoryview

_CHUNK = 1 << 18


class Span(NamedTuple):
    start: int
    size: int


class Scratch:
    def __init__(self, descriptor: int | None = None) -> None:
        """Another process passes the descriptor that it has inherited."""
        self.descriptor = memfd.create("compared") if descriptor is None else descriptor
        self._mapped = memoryview(b"")
        self._used = 0

    def clear(self) -> None:
        self._used = 0

    def reserve(self, size: int) -> Span:
        span = Span(self._used, size)
        self._used += -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        if self._used > len(self._mapped):
            os.ftruncate(self.descriptor, max(2 * self._used, os.fstat(self.descriptor).st_size))
        return span

    def view(self, span: Span) -> memoryview:
        if span.start + span.size > len(self._mapped):
            self._mapped = memoryview(mmap.mmap(self.descriptor, 0))
        return self._mapped[span.start : span.start + span.size]

    def keep(self, data: Data) -> Span:
        span = self.reserve(len(data))
        self.view(span)[:] = data
        return span


def differing_part(first: Data, second: Data) -> slice | None:
    """Bounds around all the bytes that differ. The two must be equally long."""
    one, other = (np.frombuffer(each, np.uint8) for each in (first, second))
    starts = [
        start
        for start in range(0, len(one), _CHUNK)
        if one[start : start + _CHUNK].tobytes() != other[start : start + _CHUNK].tobytes()
    ]
    return slice(starts[0], starts[-1] + _CHUNK) if starts else None
