"""Lays out findings as text, after rustc's diagnostics. Colour is left to whoever shows it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from clscope.results.baseline import Changes
from clscope.results.findings import Finding, Frame
from clscope.results.run import Problem, Results
from clscope.views import wording
from clscope.views.excerpt import excerpt, width
from clscope.views.text import printable, short_path

StyledLine = list[tuple[str, str]]
"""Pieces of text, each with its role: "", "error", "warning", "other", "margin" or "strong"."""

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
    lines += source_lines(
        Annotation(own, finding.label, role),
        Annotation(other, finding.other_label, "other", is_primary=False),
    )
    for fact in wording.facts(finding):
        lines += _indented(fact)
    for advice in (finding.help, debug_command and f"{debug_command}   stops here"):
        if advice:
            lines.append([(f"{_INDENT}help", "other"), (f": {advice}", "")])
    return [*lines, []]


def brief_line(finding: Finding, remark: str) -> StyledLine:
    where = f"at {wording.place(finding.stack[0])}" if finding.stack else f"({finding.message})"
    return [(f"clscope: {finding.kind} {where}: {remark}", "")]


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


def summary_lines(results: Results) -> list[StyledLine]:
    role = "error" if results.errors or not results.complete else ""
    remarks = [[(f"clscope: {remark}", "")] for remark in wording.remarks(results)]
    return [*remarks, [("clscope: ", ""), (wording.summary(results), role)]]


def results_lines(results: Results, changes: Changes | None = None) -> list[StyledLine]:
    """A whole run. With `changes`, only the new findings are shown in full."""
    lines = [line for log in results.build_failures for line in build_failure_lines(log)]
    shown_in_full = changes.new if changes else results.findings
    for finding in shown_in_full:
        lines += finding_lines(finding, wording.debug_command(finding, results.debug_arguments))
    lines += [line for problem in wording.problems(results) for line in problem_lines(problem)]
    if not changes:
        return lines + summary_lines(results)
    lines += [brief_line(finding, "as in the baseline") for finding in changes.unchanged]
    lines += [brief_line(finding, "no longer found") for finding in changes.fixed]
    return [*lines, *summary_lines(results), [(f"clscope: {wording.changed(changes)}", "strong")]]
