"""Conversions between bytes and text. No other module names an encoding or a byte order mark.

What a user typed goes through `decode_text`. What must come back byte for byte, such as IR or
the output of `printf`, goes through `decode_bytewise` and `encode_bytewise`.
"""

import codecs
import re
from pathlib import Path
from typing import Literal, TextIO

_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BOM = "\ufeff"
_CTRL_Z = "\x1a"
"""DOS ended a text file with it, and `copy a+b` on Windows still does."""


def _decode_invalid_bytes(error: UnicodeError) -> tuple[str, int]:
    """An error handler for codecs: invalid UTF-8 is read as Windows-1252, and UTF-16 as U+FFFD."""
    assert isinstance(error, UnicodeDecodeError)
    undecoded = error.object[error.start : error.end]
    text = undecoded.decode("windows-1252", "replace") if error.encoding == "utf-8" else "\ufffd"
    return text, error.end


codecs.register_error(__name__, _decode_invalid_bytes)


def decode_text(data: bytes) -> str:
    """Decodes text as any editor saves it. Newlines become LF; byte order marks and Ctrl-Z go."""
    import webencodings

    text = webencodings.decode(data, webencodings.UTF8, errors=__name__)[0]
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Where files were joined, each one's mark now starts a line.
    return text.replace(f"\n{_BOM}", "\n").lstrip(_BOM).rstrip(_CTRL_Z)


def source_lines(source: bytes) -> list[bytes]:
    """Splits source into lines, less its byte order marks and any NULs or Ctrl-Z at its end."""
    lines = source.rstrip(b"\0" + _CTRL_Z.encode()).splitlines()
    return [bytes_without_mark(line) for line in lines]


def is_wide(data: bytes) -> bool:
    """Whether `data` starts with a byte order mark of UTF-16."""
    return data.startswith(_UTF16_BOMS)


def bytes_without_mark(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8)


def text_without_mark(text: str) -> str:
    return text.removeprefix(_BOM)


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
    """As GitHub's uploader reads a file: a byte order mark stays, and bad bytes become U+FFFD."""
    return path.read_text("utf-8", "replace")


def javascript_code_units(text: str) -> bytes:
    """Two bytes for each UTF-16 code unit, the low one first."""
    return text.encode("utf-16-le")
