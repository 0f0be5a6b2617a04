"""Reads and writes the state of the runtime, in the device's memory."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import gdb

Ids = tuple[int, int, int]


def read_words(address: int, count: int = 1) -> tuple[int, ...]:
    return struct.unpack(f"{count}Q", gdb.selected_inferior().read_memory(address, 8 * count))


def _triple(values: Sequence[int], missing: int) -> Ids:
    x, y, z = (*values, missing, missing)[:3]
    return x, y, z


class RunningItem(NamedTuple):
    """A work-item of the running group."""

    number: int
    global_id: Ids
    local_id: Ids
    group_id: Ids


class DebuggedLaunch:
    def __init__(self, description: dict[str, Any]) -> None:
        self.description = description
        self.kernel: str = description["kernel"]
        self.number: int = description["number"]
        self.dimensions = len(description["global_size"])
        self.global_size = _triple(description["global_size"], 1)
        self.local_size = _triple(description["local_size"], 1)
        self.offset = _triple(description["global_offset"], 0)

    def holds(self, id: Ids) -> bool:
        return all(0 <= id[d] - self.offset[d] < self.global_size[d] for d in range(3))

    def group_of(self, id: Ids) -> Ids:
        return _triple([(id[d] - self.offset[d]) // self.local_size[d] for d in range(3)], 0)

    def brief(self, id: Ids) -> str:
        """An id as text, less the last dimensions if the launch is one work-item wide in them."""
        kept = max(d + 1 for d in range(3) if d == 0 or self.global_size[d] > 1 or self.offset[d])
        return "({})".format(", ".join(map(str, id[:kept])))

    def point(self, id: Sequence[int]) -> str:
        """An id as text, with the launch's dimensions, or with all three if it lies beyond them."""
        shown = id if any(id[self.dimensions :]) else id[: self.dimensions]
        return "({})".format(", ".join(map(str, shown)))


class Group:
    """The work-group that is running."""

    def __init__(self, launch: DebuggedLaunch, id: Ids, sizes: Ids) -> None:
        self.launch = launch
        self.id = id
        self.sizes = sizes
        self.count = sizes[0] * sizes[1] * sizes[2]
        self._first = [launch.offset[d] + id[d] * launch.local_size[d] for d in range(3)]

    def item(self, number: int) -> RunningItem:
        rest, x = divmod(number, self.sizes[0])
        z, y = divmod(rest, self.sizes[1])
        first = self._first
        return RunningItem(number, (first[0] + x, first[1] + y, first[2] + z), (x, y, z), self.id)

    def find(self, id: Ids) -> RunningItem | None:
        x, y, z = local = [id[d] - self._first[d] for d in range(3)]
        if not all(0 <= local[d] < self.sizes[d] for d in range(3)):
            return None
        return self.item((z * self.sizes[1] + y) * self.sizes[0] + x)


class DebuggedDevice:
    """Fields of the runtime's `cs_debug` are read and written by name."""

    def __init__(self, layout: dict[str, Any], address: int) -> None:
        self._layout = layout
        self._address = address
        self.launch: DebuggedLaunch | None = None

    def __getitem__(self, field: str) -> int:
        return read_words(self._address + self._layout["DebugState"][field])[0]

    def __setitem__(self, field: str, value: int) -> None:
        self._write(field, [value])

    def _write(self, field: str, words: Sequence[int]) -> None:
        address = self._address + self._layout["DebugState"][field]
        gdb.selected_inferior().write_memory(address, struct.pack(f"{len(words)}Q", *words))

    def notice(self) -> str:
        return str(self._layout["Notice"][str(self["notice"])])

    def text(self, field: str) -> str:
        return bytes(
            gdb.selected_inferior().read_memory(self[field], self[f"{field}_size"])
        ).decode()

    def read_launch(self) -> DebuggedLaunch:
        self.launch = DebuggedLaunch(json.loads(self.text("launch")))
        return self.launch

    def want(self, ids: Sequence[Ids]) -> None:
        """Asks the runtime for a notice whenever one of these work-items starts or resumes."""
        self["wanted_count"] = len(ids)
        if ids:
            self._write("wanted", [part for id in ids for part in id])

    def group(self) -> Group | None:
        context = self.launch and self["context"]
        if not (self.launch and context):
            return None
        id, sizes = (
            _triple(read_words(context + self._layout["Context"][field], 3), 0)
            for field in ("group_id", "local_size")
        )
        return Group(self.launch, id, sizes)

    def running(self) -> RunningItem | None:
        group = self.group()
        return group.item(read_words(self["current"])[0] & 0xFFFFFFFF) if group else None

    def state(self, item: RunningItem) -> str:
        """The name of its `layout.State`, such as READY."""
        position = self["positions"] + item.number * self._layout["position_size"]
        value = read_words(position + self._layout["Position"]["state"])[0] & 0xFFFFFFFF
        return str(self._layout["State"][str(value)])

    def base_of(self, number: int) -> int:
        """The address of a launch's object. Local memory has one only while a group runs."""
        objects = read_words(self["context"] + self._layout["Context"]["objects"])[0]
        entry = objects + number * self._layout["object_size"]
        return read_words(entry + self._layout["Object"]["base"])[0]

    def parked_at(self, item: RunningItem) -> int:
        """The saved stack pointer of a work-item that waits while another runs."""
        return read_words(self["parked"] + item.number * self["parked_stride"])[0]
