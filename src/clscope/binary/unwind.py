"""Steps from a frame to its caller's on x86-64, by the tables in .eh_frame."""

import io
import struct
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.callframe import FDE, CallFrameInfo, RegisterRule
from elftools.dwarf.structs import DWARFStructs

from clscope.binary.elf import Elf

RBP, RSP, RIP = 6, 7, 16
DWARF_NAMES = (
    *("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"),
    *(f"r{number}" for number in range(8, 16)),
    "rip",
)
"""The registers, in the order of their numbers in the x86-64 psABI."""

Registers = Mapping[int, int]
ReadWord = Callable[[int], int | None]

_GNU_ARGS_SIZE = 0x2E
# Version 1, a relative pointer to .eh_frame, a 32-bit count, and a table of 32-bit offsets.
_USUAL_HEADER = bytes([1, 0x1B, 0x03, 0x3B])


class Unwinder:
    """Decodes only the FDEs that it needs, since a vendor's library may have 100,000."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf

    @cached_property
    def _index(self) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        """The search table in .eh_frame_hdr: the section's address, and the offsets from there of
        each function and of its FDE.
        """
        section = self._elf.section(".eh_frame_hdr")
        data = self._elf.data(section) if section else b""
        if section is None or not data.startswith(_USUAL_HEADER):
            return 0, (), ()
        count = min(int.from_bytes(data[8:12], "little"), (len(data) - 12) // 8)
        table = struct.unpack_from(f"<{2 * count}i", data, 12)
        return section.address, table[::2], table[1::2]

    def caller(self, address: int, registers: Registers, read: ReadWord) -> dict[int, int] | None:
        """The caller's registers, as far as they are known. `address` is as the file has it."""
        row = self._row(address)
        if row is None or row["cfa"].expr or row["cfa"].reg not in registers:
            return None
        frame = registers[row["cfa"].reg] + row["cfa"].offset
        result = {**registers, RSP: frame}
        del result[RIP]
        for number, rule in row.items():
            if isinstance(number, int) and rule.type != RegisterRule.SAME_VALUE:
                value = read(frame + rule.arg) if rule.type == RegisterRule.OFFSET else None
                if value is None:
                    result.pop(number, None)
                else:
                    result[number] = value
        return result

    def _row(self, address: int) -> dict[Any, Any] | None:
        """The row of the call frame table that applies at `address`."""
        base, starts, entries = self._index
        position = bisect_right(starts, address - base) - 1
        if position < 0:
            return None
        offset = address - base - starts[position]
        try:
            entry = self._entry(base + entries[position])
            if offset >= entry["address_range"]:
                return None
            # pyelftools fails on this one, which says nothing about registers.
            entry.instructions = [i for i in entry.instructions if i.opcode != _GNU_ARGS_SIZE]
            wanted = entry["initial_location"] + offset
            rows: list[dict[Any, Any]] = entry.get_decoded().table
            return [row for row in rows if row["pc"] <= wanted][-1]
        except (DWARFError, ELFError, LookupError, StopIteration, ValueError):
            return None

    def _entry(self, address: int) -> Any:
        """pyelftools reads whole sections, so it is given one with only this FDE and its CIE."""
        fde = self._raw_entry(address)
        cie = self._raw_entry(address + 4 - int.from_bytes(fde[4:8], "little"))
        data = cie + fde[:4] + struct.pack("<I", len(cie) + 4) + fde[8:]
        structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
        section = CallFrameInfo(io.BytesIO(data), len(data), 0, structs, for_eh_frame=True)
        return next(entry for entry in section.get_entries() if isinstance(entry, FDE))

    def _raw_entry(self, address: int) -> bytes:
        return self._elf.read(address, 4 + int.from_bytes(self._elf.read(address, 4), "little"))


def by_frame_pointer(registers: Registers, read: ReadWord) -> dict[int, int] | None:
    """The caller's registers by the chain of saved RBPs, for generated code with no .eh_frame."""
    frame = registers.get(RBP, 0)
    saved, caller = read(frame), read(frame + 8)
    if frame < registers[RSP] or saved is None or caller is None:
        return None
    return {RBP: saved, RSP: frame + 16, RIP: caller}
