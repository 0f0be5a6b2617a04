"""The slots in which kernels leave their events: see `native.opencl_layout`.

They have a mirror in this process. The start of a slot is copied there after each launch, so its
findings are safe even if a later launch takes the device down.
"""

import ctypes
from collections.abc import Sequence

from clscope.executor.memory import Storage
from clscope.executor.offload.buffers import place_in_heap
from clscope.executor.offload.link import Link
from clscope.native import opencl_layout as layout
from clscope.native.events import UNKNOWN_ITEM, Event, Kind
from clscope.native.opencl_layout import Header, Key, Room, Sample, Tally

COUNT = 128
"""So many launches may be under way."""
MOST_EVENTS = Room.TALLIES // 2
_FIRST_BYTES = layout.SAMPLES_AT + 48 * ctypes.sizeof(Sample)
_RACES = (Kind.RACE, Kind.HARMLESS_RACE)


class Slots:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._mirror = Storage(COUNT * layout.SLOT_BYTES, initialized=True)
        # A CPU runs no command while a kernel has all its threads, but it can share the memory.
        self._is_shared = link.is_cpu
        self.buffer = link.new_number()
        place = place_in_heap(self._mirror)
        link.post("create", self.buffer, self._mirror.size, place, self._is_shared)

    def _address(self, slot: int, offset: int = 0) -> int:
        return self._mirror.address + slot * layout.SLOT_BYTES + offset

    def header(self, slot: int) -> Header:
        return Header.from_address(self._address(slot))

    def gap_word(self, slot: int, search: int) -> int:
        """Its position among the words of all slots."""
        return (slot * layout.SLOT_BYTES + ctypes.sizeof(Header)) // 4 + search

    def has_gap(self, slot: int, search: int) -> bool:
        return any(self._mirror.view(4 * self.gap_word(slot, search), 4))

    def reflect_start(self, slot: int) -> None:
        self._link.post("reflect", self.buffer, slot * layout.SLOT_BYTES, _FIRST_BYTES)

    def reflect_whole(self, slot: int) -> None:
        self._link.post("reflect", self.buffer, slot * layout.SLOT_BYTES, layout.SLOT_BYTES)

    def peek(self, slot: int) -> None:
        """Brings the mirror of a running launch's slot up to date."""
        if not self._is_shared:
            self._link.ask_aside("peek", self.buffer, slot * layout.SLOT_BYTES, layout.SLOT_BYTES)

    def request_stop(self, slots: Sequence[int]) -> None:
        for slot in slots:
            self.header(slot).stop = 1
        if not self._is_shared:
            offsets = [slot * layout.SLOT_BYTES + Header.stop.offset for slot in slots]  # type: ignore[attr-defined]
            self._link.ask_aside("poke", self.buffer, offsets, b"\1\0\0\0")

    def clear(self, slot: int) -> None:
        size = layout.SLOT_BYTES if self.header(slot).tallies else layout.HEADER_BYTES
        if any(self._mirror.view(slot * layout.SLOT_BYTES, layout.HEADER_BYTES)):
            ctypes.memset(self._address(slot), 0, size)
            self._link.post("fill", self.buffer, b"\0", slot * layout.SLOT_BYTES, size)

    def events(self, slot: int, watched_sites: Sequence[int]) -> tuple[list[Event], bool]:
        """The slot's events, and whether any was lost. They point into the slot."""
        header = self.header(slot)
        count = min(header.samples, Room.SAMPLES)
        samples = (Sample * count).from_address(self._address(slot, layout.SAMPLES_AT))
        best: dict[int, tuple[int, Sample]] = {}
        for sequence, sample in enumerate(samples):
            if sample.key and (sample.key not in best or sample.rank < best[sample.key][1].rank):
                best[sample.key] = sequence, sample
        if not best:
            return [], bool(header.lost)
        table = (Tally * Room.TALLIES).from_address(self._address(slot, layout.TALLIES_AT))
        tallies = {tally.key: tally for tally in table if tally.key}
        events = []
        for key, (sequence, sample) in best.items():
            event = _event(sample, tallies.get(key), sequence)
            if event.kind in _RACES:
                event.site, event.other_site = (
                    watched_sites[n] for n in (event.site, event.other_site)
                )
                event.relations |= 1 << event.values.race.relation
            if event.kind == Kind.DIVERGENCE:
                if event.other_item == UNKNOWN_ITEM:  # It has no scene, or none yet.
                    continue
                scene = layout.SCENES_AT + event.values.operands.second * layout.SCENE_BYTES
                event.positions = self._address(slot, scene)
            events.append(event)
        return events, bool(header.lost or header.scenes > Room.SCENES)

    def close(self) -> None:
        self._mirror.free()


def _event(sample: Sample, tally: Tally | None, sequence: int) -> Event:
    def field(start: int, end: int) -> int:
        return sample.key % (1 << end) >> start

    return Event(
        kind=field(0, Key.SITE),
        site=field(Key.SITE, Key.OTHER_SITE),
        other_site=field(Key.OTHER_SITE, Key.OBJECT),
        object=field(Key.OBJECT, 64),
        count=max(tally.count, 1) if tally else 1,
        linear_id=sample.rank,
        sequence=sequence,
        group=sample.group,
        other_group=sample.other_group,
        item=sample.item,
        other_item=sample.other_item,
        relations=tally.relations if tally else 0,
        item_distances=tally.item_distances if tally else 0,
        values=sample.values,
    )
