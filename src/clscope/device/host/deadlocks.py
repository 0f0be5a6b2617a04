"""`deadlock`: a wait for a user event that no thread is left to set, or a wait in a callback."""

import time
from collections.abc import Iterable

from clscope.device.commands.scheduler import EventObject
from clscope.device.host.records import Record
from clscope.device.host.reports import Reports, at, finding
from clscope.device.link.channel import Channel
from clscope.device.sites import CallSite
from clscope.native import constants as cl
from clscope.native import protocol

_SECONDS_BETWEEN_LOOKS = 0.2
_LOOKS = 4
"""The threads are not all seen at one moment, so they must be found blocked so often in a row."""
SECONDS_BEFORE_WARNING = 30
BROKEN = cl.OUT_OF_RESOURCES
"""The status that a user event is given to end a deadlock."""


class Stall:
    """One wait of the host's, for as long as the device has nothing to do."""

    def __init__(self, activity: int) -> None:
        self.activity = activity
        """It has ended once the device's count of calls and commands is another."""
        self.since = self._last_look = time.monotonic()
        self._looks = 0

    def is_deadlock(self, channel: Channel) -> bool:
        if time.monotonic() - self._last_look >= _SECONDS_BETWEEN_LOOKS:
            self._last_look = time.monotonic()
            is_blocked = any(channel.ask(protocol.ASK_BLOCKED, size=1))
            self._looks = self._looks + 1 if is_blocked else 0
        return self._looks >= _LOOKS


def cause_of(
    awaited: EventObject, user_events: Iterable[EventObject]
) -> tuple[EventObject, EventObject] | None:
    """A user event that holds the awaited one up, and the first command on the way from it."""
    for gate in user_events:
        work = [(gate, gate), *((each, each) for each in gate.dependents)]
        seen = set()
        while work:
            event, first = work.pop()
            if event is awaited:
                return gate, first
            if event not in seen and event is not gate:
                seen.add(event)
                work += ((each, first) for each in event.dependents)
    return None


def report_stall(
    reports: Reports, call: str, site: CallSite, gate: EventObject, first: EventObject
) -> None:
    chain = "it waits for the user event itself"
    if isinstance(record := first.record, Record):
        chain = f"{record.title}{at(record.command.site)} has the user event in its wait list"
    reports.send(
        ("deadlock", site, gate.created_at),
        lambda: finding(
            "deadlock",
            f"{call} waits for a user event that no thread is left to set",
            site=site,
            label="this can never return",
            other=gate.created_at,
            other_label="the user event is created here",
            notes=(
                chain,
                "every other thread is blocked too, so clscope has made the event fail",
            ),
            help="call clSetUserEventStatus before this wait, or from another thread",
            cause="user-event",
        ),
    )


def report_wait_in_callback(reports: Reports, call: str, site: CallSite) -> None:
    reports.send(
        ("deadlock", site),
        lambda: finding(
            "deadlock",
            f"{call} blocks inside a callback",
            site=site,
            label="this waits for a command",
            notes=("many runtimes run callbacks on the very thread that would run the command",),
            help="make the call non-blocking, with a callback of its own, or leave the work to one "
            "of the program's threads",
            cause="callback",
        ),
    )
