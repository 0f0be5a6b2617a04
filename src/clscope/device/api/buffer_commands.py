"""Reading, writing, copying and filling buffers."""

from clscope.device import info
from clscope.device.api import transfers
from clscope.device.api.buffer import Buffer
from clscope.device.api.flags import require_host_access
from clscope.device.api.memory import Memory
from clscope.device.boxes import Box, rectangle, region_of
from clscope.device.calls import Call, handles
from clscope.device.commands.command import Work, in_host_memory
from clscope.device.commands.scheduler import Queue
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl
from clscope.native.protocol import PERMIT_SHAPE

_LONGEST_SHIM_COPY = 1 << 20
_LONGEST_TIMED_SHIM_COPY = 1 << 12
"""The event of a copy that the shim makes shows no duration, which is true only of a short one."""
_EXCHANGES = {
    "clEnqueueReadBuffer": (cl.COMMAND_READ_BUFFER, False),
    "clEnqueueReadBufferRect": (cl.COMMAND_READ_BUFFER_RECT, False),
    "clEnqueueReadImage": (cl.COMMAND_READ_IMAGE, False),
    "clEnqueueWriteBuffer": (cl.COMMAND_WRITE_BUFFER, True),
    "clEnqueueWriteBufferRect": (cl.COMMAND_WRITE_BUFFER_RECT, True),
    "clEnqueueWriteImage": (cl.COMMAND_WRITE_IMAGE, True),
}
"""For each call: its command type, and whether it writes the memory object."""


def exchange(call: Call, queue: Queue, memory: Memory, blocking: int, box: Box, host: Box) -> None:
    """Enqueues a read or a write, as the call's name says."""
    command_type, writes = _EXCHANGES[call.name]
    name = f"`{memory.kinds[0]}`"
    memory.require_context_of(queue, name)
    memory.require_holds(box, name)
    require_host_access(memory.flags, name, reads=not writes, writes=writes)
    side = transfers.host_side(call, memory, box, host)
    if writes:
        work = transfers.write(call, memory, box, side)
    else:
        work = transfers.read(call, memory, box, side, blocking)
    call.enqueue(queue, command_type, work, blocking=blocking, at_once=True, annotate=side.annotate)


def enqueue_copy(
    call: Call, queue: Queue, command_type: int, source: Memory, at: Box, target: Memory, to: Box
) -> None:
    """Enqueues a copy from the box `at` of `source` to the box `to` of `target`."""
    for side, memory, box in (("src", source, at), ("dst", target, to)):
        name = f"`{side}_{memory.kinds[0]}`"
        memory.require_context_of(queue, name)
        memory.require_holds(box, name)
    call.enqueue(queue, command_type, transfers.copy(source, at, target, to))


@handles("clEnqueueReadBuffer", "clEnqueueWriteBuffer")
def exchange_buffer(
    call: Call, queue: Queue, buffer: Buffer, blocking: int, offset: int, size: int, pointer: int
) -> None:
    buffer.require_holds(Box(offset, size), "`buffer`")
    host = transfers.in_host(pointer, Box(0, size))
    if call.was_posted:
        _note_exchange(call, queue, buffer, blocking, Box(offset, size), host)
        return
    exchange(call, queue, buffer, blocking, Box(offset, size), host)
    if not (buffer.host_pointer or buffer.context.svm):
        address = call.host.host_address(buffer.storage) + buffer.offset
        longest = _LONGEST_TIMED_SHIM_COPY if queue.is_timed else _LONGEST_SHIM_COPY
        call.remember(info.ulong(address, buffer.size, longest))  # A `protocol.Window`.


def _note_exchange(
    call: Call, queue: Queue, buffer: Buffer, blocking: int, box: Box, host: Box
) -> None:
    """Records a read or a write that the shim has made, at a time when no command was pending."""
    command_type, writes = _EXCHANGES[call.name]
    if writes:
        buffer.mark_initialized(box)
    uses = buffer.use(box, reads=not writes, writes=writes), in_host_memory(host, writes=not writes)
    call.enqueue(queue, command_type, Work(uses=uses), blocking=blocking, at_once=True)


@handles("clEnqueueReadBufferRect", "clEnqueueWriteBufferRect")
def exchange_rectangle(
    call: Call,
    queue: Queue,
    buffer: Buffer,
    blocking: int,
    buffer_origin: bytes | None,
    host_origin: bytes | None,
    region: bytes | None,
    row_pitch: int,
    slice_pitch: int,
    host_row_pitch: int,
    host_slice_pitch: int,
    pointer: int,
) -> None:
    extent = region_of(region)
    box = rectangle("buffer", buffer_origin, extent, row_pitch, slice_pitch)
    host = rectangle("host", host_origin, extent, host_row_pitch, host_slice_pitch)
    exchange(call, queue, buffer, blocking, box, transfers.in_host(pointer, host))


@handles("clEnqueueCopyBuffer")
def copy_buffer(
    call: Call, queue: Queue, source: Buffer, target: Buffer, at: int, to: int, size: int
) -> None:
    enqueue_copy(call, queue, cl.COMMAND_COPY_BUFFER, source, Box(at, size), target, Box(to, size))
    if source.storage is target.storage:  # Other ranges might overlap.
        call.permit = PERMIT_SHAPE
    else:
        call.remember(info.ulong(source.size, target.size))


@handles("clEnqueueCopyBufferRect")
def copy_rectangle(
    call: Call,
    queue: Queue,
    source: Buffer,
    target: Buffer,
    source_origin: bytes | None,
    target_origin: bytes | None,
    region: bytes | None,
    *pitches: int,
) -> None:
    extent = region_of(region)
    at = rectangle("src", source_origin, extent, *pitches[:2])
    to = rectangle("dst", target_origin, extent, *pitches[2:])
    if source is target and at.row_pitch != to.row_pitch and at.slice_pitch != to.slice_pitch:
        raise ApiError(cl.INVALID_VALUE, "a copy within one buffer has two different pitches")
    enqueue_copy(call, queue, cl.COMMAND_COPY_BUFFER_RECT, source, at, target, to)


@handles("clEnqueueFillBuffer")
def fill_buffer(
    call: Call,
    queue: Queue,
    buffer: Buffer,
    pattern: bytes | None,
    pattern_size: int,
    offset: int,
    size: int,
) -> None:
    buffer.require_context_of(queue, "`buffer`")
    pattern = transfers.checked_pattern(pattern, pattern_size, offset, size)
    box = Box(offset, size)
    buffer.require_holds(box, "`buffer`")
    call.enqueue(queue, cl.COMMAND_FILL_BUFFER, transfers.fill(buffer, box, pattern))
    call.remember(info.ulong(buffer.size))
