"""Sums any number of gmon files, one at a time, in memory bounded by the program's size."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clscope.profiles.model import Rank, RankSpread
from clscope.tools.gmon import matching
from clscope.tools.gmon.program import SHARED, ProfiledProgram
from clscope.tools.gmon.reader import MAX_HISTOGRAMS, Addresses, BadGmon, Geometry, Gmon
from clscope.tools.gmon.shared_bins import SharedBins

_UNKNOWN = -1
_FAR = 0xFFFFFFFF
"""Stands for any address that is more than 4 GiB from the start of the program."""


class _Histogram:
    """The sum of the histograms that have one geometry."""

    def __init__(self, program: ProfiledProgram, geometry: Geometry) -> None:
        self._program = program
        self._geometry = geometry
        self._counts = np.zeros(geometry.bins, np.int64)
        self._rows = np.full(geometry.bins, _UNKNOWN, np.int32)
        self._shared = SharedBins(program, geometry)
        self._shared_counts: Counter[tuple[int, int]] = Counter()
        """Samples by bin and row, since files may give a shared bin to different functions."""

    def add(self, counts: NDArray[np.uint16], calls: NDArray[np.float64]) -> NDArray[np.int64]:
        """Adds one file's counts, and returns them summed by row. `calls` is the file's, by row."""
        bins = np.flatnonzero(counts != 0)
        values = counts[bins]
        self._counts[bins] += values
        if len(new := bins[self._rows[bins] == _UNKNOWN]):
            self._rows[new] = self._program.rows_of_bins(*self._geometry.spans(new))
            self._shared.add(new[self._rows[new] == SHARED])
        rows = self._rows[bins]
        if (is_shared := rows == SHARED).any():
            rows[is_shared] = self._shared.owners(bins, values, calls)
            columns = (column[is_shared].tolist() for column in (bins, rows, values))
            for index, row, count in zip(*columns, strict=True):
                self._shared_counts[index, row] += count
        return np.bincount(rows, values, len(calls)).astype(np.int64)

    def bins(self, wanted: NDArray[np.intp]) -> Iterator[tuple[int, int, int, int]]:
        """As `Totals.bins`."""
        plain = np.flatnonzero(self._counts)
        shared = [(*key, count) for key, count in self._shared_counts.items()]
        for bins, rows, counts in (
            (plain, self._rows[plain], self._counts[plain]),
            np.array(shared, np.int64).reshape(-1, 3).T,
        ):
            kept = np.isin(rows, wanted)
            columns = (rows[kept], *self._geometry.spans(bins[kept]), counts[kept])
            yield from zip(*(column.tolist() for column in columns), strict=True)


class Totals:
    def __init__(self, program: ProfiledProgram, *, force: bool = False) -> None:
        self._program = program
        self._force = force
        self._histograms: dict[Geometry, _Histogram] = {}
        self._matches: dict[tuple[Geometry, ...], matching.Match] = {}
        self._arcs = np.empty(0, np.uint64)
        self._arc_counts = np.empty(0, np.uint64)
        self._last_arcs = np.empty(0, np.uint64)
        self._last_slots = np.empty(0, np.intp)
        self._last_callees = np.empty(0, np.int32)
        rows = program.outside + 1
        self.samples = np.zeros(rows, np.int64)
        self._squares = np.zeros(rows, np.float64)
        self._least = np.full(rows, np.iinfo(np.int64).max)
        self._most = np.full(rows, -1, np.int64)
        self._least_rank = np.zeros(rows, np.int64)
        self._most_rank = np.zeros(rows, np.int64)
        self.ranks: list[Rank] = []
        self.rate = 0
        self.unit = "seconds"
        self.mismatch_warning = ""
        self.has_block_counts = False

    def add(self, gmon: Gmon, name: str) -> None:
        if gmon.histograms:
            if self._histograms and (gmon.rate, gmon.unit) != (self.rate, self.unit):
                raise BadGmon(
                    f"{name} has {gmon.rate} samples for each of its {gmon.unit}, but the files "
                    f"before it have {self.rate} for each of their {self.unit}",
                    "only runs that were sampled alike can be summed",
                )
            self.rate, self.unit = gmon.rate, gmon.unit
        self.has_block_counts |= gmon.has_block_counts
        bias = self._match(gmon, name).bias
        calls = self._add_arcs(gmon, bias)
        samples = np.zeros_like(self.samples)
        for geometry, counts in gmon.histograms:
            moved = replace(geometry, low=geometry.low - bias, high=geometry.high - bias)
            samples += self._histogram(moved, name).add(counts, calls)
        self._add_rank(name, samples)

    def _match(self, gmon: Gmon, name: str) -> matching.Match:
        """Checks a file in full unless it looks like one already checked."""
        shape = tuple(geometry for geometry, _ in gmon.histograms)
        known = self._matches.get(shape)
        if known is not None and (
            not len(gmon.callees) or self._has_mostly_known_arcs(gmon, known.bias)
        ):
            return known
        found = matching.match(self._program, gmon, name, force=self._force)
        if len(self._matches) < MAX_HISTOGRAMS:
            self._matches[shape] = found
        self.mismatch_warning = self.mismatch_warning or found.warning
        return found

    def _has_mostly_known_arcs(self, gmon: Gmon, bias: int) -> bool:
        """Whether over half of a sample of the file's arcs were in earlier files."""
        keys = self._keys(gmon, bias, slice(None, None, max(len(gmon.callees) // 64, 1)))
        return bool(np.mean(self._slots(keys) != _UNKNOWN) > 0.5)

    def _histogram(self, geometry: Geometry, name: str) -> _Histogram:
        if geometry not in self._histograms:
            if len(self._histograms) == MAX_HISTOGRAMS:
                raise BadGmon(f"{name} passes the limit of {MAX_HISTOGRAMS} different histograms")
            self._histograms[geometry] = _Histogram(self._program, geometry)
        return self._histograms[geometry]

    def _add_rank(self, name: str, samples: NDArray[np.int64]) -> None:
        self._least_rank[samples < self._least] = len(self.ranks)
        self._most_rank[samples > self._most] = len(self.ranks)
        np.minimum(self._least, samples, out=self._least)
        np.maximum(self._most, samples, out=self._most)
        self.samples += samples
        self._squares += np.square(samples, dtype=np.float64)
        self.ranks.append(Rank(name, int(samples.sum())))

    def _keys(self, gmon: Gmon, bias: int, part: slice = slice(None)) -> Addresses:
        """Packs each arc into 64 bits: its caller's offset in the program, then its callee's."""
        origin = np.uint64(self._program.image.start + bias)
        callers = np.minimum(gmon.callers[part] - origin, np.uint64(_FAR))
        callees = np.minimum(gmon.callees[part] - origin, np.uint64(_FAR))
        keys: Addresses = callers << np.uint64(32) | callees
        return keys

    def _slots(self, keys: Addresses) -> NDArray[np.intp]:
        """The index of each key in the sorted `_arcs`, or `_UNKNOWN`."""
        if not len(self._arcs):
            return np.full(len(keys), _UNKNOWN, np.intp)
        slots = np.minimum(np.searchsorted(self._arcs, keys), len(self._arcs) - 1)
        return np.where(self._arcs[slots] == keys, slots, _UNKNOWN)

    def _add_arcs(self, gmon: Gmon, bias: int) -> NDArray[np.float64]:
        """Returns the file's calls, summed by the row of the callee."""
        keys = self._keys(gmon, bias)
        # The ranks of one job mostly record the same arcs in the same order.
        if not np.array_equal(keys, self._last_arcs):
            slots = self._slots(keys)
            if len(new := np.unique(keys[slots == _UNKNOWN])):
                places = np.searchsorted(self._arcs, new)
                self._arcs = np.insert(self._arcs, places, new)
                self._arc_counts = np.insert(self._arc_counts, places, 0)
                slots = self._slots(keys)
            self._last_arcs, self._last_slots = keys, slots
            self._last_callees = self._program.rows_at(self._callees(keys))
        np.add.at(self._arc_counts, self._last_slots, gmon.counts)
        counts = gmon.counts.astype(np.float64)
        return np.bincount(self._last_callees, counts, len(self.samples)).astype(np.float64)

    def _callees(self, keys: Addresses) -> Addresses:
        addresses: Addresses = (keys & np.uint64(_FAR)) + np.uint64(self._program.image.start)
        return addresses

    @property
    def calls_into_libraries(self) -> int:
        """Calls from the program to functions in shared libraries that were compiled with -pg."""
        is_beyond = self._callees(self._arcs) >= self._program.image.stop
        return int(self._arc_counts[is_beyond].sum())

    def arcs(self) -> Iterator[tuple[int, int, int]]:
        """The caller's row, the callee's row and the count. A pair may come more than once."""
        origin = np.uint64(self._program.image.start)
        callees = self._program.rows_at(self._callees(self._arcs))
        callers = self._program.caller_rows((self._arcs >> np.uint64(32)) + origin, callees)
        return zip(callers.tolist(), callees.tolist(), self._arc_counts.tolist(), strict=True)

    def bins(self, rows: NDArray[np.intp]) -> Iterator[tuple[int, int, int, int]]:
        """The row, first address, end and samples of each bin that went to one of `rows`."""
        for histogram in self._histograms.values():
            yield from histogram.bins(rows)

    @property
    def widest_bin(self) -> float:
        """0 if no file has a histogram."""
        return max(((each.high - each.low) / each.bins for each in self._histograms), default=0)

    def spread(self, row: int) -> RankSpread | None:
        if len(self.ranks) < 2 or not self.samples[row]:
            return None
        mean = float(self.samples[row]) / len(self.ranks)
        variance = float(self._squares[row]) / len(self.ranks) - mean * mean
        return RankSpread(
            least=int(self._least[row]),
            most=int(self._most[row]),
            deviation=round(max(variance, 0) ** 0.5, 3),
            least_rank=int(self._least_rank[row]),
            most_rank=int(self._most_rank[row]),
        )
