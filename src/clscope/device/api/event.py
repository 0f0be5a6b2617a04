"""Events: waiting, user events, callbacks and profiling times."""

from clscope.device import info
from clscope.device.api.context import ContextObject
from clscope.device.calls import Call, handles, require_callback
from clscope.device.commands.scheduler import EventObject
from clscope.device.link.channel import Channel
from clscope.device.mistakes import ApiError, Declined
from clscope.native import constants as cl

_TIMES = {
    cl.PROFILING_COMMAND_QUEUED: 0,
    cl.PROFILING_COMMAND_SUBMIT: 0,
    cl.PROFILING_COMMAND_START: 1,
    cl.PROFILING_COMMAND_END: 2,
    cl.PROFILING_COMMAND_COMPLETE: 2,
}
"""Indices into `EventObject.times`."""


@handles("clWaitForEvents")
def wait_for_events(call: Call, count: int, events: bytes | None) -> None:
    if not call.was_posted or call.device.host:
        call.wait(call.event_list(count, events, None))


@handles("clGetEventInfo")
def get_event_info(call: Call, event: EventObject, name: int) -> bytes | None:
    if name == cl.EVENT_COMMAND_EXECUTION_STATUS and call.device.runner.offloading:
        is_complete = event.status <= cl.COMPLETE
        call.device.settle()
        if not is_complete and event.status <= cl.COMPLETE:  # It was queued only meanwhile.
            return info.uint(cl.RUNNING)
    if name == cl.EVENT_COMMAND_EXECUTION_STATUS and call.device.host:
        return info.uint(call.device.host.waits.status_of(call.caller, event))
    return {
        cl.EVENT_COMMAND_QUEUE: info.handle(event.queue),
        cl.EVENT_CONTEXT: info.handle(event.context),
        cl.EVENT_COMMAND_TYPE: info.uint(event.command_type),
        cl.EVENT_COMMAND_EXECUTION_STATUS: info.uint(event.status),
        cl.EVENT_REFERENCE_COUNT: info.references(event),
    }.get(name)


@handles("clGetEventProfilingInfo")
def get_profiling_info(call: Call, event: EventObject, name: int) -> bytes | None:
    if name not in _TIMES:
        return None
    call.device.settle()
    if event.queue is None or event.status < 0:
        raise Declined(cl.PROFILING_INFO_NOT_AVAILABLE)
    if event.times is None:
        raise ApiError(
            cl.PROFILING_INFO_NOT_AVAILABLE,
            "the event's queue keeps no times",
            "create the queue with CL_QUEUE_PROFILING_ENABLE",
        )
    if event.status != cl.COMPLETE:
        message = "the command has not finished"
        raise ApiError(cl.PROFILING_INFO_NOT_AVAILABLE, message, "wait for the event first")
    if (check := call.device.host) and not check.waits.is_known(event):
        message = "the host has not waited for the command, so it may not have finished"
        call.tolerate(cl.PROFILING_INFO_NOT_AVAILABLE, message, "wait for the event first")
        check.waits.after_events(call.host, [event])
    if event.device_times:
        event.times[1:] = event.device_times
    call.device.ring.publish_times(event.handle, *event.times)
    return info.ulong(event.times[_TIMES[name]])


@handles("clCreateUserEvent")
def create_user_event(call: Call, context: ContextObject) -> int:
    event = EventObject(context, None, cl.COMMAND_USER, None)
    if call.device.host:
        call.device.host.add_user_event(event)
    return call.create(event)


@handles("clSetUserEventStatus")
def set_user_event_status(call: Call, event: EventObject, status: int) -> None:
    if event.queue is not None:
        raise ApiError(cl.INVALID_EVENT, "`event` belongs to a command; it must be a user event")
    if status > cl.COMPLETE:
        message = f"`execution_status` is {status}; it must be CL_COMPLETE or negative"
        raise ApiError(cl.INVALID_VALUE, message)
    if event.status <= cl.COMPLETE:
        raise ApiError(cl.INVALID_OPERATION, "the status of this user event is already set")
    call.device.scheduler.finish(event, status)
    call.device.callbacks.wait_briefly()


@handles("clSetEventCallback")
def set_event_callback(
    call: Call, event: EventObject, status: int, notify: int, user_data: int
) -> None:
    require_callback(notify)
    if status not in (cl.SUBMITTED, cl.RUNNING, cl.COMPLETE):
        message = f"the status is {status}; it must be CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"
        raise ApiError(cl.INVALID_VALUE, message)
    device = call.device

    def learn(channel: Channel) -> None:
        device.settle()
        if device.host and status == cl.COMPLETE:
            device.host.waits.after_events(channel, [event])

    def schedule() -> None:
        arguments = (event.handle, event.status if event.status < 0 else status, user_data)
        device.callbacks.schedule(notify, arguments, lambda: device.objects.drop_hold(event), learn)

    event.holds += 1
    if event.status <= status:
        schedule()
        device.callbacks.wait_briefly()
    else:
        event.callbacks = [*(event.callbacks or ()), (status, schedule)]
