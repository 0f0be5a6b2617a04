"""An ELF file of any processor, class and byte order, with one flat space of addresses.

A linked file keeps its own addresses. The sections of a relocatable object all start at zero, so
we lay them out one after another, code first: offsets into its first code section stay as they are.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from clscope.binary import compression
from clscope.binary.ranges import RangeMap
from clscope.errors import ClscopeError

MAGIC = b"\x7fELF"
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_FILE, STT_GNU_IFUNC = 0, 1, 2, 4, 10
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
_SHN_LORESERVE, _SHN_XINDEX = 0xFF00, 0xFFFF
_PARSE_ERRORS = (
    ELFError,
    ConstructError,
    struct.error,
    ValueError,
    OverflowError,
    LookupError,
    OSError,
)


class BadBinary(ClscopeError):
    """A file that is not ELF, or is damaged."""


@dataclass(frozen=True)
class Section:
    index: int
    name: str
    type: str
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_ALLOC)


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    type: int
    binding: int
    section: int
    """0 for a symbol that is undefined or in no section."""


class Segment(NamedTuple):
    address: int
    offset: int
    size: int
    is_code: bool


class Elf:
    """`name` is what messages call the file; `path` is where it lies, if it is a whole file."""

    def __init__(self, stream: BinaryIO, name: str, path: Path | None = None) -> None:
        self.name = name
        self.path = path
        self._stream = stream
        self._length = stream.seek(0, io.SEEK_END)
        if self._bytes(0, min(4, self._length)) != MAGIC:
            what = "is empty" if self._length == 0 else "is not an ELF file"
            raise BadBinary(f"{name} {what}")
        try:
            self._read_headers(ELFFile(stream))
        except _PARSE_ERRORS as error:
            raise BadBinary(f"{name} is a damaged or truncated ELF file ({error})") from error

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Elf":
        return cls(io.BytesIO(data), name)

    @classmethod
    def open(cls, path: Path) -> "Elf":
        return cls(open_file(path), str(path), path)

    def __del__(self) -> None:
        self._stream.close()

    def _read_headers(self, file: ELFFile) -> None:
        self.machine = str(file["e_machine"])
        self.bits: int = file.elfclass
        self.byte_order: Literal["little", "big"] = "little" if file.little_endian else "big"
        self.endian = "<" if file.little_endian else ">"
        self.flags: int = file["e_flags"]
        self.entry: int = file["e_entry"]
        self.is_relocatable: bool = file["e_type"] == "ET_REL"
        self.is_position_independent: bool = file["e_type"] == "ET_DYN"
        self.segments = [
            Segment(each["p_vaddr"], each["p_offset"], each["p_filesz"], bool(each["p_flags"] & 1))
            for each in file.iter_segments("PT_LOAD")
        ]
        # Raw headers: pyelftools' section objects refuse whole files for one odd section.
        layout = file.structs.Elf_Shdr
        table, stride = file["e_shoff"], file["e_shentsize"]
        count = file.num_sections()
        if count and stride < layout.sizeof():
            raise ValueError("its section headers are too short")
        headers = [layout.parse(self._bytes(table + i * stride, stride)) for i in range(count)]
        names = b""
        if headers:
            strings = headers[file.get_shstrndx()]
            names = self._bytes(strings.sh_offset, strings.sh_size)
        addresses = [header.sh_addr for header in headers]
        if self.is_relocatable:
            cursor = 0
            order = sorted(
                range(count), key=lambda i: not headers[i].sh_flags & SH_FLAGS.SHF_EXECINSTR
            )
            for i in order:
                if headers[i].sh_flags & SH_FLAGS.SHF_ALLOC:
                    addresses[i] = cursor + -cursor % max(headers[i].sh_addralign, 1)
                    cursor = addresses[i] + headers[i].sh_size
        self.sections = [
            Section(
                index=i,
                name=c_string(names, header.sh_name),
                type=str(header.sh_type),
                flags=header.sh_flags,
                address=addresses[i],
                offset=header.sh_offset,
                size=header.sh_size,
                link=header.sh_link,
                info=header.sh_info,
            )
            for i, header in enumerate(headers)
        ]

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self._length:
            raise BadBinary(
                f"{self.name} is truncated: it has {self._length} bytes, "
                f"but its headers name data up to byte {offset + size}"
            )
        self._stream.seek(offset)
        return self._stream.read(size)

    def contents(self) -> bytes:
        return self._bytes(0, self._length)

    def section(self, name: str) -> Section | None:
        found = [section for section in self.sections if section.name == name]
        return min(found, key=lambda each: each.flags & SH_FLAGS.SHF_GROUP, default=None)

    def debug_section(self, name: str) -> Section | None:
        """`.debug_NAME`, which is `.zdebug_NAME` if it was compressed in GNU's older form."""
        return self.section(f".debug_{name}") or self.section(f".zdebug_{name}")

    def data(self, section: Section) -> bytes:
        """The contents of a section, decompressed."""
        if section.type == "SHT_NOBITS":
            return b""
        raw = self._bytes(section.offset, section.size)
        try:
            header = self._compression_header(section, raw)
            return compression.decompress(raw, header) if header else raw
        except compression.BadCompression as error:
            raise BadBinary(f"{section.name} of {self.name} {error}") from error

    def data_size(self, section: Section) -> int:
        """The length of `data(section)`, found without decompressing it."""
        if section.type == "SHT_NOBITS":
            return 0
        start = self._bytes(section.offset, min(section.size, compression.LONGEST_HEADER))
        try:
            header = self._compression_header(section, start)
        except compression.BadCompression as error:
            raise BadBinary(f"{section.name} of {self.name} {error}") from error
        return header.size if header else section.size

    def _compression_header(self, section: Section, raw: bytes) -> compression.Header | None:
        if section.flags & SH_FLAGS.SHF_COMPRESSED:
            return compression.elf_header(raw, self.bits, self.endian)
        return compression.gnu_header(raw) if section.name.startswith(".zdebug_") else None

    @cached_property
    def code_sections(self) -> list[Section]:
        """In address order. A file with no section headers has its executable segments here."""
        flags = SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_EXECINSTR
        sections = self.sections or [
            Section(0, "code", "SHT_PROGBITS", flags, each.address, each.offset, each.size, 0, 0)
            for each in self.segments
            if each.is_code
        ]
        code = [each for each in sections if each.is_code and each.is_loaded and each.size]
        return sorted(code, key=lambda section: section.address)

    @cached_property
    def _loaded(self) -> RangeMap[Section]:
        return RangeMap(
            (section.address, section.address + section.size, section)
            for section in self.sections or self.code_sections
            if section.is_loaded and not section.flags & SH_FLAGS.SHF_TLS
        )

    def section_at(self, address: int) -> Section | None:
        return self._loaded.get(address)

    def is_code(self, address: int) -> bool:
        section = self.section_at(address)
        return section is not None and section.is_code

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end of a section, none outside the file's contents."""
        section = self.section_at(address)
        if section is None or section.type == "SHT_NOBITS":
            return b""
        skip = address - section.address
        return self._bytes(section.offset + skip, max(min(size, section.size - skip), 0))

    @property
    def is_stripped(self) -> bool:
        return not any(section.type == "SHT_SYMTAB" for section in self.sections)

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The full symbol table, or the dynamic one if that is all there is."""
        wanted = "SHT_DYNSYM" if self.is_stripped else "SHT_SYMTAB"
        return next((self.symbols_of(each) for each in self.sections if each.type == wanted), [])

    def symbols_of(self, table: Section) -> list[Symbol]:
        if table.link >= len(self.sections):
            raise BadBinary(f"the symbol table of {self.name} is damaged")
        names = self.data(self.sections[table.link])
        extended_indexes = [
            number
            for each in self.sections
            if each.type == "SHT_SYMTAB_SHNDX" and each.link == table.index
            for (number,) in self.records(each, "I")
        ]
        symbols = []
        for index, record in enumerate(
            self.records(table, "IBBHQQ" if self.bits == 64 else "IIIBBH")
        ):
            if self.bits == 64:
                name, info, _, section, value, size = record
            else:
                name, value, size, info, _, section = record
            if section == _SHN_XINDEX and index < len(extended_indexes):
                section = extended_indexes[index]
            elif section >= _SHN_LORESERVE:
                section = 0
            if section >= len(self.sections):
                section = 0
            if self.is_relocatable:
                value += self.sections[section].address
            symbols.append(
                Symbol(c_string(names, name), value, size, info & 15, info >> 4, section)
            )
        return symbols

    def records(self, section: Section, layout: str) -> Iterator[tuple[int, ...]]:
        """A section as an array of structs. Far quicker than pyelftools on a large table."""
        record = struct.Struct(self.endian + layout)
        data = self.data(section)
        return record.iter_unpack(data[: len(data) - len(data) % record.size])


def open_file(path: Path) -> BinaryIO:
    try:
        if path.exists() and not path.is_file():
            raise BadBinary(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}")
        return path.open("rb")
    except OSError as error:
        raise BadBinary(f"cannot read {path}: {error.strerror}") from error


def c_string(data: bytes, offset: int) -> str:
    end = data.find(b"\0", offset)
    return data[offset : end if end >= 0 else len(data)].decode(errors="replace")
