"""Keeps the addresses of freed SVM out of use for a while, as AddressSanitizer does.

A kernel that follows a stale pointer then meets the freed allocation, and not its successor.
"""

from clscope.executor.memory import Storage

MOST_STORAGES = 16
_MOST_BYTES = 64 << 20


class Quarantine:
    def __init__(self) -> None:
        self._storages: list[Storage] = []
        """Oldest first."""

    def __contains__(self, storage: Storage) -> bool:
        return storage in self._storages

    def add(self, storage: Storage) -> list[Storage]:
        """Returns those that must now be freed."""
        if storage.size > _MOST_BYTES:
            return [storage]
        kept, evicted = self._storages, []
        kept.append(storage)
        while len(kept) > MOST_STORAGES or sum(each.size for each in kept) > _MOST_BYTES:
            evicted.append(kept.pop(0))
        return evicted
