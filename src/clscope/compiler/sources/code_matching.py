"""Finds the origin of source whose layout differs from its file's, by comparing the code alone.

That is so when a host has stripped comments and indentation, and when the kernel is a string
literal in the host's own source. As in `matching`, all of a file or literal must be there.
"""

import bisect
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from clscope import charsets
from clscope.compiler.sources import passages, search
from clscope.compiler.sources.code import Code, squeezed
from clscope.compiler.sources.passages import SHORTEST_CODE, File, Passage, Piece, Position
from clscope.compiler.sources.search import Caller

_SAMPLES = 16
_LONGEST_FILL = 400
"""How much code may take the place of a placeholder inside a line."""
_LAST_COLUMN = 2_000
"""Text further right than this is generated, and easier to read in the source string itself."""
_FRAGMENT = re.compile(rb"[^;{}\n\"\\\s][^;{}\n\"\\]{10,80}")
_FUNCTION_HEAD = re.compile(rb"\bvoid[ \t]+\w+[ \t]*\(")
_NOT_PLAIN_CODE = re.compile(rb"/\*|\*/|[%$@]|\{.*\}|\{\{|\}\}|#\s*include")


class Span(NamedTuple):
    """A range of the source's code that came from a passage."""

    start: int
    end: int
    passage: Passage
    passage_offset: int
    is_fill: bool = False
    """Whether the host put it in the place of a placeholder."""

    def position(self, offset: int) -> Position:
        """Where this character of the source's code came from."""
        distance = 0 if self.is_fill else offset - self.start
        return self.passage.position(self.passage_offset + distance)


class _Match(NamedTuple):
    spans: list[Span]

    @property
    def size(self) -> int:
        return sum(span.end - span.start for span in self.spans if not span.is_fill)

    @property
    def filled(self) -> int:
        return sum(span.end - span.start for span in self.spans if span.is_fill)

    @property
    def passage(self) -> Passage:
        return self.spans[0].passage


def spans(
    source: Code, matched: Collection[int], paths: Iterable[str], callers: Sequence[Caller]
) -> list[Span]:
    """The spans that have an origin, in order. `matched` are the lines that have one already.

    Files take precedence over literals, which are often generated from them. Among equal files
    the earlier in `paths` wins.
    """
    wanted = bytearray(b"\1" * len(source.characters))
    for index, (start, end) in enumerate(itertools.pairwise(source.line_starts)):
        if index in matched:
            wanted[start:end] = bytes(end - start)
    fragments = _fragments(source, matched)
    calling = {caller.path for caller in callers}
    of_files: list[_Match] = []
    of_literals: list[_Match] = []
    for path in paths:
        text = _read(path)
        if not search.is_host_source(path) and _may_be_whole(text, source):
            of_files += _matches(Passage(File(path, text), text), source)
        if path in calling or any(part in text for part in fragments):
            for passage in passages.in_literals(path, text):
                of_literals += _matches(passage, source)

    def is_needed(match: _Match) -> bool:
        return any(1 in wanted[span.start : span.end] for span in match.spans)

    def longest_first(matches: Iterable[_Match]) -> list[_Match]:
        return sorted(filter(is_needed, matches), key=lambda match: -match.size)

    taken, found = bytearray(len(wanted)), []
    for match in longest_first(of_files):
        if _take(match, taken):
            found += match.spans
    rivals: dict[tuple[int, int], list[_Match]] = {}
    for match in longest_first(of_literals):
        rivals.setdefault((match.spans[0].start, match.size), []).append(match)
    for equals in rivals.values():
        likeliest = _likeliest(equals, callers)
        # Code that has two equal origins is taken too, so that no shorter literal gets it.
        if _take(likeliest[0], taken) and len(likeliest) == 1:
            found += _outside_lines(likeliest[0].spans, wanted)
    return sorted(found, key=lambda span: span.start)


def _read(path: str) -> bytes:
    text = charsets.bytes_without_mark(search.read(path, search.MAX_REFLOWED_SIZE) or b"")
    if charsets.is_wide(text):
        return charsets.encode_text(charsets.decode_text(text))
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _fragments(source: Code, matched: Collection[int]) -> set[bytes]:
    """Samples of the code that has no origin. A file with none of them is not worth reading."""
    lines = source.blanked.split(b"\n")
    text = b"\n".join(line for index, line in enumerate(lines) if index not in matched)
    found = (_FRAGMENT.search(text, len(text) * n // _SAMPLES) for n in range(_SAMPLES))
    heads = itertools.islice(_FUNCTION_HEAD.finditer(text), _SAMPLES)
    return {fragment[0].rstrip() for fragment in (*found, *heads) if fragment}


def _may_be_whole(text: bytes, source: Code) -> bool:
    """A quick test that nearly every wrong file fails: whether a sample of its lines is there."""
    misses = 0
    for start in {text.rfind(b"\n", 0, len(text) * n // _SAMPLES) + 1 for n in range(_SAMPLES)}:
        line = text[start : start + 200].partition(b"\n")[0].partition(b"//")[0]
        code = squeezed(line).removesuffix(b"\\")
        if code not in source.characters and not _NOT_PLAIN_CODE.search(line):
            is_comment = text.rfind(b"/*", 0, start) > text.rfind(b"*/", 0, start)
            misses += not is_comment
            if misses > 2:
                return False
    return bool(text)


def _matches(passage: Passage, source: Code) -> list[_Match]:
    """Each place where the passage stands in the source: as it is, or else as a template."""
    whole = [Piece(0, passage.code.characters)]
    matches = list(_occurrences(whole, passage, source))
    if not matches and len(passage.pieces) > 1:
        filled = _occurrences(passage.pieces, passage, source)
        # A template that is mostly placeholders would fit code from anywhere.
        matches = [match for match in filled if match.size >= 2 * match.filled]
    if matches and passage.position(len(whole[0].characters) - 1).column > _LAST_COLUMN:
        return []
    return [match for match in matches if not _lacks_suppressions(match, source)]


def _lacks_suppressions(match: _Match, source: Code) -> bool:
    """Hosts strip comments but add none, so such a passage is only a copy of the code. Findings
    would quote its lines, and lose the source's `clscope: ignore`."""
    rows, covered = source.ignoring_lines, set()
    for span in match.spans if rows else ():
        first, last = source.line_at(span.start), source.line_at(span.end - 1)
        if not span.is_fill:
            covered.update(rows[bisect.bisect_left(rows, first) : bisect.bisect_right(rows, last)])
    return bool(covered) and len(covered) > len(match.passage.code.ignoring_lines)


def _occurrences(pieces: list[Piece], passage: Passage, source: Code) -> Iterator[_Match]:
    """The search goes outwards from each place where the longest piece is."""
    if sum(len(piece.characters) for piece in pieces) < SHORTEST_CODE:
        return
    anchor = max(range(len(pieces)), key=lambda index: len(pieces[index].characters))
    longest, floor = pieces[anchor].characters, 0
    offset = source.characters.find(longest)
    while offset >= 0:
        starts = _piece_starts(pieces, anchor, offset, floor, source)
        resume = offset + len(longest)
        if starts:
            end = starts[-1] + len(pieces[-1].characters)
            is_open_before, is_open_after = not pieces[0].characters, not pieces[-1].characters
            if (is_open_before or _is_boundary(source, starts[0])) and (
                is_open_after or _is_boundary(source, end)
            ):
                yield _Match(list(_spans_of(pieces, starts, passage)))
                floor = resume = end
        offset = source.characters.find(longest, resume)


def _piece_starts(
    pieces: list[Piece], anchor: int, offset: int, floor: int, source: Code
) -> list[int] | None:
    """Where each piece is, if that numbered `anchor` is at `offset` and none is before `floor`."""
    code, starts = source.characters, [offset] * len(pieces)
    for index in range(anchor + 1, len(pieces)):
        piece, after = pieces[index], starts[index - 1] + len(pieces[index - 1].characters)
        limit = len(code) if piece.follows_lines else after + _LONGEST_FILL + len(piece.characters)
        starts[index] = start = code.find(piece.characters, after, limit)
        if start < 0 or not (piece.follows_lines or _is_fill(source, after, start)):
            return None
    for index in reversed(range(anchor)):
        characters, before = pieces[index].characters, starts[index + 1]
        takes_lines = pieces[index + 1].follows_lines
        limit = floor if takes_lines else max(floor, before - _LONGEST_FILL - len(characters))
        starts[index] = start = code.rfind(characters, limit, before)
        if start < 0 or not (takes_lines or _is_fill(source, start + len(characters), before)):
            return None
    return starts


def _is_fill(source: Code, start: int, end: int) -> bool:
    """Whether this code can stand for a placeholder inside a line: it is part of one statement."""
    if start == end:
        return True
    in_one_line = source.line_at(start) == source.line_at(end - 1)
    return in_one_line and b";" not in source.characters[start:end]


def _is_boundary(source: Code, offset: int) -> bool:
    """Whether a line or a statement starts here."""
    starts = source.line_starts
    is_line_start = starts[bisect.bisect_left(starts, offset)] == offset
    return is_line_start or source.characters[offset - 1] in b";{}"


def _spans_of(pieces: list[Piece], starts: list[int], passage: Passage) -> Iterator[Span]:
    end, placeholder = starts[0], 0
    for piece, start in zip(pieces, starts, strict=True):
        if end < start and not piece.follows_lines:
            yield Span(end, start, passage, placeholder, is_fill=True)
        end, placeholder = start + len(piece.characters), piece.offset + len(piece.characters)
        if piece.characters:
            yield Span(start, end, passage, piece.offset)


def _take(match: _Match, taken: bytearray) -> bool:
    """Marks the match's code as taken, unless some of it is already."""
    if any(1 in taken[span.start : span.end] for span in match.spans):
        return False
    for span in match.spans:
        taken[span.start : span.end] = b"\1" * (span.end - span.start)
    return True


def _likeliest(equals: list[_Match], callers: Sequence[Caller]) -> list[_Match]:
    """Of equal literals, those in a function on the host's stack, or else in a file on it."""

    def closeness(match: _Match) -> int:
        passage = match.passage
        file, first = passage.file, passage.position(0).line
        last = passage.position(len(passage.code.characters) - 1).line
        lines = [caller.line for caller in callers if caller.path == file.path]
        # A call whose argument is the literal has the line on which it begins.
        is_near = any(
            first - 1 <= line <= last or file.in_one_function(last, line) for line in lines
        )
        return bool(lines) + is_near

    # One literal may have been read both alone and together with its neighbours.
    distinct = {match.spans[0].position(match.spans[0].start): match for match in equals}.values()
    best = max(map(closeness, distinct))
    return [match for match in distinct if closeness(match) == best]


def _outside_lines(spans: Iterable[Span], wanted: bytearray) -> Iterator[Span]:
    """The parts of the spans that lie on lines with no origin yet."""
    for span in spans:
        for run in re.finditer(b"\1+", wanted[span.start : span.end]):
            skipped = 0 if span.is_fill else run.start()
            yield span._replace(
                start=span.start + run.start(),
                end=span.start + run.end(),
                passage_offset=span.passage_offset + skipped,
            )
