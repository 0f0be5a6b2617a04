"""The part of the check that is about the host's own memory: its arrays, maps and mirrors."""

from collections import deque
from collections.abc import Container
from itertools import count
from typing import NamedTuple

from clscope.device.boxes import Box
from clscope.device.host import mirrors, notices
from clscope.device.host.arrays import HostArray, HostArrays
from clscope.device.host.mirrors import Mirror
from clscope.device.host.order import Clock
from clscope.device.host.records import MAPS, UNMAPS, Record
from clscope.device.host.reports import Reports, byte_range, finding
from clscope.device.host.touches import Touches, may_access
from clscope.device.host.views import MOST_VIEWS, View, Views
from clscope.device.link.channel import Channel, instruction
from clscope.device.sites import CallSite
from clscope.executor.memory import Storage
from clscope.native import protocol

_MOST_WATCHED = 64
_LARGEST_COMPARED_MAP = 1 << 20
"""Of a larger map for reading, so many bytes are compared, evenly spread."""
_TOO_MANY_VIEWS = f"the host's use of unmapped memory, past the first {MOST_VIEWS} objects"


class _ReadMap(NamedTuple):
    record: Record
    box: Box
    sample: bytes


def _sample(storage: Storage, box: Box) -> tuple[bytes, int]:
    """Some of the bytes, and how far apart they are."""
    stride = -(-box.span // _LARGEST_COMPARED_MAP)
    stride = 1 if stride == 1 else 64 * stride + 1
    return bytes(storage.view(box.start, box.span)[::stride]), stride


class MemoryCheck:
    """Hold the device's lock, except for `before_command`."""

    def __init__(self, reports: Reports, touches: Touches, deferred: deque[bytes]) -> None:
        self.arrays = HostArrays()
        self.views = Views(deferred)
        self.mirrors: dict[Storage, Mirror] = {}
        self.unfetched: dict[Storage, Mirror] = {}
        """The mirrors whose arrays are to be watched, once the host has waited for their launch."""
        self.pending: deque[tuple[int, Record]] = deque()
        """The commands whose memory the shim watches until the host knows them to be complete."""
        self._reports, self._touches, self._deferred = reports, touches, deferred
        self._ids = count(1)
        self._watched_mirrors: dict[int, tuple[Mirror, Record]] = {}
        self._maps: dict[tuple[Storage, int], list[Record]] = {}
        """By the pointer that they returned."""
        self._read_maps: dict[Storage, _ReadMap] = {}

    def check_extent(
        self, channel: Channel, call: str, site: CallSite, box: Box
    ) -> HostArray | None:
        """Reports a box in the host's memory that does not fit its array, and returns that."""
        array = self.arrays.find(channel, site, box.start, box.end) if box.size else None
        if array and array.end < box.end:
            room = array.end - box.start
            label = f"it takes {box.span} bytes, but {array.name} ends after {room}"
            self._reports.send(
                ("host-overrun", site),
                lambda: finding(
                    "host-overrun",
                    f"{call} goes past the end of the host's array"
                    if room
                    else f"{call} is given memory that is not allocated",
                    site=site,
                    label=label if room else "the array has been freed, or the pointer is wrong",
                    notes=("the bytes outside the array are not transferred",),
                    help="allocate at least as many bytes as the call takes: its size is in bytes"
                    if room
                    else "keep the array until the transfer is complete",
                    cause="short" if room else "freed",
                    bytes=box.span,
                ),
            )
        return array

    def watch(self, channel: Channel, record: Record, reason: int, box: Box) -> None:
        """Has the shim watch the host's side of a command that did not block."""
        if box.size and not (self.views.svm and self.views.svm_at(box.start)):
            channel.tell(protocol.DO_WATCH, self._new_pending(record), reason, *_rows(box))
        while len(self.pending) > _MOST_WATCHED:
            channel.tell(protocol.DO_SETTLE, self.pending.popleft()[0])

    def _new_pending(self, record: Record) -> int:
        self.pending.append((next(self._ids), record))
        return self.pending[-1][0]

    def settle(self, channel: Channel | None, known: Clock | None) -> None:
        """Ends the watches of the commands within the clock; with None, all. It waits for that,
        since another thread may use the memory as soon as it hears that they are complete."""
        ended = [each for each in self.pending if known is None or each[1].is_within(known)]
        self.pending = deque(each for each in self.pending if each not in ended)
        if ended and channel:
            for number, _ in ended:
                channel.tell(protocol.DO_SETTLE, number)
            channel.wait()

    def view_of(self, channel: Channel, storage: Storage) -> View | None:
        if storage in self.views.live:
            return self.views.live[storage]
        if not self.views.has_room:
            self._reports.not_checked(_TOO_MANY_VIEWS)
            return None
        return self.views.add(channel, storage, is_svm=False)

    def mapped(self, channel: Channel, record: Record, pointer: int, is_pending: bool) -> None:
        """Call it when a map is about to return."""
        (use,) = record.command.uses
        assert use.storage
        self._maps.setdefault((use.storage, pointer), []).append(record)
        if view := self.views.holding(use.storage, pointer):
            view.maps += 1
            if is_pending and view.maps == 1:
                words = self._new_pending(record), protocol.WATCH_PENDING_MAP, view.start, view.size
                channel.tell(protocol.DO_GUARD, *words)
            else:
                part = view.address + use.box.start, use.box.span
                channel.tell(protocol.DO_UNGUARD, view.start, *part)
        elif is_pending and use.storage in self.mirrors:
            box = use.box.moved(self.mirrors[use.storage].pointer)
            self.watch(channel, record, protocol.WATCH_PENDING_MAP, box)

    def mapped_at(self, address: int) -> Storage | None:
        """The storage of the map that holds an address, if it has a view."""
        return next((each for each, _ in self._maps if self.views.holding(each, address)), None)

    def take_map(self, storage: Storage, pointer: int) -> Record | None:
        """The map that an unmap of this pointer ends."""
        maps = self._maps.pop((storage, pointer), [])
        if len(maps) > 1:
            self._maps[storage, pointer] = maps[:-1]
        return maps[-1] if maps else None

    def unmapped(self, channel: Channel, storage: Storage, pointer: int, may_guard: bool) -> None:
        self.settle(channel, None)  # Commands may now change what a transfer was given.
        if view := self.views.holding(storage, pointer):
            view.maps -= 1
            if may_guard and not view.maps:
                reason = protocol.WATCH_SVM if view.is_svm else protocol.WATCH_UNMAPPED
                channel.tell(protocol.DO_GUARD, 0, reason, view.start, view.size)

    def begin_read_map(self, record: Record, storage: Storage, box: Box) -> None:
        if storage in self.views.live:
            self._read_maps[storage] = _ReadMap(record, box, _sample(storage, box)[0])

    def forget_read_map(self, storage: Storage) -> None:
        self._read_maps.pop(storage, None)

    def end_read_map(self, storage: Storage, site: CallSite, written_at: int) -> None:
        """`written_at` is the serial of the last command that may have written the storage."""
        map = self._read_maps.pop(storage, None)
        if map is None or written_at >= map.record.serial:
            return
        present, stride = _sample(storage, map.box)
        if present == map.sample:
            return
        pairs = enumerate(zip(present, map.sample, strict=True))
        offset = map.box.start + stride * next(n for n, (new, old) in pairs if new != old)
        self._reports.send(
            ("unmapped-access", map.record.command.site, site),
            lambda: finding(
                "unmapped-access",
                "the host writes through a map for reading",
                site=map.record.command.site,
                label="mapped with CL_MAP_READ alone",
                other=site,
                other_label=f"by this unmap, {byte_range(offset, offset + 1)} has changed",
                notes=("a device with memory of its own never gets the change",),
                help="map it with CL_MAP_READ | CL_MAP_WRITE",
                cause="read-map-written",
                offset=offset,
            ),
        )

    def enqueued(self, channel: Channel | None, record: Record) -> None:
        """Any command on a mirror ends the watch of its array, which it may bring into step."""
        for storage in record.all_storages():
            if storage and (mirror := self.mirrors.get(storage)):
                self._end_mirror_watch(channel, mirror)
                self.unfetched.pop(storage, None)
                mirror.unfetched = record if record.launch else None
                if record.launch:
                    self.unfetched[storage] = mirror

    def watch_unfetched(self, channel: Channel, known: Clock) -> None:
        for storage, mirror in list(self.unfetched.items()):
            if (record := mirror.unfetched) and record.is_within(known):
                del self.unfetched[storage]
                if may_access(record, storage)[1] and not mirror.is_gone:
                    number = next(self._ids)
                    self._watched_mirrors[number] = mirror, record
                    rows = _rows(mirror.extent.moved(mirror.pointer))
                    channel.tell(protocol.DO_WATCH, number, protocol.WATCH_MIRROR, *rows)
                    mirror.watch = number

    def _end_mirror_watch(self, channel: Channel | None, mirror: Mirror) -> None:
        if mirror.watch and channel:
            channel.tell(protocol.DO_SETTLE, mirror.watch)
        elif mirror.watch:
            self._deferred.append(instruction(protocol.DO_SETTLE, mirror.watch))
        # The last few stay, since a notice may still be on its way.
        while len(self._watched_mirrors) > _MOST_WATCHED:
            del self._watched_mirrors[next(iter(self._watched_mirrors))]
        mirror.watch = 0

    def release_mirror(self, storage: Storage) -> None:
        if mirror := self.mirrors.get(storage):
            self._end_mirror_watch(None, mirror)
            self.unfetched.pop(storage, None)
            mirror.is_released = True

    def before_command(self, channel: Channel, record: Record, mapped: Container[Storage]) -> None:
        """Looks at the arrays of the mirrors that a command is about to use."""
        for use in record.command.uses:
            if not (use.storage and (mirror := self.mirrors.get(use.storage))):
                continue
            mirror.check_lifetime(self._reports, channel, record)
            is_in_step = mirror.running == 1 and use.storage not in mapped and not mirror.is_gone
            if use.reads and is_in_step and record.command.kind not in (*MAPS, *UNMAPS):
                change = mirror.find_change(channel, use.box)
                if change and not self._written_twins(mirror):
                    self._touches.suspect(mirror.suspect_change(record, *change))

    def count_user(self, record: Record, change: int) -> None:
        """`change` is 1 when a command starts, and -1 when it has run."""
        for storage in record.all_storages():
            if storage and (mirror := self.mirrors.get(storage)):
                mirror.running += change

    def check_sharing(self, record: Record) -> None:
        """Call it when a command has run, and it is known what it may have written."""
        used = [self.mirrors[each] for each in self.mirrors.keys() & record.all_storages()]
        for mirror in used:
            if may_access(record, mirror.storage)[1]:
                mirror.last_writer = record
        for mirror in used:
            if may_access(record, mirror.storage)[0]:
                for twin in self._written_twins(mirror):
                    mirrors.report_sharing(self._reports, record, mirror, twin)

    def _written_twins(self, mirror: Mirror) -> list[Mirror]:
        """The other mirrors of its array that a command has written since it was created."""
        return [
            twin
            for twin in mirror.twins
            if twin.last_writer and twin.last_writer.serial > mirror.serial
        ]

    def add_mirror(self, mirror: Mirror) -> None:
        for other in self.mirrors.values():
            if not (other.is_released or other.is_gone) and mirror.overlaps(other):
                mirror.twins.append(other)
                other.twins.append(mirror)
        self.mirrors[mirror.storage] = mirror

    def freed(self, storage: Storage) -> None:
        self.views.release(storage)
        self._read_maps.pop(storage, None)
        for key in [key for key in self._maps if key[0] is storage]:
            del self._maps[key]
        if mirror := self.mirrors.pop(storage, None):
            for twin in mirror.twins:
                twin.twins.remove(mirror)

    def noticed(self, notice: notices.Notice, number: int) -> None:
        if notice.reason != protocol.WATCH_MIRROR:
            key = notice.reason, notice.what, notice.origin, notice.access(), notice.seen_at
            self._reports.send(key, lambda: notices.explain(notice))
        elif watched := self._watched_mirrors.pop(number, None):
            mirror, record = watched
            made = notices.explain(notice._replace(origin=record.command.site))
            self._touches.suspect(mirror.suspect_use(record, notice.offset, made))


def _rows(box: Box) -> tuple[int, int, int, int]:
    """Its start, width, rows and pitch. Of a box with gaps, only the first slice is taken."""
    if box.has_gaps:
        return box.start, box.width, box.rows, box.row_pitch
    return box.start, box.size, 1, 0
