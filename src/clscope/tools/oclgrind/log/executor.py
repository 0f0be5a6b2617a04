"""Runs a launch with the runtime's log on, and reports each occurrence of a fault by itself."""

import ctypes
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_uint32, c_void_p
from dataclasses import replace

from clscope.compiler.program import Program
from clscope.compiler.variant import LOGGED
from clscope.executor.engine import Executor, Ready, _Kernel
from clscope.executor.explain.explainer import Account
from clscope.executor.jobs import Job
from clscope.executor.launch import BufferArgument, Launch, Outcome
from clscope.executor.runtime import runtime
from clscope.native.layout import Event, Fixed, Kind, Restriction, Space
from clscope.results.findings import Finding
from clscope.settings import Settings
from clscope.tools.oclgrind.log.occurrences import Occurrences, Rule
from clscope.tools.oclgrind.log.race_pairs import is_across_groups, with_regular_races

_ENTRIES_FOR_A_REPORT = 2
"""Races may become fewer when they are paired again."""


def _rules(launch: Launch) -> Iterator[Rule]:
    for position, buffer in enumerate(launch.arguments):
        if isinstance(buffer, BufferArgument):
            number = position + Fixed.COUNT
            if not buffer.readable:
                yield Rule(number, 0, buffer.size, False, "write-only-read")
            if not buffer.writable:
                yield Rule(number, 0, buffer.size, True, "read-only-write")
            for start, end, host_writes in launch.mapped.get(position, ()):
                yield Rule(number, start, end, True, "mapped-write")
                if host_writes:
                    yield Rule(number, start, end, False, "mapped-read")


def _order(event: Event, job: Job) -> tuple[int, ...]:
    """A race comes at the barrier after it, or if it is between groups, at the very end."""
    if event.kind != Kind.RACE:
        return 0, event.group, event.rank, 0, event.sequence
    if is_across_groups(event):
        return 1, event.group, -event.sequence
    is_global = job.variables[event.object].space != Space.LOCAL
    return 0, event.group, event.rank, 1, is_global, event.item, -event.sequence


class Log:
    """Reports up to `limit` occurrences in all."""

    def __init__(self, limit: int, report: Callable[[Finding], None]) -> None:
        self._left = limit
        self._report = report
        self._runtime = runtime()
        self._runtime.cs_log_begin.argtypes = [c_uint32, c_void_p, c_uint32]
        self._runtime.cs_log_entries.argtypes = [c_uint32, POINTER(c_uint32), c_uint32]
        self._runtime.cs_log_entries.restype = POINTER(Event)
        self._rules: list[Rule] = []
        self._read: dict[int, int] = {}
        self._explainer: Occurrences | None = None
        self._numbers: dict[int, int] = {}
        """For each storage, by its address, in the order in which launches first used them."""

    @contextmanager
    def recording(self, launch: Launch) -> Iterator[Launch]:
        """Gives the launch to run. Every access to a mapped buffer then goes to the runtime."""
        for buffer in (*launch.arguments, *launch.indirect):
            if isinstance(buffer, BufferArgument):
                self._numbers.setdefault(buffer.storage.address, len(self._numbers) + 1)
        self._rules, self._read, self._explainer = list(_rules(launch)), {}, None
        table = (Restriction * len(self._rules))(
            *(Restriction(r.object, r.writes, r.start, r.end) for r in self._rules)
        )
        arguments = tuple(
            replace(buffer, readable=False, writable=False)
            if isinstance(buffer, BufferArgument) and position in launch.mapped
            else buffer
            for position, buffer in enumerate(launch.arguments)
        )
        self._runtime.cs_log_begin(_ENTRIES_FOR_A_REPORT * self._left + 1, table, len(table))
        try:
            yield replace(launch, arguments=arguments)
        finally:
            self._runtime.cs_log_end()

    def send(self, launch: Launch, job: Job, *, has_ended: bool) -> None:
        """Reports what has been logged since the last call."""
        events = with_regular_races(self._new_events(has_ended)) if self._left else []
        events.sort(key=lambda event: _order(event, job))
        if events and not self._explainer:
            self._explainer = Occurrences(launch, job, self._rules, self._numbers)
        for finding in self._explainer.findings(events) if self._explainer else ():
            if not self._left:
                return
            self._left -= 1
            self._report(finding)

    def _new_events(self, has_ended: bool) -> Iterator[Event]:
        count = c_uint32()
        for thread in itertools.count():
            if not (
                entries := self._runtime.cs_log_entries(thread, ctypes.byref(count), has_ended)
            ):
                return
            yield from (entries[n] for n in range(self._read.get(thread, 0), count.value))
            self._read[thread] = count.value


class LoggingExecutor(Executor):
    """For `Settings.occurrences`. Only the ending of a launch is reported in the usual way."""

    def __init__(
        self,
        settings: Settings,
        report: Callable[[Finding], None],
        progress: Callable[[Launch, float], None] | None = None,
    ) -> None:
        super().__init__(settings, report, progress)
        self._checks += (LOGGED,)
        self._audit = False  # The log would take an audited check for one of the kernel's own.
        self._log = Log(settings.occurrences, report)
        self._log_turn = threading.Lock()
        self._logged: Job | None = None

    def run(self, launch: Launch, ready: Ready | None = None) -> Outcome:
        with self._log_turn, self._log.recording(launch) as prepared:
            self._logged = None
            try:
                return super().run(prepared, ready)
            finally:
                self._finish(prepared)

    def address_of(self, program: Program, symbol: str) -> int | None:
        """Of a variable at program scope, once a kernel of the program has run."""
        loaded = self._programs.get(program)
        return loaded.variables.addresses.get(symbol) if loaded else None

    def _finish(self, launch: Launch) -> None:
        if job := self._logged:
            self._log.send(launch, job, has_ended=True)
            # What the groups that did not run would have written is no bug in the next launch.
            for buffer in job.written() if self._settings.ends_only else ():
                buffer.storage.mark_defined(buffer.offset, buffer.size)

    def _job(self, kernel: _Kernel, launch: Launch) -> Job:
        self._logged = job = super()._job(kernel, launch)
        job.native.ends_only = self._settings.ends_only
        return job

    def _send_findings(self, launch: Launch, job: Job) -> Account | None:
        self._log.send(launch, job, has_ended=self._monitor.started is None)
        return super()._send_findings(launch, job)
