"""Commands, the order among them, and running them.

A command runs on the worker thread, or on a thread that would otherwise only wait for it. All
methods are called with the device's lock held; it is given up while a command runs.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from clscope.device import constants as cl
from clscope.device.commands.command import CommandAction
from clscope.device.link.channel import Channel, ThreadGone
from clscope.device.link.reporter import Uplink
from clscope.device.link.ring import Ring
from clscope.device.objects import ApiObject


class CommandFailed(Exception):
    """Raised by an action whose failure has been reported."""


class Queue(ApiObject):
    __slots__ = ("context", "last", "loose", "properties", "property_list")
    kinds = ("queue",)

    def __init__(self, context: ApiObject, properties: int, property_list: Sequence[int]) -> None:
        super().__init__(context)
        self.context = context
        self.properties = properties
        self.property_list = property_list
        self.last: Event | None = None
        """The unfinished command, if any, that every later one must wait for."""
        self.loose: dict[Event, None] = {}
        """Unfinished commands that later ones may overtake."""

    def unfinished(self) -> list["Event"]:
        return [*self.loose, self.last] if self.last else list(self.loose)


class Event(ApiObject):
    """The state of a command, or a user event. It has a handle only if the program asked."""

    __slots__ = (
        "action",
        "blockers",
        "callbacks",
        "command_type",
        "context",
        "dependents",
        "number",
        "queue",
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
        self.number = self.blockers = 0
        self.watched = False
        self.wait_list: Sequence[Event] = ()
        self.dependents: list[Event] = []
        self.callbacks: list[tuple[int, Callable[[], None]]] | None = None
        self.times: list[int] | None = None
        """When it was queued, started and ended, if its queue keeps times."""

    @property
    def counted_by_shim(self) -> bool:
        return self.queue is not None


class Scheduler:
    def __init__(self, lock: threading.Lock, ring: Ring, reporter: Uplink) -> None:
        self.ready: deque[Event] = deque()
        self.running = 0
        self.cancelled = False
        """Once set, commands fail instead of running."""
        self.changed = threading.Condition(lock)
        self._lock = lock
        self._ring = ring
        self._reporter = reporter
        self._busy_queues: set[Queue] = set()
        self._count = 0

    def submit(
        self, command: Event, queue: Queue, wait_list: Sequence[Event], is_barrier: bool
    ) -> None:
        self._count = command.number = self._count + 1
        self._busy_queues.add(queue)
        if queue.properties & cl.QUEUE_PROFILING_ENABLE:
            command.times = [time.monotonic_ns()]
        if queue.last:
            queue.last.dependents.append(command)
            command.blockers = 1
        if wait_list:
            command.wait_list = wait_list
            self._block(command, wait_list)
        elif queue.loose and command.command_type in (cl.COMMAND_MARKER, cl.COMMAND_BARRIER):
            self._block(command, queue.loose)
        if is_barrier or not queue.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
            queue.last = command
        else:
            queue.loose[command] = None
        if command.blockers:
            command.status = cl.QUEUED
        else:
            self.ready.append(command)

    def after_pending(self, then: Callable[[], None]) -> None:
        """Calls it, now or later, when every command enqueued so far has finished."""
        if not self._busy_queues:
            then()
            return
        marker = Event(None, None, cl.COMMAND_MARKER, None)
        marker.callbacks = [(cl.COMPLETE, then)]
        for queue in self._busy_queues:
            self._block(marker, queue.unfinished())

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """For long work that is not a command, but that the device should not exit during."""
        self.running += 1
        self._ring.wake()
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            self.running -= 1

    def run_if_ready(self, command: Event, channel: Channel) -> None:
        """For a command just submitted."""
        if self.ready and self.ready[-1] is command:
            self.run(self.ready.pop(), channel)

    def run(self, command: Event, channel: Channel) -> None:
        status = cl.OUT_OF_RESOURCES if self.cancelled else cl.COMPLETE
        if command.wait_list and any(event.status < 0 for event in command.wait_list):
            status = cl.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        if command.times:
            command.times.append(time.monotonic_ns())
        if command.action and not status:
            command.status = cl.RUNNING
            if command.callbacks:
                self.run_callbacks(command)
            self.running += 1
            self._lock.release()
            try:
                command.action(channel)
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

    def finish(self, event: Event, status: int) -> None:
        event.status = status
        event.action = None
        event.wait_list = ()
        if queue := event.queue:
            if queue.last is event:
                queue.last = None
            elif queue.loose:
                queue.loose.pop(event, None)
            if not (queue.last or queue.loose):
                self._busy_queues.discard(queue)
        if event.callbacks:
            self.run_callbacks(event)
        watched = event.watched
        for dependent in event.dependents:
            dependent.blockers -= 1
            if dependent.blockers:
                continue
            if dependent.queue is None:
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

    def wait(self, events: Iterable[Event], channel: Channel) -> None:
        for event in events:
            event.watched = True
            while event.status > cl.COMPLETE:
                if command := self._take_for(event):
                    self.run(command, channel)
                    continue
                if self.ready:
                    self._ring.wake()
                # The worker may be in another queue's long kernel when ours can go on.
                self.changed.wait(0.05)

    @staticmethod
    def run_callbacks(event: Event) -> None:
        callbacks = event.callbacks or []
        event.callbacks = [callback for callback in callbacks if callback[0] < event.status]
        for status, callback in callbacks:
            if status >= event.status:
                callback()

    def _take_for(self, event: Event) -> Event | None:
        """A ready command of the event's queue, from no later than the event."""
        for command in self.ready:
            if command.queue is event.queue and command.number <= event.number:
                self.ready.remove(command)
                return command
        return None

    @staticmethod
    def _block(command: Event, events: Iterable[Event]) -> None:
        for event in events:
            if event.status > cl.COMPLETE:
                event.dependents.append(command)
                command.blockers += 1
