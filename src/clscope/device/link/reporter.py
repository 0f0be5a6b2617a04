"""What the device tells the launcher."""

import contextlib
import os
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Hashable
from dataclasses import replace

from clscope.device.cures import general_cure
from clscope.device.mistakes import ApiError, Tolerated, UsedAfterRelease, error_name
from clscope.device.sites import CallSite
from clscope.errors import ClscopeError
from clscope.results import messages
from clscope.results.findings import Finding, Frame
from clscope.results.host_frames import host_place
from clscope.results.run import Fallback
from clscope.settings import Settings


def brief_place(frame: Frame) -> str:
    """A note is saved as text, and may be shown in any directory, so it has no folders."""
    file = os.path.basename(frame.file)
    if frame.line:
        return f"{file}:{frame.line}"
    return f"{frame.function} in {file}" if frame.function else f"{file}+{frame.offset or 0:#x}"


class Uplink:
    """Sends messages to the launcher, from any thread.

    Counts of launches and of repeated mistakes are batched until `flush` or the next message.
    """

    def __init__(
        self, control: socket.socket, settings: Settings, *, explains_mistakes: bool = True
    ) -> None:
        self._control = control
        self._explains = "api" in settings.checks and explains_mistakes
        self.severity = "error" if settings.strict_api else "warning"
        """For leaks, and for the host's mistakes other than a use after release."""
        self._lock = threading.Lock()
        self._checked_launches: dict[str, int] = {}
        self._unchecked_launches: dict[str, int] = {}
        self._fallbacks: dict[tuple[str, str], int] = {}
        self._findings: dict[Hashable, Finding] = {}
        self._repeats: dict[Hashable, int] = {}
        self._failures: set[str] = set()
        self._warnings: set[str] = set()
        self._pauses = settings.pause_at_findings
        self._sent = self._answered = 0
        self._answer = threading.Condition(self._lock)

    def send(self, message: messages.Message) -> None:
        with self._lock:
            self._flush()
            self._write(message)
            if self._pauses and isinstance(message, messages.Found):
                number = self._sent
                self._answer.wait_for(lambda: self._answered >= number)

    def resume(self) -> None:
        """Lets a thread go on that `send` paused at a finding, for `Settings.pause_at_findings`."""
        with self._lock:
            self._answered += 1
            self._answer.notify_all()

    def flush(self) -> None:
        with self._lock:
            self._flush()

    def count_launch(self, kernel: str, checked: bool, launches: int = 1) -> None:
        with self._lock:
            counts = self._checked_launches if checked else self._unchecked_launches
            counts[kernel] = counts.get(kernel, 0) + launches

    def count_fallback(self, kernel: str, reason: str) -> None:
        with self._lock:
            self._fallbacks[kernel, reason] = self._fallbacks.get((kernel, reason), 0) + 1

    def failure(self, error: Exception, doing: str) -> None:
        """Reports, once, that clscope itself failed in what it was `doing`."""
        if isinstance(error, ClscopeError):
            failure = messages.Failure(error.message, error.hint)
        elif isinstance(error, MemoryError):
            failure = messages.Failure(f"the device ran out of memory in {doing}")
        else:
            place = traceback.extract_tb(error.__traceback__)[-1]
            failure = messages.Failure(
                f"internal error in {doing}: {type(error).__name__}: {error}"
                f" ({os.path.basename(place.filename)}:{place.lineno})",
                "this is a bug in clscope; please report it",
            )
        if failure.message not in self._failures:
            self._failures.add(failure.message)
            self.send(failure)

    def warn(self, text: str) -> None:
        """Tells the user, once, of a problem with the run that is no fault of the program's."""
        if text not in self._warnings:
            self._warnings.add(text)
            with contextlib.suppress(OSError):
                print(f"clscope: warning: {text}", file=sys.stderr, flush=True)

    def mistake(self, call: str, site: CallSite, error: ApiError) -> None:
        """Reports a host's mistake as a finding. Repeats at the same site are only counted."""
        if self._explains and error.message:
            self.send_once((site, call, error.code), lambda: self._explain(call, site, error))

    def send_first(self, finding: Finding) -> None:
        """For a finding about the source, which a program may build many times."""
        if not self.has_sent(key := (finding.message, finding.stack)):
            self.send_once(key, lambda: finding)

    def has_sent(self, key: Hashable) -> bool:
        return key in self._findings

    def send_once(self, key: Hashable, make: Callable[[], Finding]) -> None:
        """Sends a finding, or only counts it if one with this key has been sent."""
        if key in self._findings:
            with self._lock:
                self._repeats[key] = self._repeats.get(key, 0) + 1
        else:
            self._findings[key] = make()
            self.send(messages.Found(self._findings[key]))

    def _explain(self, call: str, site: CallSite, error: ApiError) -> Finding:
        fails = "on stricter runtimes this fails" if isinstance(error, Tolerated) else "fails"
        finding = Finding(
            kind="api-error",
            kernel="",
            message=f"{call}: {error.message}",
            count=1,
            stack=site(),
            label=f"{fails} with {error_name(error.code)}",
            severity=self.severity,
            help=error.help or general_cure(call, error.code),
            details={"call": call, "code": error.code, "error": error_name(error.code)},
        )
        if not isinstance(error, UsedAfterRelease):
            return finding
        created = error.created_at()
        return replace(
            finding,
            severity="error",
            other_stack=error.released_at(),
            other_label="released here",
            notes=(f"it was created at {host_place(created, brief_place)}",) if created else (),
            details=finding.details | {"cause": "released-handle"},
        )

    def _flush(self) -> None:
        checked, unchecked = self._checked_launches, self._unchecked_launches
        if checked or unchecked:
            self._checked_launches, self._unchecked_launches = {}, {}
            self._write(messages.Launched(checked, unchecked))
        for (kernel, reason), count in self._fallbacks.items():
            self._write(messages.FellBack(Fallback(kernel, reason, count)))
        self._fallbacks.clear()
        for key, count in self._repeats.items():
            self._write(messages.Found(replace(self._findings[key], count=count)))
        self._repeats.clear()

    def _write(self, message: messages.Message) -> None:
        if isinstance(message, messages.Found):
            self._sent += 1
        with contextlib.suppress(OSError):  # The server sees that the launcher has gone.
            self._control.sendall(messages.encode(message))
