"""Which symbols are real functions, and which are only labels inside them.

A typed symbol (`.type f,@function`, which compilers always write) is a function. An untyped one is
a label if it lies inside a function of known size. Otherwise it is a function if it is global,
as in hand-written assembly with no directives, and a label of the nearest function if it is local.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass

from clscope.binary import elf as abi
from clscope.binary import relocations
from clscope.binary.elf import Elf, Symbol
from clscope.binary.ranges import RangeMap

# Mapping symbols (ARM, RISC-V) and the assembler's own labels.
_ASSEMBLER_SYMBOL = re.compile(r"\$[adtx](\.|rv|$)|\.L")
_LINKER_SYMBOL = re.compile(
    r"_{0,2}(etext|stext|executable_start|ehdr_start)$|__(start|stop)_\w+$|_GLOBAL_OFFSET_TABLE_$"
)
_BINDING_RANK = {abi.STB_GLOBAL: 0, abi.STB_WEAK: 0, abi.STB_LOCAL: 1}
_R_PPC64_RELATIVE = 22
_DESCRIPTOR_BYTES = 24


@dataclass(frozen=True)
class FunctionSymbol:
    symbol: str
    start: int
    end: int
    aliases: tuple[str, ...] = ()
    file: str = ""
    """For a static function, the file that the symbol table names."""
    is_thumb: bool = False


class FunctionTable:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._files: dict[int, str] = {}
        self._thumb: set[int] = set()
        typed: dict[int, list[Symbol]] = defaultdict(list)
        untyped: dict[int, list[Symbol]] = defaultdict(list)
        for symbol in self._code_symbols():
            table = untyped if symbol.type == abi.STT_NOTYPE else typed
            table[symbol.address].append(symbol)
        sized = RangeMap(
            (address, address + size, address)
            for address, symbols in typed.items()
            if (size := max(symbol.size for symbol in symbols))
        )
        self.labels: dict[int, list[str]] = {}
        for address, symbols in untyped.items():
            is_entry = any(symbol.binding != abi.STB_LOCAL or symbol.size for symbol in symbols)
            if address not in typed and is_entry and sized.get(address) is None:
                typed[address] = symbols
            else:
                self.labels[address] = [symbol.name for symbol in symbols]
        self.functions = self._with_extents(typed)
        self._map = RangeMap((each.start, each.end, each) for each in self.functions)

    def at(self, address: int) -> FunctionSymbol | None:
        return self._map.get(address)

    def _code_symbols(self) -> list[Symbol]:
        elf, found, file = self._elf, [], ""
        descriptors = self._descriptors()
        for symbol in elf.symbols:
            if symbol.type == abi.STT_FILE:
                file = symbol.name
            if not symbol.section or not symbol.name or _ASSEMBLER_SYMBOL.match(symbol.name):
                continue
            if symbol.type == abi.STT_NOTYPE:
                if not symbol.size and _LINKER_SYMBOL.match(symbol.name):
                    continue
            elif symbol.type not in (abi.STT_FUNC, abi.STT_GNU_IFUNC):
                continue
            elif symbol.address in descriptors:
                # Old tools give the size of the descriptor, new ones that of the code.
                size = 0 if symbol.size == _DESCRIPTOR_BYTES else symbol.size
                symbol = symbol._replace(address=descriptors[symbol.address], size=size)
            elif descriptors:
                symbol = symbol._replace(name=symbol.name.removeprefix("."))
            elif elf.machine == "EM_ARM" and symbol.address & 1:
                symbol = symbol._replace(address=symbol.address - 1)
                self._thumb.add(symbol.address)
            if elf.is_code(symbol.address):
                found.append(symbol)
                if symbol.binding == abi.STB_LOCAL:
                    self._files[symbol.address] = file
        return found

    def _descriptors(self) -> dict[int, int]:
        """The address of the code for the address of each function descriptor.

        In 64-bit PowerPC's first ABI, a function's symbol names a descriptor in .opd, not its code.
        """
        elf = self._elf
        section = elf.section(".opd") if elf.machine == "EM_PPC64" else None
        if section is None:
            return {}
        data = relocations.relocated(elf, section)
        entries = {
            section.address + offset: int.from_bytes(data[offset : offset + 8], elf.byte_order)
            for offset in range(0, len(data), 8)
        }
        if not elf.is_position_independent:
            return entries
        for table in relocations.tables(elf):
            for offset, kind, _, addend in relocations.read(elf, table):
                if kind == _R_PPC64_RELATIVE and offset in entries:
                    entries[offset] = addend or 0
        return entries

    def _with_extents(self, by_address: dict[int, list[Symbol]]) -> list[FunctionSymbol]:
        """A function of unknown size ends at the next function, or at the end of its section."""
        starts = sorted(by_address)
        functions = []
        for start in starts:
            symbols = sorted(by_address[start], key=_preference)
            section = self._elf.section_at(start)
            assert section is not None
            end = section.address + section.size
            if size := max(symbol.size for symbol in symbols):
                end = min(end, start + size)
            elif (following := bisect_right(starts, start)) < len(starts):
                end = min(end, starts[following])
            name, *aliases = dict.fromkeys(symbol.name for symbol in symbols)
            file = self._files.get(start, "")
            functions.append(
                FunctionSymbol(name, start, end, tuple(aliases), file, start in self._thumb)
            )
        return functions


def _preference(symbol: Symbol) -> tuple[int, int, int, str]:
    """Sorts the names of one function so that the one a programmer would have written is first."""
    name = symbol.name
    underscores = 0 if name.startswith("_Z") else len(name) - len(name.lstrip("_"))
    return _BINDING_RANK.get(symbol.binding, 0), underscores, len(name), name
