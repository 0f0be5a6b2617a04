"""Mapping memory objects. A mapped pointer is the storage itself, so a running kernel shows in it.

Which bytes the host stores cannot be seen, so a map for writing counts as initializing all of them.
"""

from clscope.device import info
from clscope.device.api.buffer import Buffer
from clscope.device.api.flags import require_host_access
from clscope.device.api.image import Image
from clscope.device.api.memory import Map, Memory
from clscope.device.boxes import Box
from clscope.device.calls import Call, handles
from clscope.device.commands.command import Work
from clscope.device.commands.scheduler import Queue
from clscope.device.host.records import Record
from clscope.device.link.channel import Channel
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

_PLAIN = cl.MAP_READ | cl.MAP_WRITE


def map_box(
    call: Call, queue: Queue, command_type: int, memory: Memory, box: Box, blocking: int, flags: int
) -> int:
    name = f"the {memory.kinds[0]}"
    memory.require_context_of(queue, name)
    if flags & ~_PLAIN and flags != cl.MAP_WRITE_INVALIDATE_REGION:
        raise ApiError(
            cl.INVALID_VALUE,
            f"`map_flags` is {flags:#x}; it must be CL_MAP_READ, CL_MAP_WRITE, both, or"
            " CL_MAP_WRITE_INVALIDATE_REGION alone",
        )
    if not box.size:
        raise ApiError(cl.INVALID_VALUE, "`size` is 0")
    memory.require_holds(box, name)
    require_host_access(memory.flags, name, reads=flags & cl.MAP_READ, writes=flags & ~cl.MAP_READ)
    writes = flags != cl.MAP_READ
    region = Map(memory, box.moved(memory.offset), writes)
    is_exclusive = command_type != cl.COMMAND_SVM_MAP  # Maps of SVM may overlap.
    if is_exclusive:
        _require_no_overlap(call, region)
    start = memory.host_pointer or _address_for_map(call, memory)

    def action(channel: Channel) -> None:
        if writes:
            memory.mark_initialized(box)

    use = memory.use(box, reads=flags != cl.MAP_WRITE_INVALIDATE_REGION, writes=writes)
    work = Work(action, (use,), box.size)
    record = call.enqueue(queue, command_type, work, blocking=blocking, at_once=True)
    if record and (check := call.device.host):
        check.memory.mapped(call.host, record, start + box.start, is_pending=not blocking)
        _before_other_threads(call)
    memory.maps.setdefault(start + box.start, []).append((box, writes))
    if is_exclusive:
        memory.related_maps[region] = memory.related_maps.get(region, 0) + 1
    return start + box.start


def _address_for_map(call: Call, memory: Memory) -> int:
    view = call.device.host.memory.view_of(call.host, memory.storage) if call.device.host else None
    return (view.address if view else call.host.host_address(memory.storage)) + memory.offset


def _before_other_threads(call: Call) -> None:
    """Has the shim begin or end its guard now, since another thread may map or unmap next."""
    if call.device.host and call.device.host.waits.callers > 1:
        call.host.wait()


def _require_no_overlap(call: Call, new: Map) -> None:
    """OpenCL forbids "overlapping regions being mapped for writing", though few runtimes check.

    Two cases are only reported. The rule is unclear on an overlap of which one side only reads.
    And many hosts map the same part of a buffer again before they unmap it.
    """
    overlapping = [
        old
        for old in new.memory.related_maps
        if (old.writes or new.writes) and old.box.overlaps(new.box)
    ]
    if not overlapping:
        return
    is_buffer = isinstance(new.memory, Buffer)
    forbidden = [
        old for old in overlapping if old.writes and new.writes and not (is_buffer and old == new)
    ]
    old = (forbidden or overlapping)[0]
    owner = "this" if old.memory is new.memory else "a related"
    message = (
        f"the region overlaps a part of {owner} {old.memory.kinds[0]} that is still mapped for"
        f" {'writing' if old.writes else 'reading'}"
    )
    help = "unmap that part first; only maps for reading may overlap"
    if forbidden:
        raise ApiError(cl.INVALID_OPERATION, message, help)
    call.tolerate(cl.INVALID_OPERATION, message, help)


def unmap(call: Call, queue: Queue, command_type: int, memory: Memory, pointer: int) -> None:
    memory.require_context_of(queue, f"the {memory.kinds[0]}")
    if pointer not in memory.maps:
        message = f"the pointer is not one that a map of this {memory.kinds[0]} returned"
        raise ApiError(cl.INVALID_VALUE, f"{message}, or it is unmapped already")
    # Of several maps at one pointer there is no telling which is meant.
    written = [box for box, writes in memory.maps[pointer] if writes]

    def action(channel: Channel) -> None:
        for box in written:
            memory.read_host(channel, box, required=True)
            memory.mark_initialized(box)

    size = max((box.size for box in written), default=0)
    uses = [memory.use(box, writes=True) for box in written]

    def annotate(record: Record) -> None:
        check = call.device.host
        assert check
        record.ended_map = check.memory.take_map(memory.storage, pointer)
        check.unmapped(call.host, call.site, memory.storage, pointer)
        _before_other_threads(call)

    call.enqueue(queue, command_type, Work(action, uses, size), at_once=True, annotate=annotate)
    _forget_map(memory, pointer)


def _forget_map(memory: Memory, pointer: int) -> None:
    if pointer not in memory.maps:  # Another thread has unmapped it meanwhile.
        return
    box, writes = memory.maps[pointer].pop()
    if not memory.maps[pointer]:
        del memory.maps[pointer]
    region = Map(memory, box.moved(memory.offset), writes)
    count = memory.related_maps.pop(region, 0)
    if count > 1:
        memory.related_maps[region] = count - 1


@handles("clEnqueueMapBuffer")
def map_buffer(
    call: Call, queue: Queue, buffer: Buffer, blocking: int, flags: int, offset: int, size: int
) -> int:
    return map_box(call, queue, cl.COMMAND_MAP_BUFFER, buffer, Box(offset, size), blocking, flags)


@handles("clEnqueueMapImage")
def map_image(
    call: Call,
    queue: Queue,
    image: Image,
    blocking: int,
    flags: int,
    origin: bytes | None,
    region: bytes | None,
    row_pitch: int,
    slice_pitch: int,
) -> int:
    box = image.box(origin, region, "origin")
    if not row_pitch or (image.has_slices and not slice_pitch):
        name = "image_slice_pitch" if row_pitch else "image_row_pitch"
        raise ApiError(cl.INVALID_VALUE, f"`{name}` is null")
    call.host.write(row_pitch, info.ulong(image.layout.row_pitch))
    call.host.write(slice_pitch, info.ulong(image.layout.slice_pitch if image.has_slices else 0))
    return map_box(call, queue, cl.COMMAND_MAP_IMAGE, image, box, blocking, flags)


@handles("clEnqueueUnmapMemObject")
def unmap_memory(call: Call, queue: Queue, memory: Memory, pointer: int) -> None:
    unmap(call, queue, cl.COMMAND_UNMAP_MEM_OBJECT, memory, pointer)
