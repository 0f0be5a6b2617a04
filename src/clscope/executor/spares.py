"""Keeps freed memory for the next request of its size.

Many programs make and release a large temporary buffer in each step. Fresh pages cost several times
what clearing used ones does, and far more in a virtual machine.
"""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

MOST_SPARE_BYTES = 80 << 20


class Spares(Generic[T]):
    def __init__(self, discard: Callable[[int, T], None]) -> None:
        """`discard` really frees a block, given its size."""
        self._discard = discard
        self._lock = threading.RLock()
        self._kept: list[tuple[int, T]] = []
        """The oldest comes first."""

    def keep(self, size: int, block: T) -> None:
        if size > MOST_SPARE_BYTES:
            self._discard(size, block)
            return
        with self._lock:
            self.shrink(MOST_SPARE_BYTES - size)
            self._kept.append((size, block))

    def take(self, size: int) -> T | None:
        """The newest of that size, which is the likeliest to be in the processor's cache."""
        with self._lock:
            places = [n for n, (kept, _) in enumerate(self._kept) if kept == size]
            return self._kept.pop(places[-1])[1] if places else None

    def shrink(self, most_bytes: int) -> None:
        with self._lock:
            while sum(size for size, _ in self._kept) > most_bytes:
                self._discard(*self._kept.pop(0))
