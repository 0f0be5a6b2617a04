"""Reads the code that a C or C++ host makes a string of with a macro: `STRINGIFY(kernel void ...)`.

The macro may have any name, and be defined in a header that is never seen. So the arguments of
every call that holds a block count, and only those that the source string has are ever matched.
"""

import re
from collections.abc import Iterator

from clscope.compiler.sources.code import COMMENT_OR_LITERAL, without_comments
from clscope.compiler.sources.literals import Literal

_TOKEN = re.compile(COMMENT_OR_LITERAL.pattern + rb"| [(){]", re.VERBOSE | re.DOTALL)
_LEADING_NAMES = re.compile(rb"(?:\s*\w+\s*,)*")
"""Some macros take a variable's name before the code."""
_DEFINED = re.compile(rb"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
_REWRITTEN = re.compile(
    rb""" "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
       | (?P<newline>\\n)
       | (?P<conditional>^[ \t]*\#[ \t]*if(?s:.*?)^[ \t]*\#[ \t]*endif)
       | (?P<directive>^[ \t]*\#[ \t]*(?:define|undef)\b.*)
       | \b(?P<name>[A-Za-z_]\w*)""",
    re.VERBOSE | re.MULTILINE,
)
_ARGUMENTS = re.compile(rb"\s*\((?:[^()]|\([^()]*\))*+\)")
_MOST_DEPTH = 4
"""Calls with blocks that lie deeper in one another are a host's callbacks."""


def read(text: bytes) -> Iterator[Literal]:
    """Each argument as it is written, and as it is if the preprocessor first expands its macros."""
    text = without_comments(text)
    defined = set(_DEFINED.findall(text))
    for start, end in _calls_with_blocks(text):
        names = _LEADING_NAMES.match(text, start)
        start = names.end() if names else start
        written = _value(text, start, end, None)
        yield written
        if (expanded := _value(text, start, end, defined)).value != written.value:
            yield expanded


def _calls_with_blocks(text: bytes) -> Iterator[tuple[int, int]]:
    """The spans between parentheses that have a brace directly inside."""
    opened: list[int] = []
    with_block: set[int] = set()
    for token in _TOKEN.finditer(text):
        if token[0] == b"(":
            opened.append(token.end())
        elif token[0] == b"{" and opened and len(with_block) < _MOST_DEPTH:
            with_block.add(opened[-1])
        elif token[0] == b")" and opened and (start := opened.pop()) in with_block:
            with_block.remove(start)
            yield start, token.start()


def _value(text: bytes, start: int, end: int, macros: set[bytes] | None) -> Literal:
    """With `macros`, a placeholder stands for each use of one, and for each name in capitals."""
    literal = Literal()
    for found in _REWRITTEN.finditer(text, start, end):
        stop, name = found.end(), found["name"]
        if found["newline"]:  # The way to get a directive of the kernel's own into the string.
            replacement = b"\n"
        elif found["conditional"]:  # Whichever branch the host took may stand here.
            replacement = b"\n${}\n"
        elif found["directive"]:
            replacement = b""
        elif name and macros is not None and (name in macros or name.isupper()):
            arguments = _ARGUMENTS.match(text, stop, end)
            replacement, stop = b"${}", arguments.end() if arguments else stop
        else:
            continue
        if found.start() >= start:
            literal.append(text[start : found.start()], start)
            literal.append(replacement, found.start())
            start = stop
    literal.append(text[start:end], start)
    return literal
