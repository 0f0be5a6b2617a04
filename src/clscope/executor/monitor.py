"""Looks in on a launch that runs long, from a thread of its own."""

import threading
import time
import weakref
from collections.abc import Callable

_PERIOD_SECONDS = 0.1


class Monitor:
    def __init__(self, look: Callable[[float], None]) -> None:
        """`look`, a method, is told for how many seconds the launch has run."""
        self.started: float | None = None
        """Set while a launch runs. Clear it with `lock` held."""
        self.lock = threading.Lock()
        self._look = weakref.WeakMethod(look)  # The thread ends when its owner has gone.
        threading.Thread(target=self._watch, name="clscope-monitor", daemon=True).start()

    def _watch(self) -> None:
        while self._look():
            time.sleep(_PERIOD_SECONDS)
            with self.lock:
                if self.started is not None and (look := self._look()):
                    look(time.monotonic() - self.started)
                    del look
