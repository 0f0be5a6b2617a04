"""Conversions between bytes and text. No other module names an encoding or a byte order mark.

What a user typed goes through `decode_text`. What must come back byte for byte, such as IR or
the output of `printf`, goes through `decode_bytewise` and `encode_bytewise`.
"""

import codecs
import re
from pathlib import Path
from typing import Literal, TextIO

# Windows-1252 leaves five bytes undefined. Latin-1 takes any byte, so the library never gets as
# far as asking chardet or charset-normalizer, whose guess would depend on what is installed.
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_EMPTY_FILES = (b"", codecs.BOM_UTF8, *_WIDE_MARKS)
_MARK = "\ufeff"
_CTRL_Z = "\x1a"
"""DOS ended a text file with it, and `copy a+b` on Windows still does."""


def decode_text(data: bytes) -> str:
    """Text as any editor saves it, with plain newlines, and without byte order marks or Ctrl-Z.

    A byte order mark decides the encoding. Without one, it is the first of `_ENCODINGS` that fits.
    """
    if data in _EMPTY_FILES:  # The library takes an empty result for a failure, and warns.
        return ""
    from bs4.dammit import UnicodeDammit  # It takes 60 ms to import.

    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Where files were joined, each one's mark now starts a line.
    return text.replace(f"\n{_MARK}", "\n").lstrip(_MARK).rstrip(_CTRL_Z)


def decode_source(source: bytes) -> str:
    """Kernel source, line by line: a host may have joined files of different encodings."""
    lines = re.split(rb"\r\n?|\n", source)
    return "\n".join(line.decode() if line.isascii() else decode_text(line) for line in lines)


def source_lines(source: bytes) -> list[bytes]:
    """Without byte order marks, and without the NULs or Ctrl-Z at the end. Other bytes stay."""
    lines = source.rstrip(b"\0" + _CTRL_Z.encode()).splitlines()
    return [bytes_without_mark(line) for line in lines]


def is_wide(data: bytes) -> bool:
    """Whether it starts with the mark of UTF-16, in which even ASCII takes two bytes."""
    return data.startswith(_WIDE_MARKS)


def bytes_without_mark(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8)


def text_without_mark(text: str) -> str:
    return text.removeprefix(_MARK)


def decode_bytewise(data: bytes) -> str:
    """One character for each byte, so that regular expressions and JSON can handle any bytes."""
    return data.decode("latin-1")


def encode_bytewise(text: str) -> bytes:
    """The reverse of `decode_bytewise`."""
    return text.encode("latin-1")


def is_encodable(text: str) -> bool:
    """False if it has a lone surrogate, as Python makes of an undecodable byte in a file name."""
    return not re.search("[\ud800-\udfff]", text)


def encode_text(text: str) -> bytes:
    """For a file that clscope writes. The undecodable bytes of file names are restored."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")


def open_for_writing(file: str | int, mode: Literal["w", "a"] = "w") -> TextIO:
    """A stream that takes any text, whatever the locale. Closing it leaves a descriptor open."""
    is_path = isinstance(file, str)
    return open(file, mode, encoding="utf-8", errors="backslashreplace", closefd=is_path)


def read_like_javascript(path: Path) -> str:
    """As GitHub's uploader reads a file: a mark stays, and an undecodable byte becomes U+FFFD."""
    return path.read_text("utf-8", "replace")


def javascript_code_units(text: str) -> bytes:
    """Two bytes for each UTF-16 code unit, the low one first."""
    return text.encode("utf-16-le")
