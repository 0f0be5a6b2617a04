"""The launches that have been queued on the device, and their findings."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from clscope.errors import ClscopeError
from clscope.executor.launch import Outcome
from clscope.executor.memory import Storage
from clscope.executor.offload import slots
from clscope.executor.offload.jobs import DeviceJob
from clscope.executor.offload.link import Link, Lost
from clscope.executor.offload.slots import Slots
from clscope.executor.offload.twins import Twin
from clscope.native.events import Event, Kind
from clscope.native.opencl_layout import Room
from clscope.results.findings import Finding
from clscope.settings import Settings

if TYPE_CHECKING:
    from clscope.executor.explain.explainer import Explainer

_REPORT_SECONDS = 1.0
_GRACE_SECONDS = 5.0
"""A kernel that is asked to stop has so long, and then the driver is ended."""
_CLOCK_RAN_OUT = "races within a work-group of `{}`, after more barriers than a record can count"


class Listeners(NamedTuple):
    report: Callable[[Finding], None]
    """A finding may come several times, and its count is then the occurrences since the last."""
    not_checked: Callable[[str], None]
    fail: Callable[[ClscopeError], None]
    """For a problem that shows only after a launch's `run` has returned."""


@dataclass
class Queued:
    job: DeviceJob
    note_time: Callable[[float], None]
    queued_at: int = field(default_factory=time.monotonic_ns)
    searches: list[tuple[Twin, int]] = field(default_factory=list)
    """The twins in whose shadows it looks for a gap, each with its `Twin.version` then."""
    first_seen: float | None = None
    """When it was first seen to be running."""
    stop_reason: str = ""
    explainer: "Explainer | None" = None
    outcome: Outcome = field(default_factory=Outcome)


class Pending:
    """A launch's slot is its position in `launches`. Hold the executor's lock."""

    def __init__(self, link: Link, settings: Settings, listeners: Listeners) -> None:
        self.launches: list[Queued] = []
        self.slots = Slots(link)
        self.is_interrupted = False
        """Any thread may set it."""
        self._link, self._settings, self._listeners = link, settings, listeners
        self._next_report = 0.0
        self._stopped_at: float | None = None
        self._excused: set[Storage] = set()
        """Those that a fault has left partly unwritten, for the launches queued behind it."""
        self._is_settling = False

    def settle(self) -> None:
        """Waits for all of them, and reports their findings."""
        if not self.launches or self._is_settling:
            return
        self._is_settling = True
        try:
            times = self._link.require("finish")
            eventful = [n for n in range(len(self.launches)) if self.slots.header(n).tallies]
            for slot in eventful:
                self.slots.reflect_whole(slot)
            if eventful:
                self._link.require("finish")
            for slot, (queued, (start, end)) in enumerate(zip(self.launches, times, strict=True)):
                self._conclude(slot, queued, start, end)
        except Lost:
            self._rescue()
            raise
        finally:
            self.launches, self._stopped_at, self._is_settling = [], None, False
            self.is_interrupted = False
            self._excused.clear()

    def watch(self) -> None:
        """Call it while the device is busy: for the timeout, an interrupt and early findings."""
        now = time.monotonic()
        slot = self._link.ask_aside("running") if self.launches else None
        if slot is None and self._is_settling:  # The driver itself may be what hangs.
            slot = len(self.launches)
        queued = None if slot is None else self.launches[min(slot, len(self.launches) - 1)]
        if queued and queued.first_seen is None:
            queued.first_seen, self._next_report = now, now + _REPORT_SECONDS
            self._stopped_at = self._stopped_at and now
        limit = self._settings.kernel_timeout
        if self.is_interrupted and not self._stopped_at:
            self._stop(list(range(len(self.launches))), "interrupted")
        elif (
            queued
            and limit
            and not queued.stop_reason
            and now - (queued.first_seen or now) >= limit
        ):
            self._stop([self.launches.index(queued)], "timeout")
        if queued and now >= self._next_report:
            self._next_report = now + 2 * _REPORT_SECONDS
            running = self.launches.index(queued)
            self.slots.peek(running)
            for position in range(running + 1):
                self._send_findings(position, self.launches[position])
        is_due = self.is_interrupted or (queued and queued.stop_reason)
        if is_due and self._stopped_at and now - self._stopped_at > _GRACE_SECONDS:
            raise self._link.give_up("was ended, since its work did not stop when it was asked to")

    def _stop(self, slots: list[int], reason: str) -> None:
        self._stopped_at = time.monotonic()
        for slot in slots:
            self.launches[slot].stop_reason = self.launches[slot].stop_reason or reason
        self.slots.request_stop(slots)

    def _send_findings(
        self, slot: int, queued: Queued, *more: Event, is_last: bool = False
    ) -> None:
        job = queued.job
        events, is_incomplete = self.slots.events(slot, job.manifest.watched_sites)
        excused = {id for id, buffer in job.buffers.items() if buffer.storage in self._excused}
        events = [e for e in events if e.kind != Kind.UNINITIALIZED or e.object not in excused]
        if not (events or more):
            return
        from clscope.executor.explain.explainer import Explainer

        if not queued.explainer:
            queued.explainer = Explainer(job.launch, job, self._settings, slots.MOST_EVENTS)
        # The launches behind one that is interrupted stop too, but were not what the user saw.
        is_first = not any(
            each.stop_reason == "interrupted" and not each.outcome.completed
            for each in self.launches[:slot]
        )
        reason = queued.stop_reason if is_last and is_first else ""
        for finding in queued.explainer.update([*events, *more], is_incomplete, reason):
            self._listeners.report(finding)

    def _conclude(self, slot: int, queued: Queued, start: int, end: int) -> None:
        job, header = queued.job, self.slots.header(slot)
        queued.note_time((end - start) * 1e-9)
        self._send_findings(slot, queued, is_last=True)
        if header.clock_ran_out:
            self._listeners.not_checked(_CLOCK_RAN_OUT.format(job.launch.kernel.name))
        for search, (twin, version) in enumerate(queued.searches):
            if twin.version == version and not self.slots.has_gap(slot, search):
                twin.storage.mark_initialized(0, twin.storage.size)
        if explainer := queued.explainer:
            for id, twin in job.twins.items():  # A write past a sub-buffer lands in its parent.
                if job.is_listed(job.manifest.written, id):
                    twin.note_change(0, twin.storage.size)
            self._excused.update(buffer.storage for buffer in explainer.incomplete_buffers())
            try:
                explainer.close()
            except ClscopeError as error:
                self._listeners.fail(error)
        is_complete = not (explainer and explainer.ended_early)
        queued.outcome = Outcome(
            self._printed(job, header.printed_size, header.printed_lost), is_complete
        )
        self.slots.clear(slot)
        job.launch.seconds = (end - start) * 1e-9
        if job.launch.on_end:
            job.launch.on_end(is_complete, queued.queued_at + start, queued.queued_at + end)

    def _printed(self, job: DeviceJob, size: int, lost: int) -> bytes:
        if not (size or lost):
            return b""
        from clscope.executor.output import lost_calls, printed_text

        records = self._link.require("read", job.printed_buffer, 0, size) if size else b""
        return printed_text(records, job, job.string_at) + lost_calls(lost, Room.PRINTED)

    def _rescue(self) -> None:
        """Reports what had reached the mirror when the device was lost."""
        stuck = [each for each in self.launches if each.stop_reason and each.first_seen][-1:]
        for slot, queued in enumerate(self.launches):
            # It did not obey, so where it was is not known.
            more = [Event(kind=Kind.STOPPED, count=1)] if queued in stuck else []
            self._send_findings(slot, queued, *more, is_last=True)
            if on_end := queued.job.launch.on_end:
                on_end(False, queued.queued_at, time.monotonic_ns())
