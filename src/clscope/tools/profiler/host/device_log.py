"""The log that our own device keeps for the profiler."""

import os
import struct
import threading
from collections.abc import Callable

import numpy as np

from clscope.results.findings import Stack
from clscope.tools.profiler.host.log import Built, EntryFlag, EntryKind, Launched, Names
from clscope.tools.profiler.host.totals import SIGNED_ENTRY, HostTotals

FIRST_LAUNCH = "first launch"
"""The step that makes a kernel's machine code. The device counts as busy with it."""

_ENTRY = struct.Struct("7Q6I")
_BATCH_BYTES = 50_000 * _ENTRY.size


class DeviceLog:
    """Any thread may add to it."""

    def __init__(self, most_events: int) -> None:
        self._names = Names()
        self._totals = HostTotals(self._names, os.getpid(), most_events)
        self._lock = threading.Lock()
        self._entries = bytearray()
        self._places: dict[tuple[str, Callable[[], Stack]], int] = {}
        self._subjects: dict[Launched | Built, int] = {}

    def number_of(self, subject: Launched | Built) -> int:
        with self._lock:
            number = self._subjects.setdefault(subject, len(self._subjects) + 1)
        if isinstance(subject, Launched):
            self._names.launches[number] = subject
        else:
            self._names.builds[number] = subject
        return number

    def add(
        self,
        kind: EntryKind,
        call: str,
        site: Callable[[], Stack],
        start: int,
        end: int,
        subject: int = 0,
        size: int = 0,
    ) -> None:
        flags = EntryFlag.BLOCKS if kind is EntryKind.WAIT else 0
        is_in_call = flags or (kind is EntryKind.BUILD and call != FIRST_LAUNCH)
        times = (0, 0, 0, 0) if is_in_call else (start, start, start, end)
        with self._lock:
            place = self._places.get((call, site)) or self._new_place(call, site)
            self._entries += _ENTRY.pack(
                start, end, *times, size, kind, flags, place, place, subject, 0
            )
            # A wait comes after the commands that it waited for, so it ends a batch best.
            if len(self._entries) > (1 if flags else 2) * _BATCH_BYTES:
                self._add_up()

    def totals(self) -> HostTotals:
        with self._lock:
            self._add_up()
        return self._totals

    def _new_place(self, call: str, site: Callable[[], Stack]) -> int:
        number = self._places[call, site] = len(self._places) + 1
        self._names.calls[number], self._names.sites[number] = call, site
        return number

    def _add_up(self) -> None:
        entries, self._entries = self._entries, bytearray()
        self._totals.add(np.frombuffer(entries, SIGNED_ENTRY))
