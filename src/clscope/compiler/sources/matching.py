"""Finds which lines of a program's source string came from which file.

A file matches only if all of it is there, so an older or similar version is never named. Blank
lines, line ends, trailing blanks and the encoding of comments may differ, and so may the lines
that hosts are known to rewrite: `#include`s and those with a template's placeholder.
"""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clscope.compiler.sources import search

_NOT_ASCII = bytes(range(128, 256))
_REWRITTEN = re.compile(
    rb"^\s*#\s*include\b|%%|%\(\w+\)|%[sdf]\b|\$\{?\w|\{\{|\}\}|\{\w+\}|@\w+@|^\s*R\"\w*\($|^\)\w*\""
)
_RAW_STRING_START = re.compile(rb'^R"\w*\(\r?$', re.MULTILINE)
_SHORTEST_TEXT = 16
"""In bytes. A shorter file would match by chance."""
_SAMPLES = 12
"""About how many lines of a file `_is_plausible` looks at."""


class LineOrigin(NamedTuple):
    path: str
    line: int


class _Match(NamedTuple):
    path: str
    lines: dict[int, int]
    """The file's line number for each index into the source's lines."""
    size: int

    def rank(self) -> tuple[int, int, bool]:
        """Least for the longest match, and among equals for the one that was changed least."""
        shifts = {index + 1 - line for index, line in self.lines.items()}
        return -self.size, len(shifts), shifts != {0}


class _Text:
    """The lines that are not blank, in the form in which they are compared."""

    def __init__(self, lines: list[bytes]) -> None:
        keys = [_key(line) for line in lines]
        self.indices = [index for index, key in enumerate(keys) if key]
        self.keys = [key for key in keys if key]
        self.joined = b"\n".join([b"", *self.keys, b""])
        self._starts = list(itertools.accumulate((len(key) + 1 for key in self.keys), initial=0))

    def row_at(self, offset: int) -> int:
        """The index into `keys` at an offset into `joined`; a newline belongs to what follows."""
        return bisect.bisect_right(self._starts, offset) - 1


def origins(lines: list[bytes], paths: Iterable[str]) -> dict[int, LineOrigin]:
    """The origin of each index into `lines` that has one. Earlier `paths` win ties."""
    source = _Text(lines)
    known = set(source.keys)
    limit = min(2 * sum(map(len, lines)) + 8192, search.MAX_FILE_SIZE)
    matches: list[_Match] = []
    for path in paths:
        file_lines = _lines_to_match(search.read(path, limit) or b"")
        if _is_plausible(file_lines, known):
            file = _Text(file_lines)
            if len(file.joined) > _SHORTEST_TEXT:
                matches += list(_whole(path, file, source)) or _rewritten(path, file, source)
    found: dict[int, LineOrigin] = {}
    for match in sorted(matches, key=_Match.rank):
        # Files that were joined with no newline between them share a line.
        inner = sorted(match.lines)[1:-1] or list(match.lines)
        if not any(index in found for index in inner):
            for index, line in match.lines.items():
                found.setdefault(index, LineOrigin(match.path, line))
    return found


def _key(line: bytes) -> bytes:
    return line.translate(None, _NOT_ASCII).rstrip()


def _lines_to_match(data: bytes) -> list[bytes]:
    """A file that C++ includes as a raw string has a preamble that the host never passes."""
    lines = data.splitlines()
    if b'R"' in data and (start := _RAW_STRING_START.search(data)):
        preamble = len(data[: start.end()].splitlines())
        lines[:preamble] = [b""] * preamble
    return lines


def _is_plausible(lines: list[bytes], known: set[bytes]) -> bool:
    """A quick test that nearly every wrong file fails."""
    inner = lines[1 : -1 : len(lines) // _SAMPLES + 1]
    samples = [key for key in map(_key, inner) if key and not _REWRITTEN.search(key)]
    return sum(key not in known for key in samples) <= 2


def _whole(path: str, file: _Text, source: _Text) -> Iterator[_Match]:
    """Each place where the file stands unchanged in the source.

    A file of three lines or more may begin or end inside a line of the source.
    """
    needle = file.joined[1:-1] if len(file.keys) >= 3 else file.joined
    offset = source.joined.find(needle)
    while offset >= 0:
        first = source.row_at(offset)
        lines = {source.indices[first + row]: index + 1 for row, index in enumerate(file.indices)}
        last = first + len(file.keys) - 1
        for source_row, key in {first: file.keys[0], last: file.keys[-1]}.items():
            if 2 * len(key) < len(source.keys[source_row]):
                del lines[source.indices[source_row]]
        yield _Match(path, lines, len(file.joined))
        offset = source.joined.find(needle, offset + len(needle) - 1)


def _rewritten(path: str, file: _Text, source: _Text) -> list[_Match]:
    """Match the runs of lines between the rewritten ones, outwards from the longest."""
    fixed = [not _REWRITTEN.search(key) for key in file.keys]
    runs = [
        list(rows) for kept, rows in itertools.groupby(range(len(fixed)), fixed.__getitem__) if kept
    ]
    needles = [b"\n".join([b"", *file.keys[run[0] : run[-1] + 1], b""]) for run in runs]
    size = sum(len(needle) - 1 for needle in needles)
    if all(fixed) or size < max(len(file.joined) // 3, 2 * _SHORTEST_TEXT):
        return []
    offsets = _find_in_order(needles, source.joined)
    if offsets is None:
        return []
    shifts = [source.row_at(offset) - run[0] for run, offset in zip(runs, offsets, strict=True)]
    rows = {row + shift: row for run, shift in zip(runs, shifts, strict=True) for row in run}
    for (before, shift), (after, next_shift) in itertools.pairwise(zip(runs, shifts, strict=True)):
        if shift == next_shift:
            rows.update((row + shift, row) for row in range(before[-1] + 1, after[0]))
    for row, key in enumerate(file.keys):
        is_outside = row < runs[0][0] or row > runs[-1][-1]
        place = row + shifts[0 if row < runs[0][0] else -1]
        if is_outside and 0 <= place < len(source.keys) and source.keys[place][:6] == key[:6]:
            rows[place] = row
    lines = {source.indices[place]: file.indices[row] + 1 for place, row in rows.items()}
    return [_Match(path, lines, size)]


def _find_in_order(needles: list[bytes], text: bytes) -> list[int] | None:
    """The offsets of the needles in `text`, in this order; None if one is missing.

    The search goes outwards from the longest. Neighbours may share the newline between them.
    """
    anchor = needles.index(max(needles, key=len))
    offsets = {anchor: text.find(needles[anchor])}
    for index in (*range(anchor + 1, len(needles)), *reversed(range(anchor))):
        if -1 in (offsets[anchor], offsets.get(index - 1), offsets.get(index + 1)):
            return None
        if index > anchor:
            start = offsets[index - 1] + len(needles[index - 1]) - 1
            offsets[index] = text.find(needles[index], start)
        else:
            offsets[index] = text.rfind(needles[index], 0, offsets[index + 1] + 1)
    return None if -1 in offsets.values() else [offsets[index] for index in range(len(needles))]
