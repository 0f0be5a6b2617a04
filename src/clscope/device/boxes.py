"""Runs, rectangles and boxes of bytes: the shape of every transfer."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

Extent = tuple[int, int, int]


class Box(NamedTuple):
    """A strided region of bytes in up to three dimensions, as in `clEnqueueReadBufferRect`."""

    start: int
    width: int
    """In bytes."""
    rows: int = 1
    slices: int = 1
    row_pitch: int = 0
    slice_pitch: int = 0

    @property
    def size(self) -> int:
        return self.width * self.rows * self.slices

    @property
    def span(self) -> int:
        """From its first byte to past its last."""
        return (self.slices - 1) * self.slice_pitch + (self.rows - 1) * self.row_pitch + self.width

    @property
    def end(self) -> int:
        return self.start + self.span

    @property
    def has_gaps(self) -> bool:
        return self.span != self.size

    def moved(self, distance: int) -> "Box":
        return Box(self.start + distance, *self[1:])

    def row_starts(self) -> Iterator[int]:
        for layer in range(self.slices):
            for row in range(self.rows):
                yield self.start + layer * self.slice_pitch + row * self.row_pitch

    def runs(self) -> Iterator[tuple[int, int]]:
        """The start and size of each contiguous run: one for each row, or one in all if no gaps."""
        if self.has_gaps:
            return ((start, self.width) for start in self.row_starts())
        return iter([(self.start, self.size)])

    def overlaps(self, other: "Box") -> bool:
        """Whether they share a byte. It walks both sorted lists of runs together."""
        if self.end <= other.start or other.end <= self.start:
            return False
        theirs = other.runs()
        start, size = next(theirs)
        for own_start, own_size in self.runs():
            while start + size <= own_start:
                start, size = next(theirs, (self.end, 1))
            if start < own_start + own_size:
                return True
        return False


def packed(start: int, like: Box) -> Box:
    """A box of the same extent, without gaps."""
    return Box(start, like.width, like.rows, like.slices, like.width, like.width * like.rows)


def triple(data: bytes | None, name: str) -> Extent:
    """Unpacks the array of three `size_t` that the parameter `name` gave."""
    if not data:
        raise ApiError(cl.INVALID_VALUE, f"`{name}` is null")
    x, y, z = struct.unpack("<3Q", data)
    return x, y, z


def region_of(data: bytes | None) -> Extent:
    region = triple(data, "region")
    if not all(region):
        message = f"`region` is {region}; no part of it may be 0"
        raise ApiError(cl.INVALID_VALUE, message, "an unused dimension has the size 1")
    return region


def rectangle(
    side: str, origin: bytes | None, region: Extent, row_pitch: int, slice_pitch: int
) -> Box:
    """One side of a `...Rect` call. `side` begins the names of its parameters."""
    x, y, z = triple(origin, f"{side}_origin")
    width, rows, slices = region
    row_pitch = row_pitch or width
    slice_pitch = slice_pitch or rows * row_pitch
    if row_pitch < width:
        message = f"`{side}_row_pitch` is {row_pitch}, less than the region's {width} bytes a row"
        raise ApiError(cl.INVALID_VALUE, message)
    if slice_pitch < rows * row_pitch or slice_pitch % row_pitch:
        raise ApiError(
            cl.INVALID_VALUE,
            f"`{side}_slice_pitch` is {slice_pitch}; it must be a multiple of the row pitch,"
            f" {row_pitch}, and at least {rows * row_pitch}",
        )
    return Box(x + y * row_pitch + z * slice_pitch, width, rows, slices, row_pitch, slice_pitch)
