"""The commands that move bytes, and with them whether each is initialized.

Callers have checked that each box lies inside its memory object.
"""

import ctypes
from typing import TYPE_CHECKING

from clscope.device.api.host_memory import HostSide, examine
from clscope.device.api.memory import Memory
from clscope.device.api.svm import allocations
from clscope.device.boxes import Box
from clscope.device.calls import Call
from clscope.device.commands.command import CommandAction, Work, in_host_memory
from clscope.device.link.channel import Channel
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

if TYPE_CHECKING:
    from clscope.executor.offload.twins import Twins

_ADDRESS_SPACE = 1 << 62
_LARGEST_INLINE_READ = 1 << 14
_FILL_RUN = 1 << 16
_PATTERN_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


def in_host(pointer: int, box: Box, name: str = "ptr") -> Box:
    """The box at the program's `pointer`. `name` is that parameter's, for an error."""
    if not pointer:
        raise ApiError(cl.INVALID_VALUE, f"`{name}` is null")
    if max(pointer + box.end, box.row_pitch, box.slice_pitch) >= _ADDRESS_SPACE:
        raise ApiError(cl.INVALID_VALUE, f"the region at `{name}` is larger than any memory")
    return box.moved(pointer)


def host_side(call: Call, memory: Memory, box: Box, host: Box) -> HostSide:
    """Examines `host`, in the program's memory, for a transfer from or to `box`."""
    is_image = memory.argument.image is not None
    return examine(call, host, None if is_image else memory.offset + box.start)


def read(call: Call, memory: Memory, box: Box, host: HostSide, blocking: int) -> Work:
    target = host.box
    is_short = box.size <= _LARGEST_INLINE_READ and not (box.has_gaps or target.has_gaps)
    waiter = call.host if blocking and is_short else None
    source = box.moved(call.host.host_address(memory.storage) + memory.offset)
    allocation = allocations(memory.context).find(target.start) if memory.context.svm else None

    def action(channel: Channel) -> None:
        memory.read_host(channel, box)
        if channel is waiter:  # The bytes go with the call's return, which saves a round trip.
            channel.write(host.address, memory.storage.view(memory.offset + box.start, host.room))
        else:
            host.copy(channel, source, to_host=True)
            channel.wait()
        if allocation and target.end <= allocation.host_pointer + allocation.size:
            allocation.mark_initialized(target.moved(-allocation.host_pointer))

    uses = memory.use(box, reads=True), in_host_memory(target, writes=True)
    return Work(action, uses, box.size)


def write(call: Call, memory: Memory, box: Box, source: HostSide) -> Work:
    uses = in_host_memory(source.box, writes=False), memory.use(box, writes=True)
    return Work(upload(call, memory, box, source), uses, box.size)


def upload(call: Call, memory: Memory, box: Box, source: HostSide) -> CommandAction:
    """The action that copies `source` to `box`."""
    target = box.moved(call.host.host_address(memory.storage) + memory.offset)

    def action(channel: Channel) -> None:
        memory.storage.populate_for(box.size)
        source.copy(channel, target, to_host=False)
        channel.wait()
        memory.mark_initialized(box)
        memory.write_host(channel, box)

    return action


def copy(source: Memory, source_box: Box, target: Memory, target_box: Box) -> Work:
    origin, goal = source_box.moved(source.offset), target_box.moved(target.offset)
    if source.storage is target.storage and origin.size and origin.overlaps(goal):
        raise ApiError(cl.MEM_COPY_OVERLAP, "the source and the destination overlap")

    def action(channel: Channel) -> None:
        source.read_host(channel, source_box)
        target.storage.populate_for(target_box.size)
        if origin.has_gaps or goal.has_gaps:
            for start, place in zip(origin.row_starts(), goal.row_starts(), strict=True):
                target.storage.copy_from(source.storage, start, place, origin.width)
        else:
            target.storage.copy_from(source.storage, origin.start, goal.start, origin.size)
        if target.storage.is_fine_grained:
            target.storage.mark_initialized(0, target.storage.size)
        target.write_host(channel, target_box)

    uses = source.use(source_box, reads=True), target.use(target_box, writes=True)

    def on_device(twins: "Twins") -> bool:
        return twins.copy(source.storage, origin.start, target.storage, goal.start, origin.size)

    is_plain = not (origin.has_gaps or goal.has_gaps or source.host_pointer or target.host_pointer)
    return Work(action, uses, origin.size, on_device=on_device if is_plain else None)


def fill(memory: Memory, box: Box, pattern: bytes) -> Work:
    def action(channel: Channel) -> None:
        memory.storage.populate_for(box.size)
        run = pattern * (min(box.size, _FILL_RUN) // len(pattern))
        for start, size in box.moved(memory.storage.address + memory.offset).runs():
            for done in range(0, size, _FILL_RUN):
                ctypes.memmove(start + done, run, min(len(run), size - done))
        memory.mark_initialized(box)
        memory.write_host(channel, box)

    def on_device(twins: "Twins") -> bool:
        start = memory.offset + box.start
        is_aligned = start % len(pattern) == 0 and len(pattern) in _PATTERN_SIZES
        return is_aligned and twins.fill(memory.storage, start, box.size, pattern)

    is_plain = not (box.has_gaps or memory.host_pointer)
    uses = (memory.use(box, writes=True),)
    return Work(action, uses, box.size, on_device=on_device if is_plain else None)


def checked_pattern(pattern: bytes | None, pattern_size: int, offset: int, size: int) -> bytes:
    if pattern_size not in _PATTERN_SIZES:
        message = f"`pattern_size` is {pattern_size}; it must be a power of two, up to 128"
        raise ApiError(cl.INVALID_VALUE, message)
    if not pattern or len(pattern) != pattern_size:
        raise ApiError(cl.INVALID_VALUE, "`pattern` is null")
    if offset % pattern_size or size % pattern_size:
        raise ApiError(
            cl.INVALID_VALUE,
            f"the start, {offset}, and the size, {size}, must be multiples of the pattern's"
            f" {pattern_size} bytes",
        )
    return pattern
