"""Looks in on a launch that runs long, from a thread of its own."""

import threading
import time
from collections.abc import Callable

_PERIOD_SECONDS = 0.1


class Monitor:
    def __init__(self, look: Callable[[float], None]) -> None:
        """`look` is told for how many seconds the launch has run."""
        self.started: float | None = None
        """Set while a launch runs. Clear it with `lock` held."""
        self.lock = threading.Lock()
        self._look = look
        threading.Thread(target=self._watch, name="clscope-monitor", daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(_PERIOD_SECONDS)
            with self.lock:
                if self.started is not None:
                    self._look(time.monotonic() - self.started)
