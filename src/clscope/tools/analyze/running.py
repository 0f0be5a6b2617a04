"""An analysis from start to end: its progress, its table and its files."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clscope.files import write_atomically
from clscope.launcher.checking import Check
from clscope.sessions.file.model import Session
from clscope.sessions.outputs import saving
from clscope.sessions.plan import planning
from clscope.tools.analyze import page, page_content, table, trials
from clscope.vendors.devices import InstalledDevice
from clscope.views import report
from clscope.views.terminal import Terminal

FILES = JSON, CSV, HTML = "analysis.json", "analysis.csv", "report.html"


@dataclass(frozen=True)
class AnalysisRequest:
    session: Session
    kernels: Sequence[str]
    configurations: Sequence[str]
    options: str
    devices: Sequence[InstalledDevice | None]
    """None stands for clscope's own device."""
    check: Check
    timeout: float


class _Progress:
    """A bar on a terminal, and in a log a line for each step."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._titles: set[str] = set()

    def __call__(self, title: str, fraction: float) -> None:
        if sys.stderr.isatty():
            self._terminal.show_progress("analysis", title, min(fraction, 0.999))
        elif title not in self._titles:
            self._terminal.write([[(f"clscope: {fraction:4.0%} {title}", "")]])
        self._titles.add(title)


def run(request: AnalysisRequest, folder: Path, *, view: bool = False) -> int:
    """Analyses the session, writes `FILES` in `folder`, and returns the exit status.

    `view` opens the report in a browser.
    """
    errors, out = Terminal(sys.stderr), Terminal(sys.stdout)
    progress = _Progress(errors)
    session = request.session
    session = replace(session, options=f"{session.options} {request.options}".strip())
    with planning.planned(session, request.kernels, request.configurations, sweep=True) as plan:
        saving.make_folder(folder)
        try:
            analyser = trials.Analyser(plan, request.check, request.timeout, progress)
            result = analyser.analyse(request.devices)
            write_atomically(folder / JSON, table.to_json(result))
            write_atomically(folder / CSV, table.to_csv(result))
            progress("writing the report", 1)
            content = page_content.gather(
                plan, result, analyser.runs, request.devices, request.timeout
            )
            write_atomically(folder / HTML, page.render(result, content))
        finally:
            errors.hide_progress()
        status = trials.exit_status(plan, result)
    checked = result.results
    if checked.findings:
        errors.write(report.reports_lines(checked.findings, checked.debug_arguments))
        errors.write(report.summary_lines(checked, sum(each.count for each in checked.findings)))
    written = [(f"wrote {folder / HTML}, {JSON} and {CSV}", "")]
    out.write([*table.lines(result), written])
    if view:
        import webbrowser

        if not webbrowser.open((folder / HTML).resolve().as_uri()):
            errors.write([[(f"clscope: no browser was found; open {folder / HTML} in one", "")]])
    return status
