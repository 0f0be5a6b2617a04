"""Tells the check of the host's side what the fast path has done.

While it is open, all commands that the host does not know to be complete are in one in-order
queue, so none of them can race. A later command of another queue can. For that, the check is given
the last launch of each plan, the last read and write of each buffer, and the events.
"""

from collections.abc import Callable, Iterator

from clscope.device.boxes import Box
from clscope.device.commands.command import Command, LaunchUses
from clscope.device.commands.scheduler import EventObject, Queue
from clscope.device.fast_path.known import KnownObjects
from clscope.device.fast_path.plans import Plan
from clscope.device.host.check import HostCheck
from clscope.device.sites import NOWHERE, CallSite
from clscope.executor.launch import Launch
from clscope.native import constants as cl
from clscope.native import fast_path_layout as layout
from clscope.native.api import entry_points

_CALLS = [entry.name for entry in entry_points()]
_MARKER = Command(cl.COMMAND_MARKER, "", NOWHERE, ())

_Served = tuple[int, Command, Launch | None, EventObject | None]
"""It starts with the command's number in this opening."""


def catch_up(
    check: HostCheck,
    state: layout.FastPathState,
    known: KnownObjects,
    events: list[tuple[int, EventObject]],
    started: Plan | None,
    site: Callable[[int], CallSite],
) -> None:
    """`events` are those that it has made, with their commands' numbers."""
    if state.knows_earlier:
        check.learn_of_all(None)
    if not state.ticks:
        return
    served = [
        *_launches(check, state, known, started, site),
        *_transfers(check, state, known, site),
    ]
    queue: Queue | None = next((q for q in known.queues if q.handle == state.queue), None)
    if queue is None:
        return
    for tick, event in events:
        if tick > state.known_ticks:
            served.append((tick, _MARKER._replace(site=event.created_at), None, event))
    served.sort(key=lambda each: (each[0], each[3] is not None))
    for _, command, launch, owner in (*served, (0, _MARKER, None, None)):
        record = check.enqueue(None, queue, command, launch)
        check.start_record(record)
        if launch:
            check.launch_is_ready(record, has_begun=True)
        check.finish_record(record)
        if owner:
            owner.record = record
    check.queue_record(queue).flush()


def _launches(
    check: HostCheck,
    state: layout.FastPathState,
    known: KnownObjects,
    started: Plan | None,
    site: Callable[[int], CallSite],
) -> Iterator[_Served]:
    seen = {started.job} if started else set()
    used = [plan for plan in known.plans if plan.record.last_tick]
    for plan in sorted(used, key=lambda each: -each.record.last_tick):
        record = plan.record
        tick, record.last_tick = record.last_tick, 0
        # A job has only the arguments of its last launch.
        if tick > state.known_ticks and plan.job not in seen:
            where = site(record.last_site)
            launch = plan.last_launch(where)
            name = "clEnqueueNDRangeKernel"
            command = Command(cl.COMMAND_NDRANGE_KERNEL, name, where, LaunchUses(launch))
            yield tick, command, launch, None
        else:
            for buffer in plan.job.written():
                check.note_write(buffer.storage)
        seen.add(plan.job)


def _transfers(
    check: HostCheck,
    state: layout.FastPathState,
    known: KnownObjects,
    site: Callable[[int], CallSite],
) -> Iterator[_Served]:
    for buffer, record in known.buffers.items():
        for last, writes in (record.last_read, False), (record.last_write, True):
            tick, last.tick = last.tick, 0
            if tick > state.known_ticks:
                use = buffer.use(Box(last.offset, last.size), reads=not writes, writes=writes)
                command = Command(
                    cl.COMMAND_COPY_BUFFER, _CALLS[last.entry], site(last.site), [use]
                )
                yield tick, command, None, None
            elif tick and writes:
                check.note_write(buffer.storage)
