"""Checks each trial on our device, times it on the others, and validates what they computed."""

import datetime
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from clscope.launcher.checking import Check
from clscope.results.merging import merge
from clscope.results.run import FAILURE_STATUS, Results
from clscope.sessions import running
from clscope.sessions.host.job import HostLogEntry, ProgressCallback
from clscope.sessions.outputs import comparing
from clscope.sessions.outputs.comparison import OutputComparison
from clscope.sessions.plan.planning import Expectation, Plan, Trial
from clscope.sessions.workers import Worker
from clscope.tools.analyze import ranking
from clscope.tools.analyze.results import (
    Analysis,
    DeviceFacts,
    Measurement,
    Ranking,
    TimedLaunch,
    TrialResult,
)
from clscope.tools.analyze.table import difference
from clscope.vendors.devices import InstalledDevice
from clscope.views import units, wording

OutputDigests = dict[str, str]
"""For each output, the file in the job's folder that holds it, which is named by its hash."""

_DEVICE_LIMIT_ERRORS = ("the local size is too large", "bytes of local memory")
"""Parts of the messages with which `sessions.host.runner` refuses a launch that is too large."""
_BRIEF_SECONDS = 20e-6
"""An H100's events give about 6 microseconds for a kernel that does next to nothing."""


@dataclass(frozen=True)
class FinishedRun:
    """What one trial left in its buffers on one device."""

    trial: int
    column: int | None
    """The device's position in the analysis, or None for the run under the checks."""
    outputs: OutputDigests


@dataclass(frozen=True)
class _Checked:
    results: Results
    outputs: OutputDigests | None
    status: str = "ok"
    cause: str = ""


class Analyser:
    def __init__(
        self, plan: Plan, check: Check, timeout: float, progress: ProgressCallback
    ) -> None:
        self._plan, self._timeout, self._progress = plan, timeout, progress
        self._check = replace(check, settings=replace(check.settings, kernel_timeout=timeout))
        self._checked: dict[int, _Checked] = {}
        self.outputs: dict[int, OutputDigests] = {}
        """By trial: its outputs under the checks, or else on the first device that ran it."""
        self.runs: list[FinishedRun] = []

    def analyse(self, devices: Sequence[InstalledDevice | None]) -> Analysis:
        trials, is_checking = self._plan.trials, bool(self._check.settings.checks)
        to_check = trials if is_checking else ()
        steps = len(to_check) + len(trials) * len(devices)
        for trial in to_check:
            self._progress(f"checking {trial.label}", trial.index / steps)
            self._checked[trial.index] = self._run_checks(trial)
        columns, facts = [], []
        for number, device in enumerate(devices):
            worker = Worker(self._plan.job_file, device, timed=True, timeout=self._timeout)
            done = len(to_check) + len(trials) * number
            columns.append(self._time(worker, number, done, steps))
            facts.append(DeviceFacts(worker.name, worker.facts))
        session = self._plan.session
        runs = [each.results for each in self._checked.values()]
        results = merge(runs) if runs else Results(0, ())
        return Analysis(
            session=str(session.path),
            source=str(session.source),
            options=session.options,
            created=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
            devices=tuple(facts),
            trials=tuple(self._result(t, [column[t.index] for column in columns]) for t in trials),
            verdicts=tuple(v for column in columns for v in self._verdicts(column)),
            results=results if len(runs) == 1 else replace(results, debug_arguments=()),
            notes=tuple(self._notes(devices, columns)),
        )

    def _run_checks(self, trial: Trial) -> _Checked:
        picking = ("-c", trial.configuration.name)
        ran = running.run_checked(self._plan, self._check, [trial], picking=picking, quiet=True)
        ending = ran.endings.get(trial.index, HostLogEntry(trial.index, error="its host stopped"))
        findings = (
            replace(f, notes=(*f.notes, f"in the trial {trial.label}"))
            for f in ran.results.findings
        )
        results = replace(ran.results, findings=tuple(findings))
        if ending.outputs is not None:
            self.outputs[trial.index] = ending.outputs
            self.runs.append(FinishedRun(trial.index, None, ending.outputs))
        errors = [each for each in results.findings if each.severity == "error"]
        if fault := next((each for each in errors if each.kind != "timeout"), None):
            place = f" at {wording.place(fault.stack[0])}" if fault.stack else ""
            return _Checked(results, ending.outputs, "faulty", f"{fault.message}{place}")
        if errors:
            cause = f"its check took over {self._timeout:g} s (see --timeout and --checks)"
            return _Checked(results, None, "unchecked", cause)
        if ending.outputs is None or not results.complete:
            reasons = [each.message for each in results.problems or results.findings]
            cause = f"it could not be checked: {next(iter(reasons), ending.error)}"
            return _Checked(results, None, "unchecked", cause)
        return _Checked(results, ending.outputs)

    def _is_clean(self, trial: Trial) -> bool:
        return trial.index not in self._checked or self._checked[trial.index].status == "ok"

    def _time(self, worker: Worker, column: int, done: int, steps: int) -> dict[int, Measurement]:
        """Times every trial on one device. `done` of all `steps` of the analysis came before.

        A trial that did not pass its checks runs in a process of its own, which it may corrupt.
        """
        trials, begun = self._plan.trials, {}

        def progress(entry: HostLogEntry) -> None:
            begun[entry.task] = entry.fraction
            title = f"timing {trials[entry.task].label} on {worker.name}"
            self._progress(title, (done + sum(begun.values())) / steps)

        worker.progress = progress
        endings = worker.run([trial.index for trial in trials if self._is_clean(trial)])
        for trial in trials:
            if trial.index not in endings:
                endings |= worker.run([trial.index])
            if (outputs := endings[trial.index].outputs) is not None:
                self.outputs.setdefault(trial.index, outputs)
                self.runs.append(FinishedRun(trial.index, column, outputs))
        return {t.index: self._measurement(worker.name, t, endings[t.index]) for t in trials}

    def _measurement(self, device: str, trial: Trial, entry: HostLogEntry) -> Measurement:
        checked = self._checked.get(trial.index)
        if entry.outputs is None:
            is_unfit = any(words in entry.error for words in _DEVICE_LIMIT_ERRORS)
            found = f"; the check: {checked.cause}" if checked and checked.cause else ""
            return Measurement(device, "unfit" if is_unfit else "failed", entry.error + found)
        if trial.expected:
            comparisons = comparing.compare_expected(self._plan, trial, entry.outputs)
        else:
            comparisons = self._compare_with_peer(trial, entry.outputs)
        status, cause = "ok", ""
        if checked and checked.status == "faulty":
            status, cause = checked.status, checked.cause
        elif different := next((each for each in comparisons if each.differing), None):
            status, cause = "wrong" if trial.expected else "differs", difference(different)
        if checked and checked.status == "unchecked" and status != "wrong":
            status, cause = checked.status, checked.cause
        times = entry.times
        samples = tuple(map(sum, times.steps))
        return Measurement(
            device=device,
            status=status,
            cause=cause,
            samples=samples,
            time=ranking.spread_of(samples),
            launch_times=tuple(map(statistics.median, zip(*times.steps, strict=True))),
            write_time=statistics.median(times.writes),
            read_time=statistics.median(times.reads),
            build_time=times.build,
            comparisons=comparisons,
        )

    def _peers(self, trial: Trial) -> list[Trial]:
        """The trials of the same configuration that have outputs and did not fail their checks."""
        return [
            other
            for other in self._plan.trials
            if other.configuration is trial.configuration
            and other.index in self.outputs
            and self._is_clean(other)
        ]

    def _compare_with_peer(
        self, trial: Trial, outputs: OutputDigests
    ) -> tuple[OutputComparison, ...]:
        """For a trial with no expected outputs: compares each output with that of the first peer in
        which it has the same size and type.
        """
        comparisons = []
        for name, bound in trial.memory.items():
            peers = (p for p in self._peers(trial) if _layout(p, name) == _layout(trial, name))
            peer = next(peers, None) if bound.is_output else None
            if peer and self.outputs[peer.index] is not outputs:
                where = " on clscope's device" if peer.index in self._checked else ""
                wanted = self._plan.data(peer, name, self.outputs[peer.index])
                found, rule = self._plan.data(trial, name, outputs), Expectation(name, None)
                comparisons.append(
                    comparing.compare(bound, found, wanted, rule, peer.choice + where)
                )
        return tuple(comparisons)

    def _compute_the_same(self, a: Trial, b: Trial) -> bool:
        """Whether two trials can be ranked together: they expect, or gave, the same outputs."""
        if a.expected or b.expected:
            files = [sorted((e.variable, e.file or "") for e in t.expected) for t in (a, b)]
            names = [each.variable for each in a.expected]
            return files[0] == files[1] and all(_layout(a, n) == _layout(b, n) for n in names)
        names = [name for name, bound in a.memory.items() if bound.is_output]
        if not names or not {a.index, b.index} <= self.outputs.keys():
            return False

        def agree(name: str) -> bool:
            found, wanted = (self._plan.data(t, name, self.outputs[t.index]) for t in (a, b))
            rule = Expectation(name, None)
            return not comparing.compare(a.memory[name], found, wanted, rule, b.label).differing

        return all(_layout(a, name) == _layout(b, name) and agree(name) for name in names)

    def _verdicts(self, column: dict[int, Measurement]) -> list[Ranking]:
        """Ranks the trials of each configuration, then each set of equivalent configurations."""
        trials = self._plan.trials
        families: dict[str, list[Trial]] = {}
        for trial in trials:
            families.setdefault(trial.configuration.name, []).append(trial)
        rivals: list[list[Trial]] = []
        for family in families.values():
            first = next(iter(self._peers(family[0])), family[0])
            group = next((each for each in rivals if self._compute_the_same(each[0], first)), None)
            if group is None:
                rivals.append([first])
            else:
                group.append(first)
        groups: list[tuple[str, ...]]
        groups = [(name,) for name, family in families.items() if len(family) > 1]
        groups += [tuple(t.configuration.name for t in each) for each in rivals if len(each) > 1]
        return [
            ranking.verdict(
                column[0].device,
                names,
                {t.index: column[t.index] for name in names for t in families[name]},
                [t.choice if len(names) == 1 else t.label for t in trials].__getitem__,
            )
            for names in groups
        ]

    def _result(self, trial: Trial, measurements: list[Measurement]) -> TrialResult:
        task = trial.task
        found = self._checked[trial.index].results if self._checked else Results(0, ())
        return TrialResult(
            configuration=trial.configuration.name,
            choice=trial.choice,
            defines=trial.defines,
            launches=tuple(TimedLaunch(s.kernel, s.global_size, s.local_size) for s in task.steps),
            written_bytes=sum(block.size for block in task.blocks if not block.parent),
            read_bytes=sum(block.size for block in task.blocks if block.name in task.outputs),
            errors=found.errors,
            warnings=found.warnings,
            measurements=tuple(measurements),
        )

    def _notes(
        self, devices: Sequence[InstalledDevice | None], columns: list[dict[int, Measurement]]
    ) -> list[str]:
        notes = []
        times = (each.time for column in columns for each in column.values())
        if any(time and time.median < _BRIEF_SECONDS for time in times):
            notes.append(
                f"a time under {units.seconds(_BRIEF_SECONDS)} is mostly the cost of launching; "
                "a larger global size says more"
            )
        if None in devices:
            notes.append("times on clscope's device are those of this CPU, with the checks off")
        if not self._checked:
            notes.append("no trial was checked for faults")
        names = dict.fromkeys(t.configuration.name for t in self._plan.trials if not t.expected)
        if names:
            notes.append(
                f"nothing is expected of {', '.join(names)}, so outputs were only compared "
                "between trials and devices"
            )
        return notes


def _layout(trial: Trial, name: str) -> tuple[int, str] | None:
    bound = trial.memory.get(name)
    return (bound.block.size, bound.type.name) if bound else None


def exit_status(plan: Plan, analysis: Analysis) -> int:
    """1 if a trial failed or was wrong, and `FAILURE_STATUS` if none could be timed.

    A failure with a local size that "auto" proposed is excused if another local size works.
    """
    pairs = list(zip(plan.trials, analysis.trials, strict=True))
    if not any(each.time for result in analysis.trials for each in result.measurements):
        return FAILURE_STATUS
    good = ("ok", "differs")
    working = {
        (result.configuration, str(result.defines), each.device)
        for result in analysis.trials
        for each in result.measurements
        if each.status in good
    }
    for trial, result in pairs:
        is_proposed = any(launch.auto for launch in trial.configuration.launches)
        for each in result.measurements:
            key = (result.configuration, str(result.defines), each.device)
            if each.status not in good and not (is_proposed and key in working):
                return 1
    return 0
