"""Lays out findings as text, after rustc's diagnostics. Colour is left to whoever shows it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clscope.results.baseline import Changes
from clscope.results.findings import Finding, Frame
from clscope.results.reports import Report, reports
from clscope.results.run import Problem, Results
from clscope.views import columns, variants, wording
from clscope.views.excerpt import excerpt, width
from clscope.views.text import StyledLine as StyledLine
from clscope.views.text import counted, printable, short_path

_INDENT = " " * 4
_DIAGNOSTIC = re.compile(r"(.+?)(:\d+:\d+: )((?:fatal )?error|warning|note)(: .*)")


def plain(lines: Iterable[StyledLine]) -> str:
    return "".join("".join(printable(text) for text, _ in line) + "\n" for line in lines)


def _indented(text: str) -> list[StyledLine]:
    return [[(_INDENT + line, "")] for line in text.split("\n")]


@dataclass(frozen=True)
class Annotation:
    """A place in the source, and what is said of it."""

    frame: Frame | None
    label: str
    role: str
    is_primary: bool = True


def source_lines(*annotations: Annotation) -> list[StyledLine]:
    """For each annotation: its file and line, then that source line with the fault underlined."""
    gutter = max([3, *(len(str(each.frame.line)) for each in annotations if each.frame)])
    bar = (" " * gutter + " |", "margin")
    lines: list[StyledLine] = []
    shown: Frame | None = None
    for annotation in annotations:
        frame, label = annotation.frame, annotation.label
        arrow, mark = ("-->", "^") if annotation.is_primary else (":::", "-")
        source = excerpt(frame) if frame else None
        same_place = source is not None and frame == shown
        if same_place:
            lines.pop()
        elif frame:
            where = wording.place(frame, column=True)
            lines.append([(" " * (gutter - 1) + arrow, "margin"), (f" {where}", "")])
        if not frame or not source:
            lines += _indented(label) if label else []
            continue
        if not same_place:
            text = f" {source.before}{source.marked}{source.after}"
            lines += [[bar], [(f"{frame.line:>{gutter}} |", "margin"), (text, "")]]
        marks = f"{mark * max(1, width(source.marked))} {label}".rstrip()
        lines += [[bar, (" " * (1 + width(source.before)), ""), (marks, annotation.role)], [bar]]
        shown = frame
    return lines


def finding_lines(finding: Finding, debug_command: str = "") -> list[StyledLine]:
    role = "error" if finding.severity == "error" else "warning"
    lines = [[(f"{role}[{finding.kind}]", role), (f": {finding.message}", "strong")]]
    own, other = (stack[0] if stack else None for stack in (finding.stack, finding.other_stack))
    users = wording.users_line(finding)
    lines += source_lines(
        Annotation(own, finding.label, role),
        Annotation(users, wording.REACHED_FROM if users else "", "other", is_primary=False),
        Annotation(other, finding.other_label, "other", is_primary=False),
        *(Annotation(each, wording.in_macro(each), "other", False) for each in finding.macros),
    )
    for fact in wording.facts(finding):
        lines += _indented(fact)
    for advice in (finding.help, debug_command and f"{debug_command}   stops here"):
        if advice:
            lines.append([(f"{_INDENT}help", "other"), (f": {advice}", "")])
    return [*lines, []]


def reports_lines(
    findings: Iterable[Finding], debug_arguments: Sequence[str] = ()
) -> list[StyledLine]:
    """The findings in full, with one report for each cause."""
    lines = []
    for finding in map(variants.summed, reports(findings)):
        lines += finding_lines(finding, wording.debug_command(finding, debug_arguments))
    return lines


def _brief_line(report: Report, remark: str) -> StyledLine:
    finding = report.first
    where = f"at {wording.place(finding.stack[0])}" if finding.stack else f"({finding.message})"
    several = f" ({len(report.findings)} findings)" if len(report.findings) > 1 else ""
    return [(f"clscope: {finding.kind} {where}: {remark}{several}", "")]


def build_failure_lines(log: str) -> list[StyledLine]:
    lines = [[("error[build]", "error"), (": a program failed to build", "strong")]]
    for text in log.rstrip().split("\n"):
        if found := _DIAGNOSTIC.fullmatch(text):
            role = {"warning": "warning", "note": "other"}.get(found[3], "error")
            where = short_path(found[1]) + found[2]
            lines.append([(where, "strong"), (found[3], role), (found[4], "strong")])
        else:
            lines.append([(text, "")])
    return [*lines, []]


def problem_lines(problem: Problem) -> list[StyledLine]:
    lines = [[("clscope: ", ""), ("error", "error"), (f": {problem.message}", "")]]
    if problem.hint:
        lines.append([(f"{_INDENT}help", "other"), (f": {problem.hint}", "")])
    return lines


def _table_row(report: Report) -> list[columns.Cell]:
    finding = report.first
    role = "error" if finding.severity == "error" else "warning"
    kernels = len({each.kernel for each in report.findings})
    spread = [counted(len(report.findings), "call stack")] if len(report.findings) > 1 else []
    if kernels > 1:
        spread.append(counted(kernels, "kernel"))
    # Not "error[kind]", which scripts count to learn how many reports there were.
    return [
        (role, role),
        finding.kind,
        wording.where(finding),
        str(report.count),
        " in ".join(spread),
    ]


def _table_lines(results: Results, printed_count: int) -> list[StyledLine]:
    """A row for each report, errors first. It would add nothing to a lone, up-to-date report."""
    found = sorted(reports(results.findings), key=lambda each: each.first.severity != "error")
    if not found or (len(found) == 1 and found[0].count == printed_count):
        return []
    heading = columns.headings("", "kind", "place", "count", "")
    return [*columns.table("<<<><", [heading, *map(_table_row, found)]), []]


def _verdict_lines(results: Results) -> list[StyledLine]:
    role = "" if results.launches else "warning"
    if results.errors or not results.complete:
        role = "error"
    remarks = [[(f"clscope: {remark}", "")] for remark in wording.remarks(results)]
    return [*remarks, [("clscope: ", ""), (wording.summary(results), role)]]


def summary_lines(results: Results, printed_count: int = 0) -> list[StyledLine]:
    """The end of a run. `printed_count` is the count that its report showed, if it has only one."""
    return _table_lines(results, printed_count) + _verdict_lines(results)


def results_lines(results: Results, changes: Changes | None = None) -> list[StyledLine]:
    """A whole run. With `changes`, only the new findings are shown in full."""
    lines = [line for log in results.build_failures for line in build_failure_lines(log)]
    lines += reports_lines(changes.new if changes else results.findings, results.debug_arguments)
    lines += [line for problem in wording.problems(results) for line in problem_lines(problem)]
    if not changes:
        return lines + summary_lines(results, sum(each.count for each in results.findings))
    lines += [_brief_line(each, "as in the baseline") for each in reports(changes.unchanged)]
    lines += [_brief_line(each, "no longer found") for each in reports(changes.fixed)]
    return [*lines, *_verdict_lines(results), [(f"clscope: {wording.changed(changes)}", "strong")]]
