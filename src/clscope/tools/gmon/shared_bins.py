"""Decides whose samples are in a histogram bin that spans more than one function.

A bin is about 4 bytes wide, and functions that are not aligned meet inside one. A sample is the
address of an instruction, so only a function with an instruction that starts in the bin can have
it. If several have one, the same run tells which was busy: the instructions of a basic block all
run equally often, so the samples in the rest of the block say how hot its part in the bin is.
Where no such block has samples, the function that was called most often gets the bin.
"""

import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clscope.binary.functions import FunctionSymbol
from clscope.tools.gmon.program import ProfiledProgram
from clscope.tools.gmon.reader import Geometry

_PADDING = re.compile(r"\bnop|^int3|^xchg %ax,%ax")


class _Claim(NamedTuple):
    """What one function has in a shared bin."""

    bin: int
    row: int
    instructions: int
    """How many of its instructions start in the bin, not counting padding."""
    block_start: int
    block_end: int
    """The extent of the basic blocks that hold those instructions."""


class _Code(NamedTuple):
    """Sorted addresses in one function."""

    instructions: list[int]
    """Where each instruction starts, not counting padding."""
    block_edges: list[int]
    """Where each basic block starts, and where the last one ends."""


class SharedBins:
    """The shared bins of one histogram. Each file is judged alone, since ranks may differ."""

    def __init__(self, program: ProfiledProgram, geometry: Geometry) -> None:
        self._program = program
        self._geometry = geometry
        self._claims = np.empty((0, len(_Claim._fields)), np.uint64)
        self._code: dict[int, _Code] = {}

    def add(self, bins: NDArray[np.intp]) -> None:
        """Takes bins that span several functions, each only once."""
        spans = (bins.tolist(), *(side.tolist() for side in self._geometry.spans(bins)))
        claims = [
            self._claim(index, start, end, function)
            for index, start, end in zip(*spans, strict=True)
            for function in self._program.functions_between(start, end)
        ]
        if claims:
            self._claims = np.concatenate([self._claims, np.array(claims, np.uint64)])

    def owners(
        self, bins: NDArray[np.intp], samples: NDArray[np.uint16], calls: NDArray[np.float64]
    ) -> NDArray[np.intp]:
        """The row for each shared bin among `bins`, in their order.

        `bins` are all of a file's that have samples, in order. `calls` is the file's, by row.
        """
        claims = self._claims[np.isin(self._claims[:, 0].astype(np.intp), bins)]
        shared, rows, instructions = claims[:, :3].astype(np.intp).T
        block_starts, block_ends = claims[:, 3:].T
        # Only bins wholly inside a block count for it, which leaves the shared one out.
        starts, ends = self._geometry.spans(bins)
        first = np.searchsorted(starts, block_starts)
        last = np.maximum(np.searchsorted(ends, block_ends, side="right"), first)
        running = np.concatenate([[0], np.cumsum(samples, dtype=np.int64)])
        heat = (running[last] - running[first]) / np.maximum(block_ends - block_starts, 1)
        # The last key counts most, so each bin's best claim ends its run.
        order = np.lexsort((instructions, calls[rows], heat, instructions > 0, shared))
        is_best = np.append(np.diff(shared[order]) != 0, True)
        owners: NDArray[np.intp] = rows[order[is_best]]
        return owners

    def _claim(self, index: int, start: int, end: int, function: FunctionSymbol) -> _Claim:
        row = self._program.row_at(max(start, function.start))
        addresses, edges = self._code_of(function)
        inside = addresses[bisect_left(addresses, start) : bisect_left(addresses, end)]
        if not inside:
            return _Claim(index, row, 0, 0, 0)
        block_start = edges[bisect_right(edges, inside[0]) - 1]
        return _Claim(index, row, len(inside), block_start, edges[bisect_right(edges, inside[-1])])

    def _code_of(self, function: FunctionSymbol) -> _Code:
        if function.start not in self._code:
            addresses, edges = [], {function.start, function.end}
            for each in self._program.disassembler.decode(function.start, function.end):
                if not _PADDING.search(each.text):
                    addresses.append(each.address)
                target = each.target
                if target and not each.is_call and function.start <= target < function.end:
                    edges.update((target, each.end))
            self._code[function.start] = _Code(addresses, sorted(edges))
        return self._code[function.start]
