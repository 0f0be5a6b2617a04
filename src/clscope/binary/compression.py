"""Compressed ELF sections, as `-gz` and `--compress-debug-sections` make them.

A section with the flag SHF_COMPRESSED starts with an Elf32_Chdr or Elf64_Chdr, which gives the
algorithm and the size when decompressed. GNU's older form is a section named `.zdebug_*`, which
starts with "ZLIB" and that size.
"""

import io
import struct
import sys
import zlib
from typing import NamedTuple

MAX_BYTES = 4 << 30
"""The most that a section may decompress to. It is as far as 32-bit DWARF can refer."""
LONGEST_HEADER = 24

_ELFCOMPRESS_ZLIB, _ELFCOMPRESS_ZSTD = 1, 2


class BadCompression(Exception):
    """Its message completes a sentence that starts with the name of the section."""


class Header(NamedTuple):
    algorithm: int
    size: int
    """Of the contents, once decompressed."""
    length: int
    """Of the header itself."""


def elf_header(raw: bytes, bits: int, endian: str) -> Header:
    layout = struct.Struct(endian + ("I4xQ8x" if bits == 64 else "II4x"))
    if len(raw) < layout.size:
        raise BadCompression("is damaged (it is shorter than a compression header)")
    algorithm, size = layout.unpack_from(raw)
    return Header(algorithm, size, layout.size)


def gnu_header(raw: bytes) -> Header:
    if len(raw) < 12 or not raw.startswith(b"ZLIB"):
        raise BadCompression("is damaged (it has no compression header)")
    return Header(_ELFCOMPRESS_ZLIB, int.from_bytes(raw[4:12], "big"), 12)


def decompress(raw: bytes, header: Header) -> bytes:
    """`raw` is the whole section. No more is decompressed than its header declares, and a byte."""
    expand = {_ELFCOMPRESS_ZLIB: _zlib, _ELFCOMPRESS_ZSTD: _zstd}.get(header.algorithm)
    if expand is None:
        raise BadCompression(f"is compressed with algorithm {header.algorithm}, not zlib or zstd")
    if header.size > MAX_BYTES:
        raise BadCompression(
            f"would decompress to {header.size:,} bytes, over the limit of {MAX_BYTES >> 30} GiB"
        )
    try:
        data = expand(raw[header.length :], header.size + 1)
    except MemoryError:
        raise BadCompression(f"needs {header.size:,} bytes of memory to decompress") from None
    if len(data) != header.size:
        raise BadCompression(
            f"is damaged (it does not decompress to the {header.size:,} bytes that it declares)"
        )
    return data


def _zlib(packed: bytes, most: int) -> bytes:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(packed, most)
    except zlib.error as error:
        raise BadCompression(f"is damaged ({error})") from error
    if len(data) < most and not stream.eof:
        raise BadCompression("is damaged (its compressed data is cut short)")
    return data


def _zstd(packed: bytes, most: int) -> bytes:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # Read as a file, since a linker that compresses in parallel writes several frames.
    try:
        with zstd.ZstdFile(io.BytesIO(packed)) as stream:
            return stream.read(most)
    except EOFError as error:
        raise BadCompression("is damaged (its compressed data is cut short)") from error
    except zstd.ZstdError as error:
        raise BadCompression(f"is damaged ({error})") from error
