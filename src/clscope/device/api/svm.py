"""Shared virtual memory: storage that has the same address in both processes.

The host writes fine-grained memory without any call, so all of it counts as initialized, unless
it is USM: see `poison`.
"""

import bisect
import itertools
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from clscope.device import quarantine
from clscope.device.api import flags as memory_flags
from clscope.device.api.context import ContextObject
from clscope.device.api.memory import Memory, require_size
from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError, UsedAfterRelease
from clscope.device.objects import ApiObject
from clscope.device.sites import CallSite
from clscope.executor import poison
from clscope.executor.arenas import ALIGNMENT, OutOfMemory
from clscope.executor.launch import BufferArgument
from clscope.executor.memory import Storage
from clscope.native import constants as cl
from clscope.native import protocol

_ATTEMPTS = 8
_KEPT_TOMBSTONES = 1000


class Allocation(Memory):
    """The memory from one `clSVMAlloc`, or from one of its relatives in `usm`.

    It has no handle. Buffers that are made over it hold it, as sub-buffers hold a buffer.
    """

    kinds = ("SVM allocation",)
    usm_type = usm_flags = usm_device = 0
    """For one that was made as unified shared memory."""

    @cached_property
    def undeclared(self) -> BufferArgument:
        """What a kernel gets of it that was not told of it."""
        return replace(self.argument, is_declared=False)

    @cached_property
    def freed(self) -> BufferArgument:
        """What a kernel gets of it while it is in quarantine."""
        return replace(self.undeclared, released_at=self.released_at)

    def free_storage(self) -> None:
        self.context.device.free(self.storage, quarantines=True)

    @property
    def noun(self) -> str:
        return "a USM allocation" if self.usm_type else "an SVM allocation"


class Allocations:
    """The SVM allocations of one context, by address, and the newest of those that were freed."""

    def __init__(self) -> None:
        self.by_start: dict[int, Allocation] = {}
        self._starts: list[int] = []
        self._tombstones: dict[int, Allocation] = {}

    def add(self, allocation: Allocation) -> None:
        self.by_start[allocation.host_pointer] = allocation
        bisect.insort(self._starts, allocation.host_pointer)

    def find(self, pointer: int) -> Allocation | None:
        """A pointer just past an allocation's end counts as its own."""
        index = bisect.bisect_right(self._starts, pointer)
        allocation = self.by_start[self._starts[index - 1]] if index else None
        if allocation and pointer <= allocation.host_pointer + allocation.size:
            return allocation
        return None

    def require(self, pointer: int, name: str, code: int = cl.INVALID_VALUE) -> Allocation:
        if allocation := self.find(pointer):
            return allocation
        for tombstone in reversed(self._tombstones.values()):
            if 0 <= pointer - tombstone.host_pointer < tombstone.size:
                message = f"{name} points into {tombstone.noun} that was freed"
                raise UsedAfterRelease(code, message, tombstone.created_at, tombstone.released_at)
        raise ApiError(code, f"{name} does not point into an SVM or USM allocation of this context")

    def in_quarantine(self) -> list[Allocation]:
        """Those that were freed, and whose addresses have not been given out again."""
        newest = itertools.islice(reversed(self._tombstones.values()), quarantine.MOST_STORAGES)
        return [each for each in newest if each.storage in each.context.device.quarantine]

    def require_start(self, pointer: int, name: str) -> Allocation:
        allocation = self.require(pointer, name)
        if offset := pointer - allocation.host_pointer:
            raise ApiError(cl.INVALID_VALUE, f"{name} points {offset} bytes into {allocation.noun}")
        return allocation

    def free(self, allocation: Allocation, site: CallSite) -> None:
        start = allocation.host_pointer
        del self.by_start[start]
        del self._starts[bisect.bisect_left(self._starts, start)]
        self._tombstones.pop(start, None)
        self._tombstones[start] = allocation
        if len(self._tombstones) > _KEPT_TOMBSTONES:
            del self._tombstones[next(iter(self._tombstones))]
        allocation.is_freed = True
        allocation.context.device.revoke_permits()
        allocation.context.device.objects.release(allocation, site)


def allocations(context: ApiObject) -> Allocations:
    assert isinstance(context, ContextObject)
    if not isinstance(context.svm, Allocations):
        context.svm = Allocations()
        context.device.revoke_permits()  # A read's target may now be SVM, which has a shadow.
    return context.svm


def allocations_of(item: ApiObject) -> Iterable[Allocation]:
    if isinstance(item, ContextObject) and item.svm:
        return allocations(item).by_start.values()
    return ()


def _shared_storage(call: Call, size: int, is_fine_grained: bool, is_set: bool) -> Storage:
    """A storage that the program can map at the address that it has in the device.

    The program may have something else there, and then a fresh arena is tried.
    """
    views = call.device.host.memory.views if call.device.host else None
    if is_fine_grained or not (views and views.has_room):
        views = None  # Otherwise it needs pages of its own, to be guarded.
    refused: list[Storage] = []
    try:
        while len(refused) < _ATTEMPTS:
            is_apart = bool(refused or views)
            storage = call.device.allocate(size, initialized=is_set, exclusive=is_apart)
            storage.is_fine_grained = is_fine_grained
            refused.append(storage)
            if not views and call.host.host_address(storage) == storage.address:
                return refused.pop()
            if views and (view := views.add(call.host, storage, is_svm=True)):
                call.host.tell(protocol.DO_GUARD, 0, protocol.WATCH_SVM, view.start, view.size)
                return refused.pop()
        raise OutOfMemory(size, "no address is free in both the program and the device")
    finally:
        for storage in refused:
            call.device.free(storage)


@handles("clSVMAlloc")
def allocate(call: Call, context: ContextObject, flags: int, size: int, alignment: int) -> int:
    supported = call.device.abilities.svm
    if not supported:
        raise ApiError(cl.INVALID_OPERATION, "the imitated device has no shared virtual memory")
    if flags & cl.MEM_SVM_FINE_GRAIN_BUFFER and not supported & cl.DEVICE_SVM_FINE_GRAIN_BUFFER:
        raise ApiError(cl.INVALID_VALUE, "the imitated device has no fine-grained SVM")
    if flags & cl.MEM_SVM_ATOMICS:
        raise ApiError(cl.INVALID_VALUE, "this device does not support CL_MEM_SVM_ATOMICS")
    memory_flags.require_valid(flags, memory_flags.KERNEL_ACCESS | cl.MEM_SVM_FINE_GRAIN_BUFFER)
    require_size(call, size, cl.INVALID_BUFFER_SIZE)
    return new_allocation(call, context, flags, size, alignment).host_pointer


def new_allocation(
    call: Call,
    context: ContextObject,
    flags: int,
    size: int,
    alignment: int,
    *,
    usm_type: int = 0,
) -> Allocation:
    """With a `usm_type`, fine-grained memory starts unset."""
    if alignment & (alignment - 1):
        raise ApiError(cl.INVALID_VALUE, f"`alignment` is {alignment}, not a power of two")
    alignment = max(alignment, ALIGNMENT)
    is_fine_grained = bool(flags & cl.MEM_SVM_FINE_GRAIN_BUFFER)
    tracks_unset = bool(usm_type) and "uninitialized" in call.device.settings.checks
    poisons = tracks_unset and is_fine_grained and size <= poison.LARGEST
    room, is_set = size + alignment - ALIGNMENT, is_fine_grained and not poisons
    storage = _shared_storage(call, room, is_fine_grained, is_set)
    if poisons:
        poison.poison(storage)
        call.device.has_poison = True
    allocation = Allocation(context, flags, storage, -storage.address % alignment, size, call.site)
    allocation.host_pointer = storage.address + allocation.offset
    allocation.usm_type = usm_type
    allocation.argument = replace(allocation.argument, noun=allocation.noun)
    call.device.objects.add(allocation, 0, call.site)
    allocations(context).add(allocation)
    if call.device.host:
        call.device.host.add_svm(storage)
    return allocation


@handles("clSVMFree")
def free(call: Call, context: ContextObject, pointer: int, name: str = "`svm_pointer`") -> None:
    if pointer:
        known = allocations(context)
        allocation = known.require_start(pointer, name)
        if call.device.host:
            call.device.host.check_svm_free(call.site, allocation.storage)
        known.free(allocation, call.site)
