"""Relocations: applied to the debug sections of an object, and read for the names they call."""

from collections.abc import Iterator
from typing import NamedTuple

from clscope.binary.elf import Elf, Section, Symbol

# For each processor, the relocation types that store symbol + addend, with their widths in bytes.
_ABSOLUTE = {
    "EM_X86_64": {1: 8, 10: 4, 11: 4},
    "EM_386": {1: 4},
    "EM_AARCH64": {257: 8, 258: 4},
    "EM_ARM": {2: 4},
    "EM_PPC": {1: 4, 24: 4},
    "EM_PPC64": {1: 4, 24: 4, 38: 8, 43: 8},
    "EM_RISCV": {1: 4, 2: 8, 54: 1, 55: 2, 56: 4},
    "EM_S390": {4: 4, 22: 8},
    "EM_MIPS": {2: 4, 18: 8},
    "EM_SPARC": {3: 4, 23: 4},
    "EM_SPARCV9": {3: 4, 23: 4, 32: 8, 54: 8},
    "EM_LOONGARCH": {1: 4, 2: 8},
    "EM_AMDGPU": {3: 8, 6: 4},
}
# Where the linker may shorten code, a length is a pair of relocations: one adds the address of its
# end, and one subtracts that of its start. These are R_RISCV_ADD8 to SUB64 and R_LARCH_ADD8 to
# SUB64, each with its width in bytes and its sign.
_DIFFERENCES = {
    "EM_RISCV": {33 + i: (1 << i % 4, 1 if i < 4 else -1) for i in range(8)},
    "EM_LOONGARCH": {47 + i: ((1, 2, 3, 4, 8)[i % 5], 1 if i < 5 else -1) for i in range(10)},
}
_X86_64_WIDE = (24, 25, 27, 28, 29, 30, 31)
"""PC64 and the 64-bit offsets into the GOT and PLT, which the large code model uses."""
_R_RISCV_SET_ULEB128, _R_RISCV_SUB_ULEB128 = 60, 61


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: Symbol
    addend: int | None
    """None for SHT_REL, whose addend is in the bytes that are relocated."""


def read(elf: Elf, table: Section) -> Iterator[Relocation]:
    """The entries of one SHT_REL or SHT_RELA section."""
    if not 0 < table.link < len(elf.sections):
        return
    linked = elf.sections[table.link]
    symbols = elf.symbols if linked.type == "SHT_SYMTAB" else elf.symbols_of(linked)
    layout, shift = ("QQq", 32) if elf.bits == 64 else ("IIi", 8)
    explicit = table.type == "SHT_RELA"
    for record in elf.records(table, layout if explicit else layout[:2]):
        index, kind = divmod(record[1], 1 << shift)
        if elf.machine == "EM_MIPS" and elf.bits == 64:
            # Its r_info is a 32-bit symbol and then four bytes, whatever the byte order.
            raw = record[1].to_bytes(8, elf.byte_order)
            index, kind = int.from_bytes(raw[:4], elf.byte_order), raw[7]
        if index < len(symbols):
            yield Relocation(record[0], kind, symbols[index], record[2] if explicit else None)


def width(elf: Elf, kind: int) -> int:
    """How many bytes of code a relocation may change."""
    if elf.machine == "EM_X86_64" and kind in _X86_64_WIDE:
        return 8
    return _ABSOLUTE.get(elf.machine, {}).get(kind, 4)


def tables(elf: Elf) -> list[Section]:
    return [section for section in elf.sections if section.type in ("SHT_REL", "SHT_RELA")]


def of_section(elf: Elf, section: Section) -> Iterator[Relocation]:
    for table in tables(elf):
        if table.info == section.index:
            yield from read(elf, table)


def relocated(elf: Elf, section: Section) -> bytes:
    """The contents of a data section as a linker would leave them."""
    if not elf.is_relocatable:
        return elf.data(section)
    data = bytearray(elf.data(section))
    absolute = _ABSOLUTE.get(elf.machine, {})
    differences = _DIFFERENCES.get(elf.machine, {})
    minuend = 0
    for offset, kind, symbol, addend in of_section(elf, section):
        value = symbol.address + (addend or 0)
        if elf.machine == "EM_RISCV" and kind == _R_RISCV_SET_ULEB128:
            minuend = value
        elif elf.machine == "EM_RISCV" and kind == _R_RISCV_SUB_ULEB128:
            _overwrite_uleb128(data, offset, minuend - value)
        elif kind in absolute or kind in differences:
            width, sign = differences.get(kind) or (absolute[kind], 1)
            if kind in differences or addend is None:
                value = int.from_bytes(data[offset : offset + width], elf.byte_order) + sign * value
            data[offset : offset + width] = (value % (1 << 8 * width)).to_bytes(
                width, elf.byte_order
            )
    return bytes(data)


def _overwrite_uleb128(data: bytearray, offset: int, value: int) -> None:
    """Replaces the ULEB128 at `offset`, and keeps its length."""
    for position in range(offset, len(data)):
        more = data[position] & 0x80
        data[position] = more | value & 0x7F
        value >>= 7
        if not more:
            break
