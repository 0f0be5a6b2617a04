"""Launching kernels."""

import math
from dataclasses import replace

from clscope.device.api.context import require_same_context
from clscope.device.api.kernel import Kernel
from clscope.device.api.memory import Memory
from clscope.device.api.svm import Allocation, allocations
from clscope.device.calls import Call, handles
from clscope.device.commands.command import CommandAction, LaunchUses, Work
from clscope.device.commands.runner import LaunchAction
from clscope.device.commands.scheduler import Queue
from clscope.device.info import ulong
from clscope.device.limits import Limits
from clscope.device.link.channel import Channel, words_of
from clscope.device.mistakes import ApiError
from clscope.errors import ClscopeError
from clscope.executor.launch import BufferArgument, Launch
from clscope.native import constants as cl
from clscope.native.protocol import PERMIT_EXACT, PERMIT_GRID

LaunchSizes = tuple[int, ...]

_CHOSEN_GROUP_SIZE = 256
_KEPT_SIZES = 1024
_MOST_UNDECLARED = 64
"""With more SVM allocations than this, a kernel reaches only those that it was given."""
_ONE = ulong(1)


@handles("clEnqueueNDRangeKernel")
def enqueue_kernel(
    call: Call,
    queue: Queue,
    kernel: Kernel,
    dimensions: int,
    offset: bytes | None,
    size: bytes | None,
    group: bytes | None,
    command_type: int = cl.COMMAND_NDRANGE_KERNEL,
) -> None:
    _require_ready(queue, kernel)
    key = (dimensions, offset, size, group)
    sizes = kernel.valid_sizes.get(key)
    if sizes is None:
        if len(kernel.valid_sizes) >= _KEPT_SIZES:
            kernel.valid_sizes.clear()
        sizes = kernel.valid_sizes[key] = _launch_sizes(call, kernel, *key)
    required = kernel.signature.required_local_size
    if kernel.always_fits:
        # The shim can tell whether groups are whole, unless their size is in the kernel.
        call.permit = PERMIT_GRID if group or not required else PERMIT_EXACT
    else:
        _require_within_limits(call, kernel)
    global_size, local_size, global_offset = sizes
    if not all(global_size):
        call.enqueue(queue, command_type)
        return

    device = call.device
    launch = Launch(
        kernel.built,
        kernel.signature,
        tuple(kernel.arguments),
        global_size,
        local_size,
        global_offset,
        device.launch_count + 1,
        call.site,
    )
    action: CommandAction = LaunchAction(device.runner, launch)
    if device.observers:
        mapped = {index: memory.mapped() for index, memory in kernel.memories.items()}
        launch.mapped = {index: parts for index, parts in mapped.items() if parts}
    if kernel.context.svm:
        launch.indirect = _reachable(kernel)
    launch.is_watched_by_host = bool(kernel.context.svm) or any(
        memory.related_maps for memory in kernel.memories.values()
    )
    if device.runner.offloading:
        memories = (each for each in kernel.memories.values() if not each.is_freed)
        launch.shared_with_host = [part for each in memories for part in each.shared_with_host()]
    for memory in kernel.memories.values():
        if memory.is_new or memory.is_freed or memory.is_mirror:
            action = _with_special_arguments(kernel, launch, action)
            break
    record = call.enqueue(queue, command_type, Work(action, LaunchUses(launch), launch=launch))
    if record and kernel.host_values:
        record.host_arguments, kernel.host_values = kernel.host_values.items(), {}
    device.launch_count += 1


@handles("clEnqueueTask")
def enqueue_task(call: Call, queue: Queue, kernel: Kernel) -> None:
    enqueue_kernel(call, queue, kernel, 1, None, _ONE, _ONE, cl.COMMAND_TASK)


@handles("clGetKernelSuggestedLocalWorkSize", "clGetKernelSuggestedLocalWorkSizeKHR")
def suggest_local_size(
    call: Call,
    queue: Queue,
    kernel: Kernel,
    dimensions: int,
    offset: bytes | None,
    size: bytes | None,
    answer: int,
) -> None:
    """Gives the local size that the same launch would get if it named none."""
    _require_ready(queue, kernel)
    global_size, local_size, _ = _launch_sizes(call, kernel, dimensions, offset, size, None)
    if not all(global_size):
        raise ApiError(cl.INVALID_GLOBAL_WORK_SIZE, "`global_work_size` is null, or has a 0")
    if not answer:
        raise ApiError(cl.INVALID_VALUE, "`suggested_local_work_size` is null")
    call.host.write(answer, ulong(*local_size))


def _require_ready(queue: Queue, kernel: Kernel) -> None:
    if queue.context is not kernel.context:
        require_same_context(queue.context, kernel.context, "the queue", "the kernel")
    if (width := kernel.signature.sub_group_size) not in (0, kernel.context.device.sub_group_size):
        raise ClscopeError(
            f"`{kernel.signature.name}` requires sub-groups of {width}, and this run has others",
            f"add `--device-limits sub-group-size={width}`",
        )
    if kernel.unset:
        listed = ", ".join(map(kernel.describe, sorted(kernel.unset)))
        verb = "is" if len(kernel.unset) == 1 else "are"
        raise ApiError(
            cl.INVALID_KERNEL_ARGS, f"{listed} of `{kernel.signature.name}` {verb} not set"
        )


def _with_special_arguments(kernel: Kernel, launch: Launch, run: CommandAction) -> CommandAction:
    """Marks the launch's released arguments, and wraps `run` in the work that the others need.

    That is populating a new buffer's pages, and copying a mirror from and to the program's memory.
    """
    arguments = list(launch.arguments)
    present: dict[Memory, bool] = {}  # Those not released, and whether the kernel may write each.
    for index, memory in kernel.memories.items():
        argument, parameter = arguments[index], kernel.parameters[index]
        assert isinstance(argument, BufferArgument)
        if memory.is_freed:
            arguments[index] = replace(argument, released_at=memory.released_at)
            continue
        writes = argument.writable and not parameter.is_read_only
        present[memory] = present.get(memory, False) or writes
        memory.is_new = False
    launch.arguments = tuple(arguments)

    def action(channel: Channel) -> None:
        for memory in present:
            if not kernel.context.device.runner.offloading:
                memory.storage.populate()
            memory.read_host(channel, memory.extent)
        try:
            run(channel)
        finally:
            for memory, written in present.items():
                if written:
                    memory.write_host(channel, memory.extent)

    return action


def _reachable(kernel: Kernel) -> tuple[BufferArgument, ...]:
    """The SVM allocations that the kernel may reach through pointers in memory.

    Most runtimes let a kernel follow pointers that `clSetKernelExecInfo` was never told of, so a
    kernel that uses any SVM gets all of its context's. The check of the host's side reports those.
    """
    known, device = allocations(kernel.context).by_start, kernel.context.device
    reachable = dict.fromkeys(kernel.indirect)
    reachable |= {each: None for each in known.values() if each.usm_type in kernel.indirect_types}
    uses_svm = any(isinstance(memory, Allocation) for memory in kernel.memories.values())
    declared = {each.storage for each in (*reachable, *kernel.memories.values())}
    if (uses_svm or reachable) and len(known) <= _MOST_UNDECLARED:
        reachable |= dict.fromkeys(known.values())
    live = [
        each.undeclared if device.host and each.storage not in declared else each.argument
        for each in reachable
        if not each.is_freed
    ]
    may_follow = uses_svm or reachable or kernel.indirect_types
    freed = allocations(kernel.context).in_quarantine() if may_follow else []
    return (*live, *(each.freed for each in freed))


def _require_within_limits(call: Call, kernel: Kernel) -> None:
    limits, signature = call.device.limits, kernel.signature
    if kernel.shortage:
        raise ApiError(cl.OUT_OF_RESOURCES, *kernel.shortage)
    if kernel.local_bytes > limits.local_memory:
        raise ApiError(
            cl.OUT_OF_RESOURCES,
            f"`{signature.name}` needs {kernel.local_bytes} bytes of local memory"
            f" ({signature.local_bytes} for its variables and"
            f" {kernel.local_bytes - signature.local_bytes} for its arguments);"
            f" the device has {limits.local_memory}",
        )
    for index, size in kernel.oversized_constants.items():
        raise ApiError(
            cl.OUT_OF_RESOURCES,
            f"{kernel.describe(index)} is {size} bytes of constant memory;"
            f" the device allows {limits.constant_memory}",
            "make it `__global const`",
        )


def _launch_sizes(
    call: Call,
    kernel: Kernel,
    dimensions: int,
    offset: bytes | None,
    size: bytes | None,
    group: bytes | None,
) -> tuple[LaunchSizes, LaunchSizes, LaunchSizes]:
    """The global size, the local size and the offset."""
    if not 1 <= dimensions <= 3:
        message = f"`work_dim` is {dimensions}; it must be 1, 2 or 3"
        raise ApiError(cl.INVALID_WORK_DIMENSION, message)
    nothing = bytes(8 * dimensions)
    global_size, global_offset = words_of(size or nothing), words_of(offset or nothing)
    if math.prod(global_size) >= 1 << 63:
        message = f"global size {_shown(global_size)} is more work-items than can be counted"
        raise ApiError(cl.INVALID_GLOBAL_WORK_SIZE, message, "was a negative number converted?")
    if any(at + count > 1 << 64 for at, count in zip(global_offset, global_size, strict=True)):
        message = f"global offset {_shown(global_offset)} plus the global size overflows size_t"
        raise ApiError(cl.INVALID_GLOBAL_OFFSET, message)
    required, limits = kernel.signature.required_local_size, call.device.limits
    if group:
        local_size = words_of(group)
    else:
        local_size = required[:dimensions] if required else _choose_local_size(global_size, limits)
    if all(global_size):
        _require_valid_group(call, kernel, global_size, local_size)
    return global_size, local_size, global_offset


def _require_valid_group(call: Call, kernel: Kernel, size: LaunchSizes, group: LaunchSizes) -> None:
    limits = call.device.limits
    largest = limits.work_group_size
    signature, code = kernel.signature, cl.INVALID_WORK_GROUP_SIZE
    required, shown = signature.required_local_size, _shown(group)
    if not all(group):
        raise ApiError(code, f"local size {shown} has a 0", "pass NULL to let the device choose")
    if required and (*group, 1, 1)[:3] != required:
        message = (
            f"local size {shown} is not the {_shown(required)} that `{signature.name}` requires"
        )
        raise ApiError(code, f"{message} with reqd_work_group_size")
    if math.prod(group) > largest:
        message = (
            f"local size {shown} is {math.prod(group)} work-items; the device allows {largest}"
        )
        raise ApiError(code, message)
    for dimension, (count, most) in enumerate(zip(group, limits.local_sizes, strict=False)):
        if count > most:
            raise ApiError(
                cl.INVALID_WORK_ITEM_SIZE,
                f"local size {shown} has {count} in dimension {dimension};"
                f" the device allows {most} there",
                "CL_DEVICE_MAX_WORK_ITEM_SIZES gives the limit of each dimension",
            )
    must_divide = signature.uniform_groups or not call.device.abilities.non_uniform_groups
    if must_divide and any(a % b for a, b in zip(size, group, strict=True)):
        rounded = tuple(-(-a // b) * b for a, b in zip(size, group, strict=True))
        raise ApiError(
            code,
            f"global size {_shown(size)} is not a multiple of local size {shown}",
            f"round it up to {_shown(rounded)}, and have the extra work-items do nothing",
        )


def largest_chosen_group(limits: Limits) -> int:
    return min(_CHOSEN_GROUP_SIZE, limits.work_group_size)


def _choose_local_size(global_size: LaunchSizes, limits: Limits) -> LaunchSizes:
    """Greedily takes the largest divisor of each dimension. It is the same on every machine.

    The fast path has a copy of this rule, in native/fast_path/launches.c.
    """
    room = largest_chosen_group(limits)
    chosen = []
    for size, most in zip(global_size, limits.local_sizes, strict=False):
        chosen.append(next((n for n in range(min(room, size, most), 1, -1) if size % n == 0), 1))
        room //= chosen[-1]
    return tuple(chosen)


def _shown(sizes: LaunchSizes) -> str:
    return str(sizes[0]) if len(sizes) == 1 else str(sizes)
