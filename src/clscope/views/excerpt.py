"""A source line as it is shown, with the part of it that a finding points at."""

import unicodedata
from dataclasses import dataclass

from clscope.results.findings import Frame
from clscope.views.expression import expression_at
from clscope.views.text import printable

_LONGEST = 140
_CONTEXT = 40
_TAB = " " * 4


@dataclass(frozen=True)
class Excerpt:
    before: str
    marked: str
    after: str


def width(text: str) -> int:
    """The columns that `text` takes on a terminal."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1  # Wide or Fullwidth


def marked_range(frame: Frame) -> tuple[int, int]:
    """The start and end of the expression at fault in `frame.text`.

    That is the whole line if the frame's column, which counts bytes, is unknown or past the end.
    """
    text = frame.text or ""
    encoded = text.encode(errors="replace")
    if not 0 < frame.column <= len(encoded):
        return len(text) - len(text.lstrip()), len(text.rstrip())
    return expression_at(text, len(encoded[: frame.column - 1].decode(errors="ignore")))


def excerpt(frame: Frame) -> Excerpt | None:
    if not frame.text or frame.text.isspace():
        return None
    start, end = marked_range(frame)
    parts = frame.text[:start], frame.text[start:end], frame.text[end:].rstrip()
    before, marked, after = (printable(p.replace("\t", _TAB).replace("\n", " ")) for p in parts)
    if len(before + marked + after) > _LONGEST:
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        room = _LONGEST - len(before)
        if len(marked) > room:
            marked, after = marked[:room], "..."
        elif len(marked + after) > room:
            after = after[: room - len(marked)] + "..."
    return Excerpt(before, marked, after)
