"""Users' text and paths, made fit to show."""

import os
import re

StyledLine = list[tuple[str, str]]
"""Pieces of text, each with its role: "", "error", "warning", "other", "margin" or "strong"."""

# Control characters but tab and newline, the marks that reorder text, and undecodable bytes.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)


def printable(text: str) -> str:
    """Escapes the characters that a terminal would act on, or that cannot be encoded."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def short_path(path: str) -> str:
    """The path from the current directory, if that is shorter."""
    if not os.path.isabs(path):
        return path
    try:
        return min(path, os.path.relpath(path), key=len)
    except (OSError, ValueError):  # The current directory has been removed, or there is a NUL.
        return path


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Gives "1 launch" or "2 launches"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
