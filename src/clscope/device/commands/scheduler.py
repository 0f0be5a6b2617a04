"""Schedules commands. They form a dependency graph, and each is ready when its blockers end.

A command runs on the device's worker thread, or on a thread that would otherwise only wait for it.
All methods are called with the device's lock held; it is given up while a command runs.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from clscope.device.commands.command import CommandAction
from clscope.device.link.channel import Channel, ThreadGone
from clscope.device.link.reporter import Uplink
from clscope.device.link.ring import Ring
from clscope.device.objects import ApiObject
from clscope.native import constants as cl

_LONGEST_BACKLOG = 10_000
_BACKLOG_POLL_SECONDS = 0.02


class CommandFailed(Exception):
    """Raised by an action whose failure has been reported."""


class Queue(ApiObject):
    __slots__ = (
        "context",
        "device_id",
        "last",
        "properties",
        "property_list",
        "record",
        "unordered",
    )
    kinds = ("queue",)

    def __init__(self, context: ApiObject, properties: int, property_list: Sequence[int]) -> None:
        super().__init__(context)
        self.context = context
        self.device_id: ApiObject | None = None
        self.properties = properties
        self.property_list = property_list
        self.record: object = None
        """What the `Tracker` keeps of it."""
        self.last: EventObject | None = None
        """The unfinished command, if any, that every later one must wait for."""
        self.unordered: dict[EventObject, None] = {}
        """Unfinished commands that later ones may overtake."""

    @property
    def is_timed(self) -> bool:
        return bool(self.properties & cl.QUEUE_PROFILING_ENABLE)

    def unfinished(self) -> list["EventObject"]:
        return [*self.unordered, self.last] if self.last else list(self.unordered)


class EventObject(ApiObject):
    """A `cl_event`: the state of a command, or a user event.

    Every command has one, but it gets a handle only if the program asks for that.
    """

    __slots__ = (
        "action",
        "blockers",
        "callbacks",
        "command_type",
        "context",
        "dependents",
        "device_times",
        "number",
        "prepare",
        "queue",
        "record",
        "status",
        "times",
        "wait_list",
        "watched",
    )
    kinds = ("event",)

    def __init__(
        self,
        context: ApiObject | None,
        queue: Queue | None,
        command_type: int,
        action: CommandAction | None,
    ) -> None:
        ApiObject.__init__(self, queue or context)
        self.context = context
        self.queue = queue
        self.command_type = command_type
        self.action = action
        self.status = cl.SUBMITTED
        self.record: object = None
        """What the `Tracker` keeps of it."""
        self.number = 0
        """Its place in the order of submission."""
        self.blockers = 0
        """How many unfinished events it waits for."""
        self.watched = False
        """Whether a thread has waited for it, and so needs waking."""
        self.wait_list: Sequence[EventObject] = ()
        self.dependents: list[EventObject] = []
        self.callbacks: list[tuple[int, Callable[[], None]]] | None = None
        self.times: list[int] | None = None
        """When it was queued, started and ended, if its queue keeps times."""
        self.prepare: Callable[[], None] | None = None
        """Fetches from a real device what the action needs."""
        self.device_times: tuple[int, int] | None = None
        """When it started and ended on a real device."""

    def note_end(self, is_completed: bool, start: int, end: int) -> None:
        """For a launch on a real device, which may end after it was taken for complete."""
        self.device_times = start, end
        if not is_completed and self.status == cl.COMPLETE:
            self.status = cl.OUT_OF_RESOURCES

    @property
    def counted_by_shim(self) -> bool:
        return self.queue is not None

    def mark_started(self, action: CommandAction, since: int) -> None:
        """The command began before it was submitted, and `action` sees it to its end."""
        self.status, self.action = cl.RUNNING, action
        if self.times:
            self.times = [since, since]


class Tracker(Protocol):
    """Follows each command. The two calls around its action are made without the device's lock."""

    def start(self, event: EventObject, succeeds: bool) -> None: ...

    def before_action(self, event: EventObject, channel: Channel) -> None: ...

    def after_action(self, event: EventObject) -> None: ...

    def finish(self, event: EventObject) -> None:
        """For a user event too."""


class Scheduler:
    def __init__(self, lock: threading.Lock, ring: Ring, reporter: Uplink) -> None:
        self.ready: deque[EventObject] = deque()
        self.running = self.submitted = self._finished = 0
        self.cancelled = False
        """Once set, commands fail instead of running."""
        self.tracker: Tracker | None = None
        self.changed = threading.Condition(lock)
        self._lock = lock
        self._ring = ring
        self._reporter = reporter
        self._busy_queues: set[Queue] = set()
        self._has_failed = False

    @property
    def is_settled(self) -> bool:
        """Whether every command so far has succeeded, and no thread is at work."""
        return not (self._busy_queues or self.running or self._has_failed or self.cancelled)

    def submit(
        self, command: EventObject, queue: Queue, wait_list: Sequence[EventObject], is_barrier: bool
    ) -> None:
        self.submitted = command.number = self.submitted + 1
        self._busy_queues.add(queue)
        if queue.is_timed:
            command.times = [time.monotonic_ns()]
        if queue.last:
            queue.last.dependents.append(command)
            command.blockers = 1
        if wait_list:
            command.wait_list = wait_list
            self._block(command, wait_list)
        elif queue.unordered and command.command_type in (cl.COMMAND_MARKER, cl.COMMAND_BARRIER):
            self._block(command, queue.unordered)
        if is_barrier or not queue.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
            queue.last = command
        else:
            queue.unordered[command] = None
        if command.blockers:
            command.status = cl.QUEUED
        else:
            self.ready.append(command)

    def hold_back(self) -> None:
        """Lets a very long backlog shrink, for as long as it does. A program that never waits
        enqueues faster than Python runs its commands, and each that is pending takes 2 kB."""
        while self.submitted - self._finished > _LONGEST_BACKLOG and (self.ready or self.running):
            before = self._finished
            self._ring.wake()
            self.changed.wait(_BACKLOG_POLL_SECONDS)
            if self._finished == before:
                return

    def after_pending(self, then: Callable[[], None]) -> None:
        """Calls `then`, now or later, when every command enqueued so far has finished."""
        if not self._busy_queues:
            then()
            return
        marker = EventObject(None, None, cl.COMMAND_MARKER, None)
        marker.callbacks = [(cl.COMPLETE, then)]
        for queue in self._busy_queues:
            self._block(marker, queue.unfinished())

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """Gives up the lock for long work, such as a build. The device counts as busy meanwhile."""
        self.running += 1
        self._ring.wake()
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            self.running -= 1

    def run_if_ready(self, command: EventObject, channel: Channel) -> None:
        """Runs a command that has just been submitted, unless something blocks it."""
        if self.ready and self.ready[-1] is command:
            self.run(self.ready.pop(), channel)

    def complete_if_ready(self, command: EventObject) -> None:
        """Like `run_if_ready`, for a command that has nothing to do."""
        if self.ready and self.ready[-1] is command:
            if command.times:
                command.times += time.monotonic_ns(), time.monotonic_ns()
            if self.tracker:
                self.tracker.start(command, True)
            self.finish(self.ready.pop(), cl.COMPLETE)

    def run(self, command: EventObject, channel: Channel) -> None:
        has_started = command.status == cl.RUNNING
        status = cl.OUT_OF_RESOURCES if self.cancelled and not has_started else cl.COMPLETE
        if command.wait_list and any(event.status < 0 for event in command.wait_list):
            status = cl.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        if command.prepare and not status:
            try:
                with self.unlocked():
                    command.prepare()
            except Exception as error:
                self._reporter.failure(error, "a command")
                status = cl.OUT_OF_RESOURCES
        if command.times and not has_started:
            command.times.append(time.monotonic_ns())
        if tracker := self.tracker:
            tracker.start(command, not status)
        if command.action and not status:
            command.status = cl.RUNNING
            if command.callbacks:
                self.run_callbacks(command)
            self.running += 1
            self._lock.release()
            try:
                if tracker:
                    tracker.before_action(command, channel)
                command.action(channel)
                if tracker:
                    tracker.after_action(command)
            except (CommandFailed, ThreadGone):
                status = cl.OUT_OF_RESOURCES
            except Exception as error:
                self._reporter.failure(error, "a command")
                status = cl.OUT_OF_RESOURCES
            self._lock.acquire()
            self.running -= 1
        if command.times:
            command.times.append(time.monotonic_ns())
        self.finish(command, status)

    def finish(self, event: EventObject, status: int) -> None:
        """Sets the event's final status, and makes ready the commands that only it blocked."""
        event.status = status
        if self.tracker:
            self.tracker.finish(event)
        if status and event.queue:
            self._has_failed = True
        event.action = event.prepare = None
        event.wait_list = ()
        if queue := event.queue:
            self._finished += 1
            if queue.last is event:
                queue.last = None
            elif queue.unordered:
                queue.unordered.pop(event, None)
            if not (queue.last or queue.unordered):
                self._busy_queues.discard(queue)
        if event.callbacks:
            self.run_callbacks(event)
        watched = event.watched
        for dependent in event.dependents:
            dependent.blockers -= 1
            if dependent.blockers:
                continue
            if dependent.queue is None:  # A marker from `after_pending`.
                self.finish(dependent, cl.COMPLETE)
                continue
            dependent.status = cl.SUBMITTED
            self.ready.append(dependent)
            watched |= dependent.watched
            if dependent.callbacks:
                self.run_callbacks(dependent)
        event.dependents.clear()
        if watched:
            self.changed.notify_all()

    def wait(
        self,
        events: Iterable[EventObject],
        channel: Channel,
        while_blocked: Callable[[EventObject], None] | None = None,
    ) -> None:
        """Waits for the events. Meanwhile this thread runs their queues' ready commands itself."""
        for event in events:
            event.watched = True
            while event.status > cl.COMPLETE:
                if command := self._take_for(event):
                    self.run(command, channel)
                    continue
                if self.ready:
                    self._ring.wake()
                # Time out and look again: when a command of ours becomes ready, the worker thread
                # may be busy with another queue's long kernel.
                if not self.changed.wait(0.05) and while_blocked and event.status > cl.COMPLETE:
                    while_blocked(event)

    @staticmethod
    def run_callbacks(event: EventObject) -> None:
        """Runs those whose status has been reached. A status counts down to CL_COMPLETE, 0."""
        callbacks = event.callbacks or []
        event.callbacks = [callback for callback in callbacks if callback[0] < event.status]
        for status, callback in callbacks:
            if status >= event.status:
                callback()

    def _take_for(self, event: EventObject) -> EventObject | None:
        """A ready command of the event's queue, from no later than the event."""
        for command in self.ready:
            if command.queue is event.queue and command.number <= event.number:
                self.ready.remove(command)
                return command
        return None

    @staticmethod
    def _block(command: EventObject, events: Iterable[EventObject]) -> None:
        for event in events:
            if event.status > cl.COMPLETE:
                event.dependents.append(command)
                command.blockers += 1
