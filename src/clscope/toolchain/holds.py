"""Marks the cache entries that live processes use, so that no process removes them.

A hold is a shared record lock on one byte of a file beside the entries; the entry's name picks the
byte. So any number of holds take one descriptor, and they end with their process, however it ends.
Where the file system has no locks, a hold binds only its own process.
"""

import contextlib
import errno
import fcntl
import functools
import os
import threading
import zlib
from collections import Counter
from pathlib import Path

_LOCK_FILE = ".holds"

# A process's record locks neither nest nor conflict with each other, so its own are counted here.
_counts: Counter[tuple[Path, int]] = Counter()
_mutex = threading.Lock()


def acquire(entry: Path) -> None:
    """Keep the entry until `release`, or until this process ends."""
    byte = _byte_of(entry)
    with _mutex, contextlib.suppress(OSError):
        _counts[byte] += 1
        _lock(byte, fcntl.LOCK_SH)


def release(entry: Path) -> None:
    byte = _byte_of(entry)
    with _mutex, contextlib.suppress(OSError):
        _counts[byte] -= 1
        if not _counts[byte]:
            del _counts[byte]
            _lock(byte, fcntl.LOCK_UN)


def is_held(entry: Path) -> bool:
    byte = _byte_of(entry)
    with _mutex:
        if _counts[byte]:
            return True
        try:
            _lock(byte, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _lock(byte, fcntl.LOCK_UN)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False


def _byte_of(entry: Path) -> tuple[Path, int]:
    """Two entries that get the same byte are merely kept together."""
    return entry.parent, zlib.crc32(os.fsencode(entry.name))


def _lock(byte: tuple[Path, int], operation: int) -> None:
    store, offset = byte
    fcntl.lockf(_descriptor(store), operation, 1, offset)


@functools.cache
def _descriptor(store: Path) -> int:
    """Never closed: closing any descriptor of a file drops all of the process's locks on it."""
    return os.open(store / _LOCK_FILE, os.O_CREAT | os.O_RDWR, 0o600)
