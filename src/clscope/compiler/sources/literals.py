"""Reads the string literals of a host program in Python, C or C++, and where each byte stands."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_PYTHON_TOKEN = re.compile(
    rb"""(?P<comment>\#[^\n]*)
       | (?:\b(?P<prefix>[rRbBuUfF]{1,2}))?
         (?: \"{3}(?P<long_double>(?:[^"\\]++|\\.|"(?!""))*+)(?:\"{3})?
           | '{3}(?P<long_single>(?:[^'\\]++|\\.|'(?!''))*+)(?:'{3})?
           | "(?P<double>(?:[^"\\\n]++|\\.)*+)"?
           | '(?P<single>(?:[^'\\\n]++|\\.)*+)'? )""",
    re.VERBOSE | re.DOTALL,
)
_C_TOKEN = re.compile(
    rb"""(?P<comment>//[^\n]* | /\*.*?(?:\*/|\Z))
       | (?<!\w)'(?:[^'\\\n]|\\.)*+'?
       | \b(?P<prefix>(?:u8)?R)"(?P<mark>[^\s()\\]{0,16})\((?P<raw>.*?)(?:\)(?P=mark)"|\Z)
       | (?:\bu8)?"(?P<double>(?:[^"\\\n]++|\\.)*+)"?""",
    re.VERBOSE | re.DOTALL,
)
_BETWEEN_PARTS = re.compile(rb"[\s\\+]*")
_VALUE_BETWEEN = re.compile(rb"[\s\\]*+(?:\+[^;=#{}]{1,120}\+|[A-Z_]\w*+(?:\(\w*\))?)[\s\\]*")
"""Such as `+ str(size) +`, or a macro that expands to a literal."""
_PLACEHOLDER = b"${}"
_ESCAPE = re.compile(rb"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[0-9a-fA-F]{2})|(?P<other>.))", re.S)
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b" ", b"\n": b""} | {
    character: character for character in (b"\\", b'"', b"'", b"?")
}

_Group = list[re.Match[bytes]]


@dataclass
class Literal:
    """The value of one literal, or of several that the host joins."""

    value: bytearray = field(default_factory=bytearray)
    _value_offsets: list[int] = field(default_factory=list)
    _file_offsets: list[int] = field(default_factory=list)

    def append(self, part: bytes, file_offset: int) -> None:
        self._value_offsets.append(len(self.value))
        self._file_offsets.append(file_offset)
        self.value += part

    def file_offset(self, offset: int) -> int:
        part = bisect.bisect_right(self._value_offsets, offset) - 1
        return self._file_offsets[part] + offset - self._value_offsets[part]


def read(text: bytes, *, is_python: bool) -> Iterator[Literal]:
    """Each way in which the literals of a file may reach the source string. Its lines end in LF.

    Those are: literals side by side; several such groups with a value put between them, for which
    a placeholder stands; and each long literal of a group alone, since its neighbour may be a
    docstring.
    """
    for groups in _chains(text, _PYTHON_TOKEN if is_python else _C_TOKEN):
        if len(groups) > 1:
            yield _joined(groups)
        for group in groups:
            yield _joined([group])
            if len(group) > 1:
                yield from (_joined([[token]]) for token in group if token[0].count(b"\n") > 1)


def _chains(text: bytes, tokens: re.Pattern[bytes]) -> Iterator[list[_Group]]:
    groups: list[_Group] = []
    previous_end = 0
    for token in tokens.finditer(text):
        between, previous_end = text[previous_end : token.start()], token.end()
        if groups and not _BETWEEN_PARTS.fullmatch(between):
            if groups[-1] and _VALUE_BETWEEN.fullmatch(between):
                groups.append([])
            else:
                yield groups
                groups = []
        if token.lastgroup not in (None, "comment"):
            groups = groups or [[]]
            groups[-1].append(token)
    yield groups


def _joined(groups: list[_Group]) -> Literal:
    literal, end = Literal(), 0
    for group in groups:
        if end:
            literal.append(_PLACEHOLDER, end)
        for token in group:
            start, end = token.span(token.lastgroup or 0)
            text = token.string
            if b"r" not in (token["prefix"] or b"").lower():
                for escape in _ESCAPE.finditer(text, start, end):
                    literal.append(text[start : escape.start()], start)
                    literal.append(_unescaped(escape), escape.start())
                    start = escape.end()
            literal.append(text[start:end], start)
    return literal


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape["other"]:
        return _ESCAPED.get(escape["other"], escape[0])
    return bytes([int(escape["octal"], 8) & 255 if escape["octal"] else int(escape["hex"], 16)])
