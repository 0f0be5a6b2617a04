"""The bytes of a buffer, image or SVM allocation, and which of them have been set."""

import ctypes

from clscope.executor.arenas import HUGE_PAGE, heap, view_of

_SET = 0xFF
_SET_RUN = bytes([_SET]) * 65536
_LARGEST_POPULATED = 1 << 30
"""A buffer larger than this is often used sparsely, so its pages come as they are touched."""


class Storage:
    """Zeroed memory that the user's program can map too.

    Until every byte is set it may have a shadow: one byte for each of its own, 0xFF where set.
    A copy of unset bytes into it turns `defined` false again.
    """

    __slots__ = ("_lent", "_populated", "_shadow", "_unset", "address", "arena", "defined", "size")

    def __init__(self, size: int, *, defined: bool = False, exclusive: bool = False) -> None:
        self.arena, self.address = heap().allocate(size, exclusive)
        self.size = size
        self.defined = defined
        self._shadow = 0
        self._unset = 0  # Where the last search found an unset byte.
        self._lent = False  # Whether a running kernel may be using the shadow.
        self._populated = not HUGE_PAGE <= size <= _LARGEST_POPULATED

    def view(self, offset: int, size: int) -> memoryview:
        if not (self.address and 0 <= offset <= offset + size <= self.size):
            raise IndexError(f"{size} bytes at {offset} are outside a storage of {self.size}")
        return view_of(self.address + offset, size)

    def populate(self) -> None:
        """Get its pages in bulk, which is several times faster than a fault for each."""
        if not self._populated and self.address:
            self._populated = True
            self.arena.use_huge_pages()

    def shadow(self) -> int:
        """The address of the shadow, which stays there until `settle` or `free`."""
        self._lent = True
        return self._own_shadow()

    def shadow_view(self, offset: int, size: int) -> memoryview:
        return view_of(self._own_shadow() + offset, size)

    def mark_defined(self, offset: int, size: int) -> None:
        if self.defined:
            return
        if size == self.size and not self._lent:
            self._become_defined()
            return
        ctypes.memset(self._own_shadow() + offset, _SET, size)
        if offset <= self._unset < offset + size and self._is_all_set():
            self._become_defined()

    def copy_from(self, source: "Storage", source_offset: int, offset: int, size: int) -> None:
        """Copy bytes, and with them whether they are set."""
        ctypes.memmove(self.address + offset, source.address + source_offset, size)
        if source.defined or source._first_unset(source_offset, source_offset + size) is None:
            self.mark_defined(offset, size)
        else:
            ctypes.memmove(self._own_shadow() + offset, source._own_shadow() + source_offset, size)
            self.defined = False

    def settle(self) -> None:
        """Drop the shadow if every byte is set. Call it when a launch has finished with it."""
        self._lent = False
        if self._shadow and (self.defined or self._is_all_set()):
            self._become_defined()

    def free(self) -> None:
        if self.address:
            heap().free(self.arena, self.address, self.size)
            self.address = self._shadow = 0
            self.defined = True

    def _own_shadow(self) -> int:
        if not self._shadow:
            self._shadow = self.arena.blank_shadow(self.address, self.size)
            if self.defined:
                ctypes.memset(self._shadow, _SET, self.size)
        return self._shadow

    def _become_defined(self) -> None:
        self.defined = True
        self._unset = 0
        if self._shadow and not self._lent:
            self._shadow = 0
            self.arena.drop_shadow()

    def _is_all_set(self) -> bool:
        # The byte that was unset last time most often still is, so the search starts there.
        unset = self._first_unset(self._unset, self.size)
        if unset is None:
            unset = self._first_unset(0, self._unset)
        self._unset = unset or 0
        return unset is None

    def _first_unset(self, start: int, end: int) -> int | None:
        if start >= end:
            return None
        if not self._shadow or view_of(self._shadow + start, 1)[0] != _SET:
            return start
        for offset in range(start, end, len(_SET_RUN)):
            run = view_of(self._shadow + offset, min(len(_SET_RUN), end - offset))
            if not _SET_RUN.startswith(run):
                return offset + len(run) - len(bytes(run).lstrip(b"\xff"))
        return None
