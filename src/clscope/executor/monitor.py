"""A watchdog thread, which polls a launch while it runs."""

import threading
import time
import weakref
from collections.abc import Callable

_PERIOD_SECONDS = 0.1


class Monitor:
    def __init__(self, poll: Callable[[float], None]) -> None:
        """`poll` is a bound method. It is given the seconds for which the launch has run."""
        self.started: float | None = None
        """Set while a launch runs. Clear it with `lock` held."""
        self.lock = threading.Lock()
        self._poll = weakref.WeakMethod(poll)  # The thread ends when its owner has gone.
        threading.Thread(target=self._watch, name="clscope-monitor", daemon=True).start()

    def _watch(self) -> None:
        while self._poll():
            time.sleep(_PERIOD_SECONDS)
            with self.lock:
                if self.started is not None and (poll := self._poll()):
                    poll(time.monotonic() - self.started)
                    del poll  # A strong reference would keep the owner alive.
