"""Buffers and sub-buffers."""

from clscope.device.api import flags as memory_flags
from clscope.device.api import transfers
from clscope.device.api.context import ContextObject
from clscope.device.api.memory import Memory, read_properties, require_size
from clscope.device.api.svm import allocations
from clscope.device.boxes import Box
from clscope.device.calls import Call, handles
from clscope.device.host.mirrors import Mirror
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl


class Buffer(Memory):
    kinds = ("buffer", "memory")


def take_contents(call: Call, memory: Memory, box: Box, source: Box) -> None:
    """Fills a new memory object from `host_ptr`."""
    try:
        side = transfers.host_side(call, memory, box, source)
        transfers.upload(call, memory, box, side)(call.host)
    except Exception:
        call.device.free(memory.storage)
        raise
    if memory.flags & cl.MEM_USE_HOST_PTR:
        memory.host_pointer = source.start
        memory.is_mirror = True
    if check := call.device.host:
        check.note_write(memory.storage, side.value)
        if memory.is_mirror:
            mirror = Mirror(memory.storage, source.start, box, side.array, check.serial)
            mirror.is_gone = side.room < source.span
            check.memory.add_mirror(mirror)


@handles("clCreateBuffer")
def create_buffer(
    call: Call,
    context: ContextObject,
    flags: int,
    size: int,
    pointer: int,
    property_list: tuple[int, ...] = (),
) -> int:
    memory_flags.require_valid(flags)
    require_size(call, size, cl.INVALID_BUFFER_SIZE)
    memory_flags.require_host_pointer(flags, pointer)
    whole = Box(0, size)
    shared = allocations(context).find(pointer) if context.svm else None
    if shared and flags & cl.MEM_USE_HOST_PTR:
        start = pointer - shared.host_pointer
        if start + size > shared.size:
            message = f"`size` is {size}, but the SVM allocation has {shared.size - start} bytes"
            raise ApiError(cl.INVALID_BUFFER_SIZE, message)
        buffer = Buffer(
            context, flags, shared.storage, shared.offset + start, size, call.site, shared
        )
    else:
        source = transfers.in_host(pointer, whole) if pointer else None
        buffer = Buffer(context, flags, call.device.allocate(size), 0, size, call.site)
        if source:
            take_contents(call, buffer, whole, source)
    buffer.property_list = property_list
    return call.create(buffer)


@handles("clCreateBufferWithProperties")
def create_buffer_with_properties(
    call: Call, context: ContextObject, properties: int, flags: int, size: int, pointer: int
) -> int:
    return create_buffer(call, context, flags, size, pointer, read_properties(call, properties))


@handles("clCreateSubBuffer")
def create_sub_buffer(call: Call, buffer: Buffer, flags: int, create_type: int, region: int) -> int:
    if isinstance(buffer.parent, Buffer):
        raise ApiError(cl.INVALID_MEM_OBJECT, "`buffer` is a sub-buffer itself")
    flags = memory_flags.inherited(flags, buffer.flags)
    if create_type != cl.BUFFER_CREATE_TYPE_REGION:
        message = f"`buffer_create_type` is {create_type:#x}, not CL_BUFFER_CREATE_TYPE_REGION"
        raise ApiError(cl.INVALID_VALUE, message)
    origin, size = call.words(region, 2, "buffer_create_info")
    if not size:
        raise ApiError(cl.INVALID_BUFFER_SIZE, "the region's size is 0")
    buffer.require_holds(Box(origin, size), "`buffer`")
    alignment = call.device.limits.sub_buffer_alignment
    if origin % alignment:
        raise ApiError(
            cl.MISALIGNED_SUB_BUFFER_OFFSET,
            f"the region's origin, {origin}, is not a multiple of {alignment} bytes",
            "CL_DEVICE_MEM_BASE_ADDR_ALIGN gives the alignment, in bits",
        )
    start = buffer.offset + origin
    return call.create(
        Buffer(buffer.context, flags, buffer.storage, start, size, call.site, buffer)
    )
