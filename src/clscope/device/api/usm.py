"""cl_intel_unified_shared_memory, which SYCL's runtimes need. It is served as SVM.

A device allocation is coarse-grained SVM that is never mapped. Host and shared allocations are
fine-grained.
"""

from clscope.device import info
from clscope.device.api import svm, svm_commands
from clscope.device.api.context import ContextObject
from clscope.device.api.memory import require_migration_flags, require_size
from clscope.device.api.svm import allocations
from clscope.device.calls import Call, handles
from clscope.device.commands.scheduler import Queue
from clscope.device.mistakes import ApiError
from clscope.device.objects import ApiObject
from clscope.device.state import DeviceId
from clscope.native import constants as cl

_KNOWN_FLAGS = 0b111
"""Hints: write-combined, and placed at first on the device or on the host."""


def _allocate(
    call: Call,
    context: ContextObject,
    kind: int,
    device: int,
    properties: int,
    size: int,
    alignment: int,
) -> int:
    if not call.device.abilities.usm:
        raise ApiError(cl.INVALID_OPERATION, "the imitated device has no unified shared memory")
    given, _ = call.properties(properties, cl.INVALID_PROPERTY)
    flags = given.pop(cl.MEM_ALLOC_FLAGS_INTEL, 0)
    if given or flags & ~_KNOWN_FLAGS:
        raise ApiError(cl.INVALID_PROPERTY, "`properties` has a name or a flag that is not known")
    require_size(call, size, cl.INVALID_BUFFER_SIZE)
    grain = 0 if kind == cl.MEM_TYPE_DEVICE_INTEL else cl.MEM_SVM_FINE_GRAIN_BUFFER
    allocation = svm.new_allocation(
        call, context, cl.MEM_READ_WRITE | grain, size, alignment, usm_type=kind
    )
    allocation.usm_flags, allocation.usm_device = flags, device
    return allocation.host_pointer


@handles("clHostMemAllocINTEL")
def allocate_on_host(call: Call, context: ContextObject, *rest: int) -> int:
    return _allocate(call, context, cl.MEM_TYPE_HOST_INTEL, 0, *rest)


@handles("clDeviceMemAllocINTEL")
def allocate_on_device(call: Call, context: ContextObject, device: ApiObject, *rest: int) -> int:
    return _allocate(call, context, cl.MEM_TYPE_DEVICE_INTEL, device.handle, *rest)


@handles("clSharedMemAllocINTEL")
def allocate_shared(call: Call, context: ContextObject, device: int, *rest: int) -> int:
    if device:
        call.device.objects.find(DeviceId, device, "`device`")
    return _allocate(call, context, cl.MEM_TYPE_SHARED_INTEL, device, *rest)


@handles("clMemFreeINTEL")
def free(call: Call, context: ContextObject, pointer: int) -> None:
    svm.free(call, context, pointer, "`ptr`")


@handles("clMemBlockingFreeINTEL")
def free_when_unused(call: Call, context: ContextObject, pointer: int) -> None:
    """It need not wait, since a storage outlives the commands that have been enqueued."""
    if pointer:
        known = allocations(context)
        known.free(known.require_start(pointer, "`ptr`"), call.site)


@handles("clGetMemAllocInfoINTEL")
def get_info(call: Call, context: ContextObject, pointer: int, name: int, *answer: int) -> None:
    found = allocations(context).find(pointer)
    if found and (not found.usm_type or pointer == found.host_pointer + found.size):
        found = None
    values = {
        cl.MEM_ALLOC_TYPE_INTEL: info.uint(found.usm_type if found else cl.MEM_TYPE_UNKNOWN_INTEL),
        cl.MEM_ALLOC_BASE_PTR_INTEL: info.ulong(found.host_pointer if found else 0),
        cl.MEM_ALLOC_SIZE_INTEL: info.ulong(found.size if found else 0),
        cl.MEM_ALLOC_FLAGS_INTEL: info.ulong(found.usm_flags if found else 0),
        cl.MEM_ALLOC_DEVICE_INTEL: info.ulong(found.usm_device if found else 0),
    }
    info.answer(call, values.get(name), *answer)


@handles("clEnqueueMemcpyINTEL")
def copy(call: Call, queue: Queue, blocking: int, to: int, at: int, size: int) -> None:
    svm_commands.copy(call, queue, blocking, to, at, size, cl.COMMAND_MEMCPY_INTEL)


@handles("clEnqueueMemFillINTEL")
def fill(
    call: Call, queue: Queue, pointer: int, pattern: bytes | None, pattern_size: int, size: int
) -> None:
    command = cl.COMMAND_MEMFILL_INTEL
    svm_commands.fill(call, queue, pointer, pattern, pattern_size, size, command, "`dst_ptr`")


@handles("clEnqueueMemsetINTEL")
def set_bytes(call: Call, queue: Queue, pointer: int, value: int, size: int) -> None:
    fill(call, queue, pointer, bytes([value & 0xFF]), 1, size)


@handles("clEnqueueMigrateMemINTEL")
def migrate(call: Call, queue: Queue, pointer: int, size: int, flags: int) -> None:
    require_migration_flags(flags)
    allocations(queue.context).require(pointer, "`ptr`")
    call.enqueue(queue, cl.COMMAND_MIGRATEMEM_INTEL)


@handles("clEnqueueMemAdviseINTEL")
def advise(call: Call, queue: Queue, pointer: int, size: int, advice: int) -> None:
    allocations(queue.context).require(pointer, "`ptr`")
    call.enqueue(queue, cl.COMMAND_MEMADVISE_INTEL)
