"""The host's waits: what it learns from them, and whether they can end on any runtime."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clscope.device.commands.scheduler import EventObject, Scheduler
from clscope.device.host import deadlocks, flushes
from clscope.device.host.order import Clock, Order, Point, joined
from clscope.device.host.records import QueueRecord, Record
from clscope.device.host.reports import Reports, at
from clscope.device.link.channel import Channel
from clscope.device.sites import CallSite
from clscope.native import constants as cl

_MOST_LOOKS = 3


class Caller(NamedTuple):
    """A call of the host's. `channel` is None if it has returned already."""

    name: str
    site: CallSite
    channel: Channel | None


class Waits:
    def __init__(
        self,
        reports: Reports,
        order: Order,
        scheduler: Scheduler,
        learn: Callable[[Channel | None, Clock], None],
    ) -> None:
        self.callers = 0
        """How many of the program's threads have made calls."""
        self.calls = 0
        self.user_events: dict[EventObject, None] = {}
        """Those that are not yet set."""
        self._reports, self._order, self._scheduler, self._learn = reports, order, scheduler, learn
        self._stalls: dict[Channel, deadlocks.Stall] = {}

    def is_known(self, event: EventObject) -> bool:
        """Whether the host knows that the command is complete."""
        record = event.record
        return not isinstance(record, Record) or record.is_within(self._order.known)

    def before_events(self, caller: Caller, events: Sequence[EventObject]) -> None:
        records = [each.record for each in events if isinstance(each.record, Record)]
        self._flush([(record.queue, record.number) for record in records])
        if caller.channel and caller.channel.is_in_callback and not all(map(self.is_known, events)):
            deadlocks.report_wait_in_callback(self._reports, caller.name, caller.site)

    def before_finish(self, caller: Caller, queue: QueueRecord) -> None:
        self._flush([(queue, queue.enqueued)])
        is_in_callback = caller.channel and caller.channel.is_in_callback
        if is_in_callback and not queue.is_within(self._order.known):
            deadlocks.report_wait_in_callback(self._reports, caller.name, caller.site)

    def _flush(self, awaited: list[tuple[QueueRecord, int]]) -> None:
        for queue, _ in awaited:
            queue.flush()
        for queue, number in awaited:
            if queue.needs:
                # With several threads, another may be about to flush.
                flushes.check_wait(self._reports if self.callers == 1 else None, queue, number)

    def after_events(self, channel: Channel | None, events: Sequence[EventObject]) -> None:
        clock: Clock = ()
        for event in events:
            if isinstance(event.record, Point) and event.status <= cl.COMPLETE:
                clock = joined(clock, event.record.clock)
        self._learn(channel, clock)

    def status_of(self, caller: Caller, event: EventObject) -> int:
        """The answer to a query. The first few for an unflushed command are that it is still
        queued, as on many runtimes. That tells a loop which polls from a look or two."""
        record, enqueued = event.record, self._scheduler.submitted
        is_held = isinstance(record, Record) and not flushes.is_flushed(record)
        if isinstance(record, Record) and is_held and caller.channel and not self.is_known(event):
            polled_at, record.polled_at = record.polled_at, enqueued
            record.looks += 1
            if record.looks <= _MOST_LOOKS and event.status >= 0:
                return cl.QUEUED
            if polled_at == enqueued and self.callers == 1:
                flushes.report_polling(self._reports, caller.site, record)
        self.after_events(caller.channel, [event])
        return event.status

    def while_blocked(self, caller: Caller, awaited: EventObject) -> None:
        """Called now and then during a wait. At a deadlock it fails the user event at fault."""
        scheduler, channel = self._scheduler, caller.channel
        if not (channel and self.user_events):
            return
        activity, stall = self.calls + sum(self._order.lengths), self._stalls.get(channel)
        if not stall or stall.activity != activity or scheduler.running or scheduler.ready:
            self._stalls = {each: s for each, s in self._stalls.items() if s.activity == activity}
            self._stalls[channel] = deadlocks.Stall(activity)
            return
        is_deadlock = stall.is_deadlock(channel)
        is_long = time.monotonic() - stall.since > deadlocks.SECONDS_BEFORE_WARNING
        cause = (is_deadlock or is_long) and deadlocks.cause_of(awaited, self.user_events)
        if cause and is_deadlock:
            deadlocks.report_stall(self._reports, caller.name, caller.site, *cause)
            scheduler.finish(cause[0], deadlocks.BROKEN)
        elif cause:
            self._reports.warn(
                f"{caller.name}{at(caller.site)} has waited {deadlocks.SECONDS_BEFORE_WARNING} s"
                f" for the user event that was created{at(cause[0].created_at)}"
            )
