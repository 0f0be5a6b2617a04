"""Tells which bytes the host has set, in memory that it writes with no call.

The memory starts as a pattern. Before a command reads it, each word that differs from the pattern
counts as set.
"""

from clscope.executor.memory import Storage

LARGEST = 64 << 20
"""A larger storage counts as set from the start."""
_PATTERN = b"\xd7\x9b\xe3\xb5"
"""None of these is a small number, a mask or a character."""
_MOST_SEARCHED = 1 << 30
"""In bytes, for a storage in all. What is still unset after that counts as set."""


def poison(storage: Storage) -> None:
    """For a new storage. The bytes past its last whole word are too few to tell by."""
    whole = storage.size - storage.size % len(_PATTERN)
    storage.view(0, whole)[:] = _PATTERN * (whole // len(_PATTERN))
    storage.mark_initialized(whole, storage.size - whole)
    storage.searches_left = _MOST_SEARCHED // max(storage.size, 1 << 12)


def notice_host_writes(storage: Storage) -> None:
    if storage.initialized or not storage.is_fine_grained or not storage.address:
        return
    storage.searches_left -= 1
    if storage.searches_left < 0:
        storage.mark_initialized(0, storage.size)
        return
    import numpy as np

    whole = storage.size - storage.size % len(_PATTERN)
    words = np.frombuffer(storage.view(0, whole), np.uint32)
    shadow = np.frombuffer(storage.shadow_view(0, whole), np.uint32)
    shadow[words != int.from_bytes(_PATTERN, "little")] = 0xFFFFFFFF
    if not storage.is_in_launch:
        storage.release_shadow()
