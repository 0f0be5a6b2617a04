"""What last wrote each storage, and the checks of types and of unset bytes that need it."""

from collections.abc import Set
from typing import NamedTuple

from clscope.device.boxes import Box
from clscope.device.commands.command import MemoryUse
from clscope.device.host import readback, types
from clscope.device.host.records import MAPS, HostValue, Record
from clscope.device.host.reports import Reports
from clscope.executor.launch import BufferArgument, Launch
from clscope.executor.memory import Storage


class _Writer(NamedTuple):
    """An array of the host's, an argument of a launch, or neither if it is not known."""

    serial: int
    array: HostValue | None = None
    launch: Launch | None = None
    position: int = -1


_NOBODY = _Writer(0)


class Contents:
    def __init__(self, reports: Reports, finds_any_unset: bool) -> None:
        self._reports = reports
        self._finds_any_unset = finds_any_unset
        self._writers: dict[Storage, _Writer] = {}
        self._unset_fetches: dict[Storage, tuple[Record, Box]] = {}
        """Reads of bytes that were all unset. Libraries fetch a buffer before they overwrite it on
        the host, so each is reported only once it is clear that no such write follows."""

    def written_at(self, storage: Storage) -> int:
        """The serial of the last command that may have written it."""
        return self._writers.get(storage, _NOBODY).serial

    def note_write(self, storage: Storage, serial: int, array: HostValue | None = None) -> None:
        self._writers[storage] = _Writer(serial, array)

    def forget(self, storage: Storage) -> None:
        self._writers.pop(storage, None)
        self._report_unset(storage)

    def fetched_unset(self) -> Set[Storage]:
        """The storages whose next command decides whether a read is reported."""
        return self._unset_fetches.keys()

    def excuse_fetch(self, storage: Storage) -> None:
        self._unset_fetches.pop(storage, None)

    def report_all_unset(self) -> None:
        for storage in list(self._unset_fetches):
            self._report_unset(storage)

    def _report_unset(self, storage: Storage) -> None:
        if fetch := self._unset_fetches.pop(storage, None):
            record, box = fetch
            readback.report(self._reports, record, storage, (box.start, box.end), is_all=True)

    def start_transfer(self, record: Record) -> None:
        is_with_host = record.command.kind in MAPS or None in record.all_storages()
        for use in record.command.uses:
            if use.storage and use.writes:
                self.note_write(use.storage, record.serial, record.host_value)
                fetch = self._unset_fetches.get(use.storage)
                if fetch and is_with_host and use.box.overlaps(fetch[1]):
                    self.excuse_fetch(use.storage)
                self._report_unset(use.storage)
            elif use.storage and is_with_host:
                self._check_fetch(record, use.storage, use)

    def start_launch(self, record: Record, launch: Launch) -> None:
        writers = self._writers
        for position, buffer, effects in launch.buffers_with_effects():
            array = writers.get(buffer.storage, _NOBODY).array
            if array and effects.reads and position >= 0 and array.fills(buffer):
                types.compare(self._reports, array, launch, position, "upload")
            if self._unset_fetches:
                self._report_unset(buffer.storage)
            if effects.writes:
                writers[buffer.storage] = _Writer(record.serial, None, launch, position)
        for position, value in record.host_arguments:
            types.compare(self._reports, value, launch, position, "value")

    def _check_fetch(self, record: Record, storage: Storage, use: MemoryUse) -> None:
        """For a read, or a map for reading."""
        _, _, launch, position = self._writers.get(storage, _NOBODY)
        layout, origin, box = None, 0, use.box
        if launch and launch.effects and position >= 0:
            argument = launch.arguments[position]
            assert isinstance(argument, BufferArgument)
            layout, origin = launch.effects.arguments[position].layout, argument.offset
            if record.host_value and record.host_value.fills(argument):
                types.compare(self._reports, record.host_value, launch, position, "read")
        if storage.initialized or storage.is_in_launch or not box.size:
            return
        if readback.is_wholly_unset(storage, box):
            self._report_unset(storage)
            self._unset_fetches[storage] = record, box
        elif self._finds_any_unset and (
            unset := readback.first_unset(storage, box, layout, origin)
        ):
            readback.report(self._reports, record, storage, unset, is_all=False)
