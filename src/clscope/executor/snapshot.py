"""Keeps the buffers of a speculative run as they were, in case it has to be undone."""

import ctypes
import mmap

from clscope.executor.jobs import Job
from clscope.native.layout import Limit


class Snapshot:
    """A copy of all that a speculative run may change. Its memory is kept for the next one."""

    def __init__(self) -> None:
        self._memory: mmap.mmap | None = None
        self._ranges: list[tuple[int, int]] = []

    def take(self, job: Job) -> bool:
        """Returns False if there is no memory for it."""
        ranges = set()
        for buffer in job.written():
            storage = buffer.storage
            ranges.add((storage.address + buffer.offset, buffer.size))
            if storage in job.shadowed:
                ranges.add((storage.use_shadow() + buffer.offset, buffer.size))
        self._ranges = sorted(ranges)
        size = sum(size for _, size in ranges)
        if not self._memory or len(self._memory) < size:
            self._memory = None
            try:
                self._memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            except OSError:
                return False
        for copy, address, size in self._places():
            ctypes.memmove(copy, address, size)
        return True

    def restore(self) -> None:
        for copy, address, size in self._places():
            ctypes.memmove(address, copy, size)

    def release_if_large(self) -> None:
        if self._memory and len(self._memory) >= Limit.SPARE_SHADOW:
            self._memory = None

    def _places(self) -> list[tuple[int, int, int]]:
        """The address of each copy, that of its original, and its size."""
        assert self._memory
        places, copy = [], ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        for address, size in self._ranges:
            places.append((copy, address, size))
            copy += size
        return places
