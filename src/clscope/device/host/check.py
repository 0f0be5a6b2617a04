"""The check of the host's side, which follows each command from its call to its end.

A command gets a record when it is enqueued. It is compared with others when it starts, since only
then is it known what the host had waited for before it set the command's user events.
"""

from collections import deque
from collections.abc import Sequence
from functools import partial

from clscope.device.commands.command import Command
from clscope.device.commands.runner import LaunchRunner
from clscope.device.commands.scheduler import EventObject, Queue, Scheduler
from clscope.device.host import flushes, races
from clscope.device.host.contents import Contents
from clscope.device.host.history import History
from clscope.device.host.memory_check import MemoryCheck
from clscope.device.host.order import MOST_CHAINS, Clock, Order, Point
from clscope.device.host.records import HINTS, MAPS, UNMAPS, HostValue, QueueRecord, Record
from clscope.device.host.reports import Reports
from clscope.device.host.touches import Touches
from clscope.device.host.waits import Waits
from clscope.device.link.channel import Channel
from clscope.device.link.reporter import Uplink
from clscope.device.sites import CallSite
from clscope.executor.launch import Launch
from clscope.executor.memory import Storage
from clscope.native import constants as cl
from clscope.native import protocol
from clscope.settings import Settings

_AWAITING_ALL = (cl.COMMAND_MARKER, cl.COMMAND_BARRIER)
# Mapped SVM is the host's memory, which a copy may use as any other.
_ALLOWED_WHILE_MAPPED = (*MAPS, *UNMAPS, cl.COMMAND_SVM_MEMCPY, cl.COMMAND_SVM_FREE)
_IDLE_COMMANDS = 256
"""A queue that has had none of the last so many commands no longer keeps the fast path closed."""
_TOO_WIDE = f"races between commands that have {MOST_CHAINS} unordered ones between them"


class HostCheck:
    """It is the scheduler's `Tracker`. Hold the device's lock, except where that says not to."""

    def __init__(
        self,
        settings: Settings,
        uplink: Uplink,
        scheduler: Scheduler,
        runner: LaunchRunner,
        deferred: deque[bytes],
    ) -> None:
        self.reports = reports = Reports(uplink)
        self.order = Order()
        self.history = History()
        self.contents = Contents(reports, "readback" in settings.checks)
        self.touches = Touches(runner, reports, self.contents.written_at)
        self.memory = MemoryCheck(reports, self.touches, deferred)
        self.waits = Waits(reports, self.order, scheduler, self.learn)
        self.serial = 0
        """How many commands have started."""
        self.maps: dict[Storage, list[Record]] = {}
        """The maps that have started, and whose unmaps have not."""
        self._enqueued = self._queue_count = 0
        self._unstarted: dict[Record, Clock] = {}
        """With what the host knew when it enqueued each."""
        self._unsettled: set[QueueRecord] = set()
        """The queues that may have commands which the host does not know to be complete."""
        self._host_transfers: set[Record] = set()
        """The unfinished commands that use the host's memory."""
        self._svm_users: dict[Storage, dict[QueueRecord, Record]] = {}
        self._to_free: list[Storage] = []

    def queue_record(self, queue: Queue) -> QueueRecord:
        if not isinstance(queue.record, QueueRecord):
            queue.record = QueueRecord(queue.handle)
            self._queue_count += 1
        return queue.record

    def enqueue(
        self,
        channel: Channel | None,
        queue: Queue,
        command: Command,
        launch: Launch | None = None,
        wait_list: Sequence[EventObject] = (),
    ) -> Record:
        own, known = self.queue_record(queue), self.order.known
        after = [each.record for each in wait_list if isinstance(each.record, Point)]
        own.last_index = self._enqueued = self._enqueued + 1
        record = Record(known, after, own, command, launch)
        for awaited in after:
            if isinstance(awaited, Record):
                flushes.note_wait_list(record, awaited)
        own.in_order = not queue.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        awaits_all = command.kind in _AWAITING_ALL and not wait_list
        own.add(record, is_barrier=command.kind == cl.COMMAND_BARRIER, awaits_all=awaits_all)
        self._unstarted[record] = known
        self._unsettled.add(own)
        if not launch and None in record.all_storages():
            self._host_transfers.add(record)
            for use in record.uses_of(None):
                if use.writes and (mapped := self.memory.mapped_at(use.box.start)):
                    self.allow_staging(mapped)
        if self.memory.mirrors:
            self.memory.enqueued(channel, record)
        if self._svm_users and command.kind not in (*HINTS, *MAPS, *UNMAPS):
            for storage in record.given_storages() & self._svm_users.keys():
                self._svm_users[storage][own] = record
        return record

    def allow_staging(self, storage: Storage) -> None:
        """Its map may be the target of reads, as one of pinned memory often is."""
        self.memory.forget_read_map(storage)
        self.contents.excuse_fetch(storage)

    def did_not_block(self, channel: Channel, record: Record) -> None:
        """Call it when the call of a transfer is about to return."""
        # A command that waits for a user event may be given its data before that is set.
        if record.tick or not self.waits.user_events:
            for use in record.uses_of(None):
                reason = protocol.WATCH_TARGET if use.writes else protocol.WATCH_SOURCE
                self.memory.watch(channel, record, reason, use.box)

    def add_user_event(self, event: EventObject) -> None:
        event.record = Point()
        self.waits.user_events[event] = None

    def start(self, event: EventObject, succeeds: bool) -> None:
        if isinstance(event.record, Record):
            self.start_record(event.record, succeeds)

    def start_record(self, record: Record, succeeds: bool = True) -> None:
        self.order.start(record, record.queue)
        del self._unstarted[record]
        record.serial = self.serial = self.serial + 1
        if self.order.has_overflowed:
            self.reports.not_checked(_TOO_WIDE)
        if self.memory.mirrors:
            self.memory.count_user(record, 1)
        if record.ended_map:
            self._end_map(record.ended_map)
            record.ended_map = None
        if not (succeeds and record.command.uses) or record.command.kind in HINTS:
            return
        for other in self.history.unordered_with(record):
            for storage in record.all_storages() & other.all_storages():
                self.touches.suspect(races.suspect_race(other, record, storage))
        self.history.add(record)
        if self.maps and record.command.kind not in _ALLOWED_WHILE_MAPPED:
            for mapped in self.maps.keys() & record.all_storages():
                for map in self.maps[mapped]:
                    if map.is_within(record.clock):
                        self.touches.suspect(races.suspect_mapped(map, record, mapped))
        if record.launch:
            record.launch.on_ready = partial(self.launch_is_ready, record)
        else:
            self.contents.start_transfer(record)
            if record.command.kind in MAPS:
                self._begin_map(record)

    def _begin_map(self, map: Record) -> None:
        (use,) = map.command.uses
        if use.storage and not use.storage.is_fine_grained:
            self.maps.setdefault(use.storage, []).append(map)
            if not use.writes and len(self.maps[use.storage]) == 1:
                self.memory.begin_read_map(map, use.storage, use.box)

    def _end_map(self, map: Record) -> None:
        (use,) = map.command.uses
        if use.storage and map in self.maps.get(use.storage, ()):
            self.maps[use.storage].remove(map)
            if not self.maps[use.storage]:
                del self.maps[use.storage]

    def before_action(self, event: EventObject, channel: Channel) -> None:
        if self.memory.mirrors and isinstance(event.record, Record):
            self.memory.before_command(channel, event.record, self.maps)

    def launch_is_ready(self, record: Record, has_begun: bool) -> None:
        """The launch has its code, and so its effects."""
        launch = record.launch
        assert launch
        launch.on_ready = None
        self.contents.start_launch(record, launch)
        among_queues = self._queue_count > 1 or not record.queue.in_order or bool(self.maps)
        self.touches.keep_contents(record, launch, among_queues, has_begun)

    def after_action(self, event: EventObject) -> None:
        if isinstance(event.record, Record):
            event.record.is_finished = True
            if self.touches.suspicions:
                self.touches.judge()

    def finish(self, event: EventObject) -> None:
        if isinstance(event.record, Record):
            self.finish_record(event.record)
        elif isinstance(event.record, Point):
            event.record.clock = self.order.known
            del self.waits.user_events[event]

    def finish_record(self, record: Record) -> None:
        record.is_finished = True
        self._host_transfers.discard(record)
        if self.memory.mirrors:
            self.memory.count_user(record, -1)
            self.memory.check_sharing(record)

    def learn(self, channel: Channel | None, clock: Clock) -> None:
        """The host comes to know that the commands within the clock are complete. `channel` leads
        to the thread that is about to hear of it, unless that has already."""
        self.order.learn(clock)
        known = self.order.known
        self.history.forget_within(next(iter(self._unstarted.values()), known))
        self._unsettled = {each for each in self._unsettled if not each.is_within(known)}
        if self.memory.pending:
            self.memory.settle(channel, known)
        if self.memory.unfetched and channel:
            self.memory.watch_unfetched(channel, known)

    def learn_of_all(self, channel: Channel | None) -> None:
        self.learn(channel, tuple(self.order.lengths))

    def note_write(self, storage: Storage, array: HostValue | None = None) -> None:
        """For a write that is no command with a record."""
        self.serial += 1
        self.contents.note_write(storage, self.serial, array)

    def unmapped(self, channel: Channel, site: CallSite, storage: Storage, pointer: int) -> None:
        """Call it when an unmap is about to return."""
        self.memory.end_read_map(storage, site, self.contents.written_at(storage))
        self.memory.unmapped(channel, storage, pointer, may_guard=not self._host_transfers)

    def add_svm(self, storage: Storage) -> None:
        self._svm_users[storage] = {}

    def check_svm_free(self, site: CallSite, storage: Storage) -> None:
        for record in self._svm_users.get(storage, {}).values():
            if not record.is_within(self.order.known):
                races.report_early_free(self.reports, site, record, storage)

    def free(self, storage: Storage) -> None:
        """Frees a storage that no command uses any more, as soon as no probe does either."""
        self._to_free.append(storage)
        self.free_postponed()

    def free_postponed(self) -> None:
        with self.touches.if_idle() as is_idle:
            while is_idle and self._to_free:
                storage = self._to_free.pop()
                self.history.forget_storage(storage)
                self.contents.forget(storage)
                self.memory.freed(storage)
                self.maps.pop(storage, None)
                self._svm_users.pop(storage, None)
                storage.free()

    @property
    def has_work(self) -> bool:
        """Whether `touches.judge` or `free_postponed` has something to do."""
        return bool(self.touches.suspicions or self._to_free)

    def queue_for_fast_path(self) -> int | None:
        """The handle of the one queue that it may serve; 0 for any, and None if it must stay
        closed. Within one in-order queue, no command can race."""
        if self.has_work or self.memory.unfetched:
            return None
        for idle in [q for q in self._unsettled if q.last_index + _IDLE_COMMANDS < self._enqueued]:
            self.learn(None, idle.clock)
        if not self._unsettled:
            return 0
        own, *others = self._unsettled
        return own.handle if own.in_order and not others else None
