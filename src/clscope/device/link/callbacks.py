"""The program's callbacks, which run in its own process."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from clscope.device.link.channel import Channel, ThreadGone, instruction
from clscope.native import protocol

_BRIEF_WAIT_SECONDS = 0.05


def callback(function: int, *arguments: int) -> bytes:
    """The instruction that has the shim call `function`."""
    return instruction(protocol.DO_CALL, function, *(word % (1 << 64) for word in arguments))


class _Due(NamedTuple):
    function: int
    arguments: tuple[int, ...]
    then: Callable[[], None] | None
    before: Callable[[Channel], None] | None


class Callbacks:
    """Runs callbacks in order, on a thread that the shim keeps for them.

    All methods but `serve` need the device's lock.
    """

    def __init__(self, lock: threading.Lock) -> None:
        self._lock = lock
        self._changed = threading.Condition(lock)
        self._due: deque[_Due] = deque()

    @property
    def are_due(self) -> bool:
        """Whether any has been scheduled, and has not returned."""
        return bool(self._due)

    def schedule(
        self,
        function: int,
        arguments: tuple[int, ...],
        then: Callable[[], None] | None = None,
        before: Callable[[Channel], None] | None = None,
    ) -> None:
        """`before` is called when its turn has come, and `then` when it has returned. Both are
        called with the lock held."""
        self._due.append(_Due(function, arguments, then, before))
        self._changed.notify_all()

    def run(
        self, function: int, arguments: tuple[int, ...], before: Callable[[Channel], None]
    ) -> None:
        """Schedules one, and waits until it has returned or the program has gone."""
        returned = threading.Event()
        self.schedule(function, arguments, returned.set, before)
        self._changed.wait_for(returned.is_set)

    def wait_briefly(self) -> None:
        """Lets the callbacks that are due run before a call returns, as many programs assume.

        The wait is short, since a callback may be waiting for the very thread that made the call.
        """
        if self._due:
            self._changed.wait_for(lambda: not self._due, _BRIEF_WAIT_SECONDS)

    def serve(self, channel: Channel) -> None:
        while True:
            with self._lock:
                self._changed.wait_for(lambda: self._due)
                function, arguments, then, before = self._due[0]
                with contextlib.suppress(ThreadGone):
                    if before:
                        before(channel)
            channel.tell(protocol.DO_CALL, function, *(word % (1 << 64) for word in arguments))
            with contextlib.suppress(ThreadGone):
                channel.wait()
            with self._lock:
                self._due.popleft()
                if then:
                    then()
                self._changed.notify_all()
