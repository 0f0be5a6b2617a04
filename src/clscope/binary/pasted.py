"""Machine code as people copy it out of a debugger, a listing or a crash report."""

import re
from typing import NamedTuple

from clscope.binary.disassembly.processors import Processor
from clscope.charsets import text_without_mark
from clscope.errors import ClscopeError

_MARKER = re.compile(r"\s*(=>|->)")
# "0x7ffff7fc1104 <k+4>:", "  1f:", "Code:"; or an address with no colon, as IDEs and WinDbg have.
_ADDRESS = re.compile(
    r"\s*(?:(?:0x)?[0-9a-f]+(?:\s*<.*?>)?:(?!:)|code:|[0-9a-f]{8}`[0-9a-f]{8}\s"
    r"|(?:0x)?[0-9a-f]{8,16}(?:\s*<.*?\+.*?>)?\s+(?=[0-9a-f]{2}(?:\s|$)))",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([<(]?)(0x)?([0-9a-f]+)h?[>)]?", re.IGNORECASE)
_HEADINGS = re.compile(r"\s*(Dump of assembler|End of assembler|\(gdb\)|\(lldb\))")
_NUMBERED_SOURCE = re.compile(r"\d+\t")
_HINT = 'write them as "48 8b 04 c7"; in gdb, `disassemble /r` shows them'


class Pasted(NamedTuple):
    data: bytes
    focus: int
    """The offset of the instruction that the debugger marked, or 0."""


class _PastedLine(NamedTuple):
    data: bytes = b""
    focus: int | None = None
    has_address: bool = False
    bad_word: str | None = None


def parse(text: str, processor: Processor) -> Pasted:
    rows = [row for row in text_without_mark(text).splitlines() if not _HEADINGS.match(row)]
    lines = [_parse_line(row, processor) for row in rows]
    if any(line.has_address and line.data and not line.bad_word for line in lines):
        # It is a listing, so the lines that hold no bytes are its labels and its source.
        lines = [
            line
            for line, row in zip(lines, rows, strict=True)
            if not line.bad_word and not _NUMBERED_SOURCE.match(row)
        ]
    data, focus = bytearray(), 0
    for line in lines:
        if line.bad_word:
            raise ClscopeError(f"--bytes: {line.bad_word!r} is not hexadecimal bytes", _HINT)
        if line.focus is not None:
            focus = len(data) + line.focus
        data += line.data
    if not data:
        raise ClscopeError("--bytes holds no bytes", _HINT)
    return Pasted(bytes(data), focus)


def _parse_line(row: str, processor: Processor) -> _PastedLine:
    data, focus = b"", None
    if marker := _MARKER.match(row):
        focus, row = 0, row[marker.end() :]
    address = _ADDRESS.match(row)
    words = re.sub(r"\\x|[,;\"'{}\[\]]", " ", row[address.end() if address else 0 :]).split()
    numbers = [_NUMBER.fullmatch(word) for word in words]
    for index, (word, number) in enumerate(zip(words, numbers, strict=True)):
        # The text of the instruction may follow its bytes, and `add` or `fadd` look like them.
        is_text = number is None or (
            word.isalpha() and len(word) != len(words[0]) and not all(numbers[index:])
        )
        if is_text and index > 0 and (address or word[0].isalpha()) and len(word) > 2:
            break
        if number is None or len(number[3]) % 2:
            if address and index > 0:
                break
            return _PastedLine(bad_word=word)
        if number[1]:
            focus = len(data)
        piece = bytes.fromhex(number[3])
        is_dumped_number = bool(address and number[2])  # As gdb's x/xw and x/xg print memory.
        is_word = is_dumped_number or len(piece) in processor.word_sizes
        data += piece[::-1] if is_word and processor.order == "little" else piece
    return _PastedLine(data, focus, bool(address))
