"""The device's side of a launch: it reports each fault at once, and stops gdb at the errors."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from clscope.compiler.program import Program
from clscope.device.plugin import Report
from clscope.executor import runtime
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.files import write_atomically
from clscope.native.events import Kind
from clscope.native.layout import Space
from clscope.results.findings import Finding
from clscope.tools.debugger.launches import DebugHooks
from clscope.tools.oclgrind.interactive.listing import SourceListing
from clscope.tools.oclgrind.interactive.passages import describe_functions
from clscope.tools.oclgrind.log.hooks import Log, LogHooks
from clscope.tools.oclgrind.log.library import LogEntry, library
from clscope.tools.oclgrind.log.occurrences import BUFFER_SHIFT
from clscope.tools.oclgrind.log.quoting import initial_bytes, program_data
from clscope.tools.oclgrind.log.race_pairs import is_across_groups, with_canonical_races
from clscope.tools.oclgrind.plugin import OclgrindPlugin


class _LiveLog(Log):
    """The log of faults, read after every entry.

    Races are held back until Oclgrind would report them: at the barrier after them, or, between
    groups, at the end of the launch.
    """

    def __init__(self, limit: int, report: Report) -> None:
        super().__init__(limit, report)
        self.has_synchronised = False
        self._races: list[LogEntry] = []
        """All of this launch, since the pairs that are reported depend on earlier ones."""
        self._reported: set[tuple[int, ...]] = set()

    def send(self, launch: Launch, job: Job, *, has_ended: bool) -> None:
        new = list(self.new_entries(has_ended))
        races = [entry for entry in new if entry.kind == Kind.RACE]
        entries = [entry for entry in new if entry.kind != Kind.RACE]
        if has_ended:
            self._races += races
            entries += self._due_races(across_groups=True)
            self._races, self._reported = [], set()
        else:
            if self.has_synchronised:
                entries += self._due_races(across_groups=False)
            self._races += races
        self.report(launch, job, entries)

    def _due_races(self, *, across_groups: bool) -> Iterator[LogEntry]:
        for race in with_canonical_races(self._races):
            parties = race.group, race.item, race.other_group, race.other_item
            actions = race.values.race.action, race.values.race.other_action
            key = (*parties, race.site, race.other_site, race.object, race.barrier, *actions)
            if key not in self._reported and (across_groups or not is_across_groups(race)):
                self._reported.add(key)
                yield race


class _ProgramInfo:
    """What the prompt knows about a program. gdb reads it from a file, once."""

    def __init__(self, program: Program, file: Path) -> None:
        self.listing = SourceListing(program)
        self.file = file
        variables = program_data(program)
        self.addresses = {name: n << BUFFER_SHIFT for n, name in enumerate(variables, 1)}
        data = [
            initial_bytes(each.initializer, self.addresses)
            if each.initializer
            else bytes(each.content.size)
            for each in variables.values()
        ]
        facts = {
            "lines": self.listing.lines,
            "places": self.listing.places,
            "files": program.sources,
            "functions": describe_functions(program),
            "data": list(zip(self.addresses.values(), map(bytes.hex, data), strict=True)),
        }
        write_atomically(file, json.dumps(facts))


class PromptHooks(LogHooks, DebugHooks):
    _log: _LiveLog

    def __init__(self, folder: Path, options: OclgrindPlugin, report: Report) -> None:
        DebugHooks.__init__(self, folder)
        log = _LiveLog(options.occurrences, lambda finding: report(self.revise(finding)))
        LogHooks.__init__(self, log, options.first_and_last_group)
        self._state.count_logged = runtime.address_of(library(), "cs_log_length")
        self._programs: dict[str, _ProgramInfo] = {}
        self._has_error = False

    def revise(self, finding: Finding) -> Finding:
        self._has_error |= finding.kind != "uninitialized"  # To Oclgrind that is a warning.
        return self._facts(self._running[0].program).listing.renumber(finding)

    def run(self, launch: Launch, job: Job, stop_reason: Callable[[], str]) -> int:
        self._running = launch, job
        return super().run(launch, job, stop_reason)

    def running_seconds(self, elapsed: float) -> float:
        """There is no time limit here, and nothing is left for another thread to report."""
        return 0.0

    def explain(self, has_synchronised: bool) -> int:
        self._has_error, self._log.has_synchronised = False, has_synchronised
        self._log.send(*self._running, has_ended=False)
        endings, _ = runtime.read_events()  # Only what ends a launch bypasses the log.
        return self._has_error or bool(endings)

    def describe(self, launch: Launch, job: Job) -> dict[str, object]:
        facts = self._facts(launch.program)
        return super().describe(launch, job) | {
            "program": str(facts.file),
            "objects": list(self._objects(facts, job)),
            "ends_only": self._first_and_last_group,
        }

    def _facts(self, program: Program) -> _ProgramInfo:
        if program.key not in self._programs:
            self._programs[program.key] = _ProgramInfo(
                program, self._folder / f"{program.key}.json"
            )
        return self._programs[program.key]

    def _objects(self, facts: _ProgramInfo, job: Job) -> Iterator[tuple[int, str, int, int]]:
        """Each one's number, its space, the address that reports give it, and its size."""
        local_count = 0
        for number, variable in enumerate(job.variables):
            size = job.objects[number].size
            if buffer := job.buffers.get(number):
                index = len(facts.addresses) + self._log.storage_numbers[buffer.storage.address]
                yield number, "global", (index << BUFFER_SHIFT) + buffer.offset, size
            elif variable.symbol in facts.addresses:
                yield number, "global", facts.addresses[variable.symbol], size
            elif variable.space == Space.LOCAL:
                local_count += 1
                yield number, "local", local_count << BUFFER_SHIFT, size
