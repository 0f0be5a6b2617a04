"""Compressed debug sections, whole and damaged."""

import struct
import sys
import tracemalloc
import zlib

import pytest
from support import clscope, needs
from support.binaries import GMON, cross_compile, run

from clscope.binary import compression
from clscope.binary.elf import Elf
from clscope.binary.symbolize import Symbolizer

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

APP = GMON / "cxx-cycle/pie/app"
TEXT = b"".join(b"line %d\n" % number for number in range(2000))
ALGORITHMS = pytest.mark.parametrize(
    ("algorithm", "compress"), [(1, zlib.compress), (2, zstd.compress)], ids=["zlib", "zstd"]
)


def compressed(source, output, style="zstd"):
    run(needs("objcopy", "binutils"), f"--compress-debug-sections={style}", source, output)
    return output


def decompress(algorithm, size, packed):
    raw = struct.pack("<IIQQ", algorithm, 0, size, 1) + packed
    return compression.decompress(raw, compression.elf_header(raw, 64, "<"))


def assert_same_debug_information(original, packed):
    plain, small = Elf.open(original), Elf.open(packed)
    before, after = plain.debug_section("info"), small.debug_section("info")
    assert after.size < before.size == small.data_size(after)
    assert small.data(after) == plain.data(before)
    code = [
        at for each in plain.code_sections for at in range(each.address, each.address + each.size)
    ]
    expected = list(map(Symbolizer(plain).frames_at, code))
    assert list(map(Symbolizer(small).frames_at, code)) == expected
    assert any(frame.line for frames in expected for frame in frames)


@pytest.mark.parametrize("style", ["zstd", "zlib-gabi", "zlib-gnu"])
def test_what_objcopy_compresses_reads_as_before(tmp_path, style):
    assert_same_debug_information(APP, compressed(APP, tmp_path / "app", style))


def test_a_32_bit_big_endian_object_is_decompressed_and_then_relocated(tmp_path):
    functions = (f"int times{n}(int x)\n{{ return x * {n}; }}\n" for n in range(40))
    (tmp_path / "many.c").write_text("".join(functions))
    code = cross_compile("powerpc-linux-gnu", tmp_path / "many.c", "-g")
    assert_same_debug_information(code, compressed(code, tmp_path / "small.o"))


def test_gmon_has_lines_from_a_compressed_separate_debug_file(tmp_path):
    debug = compressed(APP, tmp_path / "app.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", APP, tmp_path / "app")
    done = clscope("gmon", tmp_path / "app", APP.with_name("gmon.out"), "--lines")
    assert "mix.h:7" in done.stdout


def test_a_section_may_be_several_zstd_frames():
    assert decompress(2, len(TEXT), zstd.compress(TEXT[:999]) + zstd.compress(TEXT[999:])) == TEXT


@ALGORITHMS
def test_damage_is_explained(algorithm, compress):
    packed = compress(TEXT)
    for size, data, message in (
        (len(TEXT), packed[:-2], "cut short"),
        (len(TEXT), b"not compressed at all", "is damaged"),
        (len(TEXT), b"", "is damaged"),
        (len(TEXT) + 1, packed, "bytes that it declares"),
        (len(TEXT) - 1, packed, "bytes that it declares"),
        (1 << 60, packed, "limit of 4 GiB"),
    ):
        with pytest.raises(compression.BadCompression, match=message):
            decompress(algorithm, size, data)


@ALGORITHMS
def test_no_more_is_decompressed_than_is_declared(algorithm, compress):
    packed = compress(bytes(16 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(compression.BadCompression, match="declares"):
            decompress(algorithm, 100, packed)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()


def test_a_bad_header_is_explained():
    with pytest.raises(compression.BadCompression, match="algorithm 9"):
        decompress(9, 1, b"")
    with pytest.raises(compression.BadCompression, match="shorter than"):
        compression.elf_header(b"\2\0\0\0", 64, "<")
    with pytest.raises(compression.BadCompression, match="no compression header"):
        compression.gnu_header(TEXT)


def test_where_names_a_damaged_section_and_still_gives_the_function(tmp_path):
    app = compressed(APP, tmp_path / "app")
    data, start = bytearray(app.read_bytes()), Elf.open(app).section(".debug_info").offset
    data[start + 24 : start + 28] = b"oops"
    app.write_bytes(data)
    done = clscope("where", app, "0x12ca")
    assert "in demo::cloned" in done.stdout
    assert f".debug_info of {app} is damaged" in done.stdout
    assert done.stderr == ""
