"""One cause, one report: which findings are shown together.

A finding is kept for each kernel and call stack, since that is what suppressions and baselines
match. But a fault in a helper function is one thing to mend, however many callers it has, so the
views show the findings that differ only in their callers, kernel or build variant as one report.
"""

import os
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from clscope.results.findings import Finding, Frame, Stack
from clscope.results.run import Results

_CAUSE_DETAILS = ("cause", "reason", "use", "origin", "call", "code")
"""The keys of `Finding.details` that tell apart two faults at one place."""
_HASHED_NAME = re.compile(r"program-[0-9a-f]{8}\.cl")
_NUMBER = re.compile(r"\b(0x[0-9a-f]+|\d+)\b")


@dataclass(frozen=True)
class Report:
    """The findings of one cause, in the order that they came."""

    findings: tuple[Finding, ...]

    @property
    def first(self) -> Finding:
        """The one that is shown in full."""
        return self.findings[0]

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)


def has_hashed_name(frame: Frame) -> bool:
    """Whether its source matched no file, so that each build variant has a name of its own."""
    return bool(_HASHED_NAME.fullmatch(os.path.basename(frame.file)))


def location(frame: Frame) -> Hashable:
    """Equal for one expression in every build variant of its source.

    A host that puts #defines before its source changes the hashed name and shifts the lines, so
    there the function and the line's text stand for them.
    """
    if frame.text and has_hashed_name(frame):
        indent = len(frame.text) - len(frame.text.lstrip())
        return frame.function, frame.text.strip(), max(frame.column - indent, 0)
    if frame.line > 0:
        return frame.file, frame.line, frame.column
    return frame.file, frame.function, frame.offset


def _faulty_frames(stack: Stack) -> Stack:
    """The innermost frame. If that has no place, only its callers tell one fault from another."""
    return stack[:1] if stack and (stack[0].line > 0 or stack[0].offset) else stack


def _nature(finding: Finding) -> Hashable:
    """What went wrong, wherever it did."""
    # A harmless race has one cure, whether it was first seen within a group or between two.
    is_idiom = finding.kind == "data-race" and finding.severity == "warning"
    names = ("cause",) if is_idiom else _CAUSE_DETAILS
    details = tuple(finding.details.get(name) for name in names)
    wording: Hashable = None
    if not finding.stack:
        wording = finding.kernel, finding.message
    elif not finding.kernel:  # One error code of the API stands for many mistakes.
        wording = _NUMBER.sub("N", finding.message)
    return finding.kind, finding.severity, details, wording


class Causes:
    """Gives each finding of a run a key, which is equal for those of one report."""

    def __init__(self) -> None:
        self._twins: dict[Hashable, dict[Hashable, int]] = {}

    def key(self, finding: Finding) -> Hashable:
        if arrival := finding.details.get("arrival"):  # One missing barrier, many racing lines.
            return _nature(finding), arrival
        parties = _faulty_frames(finding.stack), _faulty_frames(finding.other_stack)
        cause = _nature(finding), frozenset(tuple(map(location, party)) for party in parties)
        hashed = [frame for party in parties for frame in party if has_hashed_name(frame)]
        if not hashed:
            return cause, 0
        # Two lines of one build may read the same, and are still two faults. Such twins are
        # numbered as they come, and the nth of one build goes with the nth of another.
        twins = self._twins.setdefault((cause, frozenset(frame.file for frame in hashed)), {})
        lines = frozenset(frame.line for frame in hashed)
        return cause, twins.setdefault(lines, len(twins))


def reports(findings: Iterable[Finding]) -> list[Report]:
    """In the order of their first findings."""
    causes = Causes()
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(causes.key(finding), []).append(finding)
    return [Report(tuple(group)) for group in groups.values()]


def report_counts(results: Results) -> tuple[int, int]:
    """How many reports of errors and of warnings the run has, with those past the limit."""
    severities = [report.first.severity for report in reports(results.findings)]
    kept_errors = severities.count("error")
    errors = kept_errors + results.omitted_errors - results.omitted_error_variants
    warnings = len(severities) - kept_errors
    warnings += results.omitted_warnings - results.omitted_warning_variants
    # Omitted variants still count if `clscope report` has suppressed the rest of their report.
    return max(errors, int(results.errors > 0)), max(warnings, int(results.warnings > 0))
