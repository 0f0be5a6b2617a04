"""Keeps each storage that a kernel has used on the device, and copies only what the host needs.

Once a storage has a twin, the twin is always up to date: whatever the host writes is passed on at
once. The storage's own bytes may be stale, and are fetched when they are read.
"""

import threading
from collections import deque
from collections.abc import Callable

from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.executor.arenas import view_of
from clscope.executor.memory import Storage
from clscope.executor.offload.buffers import Buffers

Span = tuple[int, int]
"""A start and an end."""

_SET = b"\xff"
_FETCHED_TOGETHER = 4096
_MOST_SPANS = 256


def _without(spans: list[Span], start: int, end: int) -> list[Span]:
    parts = (
        (a, b) for low, high in spans for a, b in ((low, min(high, start)), (max(low, end), high))
    )
    return [(low, high) for low, high in parts if low < high]


class Twin:
    def __init__(self, storage: Storage, twins: "Twins") -> None:
        self.storage, self._twins = storage, twins
        self.data = twins.buffers.create(storage.size, "its buffers")
        self.shadow = 0
        """The buffer with its shadow, while the storage is not wholly initialized."""
        self.writes = 0
        """How many launches have written it since it got its shadow."""
        self.version = 0
        """It changes whenever a byte may become uninitialized again."""
        self.stale: list[Span] = []

    @property
    def is_ahead(self) -> bool:
        return bool(self.stale)

    def fetch(self, offset: int, size: int) -> None:
        if any(low < offset + size and offset < high for low, high in self.stale):
            self._twins.fetch(self, offset, size)

    def close(self) -> None:
        self._twins.closed.append(self)

    def note_change(self, offset: int, size: int) -> None:
        """The device has changed these bytes, or is about to."""
        self.stale = [*_without(self.stale, offset, offset + size), (offset, offset + size)]


class Twins:
    def __init__(self, buffers: Buffers, lock: threading.RLock, settle: Callable[[], None]) -> None:
        """`settle` waits for all launches, and `lock` is the executor's."""
        self.buffers, self._link, self._lock, self._settle = buffers, buffers.link, lock, settle
        self.closed: deque[Twin] = deque()
        """Those whose storage has been freed, which must never wait for the lock."""
        self._twins: dict[Storage, Twin] = {}

    def of(self, storage: Storage) -> Twin:
        """Makes the twin if there is none. It has a shadow if the storage needs one."""
        while self.closed:
            self._drop(self.closed.popleft())
        if storage not in self._twins:
            twin = self._twins[storage] = Twin(storage, self)
            if storage.initialized or storage.has_any_set(0, storage.size):
                self.buffers.upload(twin.data, storage, 0, storage.view(0, storage.size))
            storage.twin = twin
        twin = self._twins[storage]
        try:
            self._match_shadow(twin)
        except Unsupported:
            self._give_back(twin)
            raise
        return twin

    def _match_shadow(self, twin: Twin) -> None:
        storage = twin.storage
        if storage.initialized and twin.shadow:
            self.buffers.release(twin.shadow)
            twin.shadow = 0
        elif not (storage.initialized or twin.shadow):
            twin.shadow, twin.writes = self.buffers.create(storage.size, "its shadows"), 0
            # Whatever has made it uninitialized again has left its own shadow up to date.
            if storage.has_shadow:
                self.buffers.upload_private(twin.shadow, 0, storage.own_shadow(0, storage.size))

    def with_shadow(self, storage: Storage) -> Twin:
        """For a storage that is about to be given uninitialized bytes."""
        twin = self.of(storage)
        if storage.initialized:
            twin.shadow, twin.writes = self.buffers.create(storage.size, "its shadows"), 0
            self._link.post("fill", twin.shadow, _SET, 0, storage.size)
            storage.own_shadow(0, storage.size)
            storage.initialized = False
        twin.version += 1
        return twin

    def _drop(self, twin: Twin) -> None:
        if self._twins.pop(twin.storage, None):
            for number in filter(None, (twin.data, twin.shadow)):
                self.buffers.release(number)

    def _give_back(self, twin: Twin) -> None:
        twin.fetch(0, twin.storage.size)
        twin.storage.twin = None
        self._drop(twin)

    def fetch(self, twin: Twin, offset: int, size: int) -> None:
        with self._lock:
            self._settle()
            storage, step = twin.storage, _FETCHED_TOGETHER
            start, end = offset // step * step, -(-(offset + size) // step) * step
            if len(twin.stale) > _MOST_SPANS:
                start, end = 0, storage.size
            for low, high in twin.stale:
                low, length = max(low, start), min(high, end) - max(low, start)
                if length > 0:
                    storage.populate_for(length)
                    self.buffers.download(
                        twin.data, storage, low, view_of(storage.address + low, length)
                    )
                    if twin.shadow and not storage.initialized:
                        self.buffers.download_private(
                            twin.shadow, low, storage.own_shadow(low, length)
                        )
            twin.stale = _without(twin.stale, start, end)

    def fetch_all(self, most: int) -> None:
        """Unless that would take more than so many bytes."""
        twins = [each for each in self._twins.values() if each.storage.twin]
        if sum(high - low for each in twins for low, high in each.stale) <= most:
            for twin in twins:
                twin.fetch(0, twin.storage.size)

    def abandon(self) -> bool:
        """Leaves the storages to themselves, unless one is stale. Returns whether it did."""
        if any(storage.is_stale for storage in self._twins):
            return False
        for storage in self._twins:
            storage.twin = None
        return True

    # What commands do

    def prepare(self, storage: Storage, offset: int, size: int, is_replaced: bool) -> None:
        """Before the host uses these bytes. If all of them are to be replaced, none is fetched."""
        with self._lock:
            if twin := self._twins.get(storage):
                if storage.initialized:
                    self._match_shadow(twin)
                if is_replaced:
                    twin.stale = _without(twin.stale, offset, offset + size)
                twin.fetch(offset, size)

    def push(self, storage: Storage, offset: int, size: int) -> None:
        """After the host has written these bytes."""
        with self._lock:
            if not (twin := self._twins.get(storage)) or not size:
                return
            self.buffers.upload(twin.data, storage, offset, storage.view(offset, size))
            if twin.shadow and not storage.initialized:
                self.buffers.upload_private(twin.shadow, offset, storage.own_shadow(offset, size))
                twin.version += 1
            self._link.flush()

    def mark_initialized(self, storage: Storage, offset: int, size: int) -> None:
        storage.mark_initialized(offset, size)
        twin = self._twins.get(storage)
        if twin and twin.shadow and not storage.initialized:
            self._link.post("fill", twin.shadow, _SET, offset, size)

    def fill(self, storage: Storage, offset: int, size: int, pattern: bytes) -> bool:
        """Returns whether it was done on the device, as `copy` does."""
        with self._lock:
            if not (twin := self._twins.get(storage)) or not size:
                return False
            self._link.post("fill", twin.data, pattern, offset, size)
            twin.note_change(offset, size)
            self.mark_initialized(storage, offset, size)
            self._link.flush()
            return True

    def copy(self, source: Storage, start: int, target: Storage, offset: int, size: int) -> bool:
        with self._lock:
            if not ((source.twin or target.twin) and size):
                return False
            try:
                origin = self.of(source)
                goal = self.of(target) if source.initialized else self.with_shadow(target)
            except Unsupported:
                return False
            self._link.post("copy", origin.data, start, goal.data, offset, size)
            goal.note_change(offset, size)
            if source.initialized:
                self.mark_initialized(target, offset, size)
            else:
                self._link.post("copy", origin.shadow, start, goal.shadow, offset, size)
            self._link.flush()
            return True
