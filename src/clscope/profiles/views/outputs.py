"""Shows and saves a profile in the views that were asked for."""

import sys
from dataclasses import dataclass

from clscope import files
from clscope.profiles import file
from clscope.profiles.changes import ProfileChanges, compare
from clscope.profiles.model import Profile
from clscope.profiles.views import annotation, call_graph, dot, kernels, summary, tables, trace
from clscope.views.report import StyledLine
from clscope.views.terminal import Terminal

STANDARD_OUTPUT = "-"
_DEFAULT_TOP = 25
_DEFAULT_TOP_BESIDE_OTHERS = 12


@dataclass(frozen=True)
class ProfileViews:
    """With none of `flat`, `graph`, `lines` and `annotate`, the text has the first three."""

    flat: bool = False
    graph: bool = False
    lines: bool = False
    annotate: tuple[str, ...] = ()
    top: int | None = None
    """Rows in each table; 0 for all."""
    json: str | None = None
    html: str | None = None
    dot: str | None = None
    trace: str | None = None

    @property
    def files(self) -> list[str]:
        return [path for path in (self.json, self.html, self.dot, self.trace) if path is not None]

    @property
    def is_summary(self) -> bool:
        return not (self.flat or self.graph or self.lines or self.annotate)


def text(
    profile: Profile, views: ProfileViews, comparison: ProfileChanges | None = None
) -> list[StyledLine]:
    top = _DEFAULT_TOP if views.top is None else views.top or None
    fewer = _DEFAULT_TOP_BESIDE_OTHERS if views.top is None and views.is_summary else top
    host = profile.host
    lines = kernels.heading(profile, host) if host else summary.heading(profile)
    lines += summary.notes(profile, warnings=True)
    if host and (views.flat or views.is_summary):
        lines += kernels.flat(profile, fewer)
    elif views.flat or views.is_summary:
        lines += summary.flat(profile, top) + summary.spread(profile, fewer)
    if comparison:
        lines += kernels.shown(tables.kernel_changes(comparison), top)
        if profile.total_samples or not host:
            lines += summary.changes(profile, comparison, top)
    if views.lines or views.is_summary:
        lines += summary.lines(profile, fewer)
    if host and views.is_summary:
        lines += kernels.details(profile, host, fewer, is_brief=views.top is None)
    if views.graph or views.is_summary:
        lines += call_graph.call_graph(profile, fewer)
    for name in views.annotate:
        lines += annotation.annotation(profile, name)
    return lines + summary.notes(profile, warnings=False)


def show(
    profile: Profile,
    views: ProfileViews,
    baseline: Profile | None = None,
    terminal: Terminal | None = None,
) -> None:
    """The text goes to `terminal`, or to standard output unless a file is written there."""
    comparison = compare(baseline, profile) if baseline else None
    is_piped = any(path in (STANDARD_OUTPUT, "/dev/stdout") for path in views.files)
    terminal = terminal or Terminal(sys.stderr if is_piped else sys.stdout)
    try:
        terminal.write(text(profile, views, comparison))
    finally:  # A mistake in --annotate must not cost the files of a long run.
        _save_all(profile, views, comparison)


def _save_all(profile: Profile, views: ProfileViews, comparison: ProfileChanges | None) -> None:
    if views.json is not None:
        _save(views.json, file.to_json(profile))
    if views.trace is not None:
        _save(views.trace, trace.to_trace(profile))
    if views.dot is not None:
        _save(views.dot, dot.to_dot(profile))
    if views.html is not None:
        from clscope.profiles.views.page import to_html

        _save(views.html, to_html(profile, comparison))


def _save(path: str, content: str) -> None:
    files.write_atomically("/dev/stdout" if path == STANDARD_OUTPUT else path, content)
