"""Reads the passages of a file that a host may have passed as source: all of it, or a literal."""

import bisect
import functools
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from clscope.compiler.sources import literals, stringified
from clscope.compiler.sources.code import Code, squeezed

SHORTEST_CODE = 24
"""In bytes. Less would match by chance."""

_PLACEHOLDER = re.compile(
    rb"""(?P<include>^[ \t]*\#[ \t]*include\b.*) | (?P<doubled>%%|\{\{|\}\})
       | %\(\w+\)[-+.\d]*[a-z] | %[.\d]*(?:l{0,2}|z)[sdfiug]
       | \$\{[^{}\n]*\} | \$\w+ | @\w+@ | \{\w*\} | \{[A-Za-z_][^{};\n]*\}""",
    re.VERBOSE | re.MULTILINE,
)
_FUNCTION_BOUNDARY = re.compile(rb"^(?:[ \t]*(?:async )?def |class |\})", re.MULTILINE)


class Position(NamedTuple):
    path: str
    line: int
    column: int
    """In bytes, from 0."""


class Piece(NamedTuple):
    """Code that the host leaves as it is."""

    offset: int
    characters: bytes
    follows_lines: bool = False
    """Whether what the host puts before it takes whole lines, as an included header does."""


class File:
    """A file whose lines end in LF."""

    def __init__(self, path: str, text: bytes) -> None:
        self.path = path
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer(b"\n", self.text))]

    def position(self, offset: int) -> Position:
        line = bisect.bisect_right(self._line_starts, offset)
        return Position(self.path, line, offset - self._line_starts[line - 1])

    def in_one_function(self, first: int, last: int) -> bool:
        """Whether no function of the host's starts or ends after line `first` and before `last`."""
        if not first <= last <= len(self._line_starts):
            return False
        start, end = self._line_starts[min(first, last - 1)], self._line_starts[last - 1]
        return not _FUNCTION_BOUNDARY.search(self.text, start, end)


class Passage:
    """`file_offset` leads from an offset in `text` to one in the file."""

    def __init__(self, file: File, text: bytes, file_offset: Callable[[int], int] = int) -> None:
        self.file = file
        self.code = Code(text)
        self._file_offset = file_offset

    def position(self, offset: int) -> Position:
        """Where this character of the code stands in the file."""
        return self.file.position(self._file_offset(self.code.text_offset(offset)))

    @cached_property
    def pieces(self) -> list[Piece]:
        """The code around its placeholders and `#include`s, if it is read as a template.

        The first piece and the last may be empty.
        """
        text = self.code.blanked
        pieces: list[Piece] = []
        start, offset, follows_lines = 0, 0, False
        for found in _PLACEHOLDER.finditer(text):
            # Of a doubled character the host keeps one, or both if they are code after all.
            end = found.start() + 1 if found["doubled"] else found.start()
            characters = squeezed(text[start:end])
            if characters or not pieces:
                pieces.append(Piece(offset, characters, follows_lines))
                follows_lines = False
            follows_lines |= bool(found["include"]) or _stands_alone(found)
            offset += len(squeezed(text[start : found.end()]))
            start = found.end()
        return [*pieces, Piece(offset, squeezed(text[start:]), follows_lines)]


def _stands_alone(placeholder: re.Match[bytes]) -> bool:
    if placeholder["doubled"]:
        return False
    text, (start, end) = placeholder.string, placeholder.span()
    before = text[max(start - 200, 0) : start].rpartition(b"\n")[2]
    return not before.strip() and not text[end : end + 200].partition(b"\n")[0].strip()


def is_python(path: str, text: bytes) -> bool:
    return path.endswith(".py") or re.match(rb"#!.*python", text) is not None


@functools.lru_cache(maxsize=32)
def in_literals(path: str, text: bytes) -> list[Passage]:
    """The string literals, and macros' arguments, that have a block such as a function's body.

    A lone statement is left out: a host's other kernels are too likely to have the same one.
    """
    file = File(path, text)
    found = list(literals.read(text, is_python=is_python(path, text)))
    if not is_python(path, text):
        found += stringified.read(text)
    passages = (
        Passage(file, bytes(literal.value), literal.file_offset)
        for literal in found
        if len(literal.value) >= SHORTEST_CODE and b"{" in literal.value
    )
    return [passage for passage in passages if b"}" in passage.code.characters.partition(b"){")[2]]
