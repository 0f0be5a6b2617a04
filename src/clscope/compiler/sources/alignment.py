"""Moves each token of a source string to the line and column that it has in its file.

A `#line` can set the line but not the column, so blanks are put between the tokens. Then clang's
diagnostics and debug info, and all that is made of those, point at the file's own text.
"""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clscope.compiler.sources import line_directives
from clscope.compiler.sources.code import Code, squeezed
from clscope.compiler.sources.code_matching import Span
from clscope.compiler.sources.matching import LineOrigin
from clscope.compiler.sources.passages import Position

_TOKEN = re.compile(
    rb"""(?:u8|[LuU])?(?: "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'? )
       | \.?\d(?:[eEpP][-+]|[\w.])* | [\w$\\\x80-\xff]+
       | \.\.\. | <<=? | >>=? | -> | \+\+ | -- | && | \|\| | \#\# | :: | [-+*/%&|^!=<>]=
       | <[:%] | [:%]> | %:(?:%:)? | \S""",
    re.VERBOSE,
)


class PlacedLine(NamedTuple):
    text: bytes
    origin: LineOrigin | None
    row: int
    """The index of the source string's line that it is, or is a part of."""


class _Token(NamedTuple):
    start: int
    end: int
    position: Position
    """With no path, its place in the source string."""


def align(
    lines: list[bytes], source: Code, spans: Sequence[Span], origins: Mapping[int, LineOrigin]
) -> Iterator[PlacedLine]:
    """The lines to compile. One that `spans` do not cover stays, with what `origins` give it."""
    blanked = source.blanked.split(b"\n")
    starts = [span.start for span in spans]
    previous, in_directive = b"", False
    for index, line in enumerate(line_directives.scan(lines)):
        code = blanked[index] if index < len(blanked) else b""
        if line.starts_afresh:
            in_directive = False
        in_directive |= code.lstrip().startswith(b"#")
        tokens = code.strip() and _tokens(code, index, source.line_starts[index], spans, starts)
        continues_token = not line.starts_afresh and _may_continue_token(previous, line.text)
        # A line that has code from elsewhere too is split, if it is an ordinary one.
        enough = any if line.starts_afresh and not in_directive else all
        if not (tokens and enough(token.position.path for token in tokens)):
            yield PlacedLine(line.text, origins.get(index), index)
        elif continues_token:
            yield PlacedLine(line.text, LineOrigin(*tokens[0].position[:2]), index)
        else:
            for text, origin in _laid_out(line.text, tokens, in_directive):
                yield PlacedLine(text, origin if origin.path else None, index)
        if line.text.rstrip() != b"\\" or line.starts_afresh:
            previous = line.text


def position_of(
    line: bytes, column: int, parts: Sequence[PlacedLine]
) -> tuple[str, int, int] | None:
    """The file, line and column of a place in a line of the source string, which became `parts`.

    Columns count from 1, and 0 is unknown.
    """
    before = len(squeezed(line[: max(column - 1, 0)]))
    if column <= 0 or before == len(squeezed(line)):
        origin = parts[0].origin if len(parts) == 1 else None
        return origin and (*origin, 0)
    characters = ((part, found) for part in parts for found in re.finditer(rb"[!-~]", part.text))
    part, character = next(itertools.islice(characters, before, None))
    return part.origin and (*part.origin, character.end())


def _tokens(
    line: bytes, row: int, offset: int, spans: Sequence[Span], starts: list[int]
) -> list[_Token]:
    """The line starts at `offset` in the source's code."""
    tokens = []
    for token in _TOKEN.finditer(line):
        if size := len(squeezed(token[0])):
            span = spans[bisect.bisect_right(starts, offset) - 1]
            is_placed = span.start <= offset < span.end
            position = span.position(offset) if is_placed else Position("", row, token.start())
            tokens.append(_Token(*token.span(), position))
            offset += size
    return tokens


def _may_continue_token(previous: bytes, line: bytes) -> bool:
    """Whether a backslash may join the two lines inside a token, which blanks would change."""
    before = previous.rstrip().removesuffix(b"\\")
    if before == previous.rstrip():
        return False
    if b'"' in before or b'"' in line:
        return True
    return not (line[:1].isspace() or before.endswith((b" ", b"\t", b";", b",", b"{", b"}", b")")))


def _laid_out(
    line: bytes, tokens: list[_Token], in_directive: bool
) -> Iterator[tuple[bytes, LineOrigin]]:
    """One line for each line of the file that the tokens came from.

    A directive must stay on one line, and gets no blank where it had none: one before the
    parenthesis would change what `#define F(x)` means. Tokens that were apart stay apart.
    """
    origin = LineOrigin(*tokens[0].position[:2])
    text, end = bytearray(), 0
    for token in tokens:
        gap, here = line[end : token.start], LineOrigin(*token.position[:2])
        may_move = not in_directive or bool(gap) or not end
        if gap.strip():  # A comment, which may have begun on an earlier line.
            text += b" ".join(gap.split())
        elif gap and (end or in_directive):
            text += b" "
        if here != origin and not in_directive and line[token.start] != ord("#"):
            yield bytes(text), origin
            text, origin = bytearray(), here
        if here == origin and may_move:
            text += b" " * (token.position.column - len(text))
        text += line[token.start : token.end]
        end = token.end
    yield bytes(text) + line[end:], origin
