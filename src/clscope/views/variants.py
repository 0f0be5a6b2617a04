"""Sums a report's findings up in one, which every view can show as it does any other."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from clscope.results.baseline import Changes
from clscope.results.findings import Finding, Frame
from clscope.results.host_frames import caller_of_library
from clscope.results.merging import identity, ranks_of, with_ranks
from clscope.results.reports import Report, has_hashed_name, location, reports
from clscope.results.run import Results
from clscope.views import wording
from clscope.views.text import counted, short_path

_MOST_NAMED = 4


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _others(names: Iterable[str]) -> list[str]:
    """Each name once, but for the first, which the report shows already."""
    return [name for name in list(dict.fromkeys(names))[1:] if name]


def _callers(finding: Finding) -> Iterator[Frame]:
    for stack in (finding.stack, finding.other_stack):
        own = None if finding.kernel else caller_of_library(stack)
        yield from stack[stack.index(own) if own else 1 :]


def _other_callers(report: Report) -> list[str]:
    """The places that the first finding's stacks lack. A call counts once for all builds."""
    first_file: dict[Hashable, str] = {}
    callers = set()
    for finding in report.findings:
        for frame in _callers(finding):
            if first_file.setdefault(location(frame), frame.file) == frame.file:
                callers.add(frame)
    in_order = sorted(
        callers, key=lambda frame: (frame.file, frame.line, frame.offset, frame.function)
    )
    shown = set(map(wording.place, _callers(report.first)))
    return [place for place in dict.fromkeys(map(wording.place, in_order)) if place not in shown]


def _racing_lines(finding: Finding) -> str:
    return "/".join(str(frame.line) for frame in (*finding.stack[:1], *finding.other_stack[:1]))


def _build(finding: Finding) -> str:
    hashed = (frame.file for frame in finding.stack if has_hashed_name(frame))
    return short_path(next(hashed, ""))


def _differences(report: Report) -> Iterator[str]:
    """A line for each way in which the other findings differ from the first."""
    findings = report.findings
    if "arrival" in report.first.details and (pairs := _others(map(_racing_lines, findings))):
        yield f"also between lines {_listed(pairs)}"
    if callers := _other_callers(report):
        yield f"also called from {_listed(callers)}"
    if kernels := _others(finding.kernel for finding in findings):
        yield f"also in {'kernel' if len(kernels) == 1 else 'kernels'} {_listed(kernels)}"
    if builds := _others(map(_build, findings)):
        yield f"also in {counted(len(builds), 'other build')} of this source: {_listed(builds)}"
    if objects := _others(f"`{each.object.name}`" if each.object else "" for each in findings):
        yield f"also with {_listed(objects)}"


def summed(report: Report) -> Finding:
    """Its first finding, with the count and ranks of all, and notes on how the others differ."""
    first = report.first
    if len(report.findings) == 1:
        return first
    total = replace(first, count=report.count, notes=(*first.notes, *_differences(report)))
    return with_ranks(total, (rank for each in report.findings for rank in ranks_of(each)))


def against_baseline(results: Results, changes: Changes | None) -> list[tuple[Report, bool]]:
    """Each report, and whether it is new.

    One that has both old and new findings is split, so that a new caller of an accepted fault is
    shown in full.
    """
    new = set(map(identity, changes.new)) if changes else set()
    parts = []
    for report in reports(results.findings):
        for is_new in (False, True):
            if part := tuple(f for f in report.findings if (identity(f) in new) == is_new):
                parts.append((Report(part), is_new))
    return parts
