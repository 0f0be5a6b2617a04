import ctypes
import itertools
import math
import random
import struct

import pytest

from clscope.executor.printf import MAX_FIELD, render

LIBC = ctypes.CDLL("libc.so.6")
FLAGS = ["".join(chosen) for size in range(4) for chosen in itertools.combinations("-+ #0", size)]
FIELDS = ["", "1", "12", ".", ".0", ".1", ".3", "12.5", "30.20"]
REALS = [0.0, -0.0, 1.0, -1.5, 2.5, 0.1, 1.03125, 1.999, 123456.789, 1e-5, 1e21, 5e-324, 1.7e308]


def snprintf(format_, *arguments):
    buffer = ctypes.create_string_buffer(1000)
    length = LIBC.snprintf(buffer, len(buffer), format_, *arguments)
    return buffer.raw[:length]


def i32(value):
    return "i32", struct.pack("<i", value)


def double(value):
    return "double", struct.pack("<d", value)


def formats(suffix, flags=FLAGS):
    return [f"[%{flag}{field}{suffix}]".encode() for flag in flags for field in FIELDS]


@pytest.mark.parametrize("letter", "diouxX")
def test_integers_match_libc(letter):
    for length, value in itertools.product(("", "h", "hh"), (0, 1, -1, 200, 70000, -(2**31))):
        for format_ in formats(length + letter):
            assert render(format_, [i32(value)]) == snprintf(format_, value), format_
    for value, format_ in itertools.product((2**63 - 1, -(2**63)), formats("l" + letter)):
        expected = snprintf(format_, ctypes.c_long(value))
        assert render(format_, [("i64", struct.pack("<q", value))]) == expected, format_


@pytest.mark.parametrize("letter", "fFeEgGaA")
def test_reals_match_libc(letter):
    for value in [*REALS, math.inf, -math.inf, math.nan]:
        for format_ in formats(letter):
            expected = snprintf(format_, ctypes.c_double(value))
            assert render(format_, [double(value)]) == expected, format_


def test_characters_strings_and_pointers_match_libc():
    for format_ in formats("c", ("", "-")):
        assert render(format_, [i32(0x1E9)]) == snprintf(format_, 0x1E9)
    for format_, text in itertools.product(formats("s", ("", "-")), (b"", "né %d".encode())):
        assert render(format_, [("string", text)]) == snprintf(format_, text)
    for format_, address in itertools.product((b"%p", b"%20p", b"%-20p|"), (0, 0x7F00DEADBEEF)):
        expected = snprintf(format_, ctypes.c_void_p(address))
        assert render(format_, [("ptr", struct.pack("<Q", address))]) == expected


def test_widths_and_precisions_come_from_arguments():
    format_ = b"100%% [%*.*f]"
    for width, precision in itertools.product((-9, 0, 9), (-1, 0, 2)):
        expected = snprintf(format_, width, precision, ctypes.c_double(math.pi))
        assert render(format_, [i32(width), i32(precision), double(math.pi)]) == expected


@pytest.mark.parametrize(
    ("format_", "type_", "data", "expected"),
    [
        (b"%2.2v4hlf", "<4 x float>", struct.pack("<4f", 1, 2, 3, 4), b"1.00,2.00,3.00,4.00"),
        (b"%#v4hhx", "<4 x i8>", bytes([0xFA, 0xFB, 0xFC, 0xFD]), b"0xfa,0xfb,0xfc,0xfd"),
        (b"%v3hhd", "<3 x i8>", bytes([1, 0xFF, 3]), b"1,-1,3"),
        (b"%4v3hd", "<3 x i16>", struct.pack("<4h", 1, -2, 3, 99), b"   1,  -2,   3"),
        (b"%v2hlu", "<2 x i32>", struct.pack("<2i", -1, 5), b"4294967295,5"),
        (b"%v2ld", "<2 x i64>", struct.pack("<2q", -(2**40), 5), b"-1099511627776,5"),
        (b"%v2hg", "<2 x half>", struct.pack("<2e", 0.5, -2), b"0.5,-2"),
        (b"%.1v2le", "<2 x double>", struct.pack("<2d", 1e100, 0), b"1.0e+100,0.0e+00"),
        (b"%v16hhx", "<16 x i8>", bytes(range(16)), b"0,1,2,3,4,5,6,7,8,9,a,b,c,d,e,f"),
        (b"%v2u", "<2 x i8>", bytes([1, 0xFF]), b"1,255"),
        (b"%a", "float", struct.pack("<f", 0.1), b"0x1.99999ap-4"),
    ],
)
def test_vectors_and_narrow_types(format_, type_, data, expected):
    assert render(format_, [(type_, data)]) == expected


@pytest.mark.parametrize(
    ("format_", "arguments", "expected"),
    [
        (b"%d and %d", [i32(1)], b"1 and %d"),
        (b"%d", [i32(1), i32(2)], b"1"),
        (b"%d %f", [double(2.5), i32(3)], b"2 3.000000"),
        (b"%s %d", [i32(7), ("string", b"text")], b"%s %d"),
        (b"%s", [("ptr", bytes(8))], b"(null)"),
        (b"%q %v5d %n %", [i32(1)], b"%q %v5d %n %"),
        (b"%v4hld", [i32(1)], b"1"),
        (b"%ld", [("i64", b"\x01")], b"%ld"),
        (b"a\0%d", [i32(1)], b"a"),
    ],
)
def test_a_mismatched_format_shows_what_it_can(format_, arguments, expected):
    assert render(format_, arguments) == expected


def test_a_huge_field_is_cut():
    assert len(render(b"%" + b"9" * 5000 + b"d", [i32(1)])) == MAX_FIELD
    assert len(render(b"%*d", [i32(-(2**31)), i32(1)])) == MAX_FIELD


def test_no_format_raises():
    generator = random.Random(1)
    types = ["i1", "i8", "i64", "half", "double", "ptr", "string", "<3 x float>", "%struct.S", ""]
    for _ in range(5000):
        format_ = bytes(generator.choices(b"%%%%-+#0 .*148vhldxfgacsp\xff", k=12))
        arguments = [
            (
                generator.choice(types),
                generator.choice((b"\xff" * 16, generator.randbytes(12), b"")),
            )
            for _ in range(generator.randrange(4))
        ]
        assert isinstance(render(format_, arguments), bytes)
