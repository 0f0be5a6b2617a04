"""The program that was profiled: which row of the profile each address belongs to."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clscope.binary.disassemble import Disassembler
from clscope.binary.elf import STB_WEAK, Elf, c_string, open_file
from clscope.binary.functions import FunctionSymbol
from clscope.binary.symbolize import Symbolizer
from clscope.errors import ClscopeError
from clscope.tools.gmon.reader import COOKIE, Addresses

_MCOUNT_NAMES = r"_{0,3}(mcount(_internal)?|gnu_mcount_nc|fentry__)|\._?mcount"
_PROFILING = re.compile(
    rf"{_MCOUNT_NAMES}|__(profil(_counter)?|profile_frequency|write_profiling|gmon_start__)"
    r"|_{0,2}(monstartup|moncontrol)|_mcleanup|write_gmon|profil_count(er)?"
)
_BUILT_FOR_PROFILING = re.compile(rf"({_MCOUNT_NAMES}|_{{0,2}}monstartup|_mcleanup)(@|$)")
_MCOUNT = re.compile(_MCOUNT_NAMES)
_OPENMP_FORK = re.compile(r"GOMP_(parallel|teams)\w*|__kmpc_fork_(call|teams)\w*")
_THREAD_START = re.compile(
    r"pthread_create|thrd_create"
    r"|_ZNSt6thread15_M_start_thread\w+"  # libstdc++'s std::thread and std::async
    r"|_ZN3tbb\w+|_ZN5boost6thread\d+start_thread\w+|_ZN7QThread(5start|Pool)\w+|g_thread_new"
)
_DT_NEEDED = 1
_LONGEST_ROUNDING = 16
"""glibc rounds the address of a call down to its slot in a hash table: by up to four words."""
SHARED = -2
"""In place of a row, for a histogram bin that spans several functions."""


class ProfiledProgram:
    """A program whose addresses are mapped to rows, which index the arrays of samples.

    Each function has a row. Then come `overhead`, for mcount and the rest of the profiling runtime,
    and `outside`, for addresses in no function.
    """

    def __init__(self, path: Path, cpu: str | None = None, objdump: str | None = None) -> None:
        with open_file(path) as stream:
            if stream.read(4) == COOKIE:
                raise ClscopeError(
                    f"{path} is a gmon file, not a program", "write: clscope gmon PROGRAM GMON"
                )
        self.path = path
        self.elf = Elf.open(path)
        if self.elf.is_relocatable or not self.elf.code_sections:
            raise ClscopeError(f"{path} is not a linked program", "name the program that was run")
        self.symbols = Symbolizer(self.elf)
        self.disassembler = Disassembler(self.symbols, cpu, objdump)
        self.functions = self.symbols.functions.functions
        self.overhead = len(self.functions)
        self.outside = self.overhead + 1
        self._rows = {
            function.start: self.overhead if _is_overhead(function) else row
            for row, function in enumerate(self.functions)
        }
        edges = sorted({0, *(edge for each in self.functions for edge in (each.start, each.end))})
        self._edges = np.array(edges, np.uint64)
        self._edge_rows = np.array([self.row_at(edge) for edge in edges], np.int32)
        # A piece runs from an edge to the next, inside one function.
        self._pieces = np.flatnonzero(self._edge_rows != self.outside)
        self._pieces_before = np.searchsorted(self._pieces, np.arange(len(edges) + 1))

    def row_at(self, address: int) -> int:
        function = self.symbols.functions.at(address)
        return self.outside if function is None else self._rows[function.start]

    def rows_at(self, addresses: Addresses) -> NDArray[np.int32]:
        return self._edge_rows[np.searchsorted(self._edges, addresses, side="right") - 1]

    def rows_of_bins(self, starts: Addresses, ends: Addresses) -> NDArray[np.int32]:
        """The row of the function that has code in each bin, or `SHARED` if several have."""
        first = np.searchsorted(self._edges, starts, side="right") - 1
        last = np.maximum(np.searchsorted(self._edges, ends), first + 1)
        before = self._pieces_before[first]
        count = self._pieces_before[last] - before
        rows = np.where(count > 1, SHARED, self.outside).astype(np.int32)
        rows[count == 1] = self._edge_rows[self._pieces[before[count == 1]]]
        return rows

    def functions_between(self, start: int, end: int) -> list[FunctionSymbol]:
        """Those with code in a range of addresses."""
        first, last = np.searchsorted(self._edges, np.array([start, end], np.uint64))
        found = map(self.symbols.functions.at, [start, *self._edges[first:last].tolist()])
        return [function for function in dict.fromkeys(found) if function]

    def caller_rows(self, sites: Addresses, callees: NDArray[np.int32]) -> NDArray[np.int32]:
        """The row of each arc's caller.

        `sites` are return addresses, which glibc may have rounded down into the function before.
        Near the edge of a function, the code is searched for the call to decide.
        """
        rounding = _LONGEST_ROUNDING * self.elf.bits // 64
        rows = self.rows_at(sites)
        later = self.rows_at(sites + np.uint64(rounding - 2))
        earlier = self.rows_at(np.maximum(sites, np.uint64(1)) - np.uint64(1))
        for index in np.flatnonzero((later != earlier) | (rows != earlier)).tolist():
            site = int(sites[index])
            window = range(site, site + (rounding if site % 4 == 0 else 1))
            if self._calls(int(later[index]), window, int(callees[index])):
                rows[index] = later[index]
            elif rows[index] != earlier[index] and self._calls(
                int(earlier[index]), range(site, site + 1), int(callees[index])
            ):
                rows[index] = earlier[index]  # it ends with a call that never returns
            elif rows[index] == self.outside:
                rows[index] = later[index] if later[index] != self.outside else earlier[index]
        return rows

    def _calls(self, row: int, returns: range, callee: int) -> bool:
        """Whether function `row` has a call of `callee` whose return address is in `returns`."""
        if row >= self.overhead or callee >= self.overhead:
            return False
        function = self.functions[row]
        return any(
            each.is_call and each.end in returns and self.row_at(each.target or 0) == callee
            for each in self.disassembler.decode(function.start, min(returns.stop, function.end))
        )

    def is_plausible_callee(self, address: int) -> bool:
        """Whether mcount may record this address as a callee: it is just after a call.

        `gprof -s` and some C libraries write the start of the function instead.
        """
        function = self.symbols.functions.at(address)
        if function is None or not self.disassembler.is_supported:
            return self.elf.is_code(address) and (function is not None or self.is_stripped)
        return address == function.start or any(
            each.is_call and address in (each.end, each.end + 1)
            for each in self.disassembler.decode(function.start, min(address + 16, function.end))
        )

    @property
    def is_stripped(self) -> bool:
        return self.symbols.symbol_file.is_stripped

    @cached_property
    def is_built_for_profiling(self) -> bool | None:
        """None if there are no symbols to tell by."""
        symbols = self.symbols.symbol_file.symbols
        return any(_BUILT_FOR_PROFILING.match(each.name) for each in symbols) if symbols else None

    @cached_property
    def _linked_names(self) -> set[str]:
        """The functions that the program defines or needs, without their versions."""
        return {
            each.name.partition("@")[0]
            for each in self.symbols.symbol_file.symbols
            if each.section or each.binding != STB_WEAK
        }

    @property
    def calls_mcount(self) -> bool:
        """Whether some source was compiled with -pg. Linking with it does not bring in mcount."""
        return any(map(_MCOUNT.fullmatch, self._linked_names))

    @property
    def uses_openmp(self) -> bool:
        return any(map(_OPENMP_FORK.fullmatch, self._linked_names))

    @property
    def starts_threads(self) -> bool:
        """Whether it is linked to a function that starts them. A gmon file does not say."""
        return self.uses_openmp or any(map(_THREAD_START.fullmatch, self._linked_names))

    @property
    def loads_libraries(self) -> bool:
        return not self._linked_names.isdisjoint(("dlopen", "dlmopen"))

    @property
    def is_shared_library(self) -> bool:
        """A position-independent program has the same ELF type, but has an entry point, _start."""
        elf = self.elf
        has_start = "_start" in self._linked_names
        return elf.is_position_independent and not (
            elf.section(".interp") or has_start or (self.is_stripped and elf.entry)
        )

    @cached_property
    def image(self) -> range:
        """From the lowest address that is loaded to the end of the code."""
        code = self.elf.code_sections
        low = min([code[0].address, *(each.address for each in self.elf.segments)])
        return range(low, max(each.address + each.size for each in code))

    @cached_property
    def code_ends(self) -> list[int]:
        """Where a histogram of the whole program may end: at `etext`, or with a section."""
        symbols = self.symbols.symbol_file.symbols
        marks = [each.address for each in symbols if each.name in ("etext", "_etext", "__etext")]
        return marks + [each.address + each.size for each in self.elf.code_sections]

    @cached_property
    def libraries(self) -> list[str]:
        elf = self.elf
        section = elf.section(".dynamic")
        if section is None or section.link >= len(elf.sections):
            return []
        names = elf.data(elf.sections[section.link])
        entries = elf.records(section, "QQ" if elf.bits == 64 else "II")
        return [c_string(names, value) for tag, value in entries if tag == _DT_NEEDED]


def _is_overhead(function: FunctionSymbol) -> bool:
    return any(_PROFILING.fullmatch(name) for name in (function.symbol, *function.aliases))
