"""What a compiled form of a kernel checks, and what it takes for granted about its launch."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple

KERNEL_CHECKS = ("memory", "races", "uninitialized", "barriers", "values", "numerics")

Triple = tuple[int, int, int]

RaceMode = Literal["exact", "inspect", "speculate", "trust"]
"""How code looks for races. Only a speculation does not check local memory exactly.

    exact      judges each watched access, and can explain a race
    inspect    leaves the race filter's marks, and does nothing else that shows
    trust      does not look, since an inspection of the launch has found none
    speculate  leaves the marks and does the work, which must be undone if there is a suspicion

A run that leaves marks is a *trial*. It explains nothing: any failed check only makes it suspect.
"""
TRIALS = ("inspect", "speculate")


class ImageFormat(NamedTuple):
    channel_order: int
    channel_type: int


class Variant(NamedTuple):
    """The options with which a kernel is compiled.

    Objects are named by their ids, and all SVM allocations together by -1.
    """

    checks: tuple[str, ...] = ()
    target: Literal["cpu", "opencl"] = "cpu"
    """Whether it becomes a library for this machine, or OpenCL C for a vendor's compiler."""
    debug: bool = False
    """Whether it is unoptimised and keeps its variables in memory, for a debugger."""
    uninitialized: tuple[int, ...] = ()
    """The buffers that may hold uninitialized bytes."""
    aliases: tuple[tuple[int, ...], ...] = ()
    """Sets of buffers that overlap."""
    offset_pointers: bool = False
    """Whether a pointer argument may point into the middle of its object."""
    local_size: Triple | None = None
    """If given, every work-group has this size, and all global ids are below 2**31."""
    image_formats: tuple[tuple[int, ImageFormat], ...] = ()
    """The position and the format of each image argument whose format is taken for granted."""
    samplers: tuple[tuple[int, int], ...] = ()
    """The position and the `CLK_` bits of each sampler argument that is taken for granted."""
    draft: bool = False
    """Whether it is left unoptimised, to be ready sooner."""
    vector_bits: int = 0
    """The width of the registers that specialised code is vectorised for; 0 for this machine's."""
    always_vectorises: bool = False
    """Whether that is done wherever it can be, and not only where it should pay."""
    audit: bool = False
    """Whether it tests what was proven about it, instead of relying on that."""
    strict_races: bool = False
    """Whether the accesses whose races cannot change a result are checked like any other."""
    race_mode: RaceMode = "exact"
    uses_tags: bool = False
    """In a trial: whether a work-item may claim an element more than once."""
    marks_chunks: bool = False
    """In a trial: whether it notes which parts of the buffers it writes, as they are few."""
    assumes_convergence: bool = False
    """Whether it takes branches that lead to barriers for uniform: see `analysis.convergence`."""
    is_tentative: bool = False
    """Whether it is a trial of that assumption, whatever its `race_mode`."""
    uniform_writes: bool = False
    """Whether two stores of one value race."""
    sub_group_size: int = 32
    in_lock_step: bool = False
    """Whether the work-items of each sub-group run in step, as the lanes of a GPU's warp do."""


class Touched(NamedTuple):
    """Bytes of a buffer: rows of one width, `pitch` apart, as far as they lie from `low` to before
    `end`."""

    start: int
    width: int
    pitch: int
    rows: int
    low: int
    end: int


class LaunchShape(NamedTuple):
    """The numbers of one launch, from which checks can be proven needless."""

    global_size: Triple
    local_size: Triple
    global_offset: Triple
    readable: tuple[int, ...]
    """For each parameter, the bytes that may be read through it."""
    writable: tuple[int, ...]
    integers: tuple[int | None, ...]
    """For each parameter, its value if it is an integer that proofs may rely on."""
    starts: tuple[tuple[int, int], ...] = ()
    """For each buffer that overlaps others: its object's id, and how many bytes after the first of
    them it starts."""

    def knowing_only(self, positions: Collection[int]) -> "LaunchShape":
        """The same shape, with the values of all other parameters unknown."""
        integers = (value if n in positions else None for n, value in enumerate(self.integers))
        return self._replace(integers=tuple(integers))

    def numbers(self) -> tuple[int | None, ...]:
        """All of them that a `Variant` does not have too."""
        starts = (start for _, start in self.starts)
        sizes = *self.global_size, *self.global_offset, *self.readable, *self.writable
        return *sizes, *self.integers, *starts

    def position_of_integer(self, parameter: int) -> int:
        """Among the `numbers`, which start with the global sizes and then the global offsets."""
        return 6 + 2 * len(self.integers) + parameter

    def with_numbers(self, numbers: Sequence[Any]) -> "LaunchShape":
        """The inverse of `numbers`."""
        rest, count = iter(numbers), len(self.integers)
        size, offset, readable, writable, integers = (
            tuple(islice(rest, length)) for length in (3, 3, count, count, count)
        )
        starts = tuple((number, next(rest)) for number, _ in self.starts)
        return LaunchShape(size, self.local_size, offset, readable, writable, integers, starts)

    @property
    def known_positions(self) -> list[int]:
        return [n for n, value in enumerate(self.integers) if value is not None]
