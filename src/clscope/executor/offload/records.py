"""Chooses where the fields of a race record lie, for one launch: see native/opencl/races.cl."""

from typing import NamedTuple

from clscope.compiler.targets.opencl.manifest import PrintedKernel, Unsupported
from clscope.native.opencl_layout import Record, Room

_WIDEST_HASH = 32
_MOST_TICK_BITS = 24


class _Budget(NamedTuple):
    total: int
    payload: int
    ticks: int
    """These two are the least that will do."""


_BUDGETS = (_Budget(55, 18, 16), _Budget(63, 16, 12), _Budget(63, 12, 8))
"""The first leaves room for the bases of 500 launches, before the cells must be cleared."""


class RecordLayout(NamedTuple):
    time_shift: int
    who_shift: int
    item_bits: int
    bits: int
    """All of them, below the base."""

    @property
    def widths(self) -> int:
        """As `cs_layout_of` takes them."""
        return self.time_shift | self.who_shift << 8 | self.item_bits << 16


def record_layout(
    kernel: PrintedKernel, items: int, groups: int, *, is_local: bool
) -> RecordLayout:
    """For so many groups of so many work-items. Each group clears its local cells itself."""
    item_bits = (items - 1).bit_length()
    if kernel.has_copies:
        item_bits = max(item_bits, (Room.EVENTS - 1).bit_length()) + 1
    who_bits = item_bits + (0 if is_local else (groups - 1).bit_length())
    start = Record.FLAG_BITS + kernel.site_bits
    for budget in _BUDGETS[is_local:]:
        # Where there is room, a record can name any second work-item of its group.
        distance_bits = 2 if budget is _BUDGETS[-1] else item_bits + 1
        payload = max(budget.payload, kernel.site_bits + distance_bits)
        ticks = budget.ticks if kernel.has_ticks else int(kernel.release_bits > 0)
        spare = budget.total - start - payload - ticks - kernel.release_bits - who_bits
        if spare >= 0:
            more_ticks = min(spare // 2, _MOST_TICK_BITS - ticks) if kernel.has_ticks else 0
            time_shift = start + min(payload + spare - more_ticks, max(payload, _WIDEST_HASH))
            who_shift = time_shift + kernel.release_bits + ticks + more_ticks
            return RecordLayout(time_shift, who_shift, item_bits, who_shift + who_bits)
    raise Unsupported("it has more work-items than the race check there can tell apart")


class Bases:
    """Each launch's records are greater than all earlier ones in the same cells."""

    def __init__(self) -> None:
        self._buffer = self._end = self._used = 0

    def next(self, buffer: int, size: int, layout: RecordLayout) -> tuple[int, int]:
        """The base for a launch that uses so many bytes of the buffer, and how many bytes of that
        must be cleared first."""
        if buffer != self._buffer:
            self._buffer, self._end, self._used = buffer, 1, 0
        span, cleared = 1 << layout.bits, 0
        base = -(-self._end // span) * span
        if base + span > 1 << 64:
            base, cleared, self._used = span, self._used, 0
        self._end, self._used = base + span, max(self._used, size)
        return base, cleared
