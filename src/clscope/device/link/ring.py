"""Calls that the shim sent without waiting, in memory that both processes map."""

import contextlib
import ctypes
import mmap
import os
import select
import struct

from clscope.device.link.channel import Garbled
from clscope.native.protocol import (
    RING_ASLEEP,
    RING_CHECKS_HOST,
    RING_EXITED,
    RING_HEAD,
    RING_OPEN,
    RING_SIZE,
    RING_START,
    RING_TAIL,
    RING_TIMES,
    RING_TIMES_COUNT,
    STRUCTS,
    format_of,
)
from clscope.system import memfd

_SLOT_SIZE = struct.calcsize(format_of("Slot"))


class Ring:
    """The reading end of a ring buffer. The doorbell is an eventfd that wakes the reader."""

    def __init__(self) -> None:
        self.descriptor = memfd.create("clscope-calls")
        os.ftruncate(self.descriptor, RING_START + RING_SIZE)
        self.doorbell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._memory = mmap.mmap(self.descriptor, RING_START + RING_SIZE)
        self._words = memoryview(self._memory).cast("Q")
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self.tail = 0
        """The position of the next call. While the fast path is open, see `shared_tail`."""
        self._poll = select.poll()
        self._poll.register(self.doorbell, select.POLLIN)

    @property
    def program_exited(self) -> bool:
        """False if it was killed, or is still running."""
        return bool(self._words[RING_EXITED])

    def ask_for_host_check(self) -> None:
        self._words[RING_CHECKS_HOST] = 1

    @property
    def head(self) -> int:
        return self._words[RING_HEAD]

    @property
    def shared_tail(self) -> int:
        return self._words[RING_TAIL]

    @property
    def is_open(self) -> bool:
        """Whether the fast path is reading it."""
        return bool(self._words[RING_OPEN])

    def take(self, most: int | None = None) -> bytes:
        """The calls that have come, end to end, or the first `most` of them."""
        start, end = self.tail, self._words[RING_HEAD]
        if start == end:
            return b""
        if not 0 < end - start <= RING_SIZE:
            self.tail = end
            raise Garbled(f"{end - start} bytes of calls at once")
        if most:
            end = self._end_of(most, end)
        calls = self._read(start, end - start)
        self.tail = self._words[RING_TAIL] = end
        return calls

    def _end_of(self, count: int, head: int) -> int:
        position = self.tail
        while count and position < head:
            length = int.from_bytes(self._read(position, 4), "little")
            position = position + length if length else head
            count -= 1
        return min(position, head)

    def _read(self, position: int, size: int) -> bytes:
        start = RING_START + position % RING_SIZE
        data = self._memory[start : start + size]
        if len(data) < size:  # It wraps around.
            data += self._memory[RING_START : RING_START + size - len(data)]
        return data

    def publish_times(self, event: int, queued: int, start: int, end: int) -> None:
        """Lets the shim answer for a complete event, as it does for those of the fast path."""
        at = RING_TIMES + event // _SLOT_SIZE % RING_TIMES_COUNT * len(STRUCTS["EventTimes"])
        words = self._words
        words[at] = 0
        words[at + 1], words[at + 2], words[at + 3] = queued, start, end
        words[at] = event

    def ask_for_doorbell(self) -> None:
        """Has the shim ring it at the next call.

        A call may have come just before, so look at the ring once more before sleeping.
        """
        self._words[RING_ASLEEP] = 1

    def sleep(self, milliseconds: int | None) -> bool:
        """Waits for the doorbell, and returns whether it rang. None means no timeout."""
        if not self._poll.poll(milliseconds):
            return False
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self.doorbell)
        return True

    def wake(self) -> None:
        os.eventfd_write(self.doorbell, 1)

    def wake_if_asleep(self) -> None:
        if self._words[RING_ASLEEP]:
            self._words[RING_ASLEEP] = 0
            self.wake()
