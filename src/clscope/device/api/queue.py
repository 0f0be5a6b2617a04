"""Command queues, and the commands that only order other commands."""

from clscope.device import info
from clscope.device.api.context import ContextObject
from clscope.device.calls import Call, handles
from clscope.device.commands.scheduler import Queue
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.native import constants as cl
from clscope.native.protocol import PERMIT_SHAPE

_ON_HOST = {
    cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: "out-of-order queues",
    cl.QUEUE_PROFILING_ENABLE: "profiling",
}
_ON_DEVICE = cl.QUEUE_ON_DEVICE | cl.QUEUE_ON_DEVICE_DEFAULT


def _require_known(bits: int) -> None:
    if unknown := bits & ~sum(_ON_HOST):
        raise ApiError(cl.INVALID_VALUE, f"`properties` has the unknown bits {unknown:#x}")


def _require_supported(call: Call, bits: int) -> None:
    for bit, what in _ON_HOST.items():
        if bit & bits & ~call.device.abilities.queue_properties:
            message = f"the imitated device does not support {what}"
            raise ApiError(cl.INVALID_QUEUE_PROPERTIES, message)


@handles("clCreateCommandQueue")
def create_queue(call: Call, context: ContextObject, device: ApiObject, bits: int) -> int:
    _require_known(bits)
    _require_supported(call, bits)
    return _create(call, Queue(context, bits, ()), device)


@handles("clCreateCommandQueueWithProperties")
def create_queue_with_properties(
    call: Call, context: ContextObject, device: ApiObject, address: int
) -> int:
    found, property_list = call.properties(address, cl.INVALID_VALUE)
    bits = found.pop(cl.QUEUE_PROPERTIES, 0)
    _require_known(bits & ~_ON_DEVICE)
    if bits & _ON_DEVICE:
        well_formed = bits & cl.QUEUE_ON_DEVICE and bits & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        code = cl.INVALID_QUEUE_PROPERTIES if well_formed else cl.INVALID_VALUE
        raise ApiError(code, "this device does not support device-side queues")
    if found:
        raise ApiError(cl.INVALID_VALUE, f"{min(found):#x} is not a property of a host's queue")
    _require_supported(call, bits)
    return _create(call, Queue(context, bits, property_list), device)


def _create(call: Call, queue: Queue, device: ApiObject) -> int:
    queue.device_id = device
    if offloading := call.device.runner.offloading:
        with call.device.scheduler.unlocked():
            offloading.executor.await_driver()
    return call.create(queue)


@handles("clSetCommandQueueProperty")
def set_queue_property(call: Call, queue: Queue, bits: int, enable: int, old: int) -> None:
    _require_known(bits)
    _require_supported(call, bits if enable else 0)
    finish(call, queue)
    call.host.write(old, info.ulong(queue.properties))
    queue.properties = queue.properties | bits if enable else queue.properties & ~bits
    call.device.revoke_permits()  # The shim may remember CL_QUEUE_PROPERTIES.


@handles("clGetCommandQueueInfo")
def get_queue_info(call: Call, queue: Queue, name: int) -> bytes | None:
    if name == cl.QUEUE_SIZE:
        raise Declined(cl.INVALID_COMMAND_QUEUE)
    return {
        cl.QUEUE_CONTEXT: info.handle(queue.context),
        cl.QUEUE_DEVICE: info.handle(queue.device_id),
        cl.QUEUE_REFERENCE_COUNT: info.references(queue),
        cl.QUEUE_PROPERTIES: info.ulong(queue.properties),
        cl.QUEUE_PROPERTIES_ARRAY: info.ulong(*queue.property_list),
        cl.QUEUE_DEVICE_DEFAULT: info.handle(None),
    }.get(name)


@handles("clFlush")
def flush(call: Call, queue: Queue) -> None:
    """Commands start as soon as they can, so only the check of the host's side cares."""
    if check := call.device.host:
        check.queue_record(queue).flush()
    call.permit = PERMIT_SHAPE


@handles("clFinish")
def finish(call: Call, queue: Queue) -> None:
    if check := call.device.host:
        check.waits.before_finish(call.caller, check.queue_record(queue))
    call.block(queue.unfinished())
    if check:
        check.learn(call.caller.channel, check.queue_record(queue).clock)
    call.permit = PERMIT_SHAPE


@handles("clEnqueueMarkerWithWaitList")
def enqueue_marker(call: Call, queue: Queue) -> None:
    call.enqueue(queue, cl.COMMAND_MARKER)
    call.permit = PERMIT_SHAPE


@handles("clEnqueueBarrierWithWaitList")
def enqueue_barrier(call: Call, queue: Queue) -> None:
    call.enqueue(queue, cl.COMMAND_BARRIER)
    call.permit = PERMIT_SHAPE


@handles("clEnqueueMarker")
def enqueue_old_marker(call: Call, queue: Queue, event: int) -> None:
    if not event:
        raise ApiError(cl.INVALID_VALUE, "`event` is null")
    call.new_handle = call.host.new_handle()
    call.trailer = (0, None, event)
    call.enqueue(queue, cl.COMMAND_MARKER)
    call.host.write(event, info.ulong(call.new_handle))


@handles("clEnqueueBarrier")
def enqueue_old_barrier(call: Call, queue: Queue) -> None:
    call.trailer = (0, None, 0)
    call.enqueue(queue, cl.COMMAND_BARRIER)


@handles("clEnqueueWaitForEvents")
def enqueue_wait_for_events(call: Call, queue: Queue, count: int, events: bytes | None) -> None:
    call.event_list(count, events, queue.context)
    call.trailer = (count, events, 0)
    call.enqueue(queue, cl.COMMAND_BARRIER)
