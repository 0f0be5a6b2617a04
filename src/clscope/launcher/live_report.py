"""Prints the reports of a run as they come."""

import time
from collections.abc import Hashable

from clscope.launcher.collector import Collector
from clscope.launcher.listener import Disconnected, Waiting
from clscope.results import messages
from clscope.results.merging import identity
from clscope.results.reports import reports
from clscope.results.run import Problem, Results
from clscope.views import report, wording
from clscope.views.terminal import Terminal

_HOLD_SECONDS = 0.5


class LiveReport:
    """Shows what a collector keeps: reports on `log`, progress on `screen`.

    A report is held back for a moment, so that a short run prints its final count and callers.
    What comes after that is counted in the table at the end.
    """

    def __init__(self, collector: Collector, log: Terminal, screen: Terminal) -> None:
        self._collector = collector
        self._log = log
        self._screen = screen
        self._held_since: float | None = None
        """When the first of the findings came that are held back."""
        self._handled: set[Hashable] = set()
        """The identities of the findings whose report has been printed."""
        self._printed_count = 0

    def show(self, pid: int, message: messages.Message, is_new: bool) -> None:
        """`is_new` is what `Collector.add` answered for this message."""
        match message:
            case messages.Found() if is_new:
                self._held_since = self._held_since or time.monotonic()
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
        if self._held_since and time.monotonic() - self._held_since > _HOLD_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Prints the reports that are held back."""
        if not self._held_since:
            return
        results = self._collector.results()
        for each in reports(results.findings):
            members = set(map(identity, each.findings))
            if members.isdisjoint(self._handled):
                self._log.write(report.reports_lines(each.findings, results.debug_arguments))
                self._printed_count += each.count
            self._handled |= members
        self._held_since = None

    def finish(self, results: Results) -> None:
        """Prints what is still held back, and why nothing was checked if that is so."""
        self._screen.hide_progress()
        self.flush()
        for problem in wording.problems(results):
            if problem not in results.problems:  # Those were printed as they came.
                self._problem(problem)

    def summarise(self, results: Results) -> None:
        self._log.write(report.summary_lines(results, self._printed_count))

    def _problem(self, problem: Problem) -> None:
        """A problem changes the exit status, so it goes to the screen as well as the log."""
        for terminal in {self._log, self._screen}:
            terminal.write(report.problem_lines(problem))
