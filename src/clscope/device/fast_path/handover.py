"""Hands the device to the fast path when nothing is pending, and takes it back for Python.

After `close`, the device's objects are as if Python had handled every call before the ring's tail.
"""

import ctypes
import time
from ctypes import addressof

from clscope.device.api.kernel import Kernel
from clscope.device.api.ndrange import largest_chosen_group
from clscope.device.commands.runner import LaunchAction
from clscope.device.commands.scheduler import EventObject, Queue
from clscope.device.dispatch import Dispatcher
from clscope.device.fast_path import history
from clscope.device.fast_path.known import KnownObjects
from clscope.device.fast_path.pacing import LONG_SECONDS, Pacing
from clscope.device.fast_path.plans import NANOSECONDS, Plan, can_plan
from clscope.device.objects import Tombstone
from clscope.device.state import Device
from clscope.executor.job_cache import StartedJob
from clscope.executor.launch import Launch
from clscope.executor.runtime import load_library, runtime
from clscope.native import constants as cl
from clscope.native import fast_path_layout as layout
from clscope.native.fast_path_build import fast_path_library

_NO_LIMIT = 2**64 - 1


class Handover:
    """Hold the device's lock for all but `stop` and `is_in_long_launch`."""

    def __init__(self, device: Device, dispatcher: Dispatcher, pacing: Pacing) -> None:
        self._device = device
        self._dispatcher = dispatcher
        self._pacing = pacing
        self._known = KnownObjects()
        self._library = load_library(fast_path_library(), layout.FUNCTIONS)
        self._state = layout.FastPathState(
            ring=device.ring.address,
            doorbell=device.ring.doorbell,
            chosen_group_size=largest_chosen_group(device.limits),
            largest_local_size=device.limits.local_sizes,
            long_time=int(LONG_SECONDS * NANOSECONDS),
            checks_host=bool(device.host),
            checks_readback="readback" in device.settings.checks,
        )
        if not self._library.cs_fast_path_create(addressof(self._state)):
            raise MemoryError
        device.objects.on_last_release = self._known.forget
        device.objects.other_tombstones = self._tombstone

    @property
    def is_in_long_launch(self) -> bool:
        state = self._state
        age: float = time.monotonic() - state.started_at / NANOSECONDS
        return bool(state.started_plan) and age > LONG_SECONDS

    def open(self, queue: int) -> None:
        """`queue` is as `HostCheck.queue_for_fast_path` gives it."""
        device, state, known = self._device, self._state, self._known
        state.queue = queue
        if device.host and device.host.maps:
            for mapped in device.host.maps:
                device.host.allow_staging(mapped)
            known.leave_to_python(device.host.maps.keys())
        if device.host and (fetched := device.host.contents.fetched_unset()):
            known.leave_to_python(fetched)
        try:
            known.lend()
        except Exception:
            known.take_back([])
            raise
        state.tail = device.ring.tail
        state.known, state.known_count = addressof(known.table), len(known.table)
        # Plans are for launches that `--launch` does not name.
        distances = (number - device.launch_count - 1 for number in device.settings.launches)
        state.launches_left = min((each for each in distances if each >= 0), default=_NO_LIMIT)
        self._library.cs_fast_path_open()

    def stop(self) -> None:
        self._library.cs_fast_path_stop()

    def close(self) -> None:
        device, state = self._device, self._state
        self._library.cs_fast_path_close()
        device.ring.tail = state.tail
        started = None
        if address := state.started_plan:
            started = next(plan for plan in self._known.plans if addressof(plan.record) == address)
            state.started_plan = None
        self._known.take_back(started.job.shadowed if started else [])
        events = self._take_events()
        if device.host:
            history.catch_up(device.host, state, self._known, events, started, device.site)
        self._count_launches()
        self._pacing.closed(device.scheduler.submitted, state.commands, state.has_missed)
        try:
            if state.journal_size:
                self._dispatcher.handle_all(ctypes.string_at(state.journal, state.journal_size))
        finally:
            if started:
                self._adopt(started)
        if state.has_missed:
            self._learn()

    def _count_launches(self) -> None:
        device, known = self._device, self._known
        used = [plan for plan in known.plans if plan.record.runs]
        for plan in used:
            runs = plan.take_runs()
            device.launch_count += runs
            device.reporter.count_launch(plan.jobs.forms.kernel.name, plan.is_checked, runs)
        known.drop_plans([plan for plan in used if not plan.jobs.is_current(plan.job)])

    def _take_events(self) -> list[tuple[int, EventObject]]:
        """Returns them, with the ticks of their commands."""
        events = []
        objects, size = self._device.objects, ctypes.sizeof(layout.NewEvent)
        for index in range(self._state.event_count):
            made = layout.NewEvent.from_address(self._state.events + index * size)
            queue = objects.find(Queue, made.queue, "the queue")
            event = EventObject(queue.context, queue, made.command_type, None)
            event.status = cl.COMPLETE
            if made.start:
                event.times = [made.start, made.start, made.end]
            objects.add(event, made.handle, self._device.site(made.site))
            event.references = made.references
            events.append((made.tick, event))
        return events

    def _tombstone(self, handle: int) -> Tombstone | None:
        if address := self._library.cs_fast_path_tombstone(handle):
            found, site = layout.Tombstone.from_address(address), self._device.site
            return "event", site(found.created_at), site(found.released_at)
        return None

    def _handle_next(self) -> tuple[bytes, Launch | None]:
        """Handles the call at the tail. Returns it, and its launch if that is a plain one."""
        ready = self._device.scheduler.ready
        call = self._device.ring.take(1)
        self._dispatcher.handle_all(call)
        action = ready[0].action if ready else None
        return call, action.launch if isinstance(action, LaunchAction) else None

    def _adopt(self, plan: Plan) -> None:
        """Makes the launch that the fast path has begun an ordinary command, which is running."""
        device, join = self._device, self._library.cs_fast_path_join
        plan.job.sizes = ()
        launch = None
        try:
            _, launch = self._handle_next()
        finally:
            if launch is None:  # The program has overwritten the call, or released what it names.
                runtime().cs_request_stop()
                join()
                runtime().cs_reset()
                for storage in plan.job.shadowed:
                    storage.release_shadow()
        if launch is None:
            return
        plan.job.items = launch.items
        since = self._state.started_at
        action = device.runner.adopt(launch, StartedJob(plan.job, since / NANOSECONDS, join))
        device.scheduler.ready[0].mark_started(action, since)

    def _learn(self) -> None:
        """Handles the call that the fast path missed, and prepares it for the next such."""
        call, launch = self._handle_next()
        for item in self._dispatcher.objects_of(call):
            self._known.learn(item)
            if launch and isinstance(item, Kernel) and item.references:
                self._plan(item, launch)

    def _plan(self, kernel: Kernel, launch: Launch) -> None:
        """Makes a plan if the executor has a job for the launch. If not, it soon will have."""
        settings, known = self._device.settings, self._known.kernels[kernel]
        if launch.number in settings.launches:
            return
        is_checked = settings.picks(launch.kernel.name, launch.number)
        jobs = self._device.runner.jobs_for(launch, is_checked)
        job = jobs.find_proven(launch) if jobs else None
        if jobs and job and can_plan(kernel, job, is_checked):
            plan = Plan(known, launch, jobs, job, is_checked)
            if not any(plan.is_like(other) for other in known.plans):
                self._known.add_plan(known, plan)
