"""Calls that the shim sent without waiting, in memory that both processes map."""

import contextlib
import mmap
import os
import select

from clscope.device.link.channel import Garbled
from clscope.native.protocol import (
    RING_ASLEEP,
    RING_EXITED,
    RING_HEAD,
    RING_SIZE,
    RING_START,
    RING_TAIL,
)
from clscope.system import memfd


class Ring:
    """The reading end of a ring buffer. The doorbell is an eventfd that wakes the reader."""

    def __init__(self) -> None:
        self.descriptor = memfd.create("clscope-calls")
        os.ftruncate(self.descriptor, RING_START + RING_SIZE)
        self.doorbell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._memory = mmap.mmap(self.descriptor, RING_START + RING_SIZE)
        self._words = memoryview(self._memory).cast("Q")
        self._tail = 0
        self._poll = select.poll()
        self._poll.register(self.doorbell, select.POLLIN)

    @property
    def program_exited(self) -> bool:
        """False if it was killed, or is still running."""
        return bool(self._words[RING_EXITED])

    def take(self) -> bytes:
        """All the calls that have come, end to end."""
        head = self._words[RING_HEAD]
        size = head - self._tail
        if not size:
            return b""
        start = RING_START + self._tail % RING_SIZE
        self._tail = head
        if not 0 < size <= RING_SIZE:
            raise Garbled(f"{size} bytes of calls at once")
        calls = self._memory[start : start + size]
        calls += self._memory[RING_START : RING_START + size - len(calls)]  # If it wraps around.
        self._words[RING_TAIL] = head
        return calls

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
