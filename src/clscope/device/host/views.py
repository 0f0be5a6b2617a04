"""Gives maps, and coarse-grained SVM, addresses of their own, which the shim guards between maps.

The shim's copies go through another mapping of the same memory, so only the program touches these.
"""

import mmap
from collections import deque
from dataclasses import dataclass

from clscope.compiler.ir.types import round_up
from clscope.device.link.channel import Channel, instruction
from clscope.executor.arenas import heap
from clscope.executor.memory import Storage
from clscope.native import protocol

_KEPT_AFTER_RELEASE = 32
_BYTES_KEPT_AFTER_RELEASE = 256 << 20
MOST_VIEWS = protocol.MOST_GUARDS - _KEPT_AFTER_RELEASE


@dataclass
class View:
    start: int
    size: int
    """Both are whole pages."""
    address: int
    """Of the storage's first byte."""
    is_svm: bool
    maps: int = 0


class Views:
    def __init__(self, deferred: deque[bytes]) -> None:
        self.live: dict[Storage, View] = {}
        self.svm: dict[Storage, View] = {}
        self._released: deque[View] = deque()
        self._deferred = deferred

    @property
    def has_room(self) -> bool:
        return len(self.live) < MOST_VIEWS

    def add(self, channel: Channel, storage: Storage, *, is_svm: bool) -> View | None:
        """None if the program has no room. For SVM, it must have it at the device's address."""
        arena, lead = storage.arena, storage.address % mmap.PAGESIZE
        size = round_up(lead + storage.size, mmap.PAGESIZE)
        offset = arena.file_offset + storage.address - lead - arena.address
        wanted = storage.address - lead if is_svm else heap().unused_address(size)
        answer = channel.ask(protocol.ASK_MAP, offset, size, wanted, size=8)
        start = int.from_bytes(answer, "little")
        if start and is_svm and start != wanted:
            channel.tell(protocol.DO_UNMAP, start, size)
        elif start:
            view = self.live[storage] = View(start, size, start + lead, is_svm)
            if is_svm:
                self.svm[storage] = view
            return view
        return None

    def release(self, storage: Storage) -> None:
        """Its view stays for a while, so that a stale pointer is reported and does not crash."""
        self.svm.pop(storage, None)
        if view := self.live.pop(storage, None):
            self._released.append(view)
        while len(self._released) > _KEPT_AFTER_RELEASE or (
            view and sum(each.size for each in self._released) > _BYTES_KEPT_AFTER_RELEASE
        ):
            oldest = self._released.popleft()
            self._deferred.append(instruction(protocol.DO_UNGUARD, oldest.start, 0, 0))
            self._deferred.append(instruction(protocol.DO_UNMAP, oldest.start, oldest.size))

    def holding(self, storage: Storage, pointer: int) -> View | None:
        view = self.live.get(storage)
        return view if view and 0 <= pointer - view.start < view.size else None

    def svm_at(self, address: int) -> Storage | None:
        inside = (each for each in self.svm if 0 <= address - each.address < each.size)
        return next(inside, None)
