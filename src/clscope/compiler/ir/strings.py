"""LLVM's string tokens, in which a backslash and two hexadecimal digits stand for a byte."""

import re

from clscope.charsets import encode_bytewise

_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


def unescape(token: str) -> bytes:
    """The bytes of a string token, such as `c"a\\0A"`."""
    inner = encode_bytewise(token[token.index('"') + 1 : -1])
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), inner)


def escape(data: bytes) -> str:
    """The string token for these bytes, with its quotes."""
    inner = _NEEDS_ESCAPE.sub(lambda m: b"\\%02X" % m[0][0], data)
    return f'"{inner.decode()}"'
