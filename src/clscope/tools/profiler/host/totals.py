"""Adds up a process's log, a batch of entries at a time, so that memory stays bounded."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache

import numpy as np

from clscope.profiles import sums
from clscope.profiles.kernels import Builds, HostLine, Idle, LaunchTimes, Transfers, Waits
from clscope.profiles.model import Note
from clscope.results.host_frames import users_frame
from clscope.tools.profiler.host import intervals
from clscope.tools.profiler.host.intervals import Entries, Numbers
from clscope.tools.profiler.host.log import Entry, EntryFlag, EntryKind, Names
from clscope.tools.profiler.host.timeline import Timeline
from clscope.tools.profiler.messages import HostProfiled

SIGNED_ENTRY = np.dtype([(n, t.replace("u", "i")) for n, t, *_ in np.dtype(Entry).descr])
_LONGEST_TEXT = 200
_LOOP = 10
"""A call stack that blocks so often is taken to be in a loop."""


def _seconds(nanoseconds: Numbers) -> float:
    return int(nanoseconds.sum()) / 1e9


class HostTotals:
    def __init__(self, names: Names, process: int, most_events: int) -> None:
        self._names = names
        self._timeline = Timeline(names, process, most_events)
        self._line = cache(self._find_line)
        self._busy_until = 0
        self._sources = Counter[Hashable]()
        self.launches: dict[Hashable, list[LaunchTimes]] = defaultdict(list)
        """By the owner of each `Launched`."""
        self._transferred: tuple[Transfers, ...] = ()
        self._built: tuple[Builds, ...] = ()
        self._waited: tuple[Waits, ...] = ()
        self._idled: tuple[Idle, ...] = ()
        self._own_seconds = 0.0
        self.untimed = 0
        """The commands that the tables lack."""

    def add(self, entries: Entries) -> None:
        """All their times must be on the host's clock."""
        is_untimed = entries["flags"] & EntryFlag.UNTIMED != 0
        self.untimed += int(is_untimed.sum())
        of_kind = {kind: entries[(entries["kind"] == kind) & ~is_untimed] for kind in EntryKind}
        waits = entries[entries["flags"] & EntryFlag.BLOCKS != 0]
        idle_since, enders = intervals.gaps(entries, self._busy_until)
        idle_for = entries["started"][enders] - idle_since
        self._busy_until = max(self._busy_until, int(entries["ended"].max(initial=0)))

        self._add_launches(of_kind[EntryKind.LAUNCH])
        transfers = self._transfers(of_kind[EntryKind.TRANSFER])
        self._transferred = sums.transfers([*self._transferred, *transfers])
        self._built = sums.builds([*self._built, *self._builds(of_kind[EntryKind.BUILD])])
        self._waited = sums.waits([*self._waited, *self._waits(waits, idle_since, idle_for)])
        self._idled = sums.idle([*self._idled, *self._idle(entries[enders], idle_for)])
        self._own_seconds += _seconds(_durations(of_kind[EntryKind.OWN_WORK]))
        self._timeline.add(entries, enders, idle_since, self._line)

    def message(
        self, others: Iterable[LaunchTimes], sources: dict[str, str], notes: Iterable[Note]
    ) -> HostProfiled:
        """`others` are the launches that were not picked."""
        return HostProfiled(
            other_launches=tuple(others),
            transfers=self._transferred,
            builds=self._built,
            waits=self._waited,
            idle=self._idled,
            counting_seconds=self._own_seconds,
            timeline=tuple(self._timeline.events),
            omitted_events=self._timeline.omitted,
            sources=sources,
            notes=tuple(notes),
        )

    def _find_line(self, site: int) -> HostLine | None:
        stack = self._names.sites.get(site, tuple)()
        frame = users_frame(stack) or next(iter(stack), None)
        if not frame:
            return None
        text = (frame.text or "").strip()[:_LONGEST_TEXT]
        return HostLine(frame.file, frame.line, frame.function, text)

    def _by_call(self, entries: Entries) -> Iterator[tuple[str, HostLine | None, Numbers]]:
        for group in intervals.groups(entries["call"], entries["site"]):
            first = entries[group[0]]
            yield self._names.calls[first["call"]], self._line(first["site"]), group

    def _add_launches(self, entries: Entries) -> None:
        changed = set()
        for group in intervals.groups(entries["subject"], entries["site"]):
            own, first = entries[group], entries[group[0]]
            name, global_size, local_size, owner = self._names.launches[first["subject"]]
            times = _durations(own)
            changed.add(owner)
            self.launches[owner].append(
                LaunchTimes(
                    name,
                    global_size,
                    local_size,
                    count=len(own),
                    seconds=_seconds(times),
                    shortest=int(times.min()) / 1e9,
                    longest=int(times.max()) / 1e9,
                    called_at=self._line(first["site"]),
                    queued_seconds=_seconds(np.maximum(own["submitted"] - own["queued"], 0)),
                    submitted_seconds=_seconds(np.maximum(own["started"] - own["submitted"], 0)),
                )
            )
        for owner in changed:
            self.launches[owner] = list(sums.launches(self.launches[owner]))

    def _transfers(self, entries: Entries) -> Iterator[Transfers]:
        for call, line, group in self._by_call(entries):
            own = entries[group]
            seen = int(np.bitwise_or.reduce(own["flags"]))
            is_sure = seen & (EntryFlag.CONFIRMED | EntryFlag.REFUTED) == EntryFlag.CONFIRMED
            unchanged = own[(own["flags"] & EntryFlag.UNCHANGED != 0) & is_sure]
            size, seconds = int(own["bytes"].sum()), _seconds(_durations(own))
            wasted = len(unchanged), _seconds(_durations(unchanged))
            yield Transfers(call, len(own), size, seconds, line, *wasted)

    def _builds(self, entries: Entries) -> Iterator[Builds]:
        for entry, time in zip(entries, (_durations(entries) / 1e9).tolist(), strict=True):
            call, built = self._names.calls[entry["call"]], self._names.builds[entry["subject"]]
            self._sources[call, built] += 1
            is_repeat = built.source is not None and self._sources[call, built] > 1
            line, repeats = self._line(entry["site"]), (int(is_repeat), time * is_repeat)
            yield Builds(call, built.name, built.options, 1, time, line, *repeats)

    def _waits(self, waits: Entries, idle_since: Numbers, idle_for: Numbers) -> Iterator[Waits]:
        during = intervals.containing(waits["called"], waits["returned"], idle_since)
        idle_after = np.bincount(during + 1, idle_for, len(waits) + 1)[1:].astype(np.int64)
        for call, line, group in self._by_call(waits):
            times = waits["returned"][group] - waits["called"][group]
            # The host cannot gain more than it now waits, nor the device more than it idles.
            gain = _seconds(np.minimum(times, idle_after[group])) if len(group) >= _LOOP else 0.0
            yield Waits(call, len(group), _seconds(times), int(times.max()) / 1e9, gain, line)

    def _idle(self, enders: Entries, idle_for: Numbers) -> Iterator[Idle]:
        for call, line, group in self._by_call(enders):
            longest = int(idle_for[group].max()) / 1e9
            yield Idle(call, len(group), _seconds(idle_for[group]), longest, line)


def _durations(entries: Entries) -> Numbers:
    """By the device's clock, or for what is no command by the host's."""
    in_call = entries["returned"] - entries["called"]
    times: Numbers = np.where(entries["ended"] > 0, entries["ended"] - entries["started"], in_call)
    return times
