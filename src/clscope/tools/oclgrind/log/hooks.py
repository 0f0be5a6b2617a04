"""Runs launches with the log on, and reports each occurrence of a fault by itself.

Only the ending of a launch is reported in the executor's usual way.
"""

import ctypes
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from clscope.compiler.extension import Extension
from clscope.device.plugin import Report
from clscope.executor import runtime
from clscope.executor.hooks import ExecutorHooks
from clscope.executor.jobs import Job
from clscope.executor.launch import BufferArgument, Launch
from clscope.native.events import Kind
from clscope.native.layout import Fixed, Space
from clscope.tools.oclgrind.log.library import LogEntry, Restriction, library
from clscope.tools.oclgrind.log.occurrences import AccessRule, Occurrences
from clscope.tools.oclgrind.log.race_pairs import is_across_groups, with_canonical_races

if TYPE_CHECKING:
    from clscope.compiler.compilation import PassList

_ENTRIES_FOR_A_REPORT = 2
"""Room in the log for each report that is still allowed. Several entries for races may become one
report, when `race_pairs` pairs them again."""


@dataclass(frozen=True)
class LoggedChecks(Extension):
    def edit(self, passes: "PassList") -> None:
        from clscope.tools.oclgrind.log.checks import use_logged_checks

        use_logged_checks(passes)


def _rules(launch: Launch) -> Iterator[AccessRule]:
    for position, buffer in enumerate(launch.arguments):
        if isinstance(buffer, BufferArgument):
            number = position + Fixed.COUNT
            if not buffer.readable:
                yield AccessRule(number, 0, buffer.size, False, "write-only-read")
            if not buffer.writable:
                yield AccessRule(number, 0, buffer.size, True, "read-only-write")
            for start, end, host_writes in launch.mapped.get(position, ()):
                yield AccessRule(number, start, end, True, "mapped-write")
                if host_writes:
                    yield AccessRule(number, start, end, False, "mapped-read")


def _order(entry: LogEntry, job: Job) -> tuple[int, ...]:
    """The key that sorts entries into the order in which they are reported.

    A race comes at the barrier after it, or if it is between groups, at the very end.
    """
    if entry.kind != Kind.RACE:
        return 0, entry.group, entry.barrier, 0, entry.sequence
    if is_across_groups(entry):
        return 1, entry.group, -entry.sequence
    is_global = job.variables[entry.object].space != Space.LOCAL
    return 0, entry.group, entry.barrier, 1, is_global, entry.item, -entry.sequence


class Log:
    """Reports up to `limit` occurrences in all."""

    def __init__(self, limit: int, report: Report) -> None:
        self.storage_numbers: dict[int, int] = {}
        """A number for each storage, by its address, in the order in which launches first used
        them. The made-up addresses in reports come from these."""
        self._left = limit
        self._report = report
        self._rules: list[AccessRule] = []
        self._restrictions = (Restriction * 0)()
        self._read: dict[int, int] = {}
        """How many entries of each worker have been read."""
        self._explainer: Occurrences | None = None

    def begin(self, launch: Launch) -> Launch:
        """Starts the log for a launch. Returns the launch to run in its place.

        In that one, mapped buffers allow no access, so that each access to them reaches the
        runtime.
        """
        numbers = self.storage_numbers
        for buffer in (*launch.arguments, *launch.indirect):
            if isinstance(buffer, BufferArgument):
                numbers.setdefault(buffer.storage.address, len(numbers) + 1)
        self._rules, self._read, self._explainer = list(_rules(launch)), {}, None
        self._restrictions = table = (Restriction * len(self._rules))(
            *(Restriction(r.object, r.writes, r.start, r.end) for r in self._rules)
        )
        library().cs_log_begin(_ENTRIES_FOR_A_REPORT * self._left + 1, table, len(table))
        arguments = tuple(
            replace(buffer, readable=False, writable=False)
            if isinstance(buffer, BufferArgument) and position in launch.mapped
            else buffer
            for position, buffer in enumerate(launch.arguments)
        )
        return replace(launch, arguments=arguments)

    def send(self, launch: Launch, job: Job, *, has_ended: bool) -> None:
        """Reports what has been logged since the last call."""
        if self._left:
            self.report(launch, job, with_canonical_races(self.new_entries(has_ended)))

    def report(self, launch: Launch, job: Job, entries: list[LogEntry]) -> None:
        if not entries or not self._left:
            return
        if not self._explainer:
            self._explainer = Occurrences(launch, job, self._rules, self.storage_numbers)
        entries.sort(key=lambda entry: _order(entry, job))
        for finding in itertools.islice(self._explainer.findings(entries), self._left):
            self._left -= 1
            self._report(finding)

    def new_entries(self, has_ended: bool) -> Iterator[LogEntry]:
        count = ctypes.c_uint32()
        for worker in itertools.count():
            address = library().cs_log_entries(worker, ctypes.byref(count), has_ended)
            if not address:
                return
            entries = (LogEntry * count.value).from_address(address)
            yield from map(LogEntry.from_buffer_copy, entries[self._read.get(worker, 0) :])
            self._read[worker] = count.value


class LogHooks(ExecutorHooks):
    def __init__(self, log: Log, first_and_last_group: bool) -> None:
        self._log = log
        self._first_and_last_group = first_and_last_group
        self._native_hooks = runtime.address_of(library(), "cs_log_hooks")

    def extensions(self, is_debug: bool) -> tuple[Extension, ...]:
        return LoggedChecks(), *super().extensions(is_debug)

    def before(self, launch: Launch) -> Launch:
        return self._log.begin(launch)

    def prepare(self, job: Job) -> None:
        job.native.hooks = self._native_hooks
        job.native.first_and_last_group = self._first_and_last_group

    def during(self, launch: Launch, job: Job) -> None:
        self._log.send(launch, job, has_ended=False)

    def after(self, launch: Launch, job: Job) -> None:
        self._log.send(launch, job, has_ended=True)
        if self._first_and_last_group:
            # What the groups that did not run would have written is no bug in the next launch.
            for buffer in job.written():
                buffer.storage.mark_initialized(buffer.offset, buffer.size)
