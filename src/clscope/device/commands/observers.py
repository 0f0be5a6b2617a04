"""How tools watch the device: what it launches, transfers and builds, and who waits."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from clscope.compiler.program import Program
from clscope.device.commands.command import Command
from clscope.device.sites import NOWHERE, CallSite
from clscope.executor.launch import Launch, Outcome
from clscope.results.findings import Finding

if TYPE_CHECKING:
    from clscope.executor.jobs import Job
    from clscope.executor.libraries import ProgramVariables


@dataclass(slots=True)
class Activity:
    """Work that the device does, between an observer's `before` and its `after`."""

    start: int = field(default=0, init=False)
    """In `time.monotonic_ns`, after every observer's `before`."""
    end: int = field(default=0, init=False)


@dataclass(slots=True)
class LaunchActivity(Activity):
    """Launches run one at a time, so in `before` and `after` no kernel is changing the buffers."""

    launch: Launch
    outcome: Outcome | None = None
    """Set by the time of `after`, unless the launch was refused."""


@dataclass(slots=True)
class TransferActivity(Activity):
    command: Command
    size: int


@dataclass(slots=True)
class BuildActivity(Activity):
    command: str
    options: str
    source: bytes | None = field(default=None, kw_only=True)
    site: CallSite = field(default=NOWHERE, kw_only=True)
    program: Program | None = None
    """Set by the time of `after`, unless the build failed."""


@dataclass(slots=True)
class WaitActivity(Activity):
    """A call of the host's blocks until commands have ended."""

    call: str
    site: CallSite


@dataclass(frozen=True)
class FailedCall:
    name: str
    code: int
    reason: str
    """Empty if the failure is no mistake of the host's."""
    notify: Callable[[str], None]
    """Gives a text to the callback of the call's context, if it has one."""


class Observer:
    """A tool's listener. It is called on whichever thread does the work."""

    def enqueued(self, command: Command) -> None:
        """Called with the device's lock held, in the order in which the host made its calls."""

    def before(self, activity: Activity) -> None:
        pass

    def ready(self, launch: Launch, job: "Job", variables: "ProgramVariables") -> None:
        """Between `before` and `after`: the launch has its code, and is about to run."""

    def after(self, activity: Activity) -> None:
        pass

    def found(self, finding: Finding) -> None:
        """A finding of the running launch, before the launcher hears of it."""

    def failed(self, call: FailedCall) -> None:
        """A call of the host's is about to return an error."""

    def close(self) -> None:
        """The program has gone. This is the last chance to send a message."""


class observed:
    """A context manager that times an activity and tells the observers.

    It is a class because `contextmanager` would slow every launch down.
    """

    __slots__ = ("_activity", "_observers")

    def __init__(self, observers: Sequence[Observer], activity: Activity) -> None:
        self._observers = observers
        self._activity = activity

    def __enter__(self) -> None:
        for observer in self._observers:
            observer.before(self._activity)
        self._activity.start = time.monotonic_ns()

    def __exit__(self, *_: object) -> None:
        self._activity.end = time.monotonic_ns()
        for observer in reversed(self._observers):
            observer.after(self._activity)
