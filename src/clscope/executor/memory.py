"""The bytes of a buffer, image or SVM allocation, and which of them are initialized."""

import ctypes
from collections.abc import Callable
from typing import Protocol

from clscope.compiler.variant import Touched
from clscope.executor.arenas import HUGE_PAGE, heap, view_of
from clscope.executor.runtime import runtime
from clscope.results.findings import Stack

_INITIALIZED = 0xFF
_INITIALIZED_RUN = bytes([_INITIALIZED]) * 65536
_UNSET_RUN = bytes(65536)
_LARGEST_POPULATED = 1 << 30
"""A buffer larger than this is often used sparsely, so its pages come as they are touched."""


class Twin(Protocol):
    """A storage's copy on a real device, where kernels change it."""

    @property
    def is_ahead(self) -> bool:
        """Whether some of its bytes, or of its shadow's, are newer than the storage's own."""

    def fetch(self, offset: int, size: int) -> None:
        """Brings these bytes of the storage, and their shadow, up to date."""

    def close(self) -> None: ...


class Storage:
    """Zeroed memory that the user's program can map too.

    Until every byte is initialized it may have a shadow: one byte for each of its own, 0xFF where
    that is initialized. A copy of uninitialized bytes into it turns `initialized` false again.
    """

    __slots__ = (
        "_last_gap",
        "_populated",
        "_shadow",
        "_shadow_in_use",
        "address",
        "arena",
        "created_at",
        "initialized",
        "is_fine_grained",
        "searches_left",
        "size",
        "twin",
    )

    def __init__(self, size: int, *, initialized: bool = False, exclusive: bool = False) -> None:
        self.arena, self.address = heap().allocate(size, exclusive)
        self.size = size
        self.initialized = initialized
        self.created_at: Callable[[], Stack] = tuple
        self.is_fine_grained = False
        """Whether it is SVM that the host may use at any time."""
        self.searches_left = 0
        """How often `poison` may still look for what the host has written."""
        self.twin: Twin | None = None
        self._shadow = 0
        self._last_gap = 0  # Where the last search found an uninitialized byte.
        self._shadow_in_use = False  # Whether a running kernel may be using the shadow.
        self._populated = not HUGE_PAGE <= size <= _LARGEST_POPULATED

    def view(self, offset: int, size: int) -> memoryview:
        if not (self.address and 0 <= offset <= offset + size <= self.size):
            raise IndexError(f"{size} bytes at {offset} are outside a storage of {self.size}")
        self.fetch(offset, size)
        return view_of(self.address + offset, size)

    def fetch(self, offset: int, size: int) -> None:
        """Call it before using these bytes by their address. The views do so themselves."""
        if self.twin:
            self.twin.fetch(offset, size)

    @property
    def is_stale(self) -> bool:
        """Whether it has anything to fetch."""
        return bool(self.twin and self.twin.is_ahead)

    def populate(self) -> None:
        """Allocates the pages in bulk, which is several times faster than a fault for each."""
        if not self._populated and self.address:
            self._populated = True
            self.arena.use_huge_pages()

    def populate_for(self, size: int) -> None:
        """Does so if a write of so many bytes will touch a quarter of it."""
        if 4 * size >= self.size:
            self.populate()

    def use_shadow(self) -> int:
        """The address of the shadow, for a launch. It is valid until `release_shadow` or `free`."""
        self._shadow_in_use = True
        return self._own_shadow()

    def shadow_view(self, offset: int, size: int) -> memoryview:
        self.fetch(offset, size)
        return self.own_shadow(offset, size)

    def own_shadow(self, offset: int, size: int) -> memoryview:
        """Like `shadow_view`, but as it is here, where it may be stale."""
        return view_of(self._own_shadow() + offset, size)

    @property
    def has_shadow(self) -> bool:
        """If not, either all its bytes are initialized or none is."""
        return bool(self._shadow)

    def mark_initialized(self, offset: int, size: int) -> None:
        if self.initialized:
            return
        if size == self.size and not self._shadow_in_use:
            self._become_initialized()
            return
        ctypes.memset(self._own_shadow() + offset, _INITIALIZED, size)
        if offset <= self._last_gap < offset + size and self._has_no_gap():
            self._become_initialized()

    def has_set(self, bytes: Touched, offset: int) -> bool:
        """Whether the bytes, counted from `offset`, are all inside the storage and initialized."""
        start, width, pitch, rows, low, end = bytes
        if offset + low < 0 or offset + end > self.size:
            return False
        if self.initialized or not self._shadow or self.is_stale:
            return self.initialized
        if width >= pitch or max(abs(start), pitch * rows) > 2 * self.size:
            start, width, pitch, rows = low, end - low, 0, 1
        shadow = self._shadow + offset + low
        return bool(runtime().cs_rows_are_set(shadow, end - low, start - low, width, pitch, rows))

    @property
    def is_in_launch(self) -> bool:
        """Whether a running kernel may be changing its shadow."""
        return self._shadow_in_use

    def has_any_set(self, offset: int, size: int) -> bool:
        self.fetch(offset, size)
        if self.initialized or not self._shadow:
            return self.initialized
        starts = range(offset, offset + size, len(_UNSET_RUN))
        runs = (self.shadow_view(at, min(len(_UNSET_RUN), offset + size - at)) for at in starts)
        return not all(map(_UNSET_RUN.startswith, runs))

    def copy_from(self, source: "Storage", source_offset: int, offset: int, size: int) -> None:
        """Copies bytes, and with them whether they are initialized."""
        ctypes.memmove(self.address + offset, source.address + source_offset, size)
        if source.initialized or source._first_gap(source_offset, source_offset + size) is None:
            self.mark_initialized(offset, size)
        else:
            ctypes.memmove(self._own_shadow() + offset, source._own_shadow() + source_offset, size)
            self.initialized = False

    def release_shadow(self) -> None:
        """Ends a launch's use of the shadow, and drops it if every byte is initialized."""
        self._shadow_in_use = False
        if self._shadow and (self.initialized or self._has_no_gap()):
            self._become_initialized()

    def free(self) -> None:
        if self.twin:
            self.twin.close()
            self.twin = None
        if self.address:
            heap().free(self.arena, self.address, self.size)
            self.address = self._shadow = 0
            self.initialized = True

    def _own_shadow(self) -> int:
        """The address of the shadow, which is made on first use."""
        if not self._shadow:
            self._shadow = self.arena.blank_shadow(self.address, self.size)
            if self.initialized:
                ctypes.memset(self._shadow, _INITIALIZED, self.size)
        return self._shadow

    def _become_initialized(self) -> None:
        self.initialized = True
        self._last_gap = 0
        if self._shadow and not self._shadow_in_use:
            self._shadow = 0
            self.arena.drop_shadow()

    def _has_no_gap(self) -> bool:
        if self.is_stale:
            return False
        # The byte that was uninitialized last time most often still is, so the search starts there.
        gap = self._first_gap(self._last_gap, self.size)
        if gap is None:
            gap = self._first_gap(0, self._last_gap)
        self._last_gap = gap or 0
        return gap is None

    def _first_gap(self, start: int, end: int) -> int | None:
        """The first byte in this range that is not initialized."""
        if start >= end:
            return None
        if not self._shadow or view_of(self._shadow + start, 1)[0] != _INITIALIZED:
            return start
        for offset in range(start, end, len(_INITIALIZED_RUN)):
            run = view_of(self._shadow + offset, min(len(_INITIALIZED_RUN), end - offset))
            if not _INITIALIZED_RUN.startswith(run):
                return offset + len(run) - len(bytes(run).lstrip(b"\xff"))
        return None
