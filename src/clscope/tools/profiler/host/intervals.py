"""Arithmetic on the times of a log's entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clscope.tools.profiler.host.log import EntryFlag, EntryKind

Entries = NDArray[Any]
"""With the fields of `log.Entry`, and signed times."""
Numbers = NDArray[np.int64]

_DEVICE_TIMES = ("queued", "submitted", "started", "ended")
_STEADY_NANOSECONDS = 100_000_000
"""Within this time, two clocks drift apart by a few microseconds at most."""


def groups(*columns: NDArray[Any]) -> list[Numbers]:
    """The positions of the rows that agree in all columns, each group in its rows' order."""
    order = np.lexsort(columns)
    changes = np.any([np.diff(column[order]) != 0 for column in columns], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1) if len(order) else []


def move_to_host_clock(entries: Entries) -> None:
    """A command is queued during its call. So the offset between the clocks is at least the time of
    the call less the time of queueing, and the greatest such difference is the closest."""
    timed = np.flatnonzero(entries["ended"])
    periods = entries["called"][timed] // _STEADY_NANOSECONDS
    for group in groups(entries["queue"][timed], periods):
        rows = timed[group]
        offset = (entries["called"][rows] - entries["queued"][rows]).max()
        for name in _DEVICE_TIMES:
            entries[name][rows] += offset


def estimate(entries: Entries, means: dict[int, float]) -> None:
    """Gives times to the launches that were not timed on purpose: the mean duration of their like,
    and the delays of their neighbours. `means` is by subject, and lasts from batch to batch."""
    launches = np.flatnonzero(entries["kind"] == EntryKind.LAUNCH)
    for group in groups(entries["subject"][launches]):
        rows = launches[group]
        timed, subject = entries[rows[entries["ended"][rows] > 0]], entries["subject"][rows[0]]
        rows = rows[entries["flags"][rows] & EntryFlag.ESTIMATED != 0]
        since = timed[timed["called"] >= entries["called"][rows[0]]] if len(rows) else timed[-1:]
        if len(since):
            means[subject] = float((since["ended"] - since["started"]).mean())
        if not len(rows) or subject not in means:
            continue
        calls = entries["called"][rows]
        for name in _DEVICE_TIMES[:3]:
            delays = timed[name] - timed["called"]
            delay = np.interp(calls, timed["called"], delays) if len(timed) else np.zeros(1)
            entries[name][rows] = calls + delay.astype(np.int64)
        entries["ended"][rows] = entries["started"][rows] + round(means[subject])
        entries["flags"][rows] &= ~EntryFlag.UNTIMED


def gaps(entries: Entries, busy_until: int) -> tuple[Numbers, Numbers]:
    """When the device began to stand idle each time, and the entry that ended that.

    `busy_until` is the end of its earlier work, or 0 if there was none.
    """
    timed = np.flatnonzero(entries["ended"])
    order = timed[np.argsort(entries["started"][timed], kind="stable")]
    ends = np.maximum.accumulate(np.append(busy_until, entries["ended"][order]))[:-1]
    is_gap = (entries["started"][order] > ends) & (ends > 0)
    return ends[is_gap], order[is_gap]


def containing(starts: Numbers, ends: Numbers, times: Numbers) -> Numbers:
    """For each time, the last interval that starts no later, if that holds it; or else -1."""
    if not len(starts):
        return np.full(len(times), -1)
    order = np.argsort(starts, kind="stable")
    before = np.searchsorted(starts[order], times, side="right") - 1
    return np.where((before >= 0) & (times <= ends[order[before]]), order[before], -1)
