"""All address spaces as one array of bytes, each of which is set, unset or unspecified."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fuzz.language import types
from fuzz.language.types import Number, Type
from fuzz.launch import Buffer, Bytes, Range, View
from fuzz.model import Mask, Unpredictable, Values, races

SPACES = ("global", "local", "constant", "private")
UNSET, SET, UNSPECIFIED = range(3)
"""A store makes the padding of its type unspecified."""

_ALIGNMENT = 128
_OBJECT = np.dtype([(name, "i8") for name in ("space", "region", "start", "size", "stride")])


class Layout(NamedTuple):
    """A value in memory, as units of one type. An aggregate is made of bytes."""

    dtype: np.dtype[Any]
    offsets: tuple[int, ...]
    padding: tuple[int, ...] = ()


@cache
def layout_of(type: Type) -> Layout:
    scalars = list(types.scalars_in(type))
    used = {offset + byte for offset, scalar in scalars for byte in range(scalar.size)}
    padding = tuple(sorted(set(range(type.size)) - used))
    if isinstance(type, Number):
        return Layout(type.scalar.dtype, tuple(offset for offset, _ in scalars), padding)
    return Layout(np.dtype("u1"), tuple(sorted(used)), padding)


class Memory:
    """Add the objects first, and then call `allocate`. Methods take the numbers of the work-items
    that make an access, and one row of `pointers` and of `values` for each of them."""

    def __init__(self, grid: Range, buffers: tuple[Buffer, ...]) -> None:
        self.range = grid
        self.buffers = buffers
        self._end = 0
        self._starts = [self._reserve(len(buffer.contents)) for buffer in buffers]
        self._entries: list[tuple[int, int, int, int, int]] = []
        self._log: dict[int, list[races.Access]] = defaultdict(list)
        self._atomics: dict[int, tuple[np.ufunc, np.dtype[Any]]] = {}
        """The one operation that each address has seen. Two different ones need not commute."""
        self._phases = np.zeros((len(SPACES), grid.items), int)

    def add_view(self, view: View) -> int:
        """Returns the number of the new object."""
        region = self._starts[view.buffer]
        self._entries.append((SPACES.index("global"), region, region + view.offset, view.size, 0))
        return len(self._entries) - 1

    def add_variable(self, space: str, size: int) -> int:
        """Returns the number of the new object. Each group has its own copy of a local one, and
        each work-item of any other."""
        copies = self.range.items // (self.range.group_items if space == "local" else 1)
        stride = types.round_up(size, 8)
        start = self._reserve(copies * stride)
        self._entries.append((SPACES.index(space), start, start, size, stride))
        return len(self._entries) - 1

    def allocate(self) -> None:
        self._objects = np.array(self._entries, _OBJECT)
        self._bytes, self._states = np.zeros(self._end, "u1"), np.full(self._end, UNSET, "u1")
        self.extents = np.zeros(len(self._entries), int)
        """For each object, where the last byte that was accessed ends."""
        for start, (contents, is_unset) in zip(self._starts, self.buffers, strict=True):
            if not is_unset:
                self._bytes[start : start + len(contents)] = contents
                self._states[start : start + len(contents)] = SET

    def in_bounds(self, pointers: Values, layout: Layout) -> Mask:
        objects, offsets = pointers.T
        ends = offsets + max(layout.offsets) + layout.dtype.itemsize
        inside: Mask = (offsets + min(layout.offsets) >= 0) & (
            ends <= self._objects["size"][objects]
        )
        np.maximum.at(self.extents, objects[inside], ends[inside])
        return inside

    def read(
        self, line: int, items: Values, pointers: Values, layout: Layout
    ) -> tuple[Values, Mask]:
        """The values, and which of them are unset."""
        size = layout.dtype.itemsize
        units = self._touch(line, "read", items, pointers, layout) // size
        states = self._states.view(f"u{size}")[units].view("u1")
        is_unset = ~states.any(axis=1)
        if not (states[~is_unset] == SET).all():
            raise Unpredictable("a read of padding, or of a value that is partly set")
        return self._bytes.view(layout.dtype)[units], is_unset

    def write(
        self,
        line: int,
        items: Values,
        pointers: Values,
        layout: Layout,
        values: Values,
        unset: Mask,
    ) -> None:
        size = layout.dtype.itemsize
        addresses = self._touch(line, "write", items, pointers, layout)
        self._bytes.view(layout.dtype)[addresses // size] = values
        states = np.where(unset[:, None], UNSET, SET).astype("u1").repeat(size, axis=1)
        self._states.view(f"u{size}")[addresses // size] = states.view(f"u{size}")
        if layout.padding:
            self._states[addresses[:, :1] + np.array(layout.padding)] = UNSPECIFIED

    def combine(
        self,
        line: int,
        items: Values,
        pointers: Values,
        layout: Layout,
        values: Values,
        operation: np.ufunc,
    ) -> None:
        """An atomic operation."""
        addresses = self._touch(line, "atomic", items, pointers, layout)
        if not (self._states[addresses] == SET).all():
            raise Unpredictable("an atomic operation on unset memory")
        kind = operation, layout.dtype
        if any(self._atomics.setdefault(at, kind) != kind for at in set(addresses.flat)):
            raise Unpredictable("two kinds of atomic operation on one word, in either order")
        operation.at(self._bytes.view(layout.dtype), addresses // layout.dtype.itemsize, values)

    def pass_barrier(self, items: Values, spaces: tuple[str, ...]) -> None:
        for space in spaces:
            self._phases[SPACES.index(space), items] += 1

    def racing_lines(self) -> set[int]:
        return {line for log in self._log.values() for line in races.racing_lines(log)}

    def contents(self, buffer: int) -> tuple[Bytes, Mask]:
        """A buffer's bytes, and which of them have a definite value."""
        start = self._starts[buffer]
        span = slice(start, start + len(self.buffers[buffer].contents))
        return self._bytes[span].copy(), self._states[span] == SET

    def _reserve(self, size: int) -> int:
        start, self._end = self._end, types.round_up(self._end + size, _ALIGNMENT)
        return start

    def _touch(
        self, line: int, action: str, items: Values, pointers: Values, layout: Layout
    ) -> Values:
        """Logs the access, and returns the address of each unit."""
        objects, groups = self._objects[pointers[:, 0]], items // self.range.group_items
        space = SPACES[objects["space"][0]]
        copies = groups if space == "local" else items
        starts = objects["start"] + copies * objects["stride"] + pointers[:, 1]
        addresses: Values = starts[:, None] + layout.offsets
        if space in ("global", "local"):
            phases, regions = self._phases[SPACES.index(space), items], objects["region"]
            for region in set(regions.tolist()):
                rows = regions == region
                columns = addresses[rows], items[rows], groups[rows], phases[rows]
                self._log[region].append(
                    races.Access(line, action, layout.dtype.itemsize, *columns)
                )
        return addresses
