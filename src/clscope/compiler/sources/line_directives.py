"""Reads and writes `#line`, through which clang names the file that a line came from."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clscope.compiler.sources.code import COMMENT_OR_LITERAL
from clscope.compiler.sources.matching import LineOrigin

MAX_LINE = 1_000_000
"""Text that a `#line` numbers higher than this is compiled, but not kept for reports."""

_LINE = re.compile(rb'\s*#\s*(?:line\s+)?(\d{1,10})\b\s*(?:"((?:[^"\\]|\\.)*)")?')
_KEYWORD = re.compile(rb"\s*#\s*([a-z]+|\d)")
_NEW_BRANCH = (b"else", b"elif", b"elifdef", b"elifndef", b"endif")


class ScannedLine(NamedTuple):
    text: bytes
    starts_afresh: bool
    """Whether it is neither inside a comment nor the continuation of a line, so that a directive
    can stand here."""

    @property
    def keyword(self) -> bytes:
        """The name of its preprocessing directive, if it has one."""
        match = _KEYWORD.match(self.text) if self.starts_afresh else None
        if match is None:
            return b""
        return b"line" if match[1].isdigit() else match[1]


def directive(origin: LineOrigin) -> bytes:
    name = re.sub(rb'[\0-\37"\\\177-\377]', lambda m: b"\\%03o" % m[0][0], os.fsencode(origin.path))
    return b'#line %d "%b"' % (origin.line, name.replace(b"??", b"?\\?"))


def insert(
    lines: list[bytes], name: str, origins: Mapping[int, LineOrigin], rows: Sequence[int]
) -> bytes:
    """Join `lines` with directives that give each its origin, or else its place in `name`.

    `rows` has the index of each line in `name`, where some of them may be parts of one line.

    A `#line` that is already in the source takes precedence. If it is in a matched file, it holds
    to the end of that file. If the host added it, it holds to the end of the source if it names a
    file, and otherwise up to the next matched file.
    """
    if not origins:
        return b"\n".join([directive(LineOrigin(name, 1)), *lines, b""])
    output = []
    expected: LineOrigin | None = None  # What clang will take the next line to be.
    owner: str | None = None  # The file whose own `#line` is in force.
    depth, may_be_skipped, host_has_named = 0, False, False
    last_run = _start_of_last_run(lines, origins, rows)
    for index, line in enumerate(scan(lines)):
        origin = origins.get(index, LineOrigin(name, rows[index] + 1))
        if line.text.strip():
            if origin.path != owner and not host_has_named:
                owner = None
            if owner is None and origin != expected and line.starts_afresh:
                output.append(directive(origin))
                expected, may_be_skipped = origin, may_be_skipped or depth > 0
        if index >= last_run and origin == expected and not may_be_skipped and line.text.strip():
            output += lines[index:]
            break
        output.append(line.text)
        expected = expected and LineOrigin(expected.path, expected.line + 1)
        keyword = line.keyword
        if keyword == b"line":
            owner, expected = origin.path, None
            host_has_named |= index not in origins and b'"' in line.text
        elif keyword.startswith(b"if"):
            depth += 1
        elif keyword in _NEW_BRANCH:
            if keyword == b"endif":
                depth -= 1
            if may_be_skipped:
                # The preprocessor counts a directive in a skipped branch, but does not obey it.
                expected, may_be_skipped = None, depth > 0
    return b"\n".join([*output, b""])


def numbered(text: bytes, name: str) -> dict[str, dict[int, bytes]]:
    """The lines of `text` by the file and the number that its directives give them."""
    files: dict[str, dict[int, bytes]] = {}
    number = 1
    for line in scan(text.splitlines()):
        if line.starts_afresh and (match := _LINE.match(line.text)):
            number = int(match[1])
            name = name if match[2] is None else _unescape(match[2])
            continue
        if 1 <= number <= MAX_LINE and line.text:
            files.setdefault(name, {})[number] = line.text
        number += 1
    return files


def first_naming(lines: list[bytes], origins: Mapping[int, LineOrigin]) -> int:
    """The index of the first `#line` by which the host names a file; the end if there is none."""
    suspects = (index for index, line in enumerate(lines) if b'"' in line and index not in origins)
    if named := {index for index in suspects if _LINE.match(lines[index])}:
        for index, line in enumerate(scan(lines)):
            if index in named and line.starts_afresh:
                return index
    return len(lines)


def _start_of_last_run(
    lines: list[bytes], origins: Mapping[int, LineOrigin], rows: Sequence[int]
) -> int:
    """From this index on, the lines follow each other in one file."""
    run = None
    for index in reversed(range(len(lines))):
        if lines[index].strip():
            origin = origins.get(index)
            here = (origin.path, origin.line - index) if origin else ("", rows[index] - index)
            if run not in (None, here):
                return index + 1
            run = here
    return 0


def scan(lines: list[bytes]) -> Iterator[ScannedLine]:
    text = b"\n".join(lines)
    continuing: set[int] = set()
    index = counted = 0
    for token in COMMENT_OR_LITERAL.finditer(text):
        if newlines := token[0].count(b"\n"):
            index += text.count(b"\n", counted, token.start())
            counted = token.start()
            continuing.update(range(index + 1, index + newlines + 1))
    spliced = False
    for index, line in enumerate(lines):
        yield ScannedLine(line, not spliced and index not in continuing)
        spliced = line.rstrip().endswith(b"\\")


def _unescape(literal: bytes) -> str:
    def character(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) & 255]) if escape[1] else escape[2]

    return os.fsdecode(re.sub(rb"\\(?:([0-7]{1,3})|(.))", character, literal))
