"""Commands on shared virtual memory."""

from clscope.device.api import maps, transfers
from clscope.device.api.host_memory import HostSide, examine
from clscope.device.api.memory import require_migration_flags
from clscope.device.api.svm import Allocation, allocations
from clscope.device.boxes import Box
from clscope.device.calls import Call, handles
from clscope.device.commands.command import Work, in_host_memory
from clscope.device.commands.scheduler import Queue
from clscope.device.info import ulong
from clscope.device.link.channel import Channel
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

_NAME = "the SVM allocation"


def _box_in(allocation: Allocation, pointer: int, size: int) -> Box:
    box = Box(pointer - allocation.host_pointer, size)
    allocation.require_holds(box, _NAME)
    return box


def _copy_within_host(target: HostSide, source: HostSide) -> Work:
    def action(channel: Channel) -> None:
        size = min(target.room, source.room)
        channel.copy(Box(target.address, size), Box(source.address, size))
        channel.wait()

    uses = in_host_memory(source.box, writes=False), in_host_memory(target.box, writes=True)
    return Work(action, uses)


@handles("clEnqueueSVMMemcpy")
def copy(
    call: Call,
    queue: Queue,
    blocking: int,
    to: int,
    at: int,
    size: int,
    command: int = cl.COMMAND_SVM_MEMCPY,
) -> None:
    goal = transfers.in_host(to, Box(0, size), "dst_ptr")
    origin = transfers.in_host(at, Box(0, size), "src_ptr")
    if abs(to - at) < size:
        raise ApiError(cl.MEM_COPY_OVERLAP, "the source and the destination overlap")
    known = allocations(queue.context)
    source, target = known.find(at), known.find(to)

    if source and target:
        work = transfers.copy(source, _box_in(source, at, size), target, _box_in(target, to, size))
    elif source:
        box = _box_in(source, at, size)
        work = transfers.read(call, source, box, examine(call, goal), blocking)
    elif target:
        work = transfers.write(call, target, _box_in(target, to, size), examine(call, origin))
    else:
        work = _copy_within_host(examine(call, goal), examine(call, origin))
    call.enqueue(queue, command, work, blocking=blocking, at_once=True)


@handles("clEnqueueSVMMemFill")
def fill(
    call: Call,
    queue: Queue,
    pointer: int,
    pattern: bytes | None,
    pattern_size: int,
    size: int,
    command: int = cl.COMMAND_SVM_MEMFILL,
    name: str = "`svm_ptr`",
) -> None:
    allocation = allocations(queue.context).require(pointer, name)
    box = _box_in(allocation, pointer, size)
    pattern = transfers.checked_pattern(pattern, pattern_size, box.start, size)
    call.enqueue(queue, command, transfers.fill(allocation, box, pattern))


@handles("clEnqueueSVMMap")
def map_svm(call: Call, queue: Queue, blocking: int, flags: int, pointer: int, size: int) -> None:
    allocation = allocations(queue.context).require(pointer, "`svm_ptr`")
    box = _box_in(allocation, pointer, size)
    maps.map_box(call, queue, cl.COMMAND_SVM_MAP, allocation, box, blocking, flags)


@handles("clEnqueueSVMUnmap")
def unmap_svm(call: Call, queue: Queue, pointer: int) -> None:
    allocation = allocations(queue.context).require(pointer, "`svm_ptr`")
    if pointer in allocation.maps:
        maps.unmap(call, queue, cl.COMMAND_SVM_UNMAP, allocation, pointer)
    else:  # The specification has no error for this.
        call.enqueue(queue, cl.COMMAND_SVM_UNMAP)


@handles("clEnqueueSVMFree")
def free(call: Call, queue: Queue, count: int, address: int, function: int, user_data: int) -> None:
    pointers = call.words(address, count, "svm_pointers") if count or address else ()
    device, known = call.device, allocations(queue.context)
    if function:
        _free_by_callback(call, queue, pointers, function, user_data)
        return
    to_free = {known.require_start(at, "an entry of `svm_pointers`") for at in pointers if at}

    def action(channel: Channel) -> None:
        with device.lock:
            for allocation in to_free:
                if not allocation.is_freed:
                    known.free(allocation, call.site)

    uses = [allocation.use(allocation.extent, writes=True) for allocation in to_free]
    call.enqueue(queue, cl.COMMAND_SVM_FREE, Work(action, uses), at_once=True)


def _free_by_callback(
    call: Call, queue: Queue, pointers: tuple[int, ...], function: int, user_data: int
) -> None:
    """Enqueues a command that calls the program's `pfn_free_func`, and ends when that returns."""
    device = call.device

    def action(channel: Channel) -> None:
        # The program may have reused its list, so the function gets a copy in shared memory.
        with device.lock:
            copy = device.allocate(8 * len(pointers) or 1, initialized=True)
        try:
            copy.view(0, 8 * len(pointers))[:] = ulong(*pointers)
            arguments = (queue.handle, len(pointers), channel.host_address(copy), user_data)
            with device.lock:
                device.callbacks.run(function, arguments, device.learn_of_all)
        finally:
            with device.lock:
                device.free(copy)

    call.enqueue(queue, cl.COMMAND_SVM_FREE, Work(action))
    queue.holds += 1
    device.scheduler.after_pending(lambda: device.objects.drop_hold(queue))


@handles("clEnqueueSVMMigrateMem")
def migrate(call: Call, queue: Queue, count: int, address: int, sizes: int, flags: int) -> None:
    require_migration_flags(flags)
    pointers = call.words(address, count, "svm_pointers")
    lengths = call.words(sizes, count, "sizes") if sizes else (0,) * count
    discards = bool(flags & cl.MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)
    uses = []
    for index, (pointer, size) in enumerate(zip(pointers, lengths, strict=True)):
        allocation = allocations(queue.context).require(pointer, f"`svm_pointers[{index}]`")
        box = _box_in(allocation, pointer, size) if size else allocation.extent
        uses.append(allocation.use(box, reads=not discards, writes=discards))
    call.enqueue(queue, cl.COMMAND_SVM_MIGRATE_MEM, Work(uses=uses))
