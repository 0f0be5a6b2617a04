"""The memory that buffers live in.

All of it is one anonymous file, so that the user's program needs one descriptor to map any part.
An arena is a mapped window of that file. Small blocks share arenas and a large one has its own;
no address space is reserved ahead of need. A closed arena's part of the file is used again, since
`ulimit -f` counts holes too. Its addresses are not, so that a stale pointer finds no new buffer.
"""

import ctypes
import mmap
import os
import threading
from collections.abc import Callable

from clscope.compiler.ir.types import round_up
from clscope.errors import ClscopeError
from clscope.executor.file_ranges import FileRanges
from clscope.executor.spares import Spares
from clscope.system import memfd

ALIGNMENT = 128
"""Of every block. It is also the least gap between neighbours."""

HUGE_PAGE = 2 << 20
_SHARED_ARENA_SIZE = 8 << 20
_LARGEST_SHARED_BLOCK = 1 << 20

# Arenas are placed where little else is, even without address randomisation, so that the program
# can map them at the same addresses. Sanitizers allow this range to the programs that they watch.
_QUIET_REGION = 0x7E80 << 32
_SPAN = 1 << 39
_SKEW = int.from_bytes(os.urandom(3)) * HUGE_PAGE

_MAP_FIXED = 0x10
_MAP_NORESERVE = 0x4000
_MADV_COLLAPSE = 25
_MREMAP_TO_ADDRESS = 3
"""MREMAP_MAYMOVE and MREMAP_FIXED."""
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.mremap.restype = ctypes.c_ssize_t
_libc.mremap.argtypes = [ctypes.c_void_p, *[ctypes.c_size_t] * 2, ctypes.c_int, ctypes.c_void_p]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class OutOfMemory(ClscopeError):
    def __init__(self, size: int, reason: str | None) -> None:
        super().__init__(
            f"cannot allocate {size} bytes of device memory: {reason}",
            "release buffers that are no longer needed, or use smaller ones",
        )


def view_of(address: int, size: int) -> memoryview:
    """The bytes at an address, without a copy."""
    return _everything[address - 1 : address - 1 + size]


# ctypes keeps a type for each array length, so one array spans the whole address space.
# It starts at address 1 because a memoryview may not start at null.
_everything = memoryview((ctypes.c_ubyte * (1 << 62)).from_address(1)).cast("B")


def _map(size: int, descriptor: int = -1, offset: int = 0, preferred: int = 0) -> int:
    """Map part of a file, or private zeros, on a huge page's boundary."""
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    room: int = _libc.mmap(preferred, size + HUGE_PAGE, 0, private, -1, 0)
    if room == -1:
        raise OutOfMemory(size, os.strerror(ctypes.get_errno()))
    start = round_up(room, HUGE_PAGE)
    flags = _MAP_FIXED | (private if descriptor < 0 else mmap.MAP_SHARED)
    if _libc.mmap(start, size, _READ_WRITE, flags, descriptor, offset) == -1:
        reason = os.strerror(ctypes.get_errno())
        _libc.munmap(room, size + HUGE_PAGE)
        raise OutOfMemory(size, reason)
    if start > room:
        _libc.munmap(room, start - room)
    _libc.munmap(start + size, room + HUGE_PAGE - start)
    _libc.madvise(start, size, mmap.MADV_HUGEPAGE)
    return start


_spare_shadows = Spares[int](lambda size, address: _libc.munmap(address, size))


class Arena:
    def __init__(
        self, descriptor: int, file_offset: int, size: int, exclusive: bool, preferred_address: int
    ) -> None:
        self.file_offset = file_offset
        self.size = size
        self.exclusive = exclusive
        """Whether it holds one block, and goes when that is freed."""
        self.address = _map(size, descriptor, file_offset, preferred_address)
        self.host_address = 0
        """Where the user's program has mapped it, if it has."""
        self._has_huge_pages = False
        self._shadow = 0

    @property
    def is_reusable(self) -> bool:
        """Whether to keep it as a spare. Clearing a large one that was hardly used does not pay."""
        return self._has_huge_pages or _LARGEST_SHARED_BLOCK < self.size < HUGE_PAGE

    def blank_shadow(self, address: int, size: int) -> int:
        """Private zeros for the block at `address`, one byte for each of its own."""
        if not self._shadow and self.is_reusable:
            self._shadow = _spare_shadows.take(self.size) or 0
        if not self._shadow:
            self._shadow = _map(self.size)
            return self._shadow + address - self.address
        shadow = self._shadow + address - self.address
        ctypes.memset(shadow, 0, self.size if self.exclusive else size)
        return shadow

    def drop_shadow(self) -> None:
        if self._shadow and self.exclusive:
            if self.is_reusable:
                _spare_shadows.keep(self.size, self._shadow)
            else:
                _libc.munmap(self._shadow, self.size)
            self._shadow = 0

    def use_huge_pages(self) -> None:
        """Back it with huge pages now.

        Most systems give none to shared memory on a fault, but Linux 6.1 and later will collapse
        any range on request, provided that it holds a page already.
        """
        if self._has_huge_pages:  # It has had them since it held an earlier block.
            return
        self._has_huge_pages = True
        for page in range(self.address, self.address + self.size - HUGE_PAGE + 1, HUGE_PAGE):
            ctypes.string_at(page, 1)
            if _libc.madvise(page, HUGE_PAGE, _MADV_COLLAPSE):
                return

    def move(self, preferred_address: int) -> bool:
        """Gives its pages another address. Returns whether that was possible."""
        try:
            address = _map(self.size, preferred=preferred_address)
        except OutOfMemory:
            return False
        if _libc.mremap(self.address, self.size, self.size, _MREMAP_TO_ADDRESS, address) == -1:
            _libc.munmap(address, self.size)
            return False
        self.address, self.host_address = address, 0
        return True

    def close(self) -> None:
        _libc.madvise(self.address, self.size, mmap.MADV_REMOVE)
        _libc.munmap(self.address, self.size)


def _slot_size(size: int) -> int:
    """A block and its gap, rounded to one of four sizes for each doubling."""
    size += ALIGNMENT
    return round_up(size, max(ALIGNMENT, 1 << (size.bit_length() - 3)))


class Heap:
    """Hands out zeroed blocks."""

    def __init__(self) -> None:
        self.descriptor = memfd.create("clscope-buffers")
        self.on_close: Callable[[Arena], None] | None = None
        self._lock = threading.RLock()
        self._file_size = 0
        self._ranges = FileRanges()
        self._addresses_used = 0
        self._free: dict[int, list[tuple[Arena, int]]] = {}
        self._spares = Spares[Arena](lambda _, arena: self._close(arena))
        self._open: Arena | None = None
        self._used = 0

    def allocate(self, size: int, exclusive: bool = False) -> tuple[Arena, int]:
        with self._lock:
            if exclusive or size > _LARGEST_SHARED_BLOCK:
                size = round_up(size + ALIGNMENT, mmap.PAGESIZE)
                if spare := self._spares.take(size):
                    ctypes.memset(spare.address, 0, size)
                arena = spare or self._new_arena(size, True)
                return arena, arena.address
            slot = _slot_size(size)
            if free := self._free.get(slot):
                arena, address = free.pop()
                ctypes.memset(address, 0, slot)
                return arena, address
            if self._open is None or self._used + slot > _SHARED_ARENA_SIZE:
                self._open = self._new_arena(_SHARED_ARENA_SIZE, False)
                self._used = ALIGNMENT
            self._used += slot
            return self._open, self._open.address + self._used - slot

    def free(self, arena: Arena, address: int, size: int) -> None:
        if arena.exclusive:
            arena.drop_shadow()
            if self.on_close:
                self.on_close(arena)
            with self._lock:
                if arena.is_reusable and arena.move(self.unused_address(arena.size)):
                    self._spares.keep(arena.size, arena)
                else:
                    self._close(arena)
        else:
            with self._lock:
                self._free.setdefault(_slot_size(size), []).append((arena, address))

    def unused_address(self, size: int) -> int:
        """One at which no arena has been or will be, for a mapping that touches no other."""
        with self._lock:
            address = _QUIET_REGION + (_SKEW + self._addresses_used) % _SPAN
            self._addresses_used += round_up(size + 1, HUGE_PAGE)
            return address

    def _close(self, arena: Arena) -> None:
        arena.close()
        self._ranges.free(arena.file_offset, arena.size)

    def _new_arena(self, size: int, exclusive: bool) -> Arena:
        try:
            return self._map_arena(size, exclusive)
        except OutOfMemory:
            self._spares.shrink(0)
            _spare_shadows.shrink(0)
            return self._map_arena(size, exclusive)

    def _map_arena(self, size: int, exclusive: bool) -> Arena:
        # Only a range that is aligned in the file can get huge pages.
        offset = self._ranges.take(size, HUGE_PAGE if size >= HUGE_PAGE else mmap.PAGESIZE)
        address = _QUIET_REGION + (_SKEW + self._addresses_used) % _SPAN
        try:
            self._grow_file(offset + size, size)
            arena = Arena(self.descriptor, offset, size, exclusive, address)
        except OutOfMemory:
            self._ranges.free(offset, size)
            raise
        self._addresses_used += round_up(size, HUGE_PAGE)
        return arena

    def _grow_file(self, end: int, wanted: int) -> None:
        if end > self._file_size:
            try:
                os.ftruncate(self.descriptor, end)
            except (OSError, OverflowError) as error:
                raise OutOfMemory(wanted, str(error)) from None
            self._file_size = end


_heaps: dict[int, Heap] = {}


def heap() -> Heap:
    """This process's heap. A forked child gets its own, since the file is shared."""
    process = os.getpid()
    return _heaps.get(process) or _heaps.setdefault(process, Heap())
