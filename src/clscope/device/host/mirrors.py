"""The checks of buffers with CL_MEM_USE_HOST_PTR, whose storage mirrors an array of the host's.

A device may keep a copy, which only maps, reads and writes bring into step with the array.
"""

import struct
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from clscope.device.boxes import Box
from clscope.device.host.arrays import HostArray
from clscope.device.host.records import Record
from clscope.device.host.reports import Reports, byte_range, finding
from clscope.device.host.touches import Suspicion
from clscope.device.link.channel import Channel
from clscope.executor.memory import Storage
from clscope.native import protocol
from clscope.results.findings import Finding

if TYPE_CHECKING:  # It imports numpy, which most runs can do without.
    from clscope.executor.footprints import Touch

_THOROUGH_USES = 8
_LARGEST_COMPARED = 64 << 20
"""A larger mirror is compared with its array only at its first uses."""
_CACHED = "a device with memory of its own keeps a copy, which only a map, read or write updates"


@dataclass(eq=False)
class Mirror:
    storage: Storage
    pointer: int
    extent: Box
    """Its bytes, counted from the start of the storage or from `pointer`."""
    array: HostArray | None
    serial: int
    """That of the last command before it was created."""
    is_gone: bool = False
    is_released: bool = False
    uses: int = 0
    running: int = 0
    """How many commands are using it now."""
    last_writer: Record | None = None
    unfetched: Record | None = None
    """A launch whose results the host has not asked for."""
    watch: int = 0
    """The id of the shim's watch of its array, if there is one."""
    twins: list["Mirror"] = field(default_factory=list)
    """The others whose arrays overlap its own."""

    def overlaps(self, other: "Mirror") -> bool:
        return self.extent.moved(self.pointer).overlaps(other.extent.moved(other.pointer))

    def check_lifetime(self, reports: Reports, channel: Channel, record: Record) -> None:
        self.uses += 1
        array = self.array or HostArray("", self.pointer, self.pointer)
        if self.is_gone or not array.is_gone(channel, self.uses <= _THOROUGH_USES):
            return
        self.is_gone = True
        fate = "is out of scope" if array.frame else "has been freed"
        reports.send(
            ("host-pointer", record.command.site, self.storage.created_at),
            lambda: finding(
                "host-pointer",
                f"{record.title} uses a CL_MEM_USE_HOST_PTR buffer whose array {fate}",
                site=record.command.site,
                label="the device may read and write that array here",
                other=self.storage.created_at,
                other_label="the buffer is created here",
                help="use CL_MEM_COPY_HOST_PTR, or keep the array until the buffer is released and "
                "its commands are complete",
                cause="out-of-scope" if array.frame else "freed",
            ),
        )

    def find_change(self, channel: Channel, box: Box) -> tuple[int, int] | None:
        """The start and the end of the bytes that the host has changed in its array."""
        if self.extent.has_gaps:
            box = Box(self.extent.start, self.extent.width)
        if box.has_gaps or (box.size > _LARGEST_COMPARED and self.uses > _THOROUGH_USES):
            return None
        sides = self.pointer + box.start, channel.host_address(self.storage) + box.start
        if answer := channel.ask(protocol.ASK_DIFFERENCE, *sides, box.size):
            start, end = struct.unpack("<2Q", answer)
            return box.start + start, box.start + end
        return None

    def suspect_change(self, record: Record, start: int, end: int) -> Suspicion:
        key = "unmapped-access", record.command.site, self.storage.created_at
        return Suspicion(key, (record,), self.storage, partial(self._changed, record, start, end))

    def _changed(
        self, record: Record, start: int, end: int, touches: "list[Touch]"
    ) -> Finding | None:
        from clscope.executor.footprints import Runs

        changed = Runs.of([(start, end - start)])
        if not any(each.footprint.touched.shared_with(changed).size for each in touches):
            return None
        return finding(
            "unmapped-access",
            "the host has changed the array of a CL_MEM_USE_HOST_PTR buffer with no map",
            site=record.command.site,
            label=f"{record.title} may see old values in {byte_range(start, end)}",
            other=self.storage.created_at,
            other_label="the buffer is created here",
            notes=(_CACHED,),
            help="map the buffer for writing around the change, or enqueue a write from the array",
            cause="host-pointer-changed",
            offset=start,
        )

    def suspect_use(self, record: Record, offset: int, made: Finding) -> Suspicion:
        """The host has used the byte at `offset`, which matters if the launch has written it."""

        def judge(touches: "list[Touch]") -> Finding | None:
            from clscope.executor.footprints import Runs

            word = Runs.of([(offset, 8)])
            is_result = any(each.footprint.changed.shared_with(word).size for each in touches)
            return made if is_result else None

        return Suspicion(("unmapped-access", made.stack), (record,), self.storage, judge)


def report_sharing(reports: Reports, record: Record, used: Mirror, written: Mirror) -> None:
    assert written.last_writer
    writer = written.last_writer
    reports.send(
        ("host-pointer", used.storage.created_at, written.storage.created_at),
        lambda: finding(
            "host-pointer",
            "two CL_MEM_USE_HOST_PTR buffers share one array, and one of them is written",
            site=used.storage.created_at,
            label=f"{record.title} uses this one",
            other=written.storage.created_at,
            other_label=f"{writer.title} writes this one",
            notes=(
                "a device may keep a copy for each buffer, so neither sees the other's changes",
            ),
            help="create one buffer for the array, and sub-buffers for its parts",
            cause="shared",
        ),
    )
