"""Machine code as people copy it out of a debugger, a listing or a crash report."""

import re
from typing import NamedTuple

from clscope.binary.disassembly.processors import Processor
from clscope.errors import ClscopeError

_MARKER = re.compile(r"\s*(=>|->)")
# "0x7ffff7fc1104 <k+4>:", "  1f:", "Code:"; or Visual Studio's and WinDbg's bare address.
_ADDRESS = re.compile(
    r"\s*(?:(?:0x)?[0-9a-f]+(?:\s*<.*?>)?:|code:|[0-9a-f]{8}`[0-9a-f]{8}\s"
    r"|(?:0x)?[0-9a-f]{8,16}\s+(?=[0-9a-f]{2}(?:\s|$)))",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([<(]?)(?:0x)?([0-9a-f]+)h?[>)]?", re.IGNORECASE)
_HEADINGS = re.compile(r"\s*(Dump of assembler|End of assembler|\(gdb\)|\(lldb\))")


class Pasted(NamedTuple):
    data: bytes
    focus: int
    """The offset of the instruction that the debugger marked, or 0."""


def parse(text: str, processor: Processor) -> Pasted:
    data, focus = bytearray(), 0
    for line in text.removeprefix("\ufeff").splitlines():
        if _HEADINGS.match(line):
            continue
        if marker := _MARKER.match(line):
            focus, line = len(data), line[marker.end() :]
        address = _ADDRESS.match(line)
        words = re.sub(r"\\x|[,;\"'{}\[\]]", " ", line[address.end() if address else 0 :]).split()
        numbers = [_NUMBER.fullmatch(word) for word in words]
        for index, (word, number) in enumerate(zip(words, numbers, strict=True)):
            # The text of the instruction may follow its bytes, and `add` or `fadd` look like them.
            is_text = number is None or (
                word.isalpha() and len(word) != len(words[0]) and not all(numbers[index:])
            )
            if is_text and index > 0 and (address or word[0].isalpha()) and len(word) > 2:
                break
            if number is None or len(number[2]) % 2:
                if address and index > 0:
                    break
                raise ClscopeError(
                    f"--bytes: {word!r} is not hexadecimal bytes",
                    'write them as "48 8b 04 c7"; in gdb, `disassemble /r` shows them',
                )
            if number[1]:
                focus = len(data)
            piece = bytes.fromhex(number[2])
            is_word = len(piece) in processor.word_sizes and processor.order == "little"
            data += piece[::-1] if is_word else piece
    if not data:
        raise ClscopeError("--bytes holds no bytes", 'write them as "48 8b 04 c7"')
    return Pasted(bytes(data), focus)
