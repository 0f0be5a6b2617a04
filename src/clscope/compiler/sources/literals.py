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
_ESCAPE = re.compile(rb"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[0-9a-fA-F]{2})|(?P<other>.))", re.S)
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b" ", b"\n": b""} | {
    character: character for character in (b"\\", b'"', b"'", b"?")
}


@dataclass
class Literal:
    """The value of one literal, or of several that stand side by side or are joined with `+`."""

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
    """The literals of a file whose lines end in LF."""
    literal, previous_end = Literal(), 0
    for token in (_PYTHON_TOKEN if is_python else _C_TOKEN).finditer(text):
        if literal.value and not _BETWEEN_PARTS.fullmatch(text, previous_end, token.start()):
            yield literal
            literal = Literal()
        previous_end = token.end()
        if token.lastgroup not in (None, "comment"):
            start, end = token.span(token.lastgroup)
            if b"r" not in (token["prefix"] or b"").lower():
                for escape in _ESCAPE.finditer(text, start, end):
                    literal.append(text[start : escape.start()], start)
                    literal.append(_unescaped(escape), escape.start())
                    start = escape.end()
            literal.append(text[start:end], start)
    if literal.value:
        yield literal


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape["other"]:
        return _ESCAPED.get(escape["other"], escape[0])
    return bytes([int(escape["octal"], 8) & 255 if escape["octal"] else int(escape["hex"], 16)])
