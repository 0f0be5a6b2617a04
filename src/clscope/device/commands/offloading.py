"""Sends launches to the real device of `--device`, and keeps the other commands in step with it.

The scheduler takes a launch for complete once it is queued there. So whatever lets the program see
that a command is complete calls `settle` first.
"""

from collections.abc import Callable

from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.device.commands.command import MemoryUse, Work
from clscope.device.commands.scheduler import EventObject
from clscope.device.link.channel import Channel
from clscope.device.link.reporter import Uplink
from clscope.errors import ClscopeError
from clscope.executor.binding import Binding
from clscope.executor.launch import Launch, Outcome
from clscope.executor.memory import Storage
from clscope.executor.offload.engine import DeviceExecutor
from clscope.executor.offload.pending import Listeners
from clscope.native import constants as cl
from clscope.results import messages
from clscope.results.findings import Finding
from clscope.settings import Settings

_MAPS = (cl.COMMAND_MAP_BUFFER, cl.COMMAND_MAP_IMAGE, cl.COMMAND_SVM_MAP)
_WHOLE_WRITES = (cl.COMMAND_WRITE_BUFFER, cl.COMMAND_FILL_BUFFER, cl.COMMAND_COPY_BUFFER)
"""These give a value to every byte that they say they write."""


class Offloading:
    def __init__(
        self,
        settings: Settings,
        reporter: Uplink,
        report: Callable[[Finding], None],
        check_aliases: Callable[[Launch, Binding, int], None],
    ) -> None:
        self._reporter = reporter
        self._told: set[str] = set()
        listeners = Listeners(report, self._not_checked, self._fail)
        self.executor = DeviceExecutor(settings, listeners, check_aliases)

    def run(self, launch: Launch, on_cpu: Callable[[], Outcome], *, waits: bool) -> Outcome:
        try:
            return self.executor.run(launch, waits=waits)
        except Unsupported as reason:
            self._reporter.count_fallback(launch.kernel.name, reason.message)
        self.executor.settle()
        storages = {buffer.storage for buffer in launch.buffers()}
        for storage in storages:
            self.executor.twins.prepare(storage, 0, storage.size, is_replaced=False)
        try:
            return on_cpu()
        finally:
            written = {
                b.storage for _, b, effects in launch.buffers_with_effects() if effects.writes
            }
            for storage in written:
                self.executor.twins.push(storage, 0, storage.size)
            for storage, start, size in launch.shared_with_host:
                self.executor.twins.push(storage, start, size)

    def settle(self) -> None:
        try:
            self.executor.settle()
        except ClscopeError as error:
            self._fail(error)

    def follow(self, event: EventObject, work: Work) -> None:
        """Call it for each new command, before that is submitted."""
        if work.launch:
            work.launch.on_end = event.note_end
        elif event.action:
            transfer = _Transfer(self.executor, event, work)
            event.prepare, event.action = transfer.prepare, transfer.run

    def _not_checked(self, what: str) -> None:
        if what not in self._told:
            self._told.add(what)
            self._reporter.send(messages.NotChecked(what))

    def _fail(self, error: ClscopeError) -> None:
        self._reporter.failure(error, "a launch")


class _Transfer:
    """A command that is no launch. It works on the host's copy of its storages, unless it can be
    done on the device."""

    def __init__(self, executor: DeviceExecutor, event: EventObject, work: Work) -> None:
        assert event.action
        self._executor, self._work, self._action = executor, work, event.action
        self._kind, self._is_timed = event.command_type, bool(event.queue and event.queue.is_timed)

    def _uses(self) -> list[tuple[Storage, MemoryUse]]:
        return [(use.storage, use) for use in self._work.uses if use.storage]

    def prepare(self) -> None:
        if self._is_timed:
            self._executor.settle()
        if not self._work.on_device:
            self._fetch()

    def _fetch(self) -> None:
        for storage, use in self._uses():
            is_replaced = self._kind in _WHOLE_WRITES and use.writes and not use.box.has_gaps
            self._executor.twins.prepare(storage, use.box.start, use.box.span, is_replaced)

    def run(self, channel: Channel) -> None:
        twins, on_device = self._executor.twins, self._work.on_device
        if on_device:
            if on_device(twins):
                return
            self._fetch()
        self._action(channel)
        for storage, use in self._uses():
            if use.writes and self._kind not in _MAPS:  # Their bytes come with the unmap.
                twins.push(storage, use.box.start, use.box.span)
