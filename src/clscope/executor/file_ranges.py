"""Tracks the free ranges of a file, so that freed space is reused and the file stays small."""

import bisect

from clscope.compiler.ir.types import round_up

_ENDLESS = 1 << 128


class FileRanges:
    """A first-fit allocator of offsets. It is not thread-safe."""

    def __init__(self) -> None:
        self._free = [(0, _ENDLESS)]
        """Starts and ends, in order. No two touch."""

    def take(self, size: int, alignment: int) -> int:
        for index, (start, end) in enumerate(self._free):
            offset = round_up(start, alignment)
            if offset + size <= end:
                rest = ((start, offset), (offset + size, end))
                self._free[index : index + 1] = [(low, high) for low, high in rest if low < high]
                return offset
        raise OverflowError(f"no file can hold {size} bytes")

    def free(self, offset: int, size: int) -> None:
        start, end = offset, offset + size
        index = bisect.bisect(self._free, (start, end))
        if self._free[index][0] == end:
            end = self._free.pop(index)[1]
        if index and self._free[index - 1][1] == start:
            index -= 1
            start = self._free.pop(index)[0]
        self._free.insert(index, (start, end))
