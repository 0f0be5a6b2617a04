"""How other features watch the device: what it launches, transfers and builds."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from clscope.compiler.program import Program
from clscope.executor.launch import Launch, Outcome
from clscope.results.findings import Finding
from clscope.results.messages import Message
from clscope.settings import Settings


@dataclass(slots=True)
class Activity:
    start: int = field(default=0, init=False)
    """In `time.monotonic_ns`, after every observer's `before`."""
    end: int = field(default=0, init=False)


@dataclass(slots=True)
class LaunchActivity(Activity):
    """Launches take turns, so in `before` and `after` no kernel is changing the buffers."""

    launch: Launch
    outcome: Outcome | None = None
    """Set by the time of `after`, unless the launch was refused."""


@dataclass(slots=True)
class Transfer(Activity):
    command: str
    """The call that enqueued it, such as "clEnqueueReadBuffer"."""
    size: int


@dataclass(slots=True)
class Build(Activity):
    command: str
    options: str
    program: Program | None = None
    """Set by the time of `after`, unless the build failed."""


class Observer:
    """Called on the thread that does the work, which differs from one activity to the next."""

    def before(self, activity: Activity) -> None:
        pass

    def after(self, activity: Activity) -> None:
        pass

    def found(self, finding: Finding) -> None:
        """A finding of the running launch, before the launcher hears of it."""

    def close(self) -> None:
        """The program has gone. This is the last chance to send a message."""


def observers_for(settings: Settings, send: Callable[[Message], None]) -> list[Observer]:
    """Those that the settings ask for. `send` reaches the launcher."""
    observers: list[Observer] = []
    if settings.capture:
        from clscope.device.capture import Capturer

        observers.append(Capturer(settings.capture, send))
    return observers


@contextmanager
def observed(observers: Sequence[Observer], activity: Activity) -> Iterator[None]:
    for observer in observers:
        observer.before(activity)
    activity.start = time.monotonic_ns()
    try:
        yield
    finally:
        activity.end = time.monotonic_ns()
        for observer in reversed(observers):
            observer.after(activity)
