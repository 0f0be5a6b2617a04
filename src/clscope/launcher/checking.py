"""Checks a program: runs it, reports as it goes, and saves the results."""

import contextlib
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TextIO

from clscope.errors import ClscopeError
from clscope.launcher import cluster
from clscope.launcher.collector import DEFAULT_MAX_FINDINGS, Collector
from clscope.launcher.listener import Ended, Listener, Started, Stop
from clscope.launcher.live_report import LiveReport
from clscope.launcher.outputs import Outputs, open_log
from clscope.launcher.program import HostCommand, with_device
from clscope.launcher.running import run
from clscope.launcher.sources import with_sources
from clscope.results import messages, suppressions
from clscope.results.run import Results
from clscope.settings import ALL_CHECKS, Settings
from clscope.views.terminal import Terminal
from clscope.views.text import short_path

_CHECKPOINT_SECONDS = 1


@dataclass(frozen=True)
class Check:
    """How a program is checked, beyond the settings of its devices."""

    settings: Settings = field(default_factory=Settings)
    suppression_files: tuple[str, ...] = ()
    max_findings: int = DEFAULT_MAX_FINDINGS
    exit_on_first_error: bool = False
    outputs: Outputs = field(default_factory=Outputs)
    require_launch: bool = False
    compared_on: str = ""

    def debug_options(self) -> list[str]:
        """The options without which a finding might not come again under `clscope debug`."""
        settings, options = self.settings, []
        if settings.checks != ALL_CHECKS:
            options += ["--checks", ",".join(settings.checks)]
        if settings.uniform_writes:
            options.append("--uniform-writes")
        if settings.strict_races:
            options.append("--strict-races")
        if settings.warp:
            options += ["--warp", str(settings.warp)]
        if settings.kernel_timeout:
            options += ["--kernel-timeout", f"{settings.kernel_timeout:g}"]
        if settings.build_options:
            options.append(f"--build-options={settings.build_options}")
        if settings.imitate:
            name = settings.imitate.name
            # A file in this directory must not be taken for the preset of the same name.
            short = short_path(name)
            options += ["--imitate", short if "." in short or "/" in short else name]
        if settings.device_limits:
            options += ["--device-limits", settings.device_limits]
        for folder in settings.source_paths:
            options += ["--source-dir", short_path(folder)]
        for file in self.suppression_files:
            options += ["--suppressions", short_path(file)]
        return options

    def collector(self, command: Sequence[str] = (), directory: str | None = None) -> Collector:
        rank, device = cluster.rank(), self.settings.device
        base = Results(
            launches=0,
            findings=(),
            checks=self.settings.checks,
            command=tuple(command),
            directory=os.path.abspath(directory or "."),
            debug_arguments=(*self.debug_options(), "--", *command) if command else (),
            ranks=() if rank is None else (rank,),
            require_launch=self.require_launch,
            compared_on=self.compared_on,
            device=f"{device.name} ({device.model})" if device else "",
        )
        entries = suppressions.load(map(short_path, self.suppression_files))
        return Collector(base, entries, self.max_findings)


class _CheckListener:
    """Collects the findings of one check, prints them as they come, and writes its outputs."""

    def __init__(self, check: Check, collector: Collector, screen: TextIO | None) -> None:
        self._check = check
        self._collector = collector
        self._screen = screen and Terminal(screen)
        self._outputs = Outputs()
        self._log: Terminal | None = None
        self._reporter: LiveReport | None = None
        self._begun = False
        self._unsaved = False
        self._saved_at = 0.0
        self.cleanup = contextlib.ExitStack()

    def receive(self, pid: int, message: messages.Message) -> None:
        if isinstance(message, Started):
            self._begin(pid)
        elif isinstance(message, Ended):
            self._finish(self._collector.results(message.how, message.status))
            return
        is_new = self._collector.add(message)
        self._unsaved |= is_new
        if self._reporter:
            self._reporter.show(pid, message, is_new)
        stops = self._check.exit_on_first_error and is_new
        if stops and isinstance(message, messages.Found) and message.finding.severity == "error":
            raise Stop

    def tick(self) -> None:
        if self._unsaved and time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
            self._outputs.checkpoint(self._collector.results("unfinished"))
            self._unsaved, self._saved_at = False, time.monotonic()
        if self._reporter:
            self._reporter.tick()

    def _begin(self, pid: int) -> None:
        """Opens the outputs, whose names may hold the program's process id."""
        self._begun = True
        self._outputs = self._check.outputs.expanded(pid)
        self._outputs.checkpoint(self._collector.results("unfinished"))
        if path := self._outputs.log:
            self._log = Terminal(open_log(path))
            self.cleanup.callback(self._log.close)
        if screen := self._screen or self._log:
            self._reporter = LiveReport(self._collector, self._log or screen, screen)

    def _finish(self, results: Results) -> None:
        if not self._begun:
            self._begin(os.getpid())
        try:
            self._outputs.write(results)
        finally:
            if self._reporter:
                self._reporter.finish(results)
                self._reporter.summarise(results)
        if self._log and self._log.error:
            raise ClscopeError(f"cannot write {self._outputs.log}: {self._log.error.strerror}")


def check_program(
    program: HostCommand,
    check: Check,
    *,
    screen: TextIO | None = sys.stderr,
    pass_signals: bool = True,
    listener: Listener | None = None,
) -> Results:
    """Reports go to `screen`, if there is one. `listener` hears every message as well."""
    program.require_runnable()
    collector = check.collector(program.shown or program.command, program.directory)
    check.outputs.expanded(os.getpid()).require_writable(program.shown or program.command)
    for path in check.outputs.paths().values():
        if screen and cluster.is_shared(path):
            print(f"clscope: warning: every rank writes {path}; put %r in its name", file=screen)
    settings = with_device(check.settings, program.device)
    settings = with_sources(settings, program.command, program.directory)
    settings = replace(settings, pause_at_findings=check.exit_on_first_error)
    own = _CheckListener(check, collector, screen)
    # Ours comes last, since it may end the run at a finding.
    listeners = [listener, own] if listener else [own]
    with own.cleanup:
        ended = run(program, settings, listeners, pass_signals=pass_signals)
    return collector.results(ended.how, ended.status)
