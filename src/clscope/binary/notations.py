"""The ways in which debuggers, backtraces and people write a place in code."""

import re
from collections.abc import Callable
from typing import NamedTuple

_NUMBER = re.compile(r"(?:0x)?([0-9a-f]+(?:`[0-9a-f]+)?)h?", re.IGNORECASE)
_OFFSET = re.compile(r"(.*?)\s*\+\s*(0x[0-9a-f]+|\d+)(?:/0x[0-9a-f]+)?", re.IGNORECASE)
_PLACE_IN_PARENTHESES = r"(?P<module>.+)\((?P<place>[^()]*\+(?:0x[0-9a-f]+|\d+))\)"
_BACKTRACE_LINES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # glibc's backtrace_symbols: `app(f+0x4) [0x5512]`, or `app(+0x12)[0x5512]` with no symbol.
        rf"{_PLACE_IN_PARENTHESES}\s*(?:\[0x\w+\])?",
        # The same for a program at a fixed address: `app() [0x4012]`; a static one has no name.
        r"(?P<module>.*?)(?:\(\))?\s*\[(?P<place>0x[0-9a-f]+)\]",
    )
)
# A frame as gdb and the sanitizers number them: `#1  0x5512 in f ()`, `#1 0x5512  (app+0x12)`.
_NUMBERED_FRAME = re.compile(r"#(\d+)\s+(0x[0-9a-f]+)\b(.*)", re.IGNORECASE)
_SANITIZER_PLACE = re.compile(r"\(([^()]+)(\+0x[0-9a-f]+)\)", re.IGNORECASE)
_AFTER_MODULE = re.compile(r"([^\s(]+?)[!`](.+)|([^()]+)\((.+)\)")


class Notation(NamedTuple):
    name: str
    """A symbol or a hexadecimal address. Empty if `offset` is from the start of `module`."""
    offset: int = 0
    module: str = ""
    """The program or library that it names, if any."""
    is_from_backtrace: bool = False
    """Such an address is a return address, unless a signal interrupted its frame."""


def parse(text: str, is_symbol: Callable[[str], bool]) -> Notation:
    """`is_symbol` tells a function's name from a file's, as in `main+4` and `app+4`."""
    text = text.strip().removesuffix(":")
    if frame := _NUMBERED_FRAME.fullmatch(text):
        is_caller = bool(frame[1].strip("0"))
        if within := _SANITIZER_PLACE.search(frame[3]):
            return Notation(*_split(within[2]), within[1], is_caller)
        return Notation(frame[2], is_from_backtrace=is_caller)
    for pattern in _BACKTRACE_LINES:
        if line := pattern.fullmatch(text):
            return Notation(*_split(line["place"]), line["module"], True)
    if text[:1] + text[-1:] in ("<>", "[]", "()"):
        text = text[1:-1]
    if (after := _AFTER_MODULE.fullmatch(text)) and not is_symbol(after[1] or after[3]):
        return Notation(*_split(after[2] or after[4]), after[1] or after[3])
    name, offset = _split(text)
    if name != text and name and not is_symbol(name):
        return Notation("", offset, name)
    return Notation(name, offset)


def number(text: str) -> int | None:
    """A hexadecimal number, with or without `0x`; also as WinDbg writes it."""
    found = _NUMBER.fullmatch(text)
    return int(found[1].replace("`", ""), 16) if found else None


def _split(text: str) -> tuple[str, int]:
    """The parts of `name+offset`."""
    found = _OFFSET.fullmatch(text)
    if found is None:
        return text, 0
    return found[1], int(found[2], 16 if "x" in found[2].lower() else 10)
