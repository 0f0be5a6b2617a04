"""Judges suspicions by the bytes that commands really touched.

For a transfer those are in its arguments. For a launch they take a probe, which is why it is only
asked for when two commands in no order share a storage. A probe must see the buffers that decide
the kernel's addresses and branches as the launch saw them, so small ones are copied beforehand.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from clscope.compiler.targets.cpu.manifest import NeedsRealDevice
from clscope.device.commands.runner import LaunchRunner
from clscope.device.host.records import Record
from clscope.device.host.reports import Reports, as_warning
from clscope.executor.launch import Launch
from clscope.executor.memory import Storage
from clscope.results.findings import Finding

if TYPE_CHECKING:  # It imports numpy, which most runs can do without.
    from clscope.executor.footprints import Touch

_SMALL = 64 << 10
_LARGE = 64 << 20
"""So many bytes are copied for a kernel's first launches among several queues, and for a kernel
that has been suspected before."""
_FIRST_LAUNCHES = 2
_MOST_LARGE_COPIES = 4
_LONG_SECONDS = 0.02
_FREE_SECONDS = 5.0
_TIMES_THE_LAUNCH = 10
"""Probes may take `_FREE_SECONDS`, and then so many times as long as the probed launches did."""
_MOST_WAITING = 4096
_INEXACT = (
    "the buffers that decide the kernel's addresses have changed since, so these are the bytes "
    "that it would touch now"
)
_TOO_MANY = "some launches in no order, since finding the bytes that they touch took too long"
_HAS_ASSEMBLY = "launches in no order whose kernels have inline assembly"


class Suspicion(NamedTuple):
    key: Hashable
    """Equal for repeats of one finding."""
    records: tuple[Record, ...]
    storage: Storage | None
    judge: Callable[..., Finding | None]
    """Gets the list of touches of each record."""


def may_access(record: Record, storage: Storage | None) -> tuple[bool, bool]:
    """Whether it may touch the storage, and whether it may write it."""
    if record.launch:
        own = [e for _, each, e in record.launch.buffers_with_effects() if each.storage is storage]
        return any(each.reads or each.writes for each in own), any(each.writes for each in own)
    uses = record.uses_of(storage)
    return bool(uses), any(use.writes for use in uses)


class Touches:
    def __init__(
        self, runner: LaunchRunner, reports: Reports, written_at: Callable[[Storage], int]
    ) -> None:
        """`written_at` gives the serial of the last command that may have written a storage."""
        self.suspicions: deque[Suspicion] = deque()
        self._runner, self._reports, self._written_at = runner, reports, written_at
        self._lock = threading.Lock()
        self._launches: Counter[str] = Counter()
        self._suspected: set[str] = set()
        self._large_copies: deque[Record] = deque()
        self._seconds_left = _FREE_SECONDS

    @contextmanager
    def if_idle(self) -> Iterator[bool]:
        """Gives whether no probe is running. If none is, none begins meanwhile."""
        is_idle = self._lock.acquire(blocking=False)
        try:
            yield is_idle
        finally:
            if is_idle:
                self._lock.release()

    def suspect(self, suspicion: Suspicion) -> None:
        if len(self.suspicions) >= _MOST_WAITING:
            self._reports.not_checked(_TOO_MANY)
        else:
            self.suspicions.append(suspicion)

    def keep_contents(
        self, record: Record, launch: Launch, among_queues: bool, has_begun: bool
    ) -> None:
        """Call it just before the launch runs."""
        deciding = {each.storage for _, each, own in launch.buffers_with_effects() if own.decides}
        size, name = sum(each.size for each in deciding), launch.kernel.name
        # Waiting for a real device is worth it only where commands can be in no order.
        if (size and has_begun) or (not among_queues and any(s.is_stale for s in deciding)):
            return
        if size > _SMALL:
            self._launches[name] += among_queues
            is_early = among_queues and self._launches[name] <= _FIRST_LAUNCHES
            if size > _LARGE or not (is_early or name in self._suspected):
                return
            self._large_copies.append(record)
            if len(self._large_copies) > _MOST_LARGE_COPIES:
                self._large_copies.popleft().contents = None
        record.contents = {each: bytes(each.view(0, each.size)) for each in deciding}

    def judge(self) -> None:
        """Judges those whose commands have finished, unless a kernel is running."""
        with self.if_idle() as is_idle:
            for _ in range(len(self.suspicions) if is_idle else 0):
                suspicion = self.suspicions.popleft()
                if not self._try_judging(suspicion):
                    self.suspicions.append(suspicion)

    def _try_judging(self, suspicion: Suspicion) -> bool:
        if not all(record.is_finished for record in suspicion.records):
            return False
        accesses = [may_access(record, suspicion.storage) for record in suspicion.records]
        if not all(touches for touches, _ in accesses):
            return True
        if len(accesses) > 1 and not any(writes for _, writes in accesses):
            return True
        if not any(record.launch for record in suspicion.records):
            self._judge(suspicion, is_brief=False)
        elif not self._reports.has(suspicion.key):
            with self._runner.if_idle() as is_idle:
                if not is_idle:
                    return False
                is_long = any(record.seconds > _LONG_SECONDS for record in suspicion.records)
                if not (is_long and self._judge(suspicion, is_brief=True)):
                    self._judge(suspicion, is_brief=False)
        return True

    def _judge(self, suspicion: Suspicion, *, is_brief: bool) -> bool:
        """Returns whether there is a finding."""
        records, storage = suspicion.records, suspicion.storage
        found = suspicion.judge(*(self._touches(each, storage, is_brief) for each in records))
        if found:
            if not all(each.contents is not None for each in records if each.launch):
                found = as_warning(found, _INEXACT)
            key = suspicion.key if _INEXACT not in found.notes else (suspicion.key, _INEXACT)
            self._reports.send(key, lambda: found)
        return found is not None

    def _touches(self, record: Record, storage: Storage | None, is_brief: bool) -> "list[Touch]":
        if record.touches is None:
            record.touches = {}
        key = storage, is_brief and record.seconds > _LONG_SECONDS
        if key not in record.touches:
            if record.launch and storage:
                record.touches[key] = self._probe(record, record.launch, storage, key[1])
            else:
                record.touches[key] = _stated_touches(record, storage)
        return record.touches[key]

    def _probe(
        self, record: Record, launch: Launch, storage: Storage, brief: bool
    ) -> "list[Touch]":
        from clscope.executor.footprints import Touch

        self._suspected.add(launch.kernel.name)
        self._seconds_left += _TIMES_THE_LAUNCH * record.seconds
        if self._seconds_left <= 0:
            self._reports.not_checked(_TOO_MANY)
            return []
        buffers = list(launch.buffers_with_effects())
        deciding = {each.storage for _, each, effects in buffers if effects.decides}
        if record.contents is None and not launch.is_watched_by_host:
            is_unchanged = all(
                each.address and self._written_at(each) < record.serial for each in deciding
            )
            record.contents = {} if is_unchanged else None
        contents: dict[Storage, bytes | memoryview] = dict(record.contents or {})
        for _, each, effects in buffers:
            if not each.storage.address:
                contents.setdefault(each.storage, b"")
            elif effects.writes and each.storage in deciding:
                contents.setdefault(each.storage, each.storage.view(0, each.storage.size))
        if launch.effects and launch.effects.has_state:
            record.contents = None
        start, limit = time.monotonic(), 1 + _TIMES_THE_LAUNCH * record.seconds
        try:
            footprints, is_cut_short = self._runner.executor.probe(
                launch, storage, contents, limit, is_brief=brief
            )
        except NeedsRealDevice:
            self._reports.not_checked(_HAS_ASSEMBLY)
            return []
        self._seconds_left -= time.monotonic() - start
        if is_cut_short and not brief:
            self._reports.not_checked(_TOO_MANY)
        names = dict(enumerate(each.name for each in launch.kernel.parameters))
        touches = (Touch.of(names.get(n, ""), each) for n, each in footprints.items())
        return [each for each in touches if each.start < each.end]


def _stated_touches(record: Record, storage: Storage | None) -> "list[Touch]":
    from clscope.executor.footprints import Footprint, Runs, Touch

    touches = []
    for use in record.uses_of(storage):
        runs = Runs.of(use.box.runs())
        footprint = Footprint(writes=runs) if use.writes else Footprint(reads=runs)
        touches.append(Touch("", footprint, use.box.start, use.box.end))
    return touches
