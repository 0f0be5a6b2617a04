"""The code that PoCL runs, and its lines.

PoCL compiles a kernel for each work-group size, into CACHE/../KERNEL/SIZE/KERNEL.so, and calls
`_pocl_kernel_KERNEL_workgroup` in it. In PoCL 3.1 every instruction of that function has its line
in the IR, but the function has no DISubprogram, so LLVM writes no line table for it. We give it
the kernel's, and have PoCL's own LLVM generate the code again. The new table is used only if the
new code is the same, byte for byte.
"""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from clscope.binary.elf import Elf
from clscope.binary.functions import Function
from clscope.binary.symbolize import SourceFrame, Symbolizer
from clscope.errors import ClscopeError
from clscope.runtimes.asking import ask
from clscope.runtimes.vendors import SourceString, VendorCode
from clscope.toolchain.tools import scratch_folder

FAMILY = "pocl"
GENERAL_FORM = "0-0-0"

_PREFIX, _SUFFIX = "_pocl_kernel_", "_workgroup"
_SMALL_GRID = 65535
_FINAL_IR = "parallel.bc"


def variables(cache: Path) -> dict[str, str]:
    """Have PoCL compile afresh, and leave its intermediate files in `cache`."""
    return {"POCL_CACHE_DIR": os.fspath(cache), "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES": "1"}


def form_for(local_size: Sequence[int], global_size: Sequence[int]) -> str:
    """PoCL's name for the form that runs such a launch, if it has no global offset."""
    is_small = max(global_size) < _SMALL_GRID
    return "-".join([*map(str, local_size), "goffs0", *["smallgrid"] * is_small])


class PoclCode(VendorCode):
    """`library` is a kernel's, in PoCL's cache; `runtime` is PoCL's own."""

    def __init__(
        self, library: Path, runtime: str, paths: Sequence[str], folders: Sequence[Path]
    ) -> None:
        super().__init__(Elf.from_bytes(library.read_bytes(), library.name), (), folders)
        self._library, self._runtime, self._paths = library, runtime, paths
        self._copies: dict[str, Sequence[SourceString]] = {}
        self.kernel = library.parent.parent.name
        self.final_ir = library.with_name(_FINAL_IR)

    @cached_property
    def entry(self) -> Function | None:
        return _entry_of(self.symbols, self.kernel)

    @cached_property
    def own_functions(self) -> list[Function]:
        """All but the two other forms of the entry, which a CPU device never calls."""
        unused = (_PREFIX + self.kernel, f"{_PREFIX}{self.kernel}{_SUFFIX}_fast")
        return [each for each in self.symbols.functions.functions if each.symbol not in unused]

    def kernel_at(self, address: int) -> str:
        return self.kernel

    def _frames_at(self, address: int) -> list[SourceFrame]:
        frames, entry = self.symbols.frames_at(address), self.entry
        lacks_line = not any(frame.line for frame in frames)
        if lacks_line and entry and entry.start <= address < entry.end and self._again:
            symbols, start = self._again
            frames = symbols.frames_at(start + address - entry.start)
        return [
            frame._replace(function=self.kernel) if frame.function.startswith(_PREFIX) else frame
            for frame in frames
        ]

    def _strings_for(self, frame: SourceFrame) -> Sequence[SourceString]:
        if frame.file not in self._copies:
            copy = Path(frame.file)
            is_copy = copy.name.startswith("tempfile_") and copy.is_file()
            copies = [copy] if is_copy else self._library.parents[4].glob("tempfile_*.cl")
            self._copies[frame.file] = [SourceString(c.read_bytes(), self._paths) for c in copies]
        return self._copies[frame.file]

    @cached_property
    def _again(self) -> tuple[Symbolizer, int] | None:
        """The code generated again, and where the entry starts in it."""
        unlinked = self._library.with_name(f"{self._library.name}.o")
        if not (self.symbols.debug.is_present and self.final_ir.exists() and unlinked.exists()):
            return None
        request = {
            "library": self._runtime,
            "bitcode": os.fspath(self.final_ir),
            "donor": _PREFIX + self.kernel,
            "receiver": _PREFIX + self.kernel + _SUFFIX,
        }
        try:
            with scratch_folder() as folder:
                again = Symbolizer(
                    Elf.from_bytes(Path(ask("regenerate", request, folder)).read_bytes(), "again")
                )
        except ClscopeError as error:
            self.notes.append(f"PoCL's lines could not be recovered: {error.message}")
            return None
        first = Symbolizer(Elf.from_bytes(unlinked.read_bytes(), unlinked.name))
        entry = _entry_of(again, self.kernel)
        if entry is None or _code(again, self.kernel) != _code(first, self.kernel):
            self.notes.append("PoCL's lines could not be recovered: its code came out differently")
            return None
        return again, entry.start


def _entry_of(symbols: Symbolizer, kernel: str) -> Function | None:
    return next(iter(symbols.functions_called(_PREFIX + kernel + _SUFFIX)), None)


def _code(symbols: Symbolizer, kernel: str) -> bytes:
    entry = _entry_of(symbols, kernel)
    return symbols.elf.read(entry.start, entry.end - entry.start) if entry else b""
