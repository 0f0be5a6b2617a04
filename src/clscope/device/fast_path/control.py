"""When the fast path is open: only while Python has nothing to do, and no tool needs to watch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from clscope.device.dispatch import Dispatcher
from clscope.device.fast_path.pacing import LONG_SECONDS, Pacing
from clscope.device.plugin import Plugin
from clscope.device.state import Device
from clscope.errors import ClscopeError

if TYPE_CHECKING:
    from clscope.device.fast_path.handover import Handover

_LONG_BACKLOG = 8192
"""In bytes of calls."""
_LONGEST_BACKLOG_WAIT_SECONDS = 1.0
_BACKLOG_POLL_SECONDS = 0.0003


class FastPath:
    """Hold the device's lock for all but `stopped` and `await_backlog`."""

    def __init__(self, device: Device, dispatcher: Dispatcher) -> None:
        settings = device.settings
        self.is_enabled = type(device.plugin) is Plugin and not (settings.debug or settings.device)
        self.is_open = False
        """Until Python closes it, which it must before it handles a call or looks at an object."""
        self.handlers = 0
        """The calls from sockets that are under way. They may give up the lock to wait."""
        self._device = device
        self._dispatcher = dispatcher
        self._pacing = Pacing()
        self._is_held = False
        self._handover: Handover | None = None

    @property
    def needs_python(self) -> bool:
        """Whether it has stopped, or is in a launch that Python should watch over."""
        assert self._handover
        return not self._device.ring.is_open or self._handover.is_in_long_launch

    @property
    def calls_for_python(self) -> int | None:
        """How many calls to take from the ring before trying to open again; None for all."""
        scheduler = self._device.scheduler
        if not (self.is_enabled and scheduler.is_settled):
            return None
        return max(self._pacing.opens_at - scheduler.submitted, 1)

    def open(self, own_handlers: int = 0) -> bool:
        """Opens it if that is allowed and seems to pay, and returns whether it is open."""
        if self.is_open or not self._may_open(own_handlers):
            return self.is_open
        queue = self._device.host.queue_for_fast_path() if self._device.host else 0
        if queue is None:
            return False
        try:
            if self._handover is None:
                from clscope.device.fast_path.handover import Handover

                self._handover = Handover(self._device, self._dispatcher, self._pacing)
            self._handover.open(queue)
        except (ClscopeError, MemoryError, OSError):  # Python can serve every call without it.
            self.is_enabled = False
            return False
        self.is_open = True
        self._device.ring.wake_if_asleep()  # The worker thread looks out for long launches.
        return True

    def close(self) -> None:
        if self.is_open and self._handover:
            self.is_open = False
            self._handover.close()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Keeps it from beginning another launch meanwhile."""
        self._is_held = True
        if self._handover:
            self._handover.stop()
        try:
            yield
        finally:
            self._is_held = False

    def await_backlog(self) -> None:
        """Lets a long backlog of short commands run, before a call from a socket is handled.

        The call must follow those in the ring, and Python would take far longer over them.
        """
        ring = self._device.ring
        head = ring.head
        if not self.is_enabled or head - ring.shared_tail < _LONG_BACKLOG:
            return
        deadline = time.monotonic() + _LONGEST_BACKLOG_WAIT_SECONDS
        while ring.shared_tail < head and time.monotonic() < deadline:
            if self._device.runner.running_seconds > LONG_SECONDS:
                return
            time.sleep(_BACKLOG_POLL_SECONDS)

    def _may_open(self, own_handlers: int) -> bool:
        device = self._device
        return (
            self.is_enabled
            and device.scheduler.submitted >= self._pacing.opens_at
            and self.handlers == own_handlers
            and device.scheduler.is_settled
            and not device.callbacks.are_due
            and not (self._is_held or device.runner.is_stopping)
        )
