"""What a simulated work-group has done to the bytes of a local or private object."""

from typing import Any, NamedTuple

import numpy as np

from clscope.compiler.analysis.simulation.lanes import Lanes, Mask, members
from clscope.native.layout import Action

_NOBODY, _SEVERAL = -1, -2
_READS, _WRITES, _ATOMICS = range(3)
_CONFLICTS = {_READS: (_WRITES, _ATOMICS), _WRITES: range(3), _ATOMICS: (_READS, _WRITES)}


class PrivateArray(NamedTuple):
    """It is never changed, since each way through the code has its own."""

    is_set: tuple[Mask, ...]
    """For each byte, the work-items that have set it."""

    @property
    def size(self) -> int:
        return len(self.is_set)

    def merged(self, who: Mask, other: "PrivateArray", others: Mask) -> "PrivateArray":
        """Where `who`, which come with this, meet the `others`."""
        if other is self:
            return self
        pairs = zip(self.is_set, other.is_set, strict=True)
        return PrivateArray(tuple((a | ~who) & (b | ~others) for a, b in pairs))

    def with_set(self, offsets: Lanes, size: int, who: Mask) -> "PrivateArray":
        """`who` make the write, inside the object."""
        if not isinstance(start := offsets.numbers, int):
            return self
        old, end = self.is_set, start + size
        return PrivateArray((*old[:start], *(each | who for each in old[start:end]), *old[end:]))

    def are_set(self, offsets: Lanes | None, size: int, who: Mask) -> bool:
        """Without `offsets`, any byte may be meant."""
        bytes = self.is_set
        if offsets and isinstance(start := offsets.numbers, int):
            bytes = bytes[start : start + size]
        return not any(who & ~each for each in bytes)


class LocalArray:
    def __init__(self, size: int, items: int) -> None:
        self.size = size
        self.items = items
        self.is_set = np.zeros(size, bool)
        self.users = np.full((3, size), _NOBODY, np.int16)
        """For each kind of access and each byte: who has made one since the last barrier."""

    def copy(self) -> "LocalArray":
        twin = LocalArray(self.size, self.items)
        twin.is_set, twin.users = self.is_set.copy(), self.users.copy()
        return twin

    def absorb(self, other: "LocalArray") -> bool:
        """Keeps what holds of both. Returns whether that is a change."""
        is_set, users = self.is_set & other.is_set, _either(self.users, other.users)
        is_same = np.array_equal(is_set, self.is_set) and np.array_equal(users, self.users)
        self.is_set, self.users = is_set, users
        return not is_same

    def pass_barrier(self) -> None:
        self.users.fill(_NOBODY)

    def set(self, offsets: Lanes, size: int, who: Mask) -> None:
        """`who` are sure to make the write, inside the object."""
        self.is_set[self._bytes(offsets, size, who)] = True

    def are_set(self, offsets: Lanes | None, size: int, who: Mask) -> bool:
        """Without `offsets`, any byte may be meant."""
        return bool(
            (self.is_set[self._bytes(offsets, size, who)] if offsets else self.is_set).all()
        )

    def races(self, offsets: Lanes, size: int, who: Mask, action: int) -> bool:
        """Notes an access, and says whether it races with one since the last barrier."""
        kind = _ATOMICS if action & Action.ATOMIC else _WRITES if action else _READS
        bytes = self._bytes(offsets, size, who)
        ids = np.flatnonzero(members(who, self.items)).astype(np.int16)[:, None]
        own = self.users[kind]
        own[bytes] = new = _either(own[bytes], ids)
        # Where several work-items have just stored their ids in one place, only one has stayed.
        own[bytes[own[bytes] != new]] = _SEVERAL
        others = (self.users[each][bytes] for each in _CONFLICTS[kind])
        return any(((users != _NOBODY) & (users != ids)).any() for users in others)

    def _bytes(self, offsets: Lanes, size: int, who: Mask) -> np.ndarray[Any, Any]:
        """A row for each work-item."""
        starts = np.broadcast_to(offsets.numbers, self.items)[members(who, self.items)]
        return np.asarray(starts[:, None] + np.arange(size))


def _either(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.where((a == _NOBODY) | (a == b), b, np.where(b == _NOBODY, a, _SEVERAL))
