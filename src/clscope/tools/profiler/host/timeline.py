"""Turns the first entries of a log into the events of the timeline."""

from collections.abc import Callable, Iterator
from typing import Any

from clscope.profiles.kernels import (
    BUILD,
    IDLE,
    LAUNCH,
    OWN_WORK,
    TRANSFER,
    WAIT,
    HostLine,
    TimelineEvent,
)
from clscope.tools.profiler.host.intervals import Entries, Numbers
from clscope.tools.profiler.host.log import EntryFlag, EntryKind, Names
from clscope.views import units

_NOTICEABLE_NANOSECONDS = 1_000_000
"""The profiler's own work appears if it takes longer than this."""
_SHORTEST_GAP_NANOSECONDS = 100_000


class Timeline:
    def __init__(self, names: Names, process: int, most: int) -> None:
        self._names = names
        self._process = process
        self._room = most
        self._launches = 0
        self.events: list[TimelineEvent] = []
        """They start on the monotonic clock."""
        self.omitted = 0

    def add(
        self,
        entries: Entries,
        enders: Numbers,
        idle_since: Numbers,
        line_of: Callable[[int], HostLine | None],
    ) -> None:
        """`enders` and `idle_since` are from `intervals.gaps`."""
        kept = entries[: self._room]
        self._room -= len(kept)
        self.omitted += len(entries) - len(kept)
        is_kept = enders < len(kept)
        gaps = dict(zip(enders[is_kept].tolist(), idle_since[is_kept].tolist(), strict=True))
        for position, values in enumerate(kept.tolist()):
            entry = dict(zip(kept.dtype.names or (), values, strict=True))
            line = line_of(entry["site"])
            place = line.brief if line else ""
            self.events += self._events(entry, place)
            since = gaps.get(position, entry["started"])
            if entry["started"] - since >= _SHORTEST_GAP_NANOSECONDS:
                until = f"until {self._names.calls[entry['call']]}"
                self.events.append(self._event(IDLE, "idle", since, entry["started"], until, place))

    def _event(
        self, category: str, name: str, start: int, end: int, detail: str, place: str, *before: int
    ) -> TimelineEvent:
        return TimelineEvent(
            self._process, category, name, start, end - start, detail, place, *before
        )

    def _events(self, entry: dict[str, Any], place: str) -> Iterator[TimelineEvent]:
        kind, call = entry["kind"], self._names.calls[entry["call"]]
        in_call = entry["called"], entry["returned"]
        start, end = (entry["started"], entry["ended"]) if entry["ended"] else in_call
        queued = max(entry["submitted"] - entry["queued"], 0)
        submitted = max(entry["started"] - entry["submitted"], 0)
        self._launches += kind == EntryKind.LAUNCH
        if entry["flags"] & EntryFlag.BLOCKS:
            yield self._event(WAIT, call, *in_call, "", place)
        if entry["flags"] & EntryFlag.UNTIMED:
            return
        if kind == EntryKind.LAUNCH:
            name, total, local, _ = self._names.launches[entry["subject"]]
            sizes = f"global {units.extent(total)}, local {units.extent(local) or 'any'}"
            detail = f"launch {self._launches}: {sizes}"
            yield self._event(LAUNCH, name, start, end, detail, place, queued, submitted)
        elif kind == EntryKind.TRANSFER:
            detail = f"{entry['bytes']:,} bytes"
            yield self._event(TRANSFER, call, start, end, detail, place, queued, submitted)
        elif kind == EntryKind.BUILD:
            built = self._names.builds[entry["subject"]]
            yield self._event(BUILD, f"{call}: {built.name}", start, end, built.options, place)
        elif kind == EntryKind.OWN_WORK and end - start > _NOTICEABLE_NANOSECONDS:
            name = self._names.launches[entry["subject"]].kernel
            yield self._event(OWN_WORK, f"counting {name}", start, end, "", place)
