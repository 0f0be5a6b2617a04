"""The line table of one unit (DWARF 5, section 6.2)."""

import posixpath
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

from clscope.binary.dwarf import forms
from clscope.binary.dwarf.forms import Encoding, sleb, uleb
from clscope.binary.dwarf.units import COMP_DIR, Attributes, CompilationUnit
from clscope.binary.elf import c_string
from clscope.binary.ranges import RangeMap

# The codes of DW_LNS_*, DW_LNE_* and DW_LNCT_*.
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = 1, 2, 3, 4, 5
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_PATH, _DIRECTORY_INDEX = 1, 2

LineRow = tuple[int, int, int]
"""File number, line and column."""
_Sequence = tuple[list[int], list[LineRow]]


class LineTable:
    """Maps an address to a file, line and column.

    Sequences whose first address fails `is_code` are dropped: they describe code that the linker
    discarded, which it moves to address 0 or -1.
    """

    def __init__(self, unit: CompilationUnit, offset: int, is_code: Callable[[int], bool]) -> None:
        self._unit = unit
        self._data = data = unit.sections("line")
        encoding, position, end = forms.initial_length(data, offset, unit.encoding.order)
        version, position = encoding.number(data, position, 2)
        self._encoding: Encoding = replace(
            encoding, version=version, address_size=unit.encoding.address_size
        )
        if version >= 5:
            position += 2  # address_size and segment_selector_size
        length, position = encoding.number(data, position, encoding.offset_size)
        program = position + length
        self._instruction_size = data[position]
        # Past minimum_instruction_length, maximum_operations_per_instruction (from version 4)
        # and default_is_stmt.
        position += 3 if version >= 4 else 2
        self._line_base = (data[position] ^ 0x80) - 0x80  # a signed byte
        self._line_range, self._opcode_base = data[position + 1], data[position + 2]
        # Taken from one byte early, so that an opcode, which counts from 1, is its index.
        self._operand_counts = data[position + 2 : position + 2 + self._opcode_base]
        position += 2 + self._opcode_base
        directory = unit.string(unit.root.get(COMP_DIR))
        paths = self._paths(position) if version >= 5 else self._paths_before_v5(position)
        self._files = [
            path and posixpath.normpath(posixpath.join(directory, path)) for path in paths
        ]
        self._sequences = RangeMap(
            entry for entry in self._run_program(program, end) if is_code(entry[0])
        )

    def file(self, number: int) -> str:
        return self._files[number] if 0 <= number < len(self._files) else ""

    def row_at(self, address: int) -> LineRow | None:
        sequence = self._sequences.get(address)
        if sequence is None:
            return None
        addresses, rows = sequence
        return rows[bisect_right(addresses, address) - 1]

    def _paths_before_v5(self, position: int) -> list[str]:
        data, directories, paths = self._data, [""], [""]
        while data[position]:
            directories.append(c_string(data, position))
            position = data.index(0, position) + 1
        position += 1
        while data[position]:
            name = c_string(data, position)
            directory, position = uleb(data, data.index(0, position) + 1)
            position = uleb(data, uleb(data, position)[1])[1]  # past the file's time and size
            paths.append(posixpath.join(directories[directory], name))
        return paths

    def _paths(self, position: int) -> list[str]:
        entries, position = self._entries(position)
        directories = [self._unit.string(entry.get(_PATH), "line") for entry in entries]
        if directories and directories[0] == self._unit.string(self._unit.root.get(COMP_DIR)):
            directories[0] = ""  # or a relative one would be put in front of itself
        return [
            posixpath.join(
                directories[entry.get(_DIRECTORY_INDEX, (0, 0))[1]],
                self._unit.string(entry.get(_PATH), "line"),
            )
            for entry in self._entries(position)[0]
        ]

    def _entries(self, position: int) -> tuple[list[Attributes], int]:
        """Version 5's table of directories or of files, and the position after it."""
        data, layout = self._data, []
        count, position = data[position], position + 1
        for _ in range(count):
            content, position = uleb(data, position)
            form, position = uleb(data, position)
            layout.append((content, form))
        count, position = uleb(data, position)
        if count > len(data):
            raise ValueError("a line table has more files than bytes")
        entries: list[Attributes] = []
        for _ in range(count):
            entries.append({})
            for content, form in layout:
                value, position = self._encoding.value(data, position, form)
                entries[-1][content] = (form, value)
        return entries, position

    def _run_program(self, position: int, end: int) -> list[tuple[int, int, _Sequence]]:
        """Runs the line number program. Returns each sequence after its start and end address."""
        data, step, first_special = self._data, self._instruction_size, self._opcode_base
        line_base, line_range = self._line_base, self._line_range
        sequences = []
        addresses: list[int] = []
        rows: list[LineRow] = []
        address, file, line, column = 0, 1, 1, 0
        while position < end:
            opcode = data[position]
            position += 1
            if opcode >= first_special:
                advance, change = divmod(opcode - first_special, line_range)
                address += advance * step
                line += line_base + change
                addresses.append(address)
                rows.append((file, line, column))
            elif opcode == _SET_COLUMN:
                column, position = uleb(data, position)
            elif opcode == _COPY:
                addresses.append(address)
                rows.append((file, line, column))
            elif opcode == _ADVANCE_LINE:
                change, position = sleb(data, position)
                line += change
            elif opcode == _ADVANCE_PC:
                advance, position = uleb(data, position)
                address += advance * step
            elif opcode == _SET_FILE:
                file, position = uleb(data, position)
            elif opcode == _CONST_ADD_PC:
                address += (255 - first_special) // line_range * step
            elif opcode == _FIXED_ADVANCE_PC:
                advance, position = self._encoding.number(data, position, 2)
                address += advance
            elif opcode == 0:
                length, position = uleb(data, position)
                if length and data[position] == _SET_ADDRESS:
                    address = self._encoding.number(data, position + 1, length - 1)[0]
                elif length and data[position] == _END_SEQUENCE:
                    if addresses:
                        sequences.append((addresses[0], address, (addresses, rows)))
                    addresses, rows = [], []
                    address, file, line, column = 0, 1, 1, 0
                position += length
            else:
                for _ in range(self._operand_counts[opcode]):
                    position = uleb(data, position)[1]
        return sequences
