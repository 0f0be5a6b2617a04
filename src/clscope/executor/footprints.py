"""Sets of bytes, and where the bytes of two commands clash."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Runs(NamedTuple):
    """Sorted runs of bytes that do not overlap. Each goes from its start to before its end."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, runs: Iterable[tuple[int, int]] = ()) -> "Runs":
        """From the start and the size of each."""
        pairs = np.array(list(runs), np.int64).reshape(-1, 2)
        return cls(pairs[:, 0], pairs[:, 0] + pairs[:, 1])

    @classmethod
    def where(cls, marks: NDArray[np.bool_], start: int) -> "Runs":
        edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)) + start
        return cls(edges[::2], edges[1::2])

    @property
    def size(self) -> int:
        return int((self.ends - self.starts).sum())

    def shared_with(self, other: "Runs") -> "Runs":
        return _covered(self, other, times=2)

    def joined_with(self, other: "Runs") -> "Runs":
        return _covered(self, other, times=1)


def _covered(first: Runs, second: Runs, times: int) -> Runs:
    """The bytes that so many of the two cover, at least."""
    places, position = np.unique(
        np.concatenate([first.starts, second.starts, first.ends, second.ends]), return_inverse=True
    )
    count = len(first.starts) + len(second.starts)
    changes = np.bincount(position, np.repeat([1, -1], count), len(places))
    edges = places[np.flatnonzero(np.diff(np.cumsum(changes) >= times, prepend=False))]
    return Runs(edges[::2], edges[1::2])


class Footprint(NamedTuple):
    """The bytes of a storage that a command touches, in the order of `layout.Touch`."""

    reads: Runs = Runs.of()
    writes: Runs = Runs.of()
    atomics: Runs = Runs.of()
    """Those that an atomic changes."""

    @property
    def changed(self) -> Runs:
        return self.writes.joined_with(self.atomics)

    @property
    def touched(self) -> Runs:
        return self.reads.joined_with(self.changed)


class Clash(NamedTuple):
    bytes: Runs
    first_writes: bool
    second_writes: bool


def clash_of(first: Footprint, second: Footprint) -> Clash | None:
    """Bytes that both touch and one changes. Atomics do not clash with atomics."""
    for own, other, own_writes, other_writes in (
        (first.changed, second.reads, True, False),
        (first.reads, second.changed, False, True),
        (first.writes, second.changed, True, True),
        (first.atomics, second.writes, True, True),
    ):
        if (shared := own.shared_with(other)).size:
            return Clash(shared, own_writes, other_writes)
    return None


class Touch(NamedTuple):
    """The bytes of one storage that a command touched, through one argument if it is a launch."""

    name: str
    footprint: Footprint
    start: int
    end: int
    """All its bytes lie from `start` to before this."""

    @classmethod
    def of(cls, name: str, footprint: Footprint) -> "Touch":
        used = [runs for runs in footprint if len(runs.starts)]
        start = min((int(runs.starts[0]) for runs in used), default=0)
        return cls(name, footprint, start, max((int(runs.ends[-1]) for runs in used), default=0))

    def clash_with(self, other: "Touch") -> Clash | None:
        may_meet = self.start < other.end and other.start < self.end
        return clash_of(self.footprint, other.footprint) if may_meet else None
