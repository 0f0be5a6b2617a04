"""Prints the reports of a run as they come."""

import time
from collections.abc import Hashable

from clscope.launcher.collector import Collector
from clscope.launcher.listener import Disconnected, Waiting
from clscope.results import messages
from clscope.results.merging import identity
from clscope.results.run import Problem, Results
from clscope.views import report, wording
from clscope.views.terminal import Terminal

_HOLD_SECONDS = 0.5


class LiveReport:
    """Shows what a collector keeps: reports on `log`, progress on `screen`.

    A finding is held back for a moment, so that a short run prints its final count. A count
    that grows after that is given again at the end.
    """

    def __init__(self, collector: Collector, log: Terminal, screen: Terminal) -> None:
        self._collector = collector
        self._log = log
        self._screen = screen
        self._held: dict[Hashable, float] = {}
        self._printed_counts: dict[Hashable, int] = {}

    def show(self, pid: int, message: messages.Message, is_new: bool) -> None:
        """`is_new` is what `Collector.add` answered for this message."""
        match message:
            case messages.Found(finding) if is_new:
                self._held[identity(finding)] = time.monotonic()
            case messages.BuildFailed(log) if is_new:
                self.flush()
                self._log.write(report.build_failure_lines(log))
            case messages.Failure(text, hint) if is_new:
                self.flush()
                self._problem(Problem(text, hint))
            case messages.Progress(kernel, launch, fraction):
                self._screen.show_progress(pid, f"launch {launch} of {kernel}", fraction)
            case Disconnected():
                self._screen.show_progress(pid, "", 1)
            case Waiting():
                notice = f"clscope: waiting for process {pid}, which still uses the device"
                self._screen.write([[(notice, "")]])

    def tick(self) -> None:
        if self._held and time.monotonic() - next(iter(self._held.values())) > _HOLD_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Prints the findings that are held back."""
        arguments = self._collector.results().debug_arguments if self._held else ()
        for key in self._held:
            finding = self._collector.findings[key]
            command = wording.debug_command(finding, arguments)
            self._log.write(report.finding_lines(finding, command))
            self._printed_counts[key] = finding.count
        self._held.clear()

    def finish(self, results: Results) -> None:
        """Prints what is still held back, and why nothing was checked if that is so."""
        self._screen.hide_progress()
        self.flush()
        if not results.problems:  # Otherwise they were printed as they came.
            for problem in wording.problems(results):
                self._problem(problem)

    def summarise(self, results: Results) -> None:
        recount = [
            report.brief_line(finding, f"seen {finding.count} times in all")
            for key, finding in self._collector.findings.items()
            if finding.count != self._printed_counts[key]
        ]
        self._log.write(recount + report.summary_lines(results))

    def _problem(self, problem: Problem) -> None:
        """A problem changes the exit status, so it goes to the screen as well as the log."""
        for terminal in {self._log, self._screen}:
            terminal.write(report.problem_lines(problem))
