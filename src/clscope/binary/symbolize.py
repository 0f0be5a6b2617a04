"""From an address in an ELF file to the function, the line and the calls inlined there."""

import os
import threading
import zlib
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from clscope.binary import names
from clscope.binary.dwarf.lookup import DebugInfo
from clscope.binary.dwarf.variables import StackFrame, StackVariable
from clscope.binary.elf import BadBinary, Elf, Symbol, c_string
from clscope.binary.functions import FunctionSymbol, FunctionTable
from clscope.files import StrPath

_SYSTEM_DEBUG_FILES = Path("/usr/lib/debug")
_STT_OBJECT = 1
LARGEST_FOR_VARIABLES = 64 << 20
"""In bytes of .debug_info, decompressed."""

T = TypeVar("T")


class SourceFrame(NamedTuple):
    """The file is empty, and the line and column are 0, where they are not known."""

    function: str
    file: str
    line: int
    column: int


class Symbolizer:
    """The symbols and debug information of one ELF file, read lazily. It is not thread-safe."""

    def __init__(self, elf: Elf) -> None:
        self.elf = elf

    @cached_property
    def _debug_file(self) -> Elf:
        if self.elf.debug_section("info"):
            return self.elf
        return _separate_debug_file(self.elf) or self.elf

    @cached_property
    def debug(self) -> DebugInfo:
        return DebugInfo(self._debug_file)

    @cached_property
    def symbol_file(self) -> Elf:
        """The file with the fullest symbol table: this one, or its separate debug file."""
        if self.elf.is_stripped and not self._debug_file.is_stripped:
            return self._debug_file
        return self.elf

    @cached_property
    def functions(self) -> FunctionTable:
        return FunctionTable(self.symbol_file)

    @cached_property
    def objects(self) -> list[Symbol]:
        return [each for each in self.elf.symbols if each.type == _STT_OBJECT and each.section]

    def name_of(self, function: FunctionSymbol) -> str:
        if names.may_be_fortran(function.symbol):
            file = function.file or self.debug.unit_name_at(function.start)
            return names.in_file(function.symbol, file)
        return names.readable(function.symbol)

    def functions_called(self, name: str) -> list[FunctionSymbol]:
        """By symbol or readable name; failing that, by name without parameters or namespace."""
        everything = self.functions.functions
        exact = [each for each in everything if name == each.symbol or name in each.aliases]
        if exact:
            return exact
        readable = [(each, self.name_of(each)) for each in everything]
        return [each for each, full in readable if full == name] or [
            each for each, full in readable if names.is_short_for(name, full)
        ]

    def frames_at(self, address: int) -> list[SourceFrame]:
        """Innermost first: each later frame is the place of a call that was inlined."""
        frames = []
        locations = self.debug.locations_at(address)
        for location in locations:
            origin = location.function
            name = names.readable(origin.linkage_name)
            if name == origin.linkage_name:
                name = origin.name or name
            if not name and location is locations[-1] and (function := self.functions.at(address)):
                name = self.name_of(function)
            frames.append(SourceFrame(name, location.file, location.line, location.column))
        if not frames and (function := self.functions.at(address)):
            frames.append(SourceFrame(self.name_of(function), "", 0, 0))
        return frames


def _separate_debug_file(elf: Elf) -> Elf | None:
    """Looks where gdb does: by build id, then by the name and checksum in .gnu_debuglink."""
    try:
        if note := elf.section(".note.gnu.build-id"):
            build = elf.data(note)[16:].hex()  # after the note's header and its name, GNU
            path = _SYSTEM_DEBUG_FILES / ".build-id" / build[:2] / f"{build[2:]}.debug"
            if path.is_file():
                return Elf.open(path)
        if elf.path and (link := elf.section(".gnu_debuglink")):
            data, folder = elf.data(link), elf.path.resolve().parent
            checksum = int.from_bytes(data[-4:], elf.byte_order)
            for place in (folder, folder / ".debug", _SYSTEM_DEBUG_FILES / folder.relative_to("/")):
                path = place / c_string(data, 0)
                if path.is_file() and zlib.crc32(path.read_bytes()) == checksum:
                    return Elf.open(path)
    except (OSError, BadBinary):
        pass
    return None


_lock = threading.Lock()


@lru_cache(maxsize=32)
def _symbolizer(path: str, version: tuple[int, int, int]) -> Symbolizer:
    """`version` is only part of the cache's key, so that a file that was rebuilt is read again."""
    return Symbolizer(Elf.open(Path(path)))


def _ask(path: StrPath, question: Callable[[Symbolizer], list[T]]) -> list[T]:
    """Empty if the file cannot be read. Safe from any thread."""
    try:
        status = os.stat(path)
        with _lock:
            version = (status.st_ino, status.st_size, status.st_mtime_ns)
            return question(_symbolizer(os.fspath(path), version))
    except (OSError, BadBinary):
        return []


def frames_at(path: StrPath, file_address: int) -> list[SourceFrame]:
    """Empty if nothing is known.

    `file_address` is an address as the file has it: the run-time one less the load bias. For a
    return address, pass one less, or the answer may be the line after the call.
    """
    return _ask(path, lambda symbols: symbols.frames_at(file_address))


def variables_at(path: StrPath, file_address: int, frame: StackFrame) -> list[StackVariable]:
    """Empty unless the file itself has debug information, of a size that is quick to read."""

    def question(symbols: Symbolizer) -> list[StackVariable]:
        section = symbols.elf.debug_section("info")
        is_small = section and symbols.elf.data_size(section) <= LARGEST_FOR_VARIABLES
        return symbols.debug.variables_at(file_address, frame) if is_small else []

    return _ask(path, question)


def objects_at(path: StrPath, file_address: int) -> list[Symbol]:
    """The static variables that hold an address."""
    return _ask(
        path,
        lambda symbols: [
            each for each in symbols.objects if 0 <= file_address - each.address < each.size
        ],
    )
