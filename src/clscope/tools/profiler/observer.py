"""Watches the device for `clscope profile`, and sends what it saw when the program has gone."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from clscope.compiler.signature import KernelSignature
from clscope.device.commands.observers import (
    Activity,
    BuildActivity,
    LaunchActivity,
    Observer,
    TransferActivity,
    WaitActivity,
)
from clscope.errors import ClscopeError
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.libraries import ProgramVariables
from clscope.profiles import sums as profile_sums
from clscope.profiles.kernels import LaunchTimes
from clscope.profiles.model import Note
from clscope.results.messages import Message
from clscope.settings import Settings
from clscope.tools.profiler.host.device_log import FIRST_LAUNCH, DeviceLog
from clscope.tools.profiler.host.log import Built, EntryKind, Launched
from clscope.tools.profiler.measuring.counting import Counters
from clscope.tools.profiler.measuring.replay import Replay, Replays
from clscope.tools.profiler.measuring.sampling import Samples, ThreadSampler
from clscope.tools.profiler.measuring.warps import WarpSums
from clscope.tools.profiler.messages import KernelProfiled
from clscope.tools.profiler.options import Profiling
from clscope.tools.profiler.tally.build import TallyCode
from clscope.tools.profiler.tally.tables import COUNTS, WARPS

_ALWAYS_MODELLED = 16
"""So many launches of one size are modelled. Later ones are sampled at random, ever more rarely."""
_MOST_PLANS = 256
_LAUNCH = "clEnqueueNDRangeKernel"

_Sizes = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(eq=False)
class _KernelRecord:
    """All that has been measured of one kernel. Each compiled form is keyed by its path."""

    signature: KernelSignature
    is_picked: bool
    launches: Counter[_Sizes] = field(default_factory=Counter)
    """Counted only for the GPU model."""
    samples: dict[Path, Samples] = field(default_factory=dict)
    counters: dict[Path, Counters] = field(default_factory=dict)
    warps: dict[Path, WarpSums] = field(default_factory=dict)

    def message(self, launches: Iterable[LaunchTimes]) -> KernelProfiled:
        codes = [samples.result() for samples in self.samples.values()]
        models = [sums.result() for sums in self.warps.values()]
        return KernelProfiled(
            name=self.signature.name,
            file=self.signature.file,
            line=self.signature.line,
            launches=tuple(launches),
            codes=tuple([code for code in codes if code.samples or code.elsewhere] or codes[-1:]),
            counted_launches=sum(each.launches for each in self.counters.values()),
            lines=tuple(line for each in self.counters.values() for line in each.lines()),
            warps=profile_sums.warps(models) if models else None,
        )


class _Plan(NamedTuple):
    """How to measure a job. It is cached, to keep a repeated launch cheap."""

    job: Job
    kernel: _KernelRecord
    subject: int
    """Its number in the log."""
    target: int | None
    """For the sampler, if the launch is picked."""
    is_tallied: bool


@dataclass(slots=True)
class _Tallies:
    """The replays that are prepared for the running launch."""

    begun: int
    counting: Replay[Counters] | None = None
    modelling: Replay[WarpSums] | None = None
    weight: float = 1.0

    def run(self, launch: Launch) -> bool:
        counting, modelling = self.counting, self.modelling
        if counting and not counting.sums.add(counting):
            return False
        return not modelling or modelling.sums.add(modelling, launch, self.weight)


class Profiler(Observer):
    def __init__(
        self, settings: Settings, wanted: Profiling, send: Callable[[Message], None]
    ) -> None:
        self._settings = settings
        self._wanted = wanted
        self._send = send
        self._sampler = ThreadSampler(wanted.period)
        self._counting = Replays(COUNTS, self._counters, False) if wanted.counts else None
        self._modelling = Replays(WARPS, self._warp_sums, False) if wanted.warp else None
        self._random = random.Random(0)
        self._kernels: dict[tuple[str, str, bool], _KernelRecord] = {}
        self._libraries: set[Path] = set()
        self._plans: dict[object, _Plan] = {}
        self._running: _Plan | None = None
        self._tallies: _Tallies | None = None
        self._started = 0
        self._compiled = 0
        """When the running launch got its code, if that code is new."""
        self._sources: dict[str, str] = {}
        self._notes: dict[Note, None] = {}
        self._log = DeviceLog(wanted.events)

    def ready(self, launch: Launch, job: Job, variables: ProgramVariables) -> None:
        plan = self._running = self._plans.get((job, launch.sizes)) or self._plan(launch, job)
        if plan.is_tallied:
            self._tallies = self._prepare_tallies(plan, launch, variables)
        self._sampler.sample(job, plan.target)
        self._started = time.monotonic_ns()

    def after(self, activity: Activity) -> None:
        start, end = activity.start, activity.end
        if isinstance(activity, LaunchActivity):
            if plan := self._running:
                self._running = None
                self._launched(activity, plan)
        elif isinstance(activity, TransferActivity):
            command = activity.command
            self._log.add(
                EntryKind.TRANSFER, command.call, command.site, start, end, size=activity.size
            )
        elif isinstance(activity, WaitActivity):
            self._log.add(EntryKind.WAIT, activity.call, activity.site, start, end)
        elif isinstance(activity, BuildActivity):
            subject = self._log.number_of(
                Built(_subject(activity), activity.options, activity.source)
            )
            self._log.add(EntryKind.BUILD, activity.command, activity.site, start, end, subject)

    def close(self) -> None:
        self._sampler.pause()
        totals, others = self._log.totals(), []
        for kernel in self._kernels.values():
            if not kernel.is_picked:
                others += totals.launches[kernel]
            elif totals.launches[kernel]:
                self._send(kernel.message(totals.launches[kernel]))
        if self._sampler.has_failed:
            self._warn(
                "sampling", "the system gave no timer, so samples are missing; see ulimit -i"
            )
        if not self._sampler.finds_callers:
            self._warn("builtins", "without libgcc_s.so.1, time in builtins is not given a line")
        self._send(totals.message(others, self._sources, self._notes))

    def _plan(self, launch: Launch, job: Job) -> _Plan:
        kernel, library, target = self._kernel(launch), job.kernel.compiled.library, None
        if library not in self._libraries:
            self._libraries.add(library)
            self._compiled = time.monotonic_ns()
        if kernel.is_picked:
            if library not in kernel.samples:
                kernel.samples[library] = Samples(library)
                self._keep_sources(launch)
            target = kernel.samples[library].target_for(job.kernel)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        launched = Launched(launch.kernel.name, launch.global_size, launch.local_size, kernel)
        is_tallied = kernel.is_picked and bool(self._counting or self._modelling)
        plan = _Plan(job, kernel, self._log.number_of(launched), target, is_tallied)
        return self._plans.setdefault((job, launch.sizes), plan)

    def _kernel(self, launch: Launch) -> _KernelRecord:
        is_picked = self._settings.picks(launch.kernel.name, launch.number)
        key = launch.kernel.name, launch.kernel.file, is_picked
        return self._kernels.get(key) or self._kernels.setdefault(
            key, _KernelRecord(launch.kernel, is_picked)
        )

    def _keep_sources(self, launch: Launch) -> None:
        for file, text in launch.program.sources.items():
            if self._sources.setdefault(file, text) != text:
                self._warn("sources", f"{file} was built with several texts; the first is shown")

    def _counters(self, launch: Launch, code: TallyCode) -> Counters:
        return self._kernel(launch).counters.setdefault(code.kernel.folder, Counters(code))

    def _warp_sums(self, launch: Launch, code: TallyCode) -> WarpSums:
        return self._kernel(launch).warps.setdefault(
            code.kernel.folder, WarpSums(code, self._wanted.warp)
        )

    def _prepare_tallies(
        self, plan: _Plan, launch: Launch, variables: ProgramVariables
    ) -> _Tallies:
        tallies = _Tallies(time.monotonic_ns())
        try:
            if self._counting:
                tallies.counting = self._counting.prepare(launch, plan.job, variables)
            if self._modelling:
                sizes = launch.global_size, launch.local_size
                plan.kernel.launches[sizes] += 1
                tallies.weight = max(plan.kernel.launches[sizes] / _ALWAYS_MODELLED, 1.0)
                if self._random.random() * tallies.weight < 1:
                    tallies.modelling = self._modelling.prepare(launch, plan.job, variables)
        except ClscopeError as error:
            self._warn("counts", f"`{launch.kernel.name}` was not counted: {error.message}")
        return tallies

    def _launched(self, activity: LaunchActivity, plan: _Plan) -> None:
        launch, started, seconds = activity.launch, self._started, plan.job.last_seconds
        name, site, log = launch.kernel.name, launch.host_stack, self._log
        if self._compiled:
            subject = log.number_of(Built(name, ""))
            log.add(EntryKind.BUILD, FIRST_LAUNCH, site, activity.start, self._compiled, subject)
            self._compiled = 0
        ended = started + int(seconds * 1e9)
        log.add(EntryKind.LAUNCH, _LAUNCH, site, started, ended, plan.subject)
        if tallies := self._tallies:
            self._tallies = None
            self._sampler.pause()
            if not (activity.outcome and activity.outcome.completed and tallies.run(launch)):
                self._warn(
                    "counts", f"a launch of `{name}` was not counted: it did not reach its end"
                )
            for start, end in (tallies.begun, started), (activity.end, time.monotonic_ns()):
                log.add(EntryKind.OWN_WORK, _LAUNCH, site, start, end, plan.subject)

    def _warn(self, topic: str, text: str) -> None:
        self._notes[Note(topic, text)] = None


def _subject(build: BuildActivity) -> str:
    if not build.program:
        return "(failed)"
    files = [kernel.file for kernel in build.program.kernels.values()] or build.program.sources
    return PurePath(next(iter(files), "")).name
