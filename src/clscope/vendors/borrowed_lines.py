"""Lines for code that was built without them, from a second build that has them.

With any debug information, Intel's CPU runtime keeps a work-item's ids in thread-local storage, and
calls a function to reach them. A kernel may then take five times as long. So the plain code is what
runs, and its instructions are looked for in that *twin*, whose blocks and registers differ.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from clscope.binary.disassemble import Disassembler
from clscope.binary.disassembly.instruction import MachineInstruction
from clscope.binary.elf import Elf
from clscope.binary.functions import FunctionSymbol
from clscope.binary.symbolize import SourceFrame, Symbolizer
from clscope.errors import ClscopeError
from clscope.vendors.machine_code import SourceString, VendorCode
from clscope.vendors.pocl import shape_of

_COMMON = (
    *("mov", "vmov", "lea", "j", "call", "push", "pop", "nop", "vzero"),
    *("xor", "add", "sub", "inc", "cmp", "test"),
)

_Frames = tuple[SourceFrame, ...]


class BorrowedLines(VendorCode):
    def __init__(
        self,
        elf: Elf,
        strings: Sequence[SourceString],
        folders: Sequence[Path],
        build_twin: Callable[[], Elf],
    ) -> None:
        super().__init__(elf, strings, folders)
        self._build_twin = build_twin
        self._found: dict[FunctionSymbol, dict[int, _Frames]] = {}

    @cached_property
    def _twin(self) -> Symbolizer | None:
        try:
            return Symbolizer(self._build_twin())
        except ClscopeError as error:
            self.notes.append(f"a second build for lines failed: {error.message.splitlines()[0]}")
            return None

    def _frames_at(self, address: int) -> list[SourceFrame]:
        function = self.symbols.functions.at(address)
        if function and function not in self._found:
            self._found[function] = dict(self._borrow(function))
        return list(self._found[function].get(address, ())) if function else []

    def _borrow(self, function: FunctionSymbol) -> Iterator[tuple[int, _Frames]]:
        twin = self._twin
        if not twin or not (same := next(iter(twin.functions_called(function.symbol)), None)):
            return
        ours = Disassembler(self.symbols).between(function.start, function.end)
        theirs = Disassembler(twin).between(same.start, same.end)
        frames = [
            tuple(frame._replace(column=0) for frame in twin.frames_at(each.address))
            for each in theirs
        ]
        for position, found in matched(ours, theirs, frames).items():
            for address in range(ours[position].address, ours[position].end):
                yield address, found


def matched(
    ours: Sequence[MachineInstruction],
    theirs: Sequence[MachineInstruction],
    frames: Sequence[_Frames],
) -> dict[int, _Frames]:
    """The frames for those of `ours` that can be told, by position. `frames` are for `theirs`."""
    # The code that reaches the ids has the function's first line, and common instructions.
    useful = [(each, own) for each, own in zip(theirs, frames, strict=True) if own != frames[0]]
    found: dict[int, _Frames] = {}
    for lengths, left_out in ((8, 5), ()), ((6, 3, 2, 1), _COMMON), ((3,), ()):
        positions = [at for at, each in enumerate(ours) if not each.text.startswith(left_out)]
        shapes = tuple(shape_of(ours[at]) for at in positions)
        others = [pair for pair in useful if not pair[0].text.startswith(left_out)]
        for length in lengths:
            runs = _agreed_runs(others, length)
            for start in range(len(shapes) - length + 1):
                for at, each in enumerate(runs.get(shapes[start : start + length], ()), start):
                    if each:
                        found.setdefault(positions[at], each)
    for first, last in pairwise(sorted(found)):
        between = range(first + 1, last)
        if found[first] == found[last] and not any(ours[at].text[0] == "j" for at in between):
            found |= dict.fromkeys(between, found[first])
    return found


def _agreed_runs(
    code: Sequence[tuple[MachineInstruction, _Frames]], length: int
) -> dict[tuple[object, ...], list[_Frames]]:
    """For each run of shapes, the frames of its instructions: none where its occurrences differ."""
    shapes, frames = tuple(shape_of(each) for each, _ in code), [own for _, own in code]
    runs: dict[tuple[object, ...], list[_Frames]] = {}
    for start in range(len(code) - length + 1):
        here = frames[start : start + length]
        agreed = runs.setdefault(shapes[start : start + length], here)
        agreed[:] = [a if a == b else () for a, b in zip(agreed, here, strict=True)]
    return runs
