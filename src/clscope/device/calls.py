"""A call as its handler sees it, and the table of handlers.

A handler takes the Call, then the entry point's arguments: handles as their objects, and arrays
as bytes or None. It returns the new handle or pointer, if there is one, or raises ApiError.
Parameters that end many entry points are left out:

- WAIT goes to `Call.enqueue`;
- of INFO the handler gets only the name, and returns the value, or None for an unknown name.
"""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from clscope.device.commands.command import Command, CommandAction, Work
from clscope.device.commands.observers import Observer, TransferActivity, WaitActivity, observed
from clscope.device.commands.scheduler import EventObject, Queue
from clscope.device.host.records import Record
from clscope.device.host.waits import Caller
from clscope.device.link.callbacks import callback
from clscope.device.link.channel import Channel, Garbled, words_of
from clscope.device.mistakes import ApiError, Tolerated
from clscope.device.objects import ApiObject
from clscope.device.sites import CallSite
from clscope.device.state import Device
from clscope.executor.poison import notice_host_writes
from clscope.native import constants as cl
from clscope.native import protocol

Handler = TypeVar("Handler", bound=Callable[..., Any])

HANDLERS: dict[str, Callable[..., Any]] = {}

_LONGEST_PROPERTY_LIST = 64
_NO_WORK = Work()
_UNSEEN = contextlib.nullcontext()


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Registers the decorated function as the handler of these OpenCL functions."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def require_callback(function: int) -> None:
    if not function:
        raise ApiError(cl.INVALID_VALUE, "`pfn_notify` is null")


def require_callback_for_data(function: int, user_data: int) -> None:
    if user_data and not function:
        raise ApiError(cl.INVALID_VALUE, "`user_data` is given, but `pfn_notify` is null")


def _observed(
    action: CommandAction, observers: Sequence[Observer], activity: TransferActivity
) -> CommandAction:
    def run(channel: Channel) -> None:
        with observed(observers, activity):
            action(channel)

    return run


def _after_host_writes(action: CommandAction, work: Work) -> CommandAction:
    def run(channel: Channel) -> None:
        for use in work.uses:
            if use.storage and use.reads:
                notice_host_writes(use.storage)
        action(channel)

    return run


class Call:
    """One call of an OpenCL function. `channel` is None if it came through the ring."""

    __slots__ = (
        "_channel",
        "callbacks",
        "device",
        "name",
        "new_handle",
        "permit",
        "site",
        "trailer",
    )

    trailer: Sequence[Any]
    """The arguments that `native.api_table` abbreviates as WAIT or INFO."""

    def __init__(
        self, device: Device, channel: Channel | None, name: str, site: CallSite, new_handle: int
    ) -> None:
        self.device = device
        self._channel = channel
        self.name = name
        self.site = site
        self.new_handle = new_handle
        """The handle for the object or event that the call makes."""
        self.permit = 0
        """A handler sets a `protocol.PERMIT_` constant if the same call is sure to succeed again,
        and does not use `host`."""
        self.callbacks: list[bytes] = []

    @property
    def host(self) -> Channel:
        """The channel to the program's thread that made the call, and is waiting for it."""
        if self._channel is None:
            raise Garbled(f"{self.name} was sent without waiting")
        return self._channel

    @property
    def was_posted(self) -> bool:
        """Whether it came through the ring, and has returned to the program already."""
        return self._channel is None

    def remember(self, answer: bytes) -> None:
        """Gives the call a `protocol.PERMIT_ANSWER`."""
        if not self.was_posted and len(answer) <= protocol.LONGEST_ANSWER:
            self.host.tell(protocol.DO_REMEMBER, payload=answer)
            self.permit = protocol.PERMIT_ANSWER

    def create(self, item: ApiObject) -> int:
        """Registers a new object under the handle that came with the call, and returns that."""
        return self.device.objects.add(item, self.new_handle, self.site)

    def tolerate(self, code: int, message: str, help: str) -> None:
        """Reports a mistake, but lets the call succeed."""
        self.device.reporter.mistake(self.name, self.site, Tolerated(code, message, help))

    def call_back(self, function: int, *arguments: int) -> None:
        """Has the calling thread run a callback, if not null, just before the call returns."""
        if function:
            self.callbacks.append(callback(function, *arguments))

    def properties(self, address: int, code: int) -> tuple[dict[int, int], tuple[int, ...]]:
        """Reads a list of names and values. Returns them, and the list with its final zero."""
        if not address:
            return {}, ()
        found: dict[int, int] = {}
        while name := self.host.read_words(address + 16 * len(found), 1)[0]:
            if name in found or len(found) == _LONGEST_PROPERTY_LIST:
                raise ApiError(code, f"`properties` has {name:#x} twice, or does not end with 0")
            found[name] = self.host.read_words(address + 16 * len(found) + 8, 1)[0]
        return found, (*(word for pair in found.items() for word in pair), 0)

    def words(self, address: int, count: int, name: str) -> tuple[int, ...]:
        """Reads an array of sizes, pointers or handles that must not be empty."""
        if not address:
            raise ApiError(cl.INVALID_VALUE, f"`{name}` is null")
        if not count:
            raise ApiError(cl.INVALID_VALUE, f"the count for `{name}` is 0")
        return self.host.read_words(address, count)

    def event_list(
        self, count: int, handles: bytes | None, context: ApiObject | None
    ) -> list[EventObject]:
        if not (count and handles):
            raise ApiError(cl.INVALID_VALUE, "`event_list` is null, or `num_events` is 0")
        return self._events(handles, context, "event_list", cl.INVALID_EVENT)

    def _events(
        self, handles: bytes, context: ApiObject | None, name: str, code: int
    ) -> list[EventObject]:
        """Looks events up. All must belong to `context`, or if that is None to one context."""
        events = []
        for index, handle in enumerate(words_of(handles)):
            event = self.device.objects.live.get(handle)
            if not isinstance(event, EventObject):
                raise self.device.objects.invalid("event", handle, f"`{name}[{index}]`", code)
            context = context or event.context
            if event.context is not context:
                raise ApiError(cl.INVALID_CONTEXT, f"`{name}[{index}]` is of another context")
            events.append(event)
        return events

    def enqueue(
        self,
        queue: Queue,
        command_type: int,
        work: Work = _NO_WORK,
        *,
        blocking: int = False,
        at_once: bool = False,
        annotate: Callable[[Record], None] | None = None,
    ) -> Record | None:
        """Checks the wait list, submits a command, and makes its event if the program wants one.

        With `at_once` the command runs during the call, if nothing blocks it. If the host's side
        is checked, it has a record, which `annotate` may add to before the command starts.
        """
        count, handles, wants_event = self.trailer
        wait_list: Sequence[EventObject] = ()
        if count or handles is not None:
            if not (count and handles):
                raise ApiError(
                    cl.INVALID_EVENT_WAIT_LIST,
                    f"`num_events_in_wait_list` is {count}, but `event_wait_list` is"
                    f" {'null' if handles is None else 'not a list of so many'}",
                    "to wait for nothing, pass 0 and NULL",
                )
            code = cl.INVALID_EVENT_WAIT_LIST
            wait_list = self._events(handles, queue.context, "event_wait_list", code)
        action = work.action
        if action and self.device.has_poison:
            action = _after_host_writes(action, work)
        command = Command(command_type, self.name, self.site, work.uses)
        if observers := self.device.observers:
            for observer in observers:
                observer.enqueued(command)
            if action and work.transferred is not None:
                action = _observed(action, observers, TransferActivity(command, work.transferred))
        event = EventObject(queue.context, queue, command_type, action)
        if offloading := self.device.runner.offloading:
            offloading.follow(event, work)
        scheduler, check, record = self.device.scheduler, self.device.host, None
        if check:
            record = check.enqueue(self._channel, queue, command, work.launch, wait_list)
            event.record = record
            if annotate:
                annotate(record)
        scheduler.submit(event, queue, wait_list, command_type == cl.COMMAND_BARRIER)
        if at_once and self.was_posted:
            scheduler.complete_if_ready(event)
        elif at_once and not blocking:
            scheduler.run_if_ready(event, self.host)
            if check and record:
                check.did_not_block(self.host, record)
        if blocking:
            self.wait([event])
        if wants_event:
            self.create(event)
        return record

    @property
    def caller(self) -> Caller:
        return Caller(self.name, self.site, self._channel)

    def block(self, events: Sequence[EventObject]) -> None:
        """Returns when the events have ended. If the call was posted, the shim has waited."""
        check = self.device.host
        if self._channel:
            while_blocked = partial(check.waits.while_blocked, self.caller) if check else None
            observers = self.device.observers
            with observed(observers, WaitActivity(self.name, self.site)) if observers else _UNSEEN:
                self.device.scheduler.wait(events, self._channel, while_blocked)
            self.device.settle()
            self.device.callbacks.wait_briefly()

    def wait(self, events: Sequence[EventObject]) -> None:
        check = self.device.host
        if check:
            check.waits.before_events(self.caller, events)
        self.block(events)
        if check:
            check.waits.after_events(self._channel, events)
        for event in events:
            if event.status < 0:
                raise ApiError(
                    cl.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                    f"an event that it waits for has failed, with status {event.status}",
                )
