"""Watches the device for `clscope profile`, and sends what it saw when the program has gone."""

import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from clscope.compiler.signature import KernelSignature
from clscope.compiler.tally.build import TallyCode
from clscope.compiler.tally.tables import COUNTS, WARPS
from clscope.device.observers import Activity, Build, LaunchActivity, Observer, Transfer
from clscope.errors import ClscopeError
from clscope.executor.engine import is_picked
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.libraries import ProgramVariables
from clscope.executor.profiling.counting import Counters
from clscope.executor.profiling.replay import Replay, Replays
from clscope.executor.profiling.sampling import Sampler, Samples
from clscope.executor.profiling.warps import WarpSums
from clscope.results import profile_sums
from clscope.results.messages import Message
from clscope.results.profile import Note
from clscope.results.profile_kernels import (
    BUILD,
    LAUNCH,
    OWN_WORK,
    TRANSFER,
    Builds,
    Event,
    Launches,
    Transfers,
)
from clscope.results.profile_messages import HostProfiled, KernelProfiled
from clscope.settings import Profiling, Settings

_ALWAYS_MODELLED = 16
"""Launches of one size. Later ones are drawn by lot, ever more rarely."""
_NOTICEABLE_NANOSECONDS = 1_000_000

_Sizes = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass
class _Times:
    """The launches of one size."""

    count: int = 0
    total: float = 0.0
    shortest: float = float("inf")
    longest: float = 0.0

    def add(self, seconds: float) -> None:
        self.count += 1
        self.total += seconds
        if seconds < self.shortest:
            self.shortest = seconds
        if seconds > self.longest:
            self.longest = seconds


@dataclass
class _Kernel:
    signature: KernelSignature
    is_picked: bool
    times: dict[_Sizes, _Times] = field(default_factory=dict)
    samples: dict[Path, Samples] = field(default_factory=dict)
    counters: dict[Path, Counters] = field(default_factory=dict)
    warps: dict[Path, WarpSums] = field(default_factory=dict)

    def launches(self) -> tuple[Launches, ...]:
        return tuple(
            Launches(self.signature.name, *sizes, t.count, t.total, t.shortest, t.longest)
            for sizes, t in self.times.items()
            if t.count
        )

    def message(self) -> KernelProfiled:
        codes = [samples.result() for samples in self.samples.values()]
        models = [sums.result() for sums in self.warps.values()]
        return KernelProfiled(
            name=self.signature.name,
            file=self.signature.file,
            line=self.signature.line,
            launches=self.launches(),
            codes=tuple([code for code in codes if code.samples or code.elsewhere] or codes[-1:]),
            counted_launches=sum(each.launches for each in self.counters.values()),
            lines=tuple(line for each in self.counters.values() for line in each.lines()),
            warps=profile_sums.warps(models) if models else None,
        )


@dataclass(slots=True)
class _Running:
    kernel: _Kernel
    times: _Times
    job: Job
    compiled: int
    """When the kernel's code was there."""
    started: int = 0
    counting: Replay[Counters] | None = None
    modelling: Replay[WarpSums] | None = None
    weight: float = 1.0


class Profiler(Observer):
    def __init__(
        self, settings: Settings, wanted: Profiling, send: Callable[[Message], None]
    ) -> None:
        self._settings = settings
        self._wanted = wanted
        self._send = send
        self._sampler = Sampler(wanted.period)
        self._counting = Replays(COUNTS, self._counters, False) if wanted.counts else None
        self._modelling = Replays(WARPS, self._warp_sums, False) if wanted.warp else None
        self._lots = random.Random(0)
        self._kernels: dict[tuple[str, str, bool], _Kernel] = {}
        self._libraries: set[Path] = set()
        self._running: _Running | None = None
        self._sources: dict[str, str] = {}
        self._notes: dict[Note, None] = {}
        self._lock = threading.Lock()
        """Transfers and builds go on beside a launch."""
        self._transfers = Counter[tuple[str, str]]()
        self._builds: list[Builds] = []
        self._counting_nanoseconds = 0
        self._events: list[tuple[str, str, int, int, object]] = []
        self._omitted_events = 0

    def ready(self, launch: Launch, job: Job, variables: ProgramVariables) -> None:
        kernel = self._kernel(launch)
        sizes = launch.global_size, launch.local_size
        times = kernel.times.get(sizes) or kernel.times.setdefault(sizes, _Times())
        running = self._running = _Running(kernel, times, job, time.monotonic_ns())
        if kernel.is_picked:
            library = job.code.code.library
            if (samples := kernel.samples.get(library)) is None:
                samples = kernel.samples[library] = Samples(library)
                self._keep_sources(launch)
            if self._counting or self._modelling:
                self._prepare_tallies(running, launch, variables)
            self._sampler.start(samples, job.code)
        running.started = time.monotonic_ns()

    def after(self, activity: Activity) -> None:
        start, end = activity.start, activity.end
        if isinstance(activity, LaunchActivity):
            self._sampler.stop()
            running, self._running = self._running, None
            if running:
                self._launched(activity, running)
        elif isinstance(activity, Transfer):
            with self._lock:
                for name, amount in ("count", 1), ("bytes", activity.size), ("time", end - start):
                    self._transfers[activity.command, name] += amount
            self._event(TRANSFER, activity.command, start, end, activity.size)
        elif isinstance(activity, Build):
            self._built(activity.command, _subject(activity), activity.options, start, end)

    def close(self) -> None:
        kernels, sums = list(self._kernels.values()), self._transfers
        for kernel in kernels:
            if kernel.is_picked and kernel.launches():
                self._send(kernel.message())
        if self._sampler.has_failed:
            self._warn(
                "sampling", "the system gave no timer, so samples are missing; see ulimit -i"
            )
        if not self._sampler.finds_callers:
            self._warn("builtins", "without libgcc_s.so.1, time in builtins is not given a line")
        transfers = [
            Transfers(name, sums[name, "count"], sums[name, "bytes"], sums[name, "time"] / 1e9)
            for name in {command for command, _ in sums}
        ]
        timeline = [
            Event(os.getpid(), category, name, start, end - start, _detail(detail))
            for category, name, start, end, detail in self._events
        ]
        self._send(
            HostProfiled(
                other_launches=tuple(n for k in kernels if not k.is_picked for n in k.launches()),
                transfers=tuple(transfers),
                builds=profile_sums.builds(self._builds),
                counting_seconds=self._counting_nanoseconds / 1e9,
                timeline=tuple(timeline),
                omitted_events=self._omitted_events,
                sources=self._sources,
                notes=tuple(self._notes),
            )
        )

    def _kernel(self, launch: Launch) -> _Kernel:
        key = launch.kernel.name, launch.kernel.file, is_picked(self._settings, launch)
        return self._kernels.get(key) or self._kernels.setdefault(
            key, _Kernel(launch.kernel, key[-1])
        )

    def _keep_sources(self, launch: Launch) -> None:
        for file, text in launch.program.sources.items():
            if self._sources.setdefault(file, text) != text:
                self._warn("sources", f"{file} was built with several texts; the first is shown")

    def _counters(self, launch: Launch, code: TallyCode) -> Counters:
        return self._kernel(launch).counters.setdefault(code.folder, Counters(code))

    def _warp_sums(self, launch: Launch, code: TallyCode) -> WarpSums:
        return self._kernel(launch).warps.setdefault(code.folder, WarpSums(code, self._wanted.warp))

    def _prepare_tallies(
        self, running: _Running, launch: Launch, variables: ProgramVariables
    ) -> None:
        running.weight = max((running.times.count + 1) / _ALWAYS_MODELLED, 1.0)
        try:
            if self._counting:
                running.counting = self._counting.prepare(launch, running.job, variables)
            if self._modelling and self._lots.random() * running.weight < 1:
                running.modelling = self._modelling.prepare(launch, running.job, variables)
        except ClscopeError as error:
            self._warn("counts", f"`{launch.kernel.name}` was not counted: {error.message}")

    def _launched(self, activity: LaunchActivity, running: _Running) -> None:
        launch, started = activity.launch, running.started
        name, seconds = launch.kernel.name, running.job.last_seconds
        if (library := running.job.code.code.library) not in self._libraries:
            self._libraries.add(library)
            self._built("first launch", name, "", activity.start, running.compiled)
        running.times.add(seconds)
        detail = launch.number, launch.global_size, launch.local_size
        self._event(LAUNCH, name, started, started + int(seconds * 1e9), detail)
        if running.counting or running.modelling:
            if not (activity.outcome and activity.outcome.completed and _tally(running, launch)):
                self._warn("counts", f"a launch of `{name}` ended early, and was not counted")
            now = time.monotonic_ns()
            for start, end in (running.compiled, started), (activity.end, now):
                self._counting_nanoseconds += end - start
                if end - start > _NOTICEABLE_NANOSECONDS:
                    self._event(OWN_WORK, f"counting {name}", start, end, "")

    def _built(self, command: str, subject: str, options: str, start: int, end: int) -> None:
        self._builds.append(Builds(command, subject, options, 1, (end - start) / 1e9))
        self._event(BUILD, f"{command}: {subject}", start, end, options)

    def _event(self, category: str, name: str, start: int, end: int, detail: object) -> None:
        if len(self._events) < self._wanted.events:
            self._events.append((category, name, start, end, detail))
        else:
            self._omitted_events += 1

    def _warn(self, topic: str, text: str) -> None:
        self._notes[Note(topic, text)] = None


def _tally(running: _Running, launch: Launch) -> bool:
    counting, modelling = running.counting, running.modelling
    if counting and not counting.sums.add(counting):
        return False
    return not modelling or modelling.sums.add(modelling, launch, running.weight)


def _subject(build: Build) -> str:
    if not build.program:
        return "(failed)"
    files = [kernel.file for kernel in build.program.kernels.values()] or build.program.sources
    return PurePath(next(iter(files), "")).name


def _detail(detail: object) -> str:
    """Worded only at the end, to keep a launch cheap."""
    if isinstance(detail, tuple):
        total, local = (" x ".join(map(str, size)) for size in detail[1:])
        return f"launch {detail[0]}: global {total}, local {local}"
    return f"{detail:,} bytes" if isinstance(detail, int) else str(detail)
