"""The code that PoCL runs, and its lines.

PoCL compiles a kernel for each work-group size, into CACHE/../KERNEL/SIZE/KERNEL.so, and calls
`_pocl_kernel_KERNEL_workgroup` in it. In PoCL 3.1 every instruction of that function has its line
in the IR, but the function has no DISubprogram, so LLVM writes no line table for it. We give it
the kernel's, and have PoCL's own LLVM generate the code again. As a rule that is the same, byte
for byte. Where it is not, the new table is used only for the runs of instructions that are the
same but for their registers.
"""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from clscope.binary.disassemble import Disassembler
from clscope.binary.disassembly.instruction import MachineInstruction
from clscope.binary.elf import Elf
from clscope.binary.functions import FunctionSymbol
from clscope.binary.symbolize import SourceFrame, Symbolizer
from clscope.compiler.sources.placing import Host
from clscope.errors import ClscopeError
from clscope.toolchain.tools import scratch_folder
from clscope.vendors.asking import ask
from clscope.vendors.machine_code import SourceString, VendorCode

FAMILY = "pocl"
GENERAL_FORM = "0-0-0"
EXTRA_OPTIONS = "POCL_EXTRA_BUILD_FLAGS"
"""The variable whose words PoCL adds to the options of every build."""

_PREFIX, _SUFFIX = "_pocl_kernel_", "_workgroup"
_SHORTEST_RUN = 8
_STACK_SLOT = re.compile(r"(-?0x[0-9a-f]+)?\(%r(sp|bp|bx)\)")
_REGISTER = re.compile(r"%([xyz]mm|k|)\w+")
_SMALL_GRID = 65535
_FINAL_IR = "parallel.bc"


def variables(cache: Path) -> dict[str, str]:
    """Have PoCL compile afresh, and leave its intermediate files in `cache`."""
    return {"POCL_CACHE_DIR": os.fspath(cache), "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES": "1"}


def form_for(local_size: Sequence[int], global_size: Sequence[int]) -> str:
    """PoCL's name for the form that runs such a launch, if it has no global offset."""
    form = "-".join([*map(str, local_size), "goffs0"])
    return f"{form}-smallgrid" if max(global_size) < _SMALL_GRID else form


def sizes_for(form: str) -> tuple[list[int], list[int]] | None:
    """A local and a global size for which `form_for` gives this form, if there are any."""
    found = re.fullmatch(r"([1-9]\d*)-(\d+)-(\d+)-goffs0(-smallgrid)?", form)
    if found is None:
        return None
    local = [int(size) for size in found.groups()[:3]]
    while len(local) > 1 and local[-1] == 1:
        local.pop()
    groups = 1 if found[4] else -(-_SMALL_GRID // local[0])
    return local, [local[0] * groups, *local[1:]]


class PoclCode(VendorCode):
    """`library` is a kernel's, in PoCL's cache; `runtime` is PoCL's own."""

    def __init__(
        self,
        library: Path,
        runtime: str,
        paths: Sequence[str],
        folders: Sequence[Path],
        host: Host = tuple,
    ) -> None:
        super().__init__(Elf.from_bytes(library.read_bytes(), library.name), (), folders)
        self._library, self._runtime, self._paths, self._host = library, runtime, paths, host
        self._copies: dict[str, Sequence[SourceString]] = {}
        self.kernel = library.parent.parent.name
        self.form = library.parent.name
        self.final_ir = library.with_name(_FINAL_IR)

    @cached_property
    def entry(self) -> FunctionSymbol | None:
        return _entry_of(self.symbols, self.kernel)

    @cached_property
    def own_functions(self) -> list[FunctionSymbol]:
        """The library's functions, less the two other forms of the entry unless it calls them."""
        called = {each.note.removesuffix("@plt") for each in _listed(self.symbols, self.entry)}
        unused = {_PREFIX + self.kernel, f"{_PREFIX}{self.kernel}{_SUFFIX}_fast"} - called
        return [each for each in self.symbols.functions.functions if each.symbol not in unused]

    def kernel_at(self, address: int) -> str:
        return self.kernel

    def _frames_at(self, address: int) -> list[SourceFrame]:
        frames, entry = self.symbols.frames_at(address), self.entry
        lacks_line = not any(frame.line for frame in frames)
        if lacks_line and entry and entry.start <= address < entry.end and self._regenerated:
            symbols, addresses = self._regenerated
            same = addresses.get(address - entry.start)
            frames = frames if same is None else symbols.frames_at(same)
        return [
            frame._replace(function=self.kernel) if frame.function.startswith(_PREFIX) else frame
            for frame in frames
        ]

    def _strings_for(self, frame: SourceFrame) -> Sequence[SourceString]:
        if frame.file not in self._copies:
            copy = Path(frame.file)
            is_copy = copy.name.startswith("tempfile_") and copy.is_file()
            copies = [copy] if is_copy else self._library.parents[4].glob("tempfile_*.cl")
            self._copies[frame.file] = [
                SourceString(c.read_bytes(), self._paths, self._host) for c in copies
            ]
        return self._copies[frame.file]

    @cached_property
    def _regenerated(self) -> tuple[Symbolizer, dict[int, int]] | None:
        """The code generated again, and the address in it for each offset into the entry."""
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
        ours, theirs = (_listed(each, _entry_of(each, self.kernel)) for each in (again, first))
        pairs = list(matching(theirs, ours))
        if len(pairs) < len(theirs):
            self.notes.append(
                f"PoCL's lines for {self.kernel} are recovered by generating its code again, and "
                f"{len(theirs) - len(pairs)} of {len(theirs)} instructions came out differently: "
                "those have no line"
            )
        start = theirs[0].address if theirs else 0
        return again, {
            one.address - start + byte: other.address
            for one, other in pairs
            for byte in range(len(one.data))
        }


def _entry_of(symbols: Symbolizer, kernel: str) -> FunctionSymbol | None:
    return next(iter(symbols.functions_called(_PREFIX + kernel + _SUFFIX)), None)


def _listed(symbols: Symbolizer, function: FunctionSymbol | None) -> list[MachineInstruction]:
    return Disassembler(symbols).between(function.start, function.end) if function else []


def matching(
    left: Sequence[MachineInstruction], right: Sequence[MachineInstruction]
) -> Iterator[tuple[MachineInstruction, MachineInstruction]]:
    """The same instructions of two listings, in order.

    Runs of equal bytes come first, in which a jump may go another distance. Between them, the
    instructions of a run may also have been given other registers and stack slots.
    """
    return _paired(left, right, (_encoding, shape_of))


def _paired(
    left: Sequence[MachineInstruction],
    right: Sequence[MachineInstruction],
    keys: Sequence[Callable[[MachineInstruction], object]],
) -> Iterator[tuple[MachineInstruction, MachineInstruction]]:
    """Matches runs by the first key, and what lies between those runs by the later keys."""
    if not keys:
        return
    first, second = list(map(keys[0], left)), list(map(keys[0], right))
    if first == second:
        yield from zip(left, right, strict=True)
        return
    done = other_done = 0
    for at, other, size in difflib.SequenceMatcher(None, first, second).get_matching_blocks():
        is_end = size == 0
        if size >= _SHORTEST_RUN or is_end:
            yield from _paired(left[done:at], right[other_done:other], keys[1:])
            done, other_done = at + size, other + size
            yield from zip(left[at:done], right[other:other_done], strict=True)


def _encoding(instruction: MachineInstruction) -> object:
    return instruction.data if instruction.target is None else instruction.text.split()[0]


def shape_of(instruction: MachineInstruction) -> object:
    """What is left of it without its registers, its stack slots and where it jumps to."""
    if instruction.target is not None:
        return _encoding(instruction)
    return _REGISTER.sub(r"%\1", _STACK_SLOT.sub("slot", instruction.text))
