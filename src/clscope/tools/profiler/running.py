"""Profiles a program: runs it with no checks, and gathers what its devices measured."""

import shlex
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TextIO

from clscope.launcher.checking import Check
from clscope.launcher.collector import Collector
from clscope.launcher.listener import Started
from clscope.launcher.live_report import LiveReport
from clscope.launcher.program import HostCommand, with_device
from clscope.launcher.running import run
from clscope.launcher.sources import with_sources
from clscope.profiles.model import Note, Profile
from clscope.results import messages
from clscope.results.run import Results
from clscope.settings import Settings
from clscope.tools.profiler.builder import Recording, build
from clscope.tools.profiler.messages import HostProfiled, KernelProfiled
from clscope.tools.profiler.options import Profiling
from clscope.tools.profiler.plugin import ProfilerPlugin
from clscope.views import wording
from clscope.views.terminal import Terminal


@dataclass(frozen=True)
class Profiled:
    profile: Profile
    results: Results
    """How the program ended, and any crash of a kernel."""
    process: int


class _Recorder:
    """Keeps what the devices measured, and prints failures as they come."""

    def __init__(self, collector: Collector, reporter: LiveReport | None) -> None:
        self.recording = Recording(time.monotonic_ns())
        self.process = 0
        self._collector = collector
        self._reporter = reporter

    def receive(self, pid: int, message: messages.Message) -> None:
        if isinstance(message, KernelProfiled):
            self.recording.kernels.append(message)
        elif isinstance(message, HostProfiled):
            self.recording.hosts.append((pid, message))
        elif isinstance(message, Started):
            self.process = pid
        is_new = self._collector.add(message)
        if self._reporter:
            self._reporter.show(pid, message, is_new)

    def tick(self) -> None:
        if self._reporter:
            self._reporter.tick()


def profile_program(
    program: HostCommand,
    settings: Settings,
    wanted: Profiling,
    *,
    screen: TextIO | None = sys.stderr,
    listings: bool = True,
    pass_signals: bool = True,
) -> Profiled:
    """Failures go to `screen`, if there is one. See `builder.build` for `listings`."""
    program.require_runnable()
    # A profile is never taken in lock step, whatever a session says.
    settings = replace(with_device(settings, program.device), warp=settings.warp)
    settings = replace(settings, checks=(), plugin=ProfilerPlugin(wanted))
    shown = program.shown or program.command
    collector = Check(replace(settings, checks=Settings.checks)).collector(shown, program.directory)
    terminal = Terminal(screen) if screen else None
    reporter = LiveReport(collector, terminal, terminal) if terminal else None
    recorder = _Recorder(collector, reporter)
    settings = with_sources(settings, program.command, program.directory)
    ended = run(program, settings, [recorder], pass_signals=pass_signals)
    recorder.recording.end = time.monotonic_ns()
    results = collector.results(ended.how, ended.status)
    if reporter:
        reporter.finish(results)
    title = shlex.join(shown)
    profile = build(title, recorder.recording, wanted, _notes(results), listings=listings)
    return Profiled(profile, results, recorder.process)


def _notes(results: Results) -> Iterator[Note]:
    if results.program_status:
        yield Note("program", wording.remarks(results)[-1])
    for finding in results.findings:
        yield Note("kernels", f"{finding.message}; that launch is profiled up to there")
    for problem in results.problems:
        yield Note("device", f"the profile is incomplete: {problem.message}")
