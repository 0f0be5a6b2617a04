"""Lays out the answers of `clscope where` as text."""

from collections.abc import Sequence
from pathlib import PurePath

from clscope.binary.locate import Answer, CodeLocation, InlinedCall, ListedInstruction
from clscope.views.columns import Cell, table
from clscope.views.report import StyledLine
from clscope.views.text import short_path


def answer_lines(answer: Answer) -> list[StyledLine]:
    lines: list[StyledLine] = []
    if answer.problem:
        lines.append(
            [
                (answer.question, "strong"),
                (": ", ""),
                ("cannot tell", "warning"),
                (f": {answer.problem}", ""),
            ]
        )
    for place in answer.places:
        if lines:
            lines.append([])
        lines += _place(answer.question, place)
    return lines


def bare_lines(instructions: Sequence[ListedInstruction], *, is_assumed: bool) -> list[StyledLine]:
    """Code that was decoded without a file. `is_assumed` says that no `--cpu` was given."""
    lines = _listing(instructions)
    if is_assumed:
        lines.append([("  note", "other"), (": decoded as x86-64; name another with --cpu", "")])
    return lines


def _place(question: str, place: CodeLocation) -> list[StyledLine]:
    where = f" is {place.symbol}, at {place.address:#x} in {place.object}"
    if question == place.symbol:
        where = f" is at {place.address:#x} in {place.object}"
    lines: list[StyledLine] = [[(question, "strong"), (where, "")]]
    width = max((len(str(frame.line)) for frame in place.frames), default=0)
    for depth, frame in enumerate(place.frames):
        lead = "  inlined into " if depth else "  in "
        lines.append(
            [(lead, ""), (frame.function or "an unnamed function", "strong"), (_at(frame), "")]
        )
        if frame.text is not None:
            lines.append(
                [(f"    {frame.line:>{width}} | ", "margin"), (frame.text.strip()[:200], "")]
            )
    if place.instructions:
        lines += [[], *_listing(place.instructions)]
    return lines + [[("  note", "other"), (f": {note}", "")] for note in place.notes]


def _at(frame: InlinedCall) -> str:
    if not frame.line:
        return ""
    column = f":{frame.column}" if frame.column else ""
    return f" at {short_path(frame.file)}:{frame.line}{column}"


def _listing(instructions: Sequence[ListedInstruction]) -> list[StyledLine]:
    rows: list[list[Cell]] = []
    for each in instructions:
        if each.label:
            rows.append(["", "", "", "", (f"{each.label}:", "other")])
        role = "strong" if each.is_asked else ""
        rows.append(
            [
                ("=>" if each.is_asked else "", "error"),
                (f"{each.address:#x}", "margin"),
                f"{PurePath(each.file).name}:{each.line}" if each.line else "",
                each.bytes,
                (each.text + (f"  # {each.note}" if each.note else ""), role),
            ]
        )
    return table("<><<<", rows)
