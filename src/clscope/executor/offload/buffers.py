"""Allocates memory on the device, within its limits, and moves bytes to and from it."""

from collections.abc import Iterator

from clscope.compiler.ir.types import round_up
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.executor.memory import Storage
from clscope.executor.offload.link import Link, Refused

_USABLE_SHARE = 0.9
_LARGEST_INLINE = 64 << 10
"""Fewer bytes than this go in the message itself."""
_STAGING_BYTES = 32 << 20
_SPARE_BYTES = 16
"""So that the widest load that begins inside a buffer also ends there."""


def place_in_heap(storage: Storage, offset: int = 0) -> int:
    return storage.arena.file_offset + storage.address - storage.arena.address + offset


class Buffers:
    """A buffer is known by its number."""

    def __init__(self, link: Link) -> None:
        self.link = link
        described = link.device.imitation
        self._largest = described.number("DEVICE_MAX_MEM_ALLOC_SIZE", 0)
        self._room = int(_USABLE_SHARE * described.number("DEVICE_GLOBAL_MEM_SIZE", 0))
        self._sizes: dict[int, int] = {}
        self._scratch: dict[str, int] = {}
        self._staging: Storage | None = None

    def create(self, size: int, what: str) -> int:
        """A buffer of zeros. `what` it is for is the subject of an error, in the plural."""
        size, number = (
            min(round_up(size, _SPARE_BYTES), max(size, self._largest)),
            self.link.new_number(),
        )
        problem = f"{what} need {_megabytes(size)} MB more of the device's memory"
        if size > (most := min(self._room, self._largest)):
            raise Unsupported(f"{problem}, and it can give {most >> 20}")
        try:
            self.link.ask("create", number, size, None, False)
        except Refused as refusal:
            self.link.post("release", number)
            raise Unsupported(f"{problem}, and {refusal}") from None
        self._sizes[number] = size
        self._room -= size
        return number

    def release(self, number: int) -> None:
        self._room += self._sizes.pop(number)
        self.link.post("release", number)

    def scratch(self, purpose: str, size: int, what: str) -> int:
        """The one buffer for a purpose, which all launches share. It is replaced to grow."""
        known = self._scratch.get(purpose)
        if known is None or self._sizes[known] < size:
            if known:
                self.release(self._scratch.pop(purpose))
            known = self._scratch[purpose] = self.create(size, what)
        return known

    def upload(self, number: int, storage: Storage, offset: int, data: memoryview) -> None:
        """`data` are the storage's own bytes at `offset`."""
        if len(data) <= _LARGEST_INLINE:
            self.link.post("write", number, offset, bytes(data))
        else:
            self.link.require("upload", number, offset, place_in_heap(storage, offset), len(data))

    def download(self, number: int, storage: Storage, offset: int, data: memoryview) -> None:
        if len(data) <= _LARGEST_INLINE:
            data[:] = self.link.require("read", number, offset, len(data))
        else:
            self.link.require("download", number, offset, place_in_heap(storage, offset), len(data))

    def upload_private(self, number: int, offset: int, data: memoryview) -> None:
        """For memory that the driver's process cannot map."""
        if len(data) <= _LARGEST_INLINE:
            self.link.post("write", number, offset, bytes(data))
            return
        for start, part, staged, place in self._staged(data):
            staged[:] = part
            self.link.require("upload", number, offset + start, place, len(part))

    def download_private(self, number: int, offset: int, data: memoryview) -> None:
        if len(data) <= _LARGEST_INLINE:
            data[:] = self.link.require("read", number, offset, len(data))
            return
        for start, part, staged, place in self._staged(data):
            self.link.require("download", number, offset + start, place, len(part))
            part[:] = staged

    def _staged(self, data: memoryview) -> Iterator[tuple[int, memoryview, memoryview, int]]:
        self._staging = staging = self._staging or Storage(_STAGING_BYTES, initialized=True)
        for start in range(0, len(data), _STAGING_BYTES):
            part = data[start : start + _STAGING_BYTES]
            yield start, part, staging.view(0, len(part)), place_in_heap(staging)


def _megabytes(size: int) -> int:
    return -(-size >> 20)
