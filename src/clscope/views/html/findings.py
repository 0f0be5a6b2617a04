"""The findings of a run as one web page."""

import functools
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from clscope.errors import ClscopeError
from clscope.files import read_text
from clscope.results.baseline import Changes
from clscope.results.findings import Finding, Frame
from clscope.results.run import Results
from clscope.views import variants, wording
from clscope.views.excerpt import excerpt
from clscope.views.html import page
from clscope.views.html.highlight import highlight, language_of
from clscope.views.text import printable

_CONTEXT_LINES = 3
_LONGEST_CONTEXT = 200

Rows = list[tuple[int, Markup]]


@dataclass(frozen=True)
class Party:
    """One of the places of a finding, with the lines around it if its file is still the same."""

    place: str
    label: str
    line: int
    pieces: list[Markup]
    """Before, at and after the fault; empty if the line's text is unknown."""
    above: Rows
    below: Rows


@dataclass(frozen=True)
class Card:
    """What the macro in templates/finding.html shows."""

    finding: Finding
    parties: list[Party]
    facts: list[str]
    debug_command: str
    is_new: bool


def _lines(file: str) -> list[str]:
    try:
        return read_text(file).removesuffix("\n").split("\n") if os.path.isfile(file) else []
    except ClscopeError:
        return []


def _party(frame: Frame, label: str, lines_of: Callable[[str], list[str]]) -> Party:
    language = language_of(frame.file)
    source = excerpt(frame)
    parts = (source.before, source.marked, source.after) if source else ()
    lines = lines_of(frame.file) if source else []
    if lines[frame.line - 1 : frame.line] != [frame.text]:
        lines = []

    def rows(first: int, last: int) -> Rows:
        numbers = range(max(first, 1), min(last, len(lines)) + 1)
        texts = (printable(lines[n - 1][:_LONGEST_CONTEXT].replace("\t", "    ")) for n in numbers)
        return list(zip(numbers, highlight("\n".join(texts) + "\n", language), strict=False))

    return Party(
        place=printable(wording.place(frame, column=True)),
        label=printable(label),
        line=frame.line,
        pieces=[Markup("").join(highlight(part, language)) for part in parts],
        above=rows(frame.line - _CONTEXT_LINES, frame.line - 1),
        below=rows(frame.line + 1, frame.line + _CONTEXT_LINES),
    )


def cards(results: Results, changes: Changes | None = None) -> list[Card]:
    """One for each report, errors first."""
    lines_of = functools.cache(_lines)
    reports = variants.against_baseline(results, changes)
    made = []
    for report, is_new in sorted(reports, key=lambda pair: pair[0].first.severity != "error"):
        finding = variants.summed(report)
        sides = [(finding.stack, finding.label), (finding.other_stack, finding.other_label)]
        if users := wording.users_line(finding):
            sides.insert(1, ((users,), wording.REACHED_FROM))
        sides += [((line,), wording.in_macro(line)) for line in finding.macros]
        loose_labels = [label for stack, label in sides if label and not stack]
        made.append(
            Card(
                finding=finding,
                parties=[_party(stack[0], label, lines_of) for stack, label in sides if stack],
                facts=[printable(fact) for fact in loose_labels + wording.facts(finding)],
                debug_command=wording.debug_command(finding, results.debug_arguments),
                is_new=is_new,
            )
        )
    return made


def render(results: Results, changes: Changes | None = None) -> str:
    shown = cards(results, changes)
    return page.render(
        Path(__file__).parent,
        "findings.html",
        results=results,
        command=wording.shell_command(results.command),
        summary=wording.summary(results),
        remarks=wording.remarks(results) + ([wording.changed(changes)] if changes else []),
        problems=wording.problems(results),
        kinds=Counter(card.finding.kind for card in shown),
        cards=shown,
    )
