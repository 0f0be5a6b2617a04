import ast
import re
from pathlib import Path

import pytest

import clscope
from clscope import charsets, files

TEXT = "// 5 µs, 3 € or “more”\nx = 1\n"
SAVED = {
    "plain": TEXT.encode(),
    "mark and crlf": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": TEXT.replace("\n", "\r").encode(),
    "windows": TEXT.encode("cp1252"),
    "wide": TEXT.encode("utf-16"),
    "wide, big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "ctrl-z": TEXT.encode() + b"\x1a",
    "joined": b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(keepends=True)),
}

_CODEC = re.compile(
    r"utf.?(8|16|32).{0,4}|latin.?1|iso.?8859.*|(cp|windows).?125\d|(us.)?ascii|codecs", re.I
)
_MARKS = ("\ufeff", "\x1a", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\x1a")


@pytest.mark.parametrize("saved", SAVED)
def test_text_is_the_same_however_it_was_saved(saved):
    assert charsets.decode_text(SAVED[saved]) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_empty_text(encoding):
    assert charsets.decode_text("".encode(encoding)) == ""


@pytest.mark.parametrize("damage", [b"\x00\xd8\n\x00", b"\n"], ids=["lone surrogate", "odd byte"])
def test_damaged_wide_text_still_opens(damage):
    assert charsets.decode_text(SAVED["wide"] + damage).startswith(TEXT + "\ufffd")


def test_any_bytes_open():
    assert charsets.decode_text(bytes(range(128, 256)) + b"\nx = 1\n").endswith("\nx = 1\n")


def test_each_line_of_a_source_may_have_its_own_encoding():
    assert charsets.decode_text(SAVED["windows"] + SAVED["mark and crlf"]) == 2 * TEXT


@pytest.mark.parametrize(
    ("saved", "given"), [("windows", "windows"), ("wide", "plain"), ("plain", "plain")]
)
def test_a_kernel_file_keeps_its_bytes_unless_it_is_wide(tmp_path, saved, given):
    (tmp_path / "k.cl").write_bytes(SAVED[saved])
    assert files.read_source(tmp_path / "k.cl") == SAVED[given]


def names_an_encoding(node):
    match node:
        case ast.keyword(arg="encoding"):
            return True
        case ast.alias(name=word) | ast.ImportFrom(module=str(word)):
            return word == "codecs"
        case ast.Constant(value=str(word)) if _CODEC.fullmatch(word):
            return True
        case ast.Constant(value=str(word) | bytes(word)):
            return any(type(mark) is type(word) and mark in word for mark in _MARKS)
    return False


def test_no_other_module_names_an_encoding_or_a_mark():
    package = Path(clscope.__file__).parent
    naming = {
        str(path.relative_to(package))
        for path in package.rglob("*.py")
        if any(map(names_an_encoding, ast.walk(ast.parse(path.read_bytes()))))
    }
    assert naming == {"charsets.py"}
