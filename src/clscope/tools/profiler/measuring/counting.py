"""Exact counts: from the counters of blocks to lines, and to a histogram of instructions."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterator
from ctypes import c_uint64

from clscope.profiles.kernels import SPACES, Counts, LineCounts, Traffic
from clscope.tools.profiler.library import address_of
from clscope.tools.profiler.measuring.replay import Replay
from clscope.tools.profiler.tally import tables
from clscope.tools.profiler.tally.build import TallyCode
from clscope.tools.profiler.tally.tables import Share


class Counters:
    """The sums of one compiled form's counters."""

    def __init__(self, code: TallyCode) -> None:
        self.launches = 0
        self._code = code
        self._totals = (c_uint64 * code.length)()
        self._entry = address_of("cs_count_entry")

    def add(self, replay: "Replay[Counters]") -> bool:
        """Runs the replay and adds its counts. Returns False, and adds none, if it ends early."""
        completed = replay.run(self._entry, self._totals)
        if completed:
            self.launches += 1
        return completed

    def clear(self) -> None:
        ctypes.memset(self._totals, 0, ctypes.sizeof(self._totals))

    def _shares(self) -> Iterator[tuple[Share, int]]:
        for steps, shares in zip(self._totals, self._code.counters, strict=True):
            for share in shares:
                yield share, steps * share.amount

    def lines(self) -> list[LineCounts]:
        """The counts of each source line, including the lines that never ran."""
        amounts: dict[tuple[str, int], Counter[tuple[str, str]]] = defaultdict(Counter)
        functions: dict[tuple[str, int], str] = {}
        for share, amount in self._shares():
            if share.what != tables.OPERATION:
                amounts[share.file, share.line][share.what, share.detail] += amount
                functions.setdefault((share.file, share.line), share.function)
        return [_line(*place, functions[place], found) for place, found in amounts.items()]

    def instructions(self) -> tuple[dict[str, int], dict[str, int]]:
        """How often each kind of instruction ran, and the bytes of those that load and store."""
        counts, sizes = Counter[str](), Counter[str]()
        for share, amount in self._shares():
            if share.what == tables.OPERATION:
                counts[share.detail] += amount
            elif share.what in ("loads", "stores"):
                counts[f"{share.what[:-1]} {share.detail}"] += amount
            elif share.what in ("load_bytes", "store_bytes"):
                sizes[f"{share.what.removesuffix('_bytes')} {share.detail}"] += amount
        return dict((+counts).most_common()), dict(+sizes)  # Unary plus drops the zeros.


def _line(file: str, line: int, function: str, amounts: Counter[tuple[str, str]]) -> LineCounts:
    memory = {}
    for space in SPACES:
        fields = {what: n for (what, detail), n in amounts.items() if detail == space and n}
        if fields:
            memory[space] = Traffic(**fields)
    counts = Counts(
        flops=amounts[tables.FLOPS, ""],
        math_calls=amounts[tables.MATH_CALLS, ""],
        atomics=sum(traffic.atomics for traffic in memory.values()),
        barriers=amounts[tables.BARRIERS, ""],
        memory=memory,
    )
    executions = max((n for (what, _), n in amounts.items() if what == tables.BLOCK), default=0)
    return LineCounts(file, line, function, executions, counts)
