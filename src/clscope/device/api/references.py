"""Retaining and releasing, which is the same for every kind of object."""

from clscope.device.calls import Call, handles
from clscope.device.commands.scheduler import Queue
from clscope.device.objects import ApiObject
from clscope.native.protocol import PERMIT_SHAPE

_COUNTED = ("Context", "CommandQueue", "MemObject", "Sampler", "Program", "Kernel", "Event")


@handles(*(f"clRetain{kind}" for kind in _COUNTED))
def retain(call: Call, item: ApiObject) -> None:
    item.references += 1
    call.permit = PERMIT_SHAPE


@handles(*(f"clRelease{kind}" for kind in _COUNTED))
def release(call: Call, item: ApiObject) -> None:
    if call.device.host and isinstance(item, Queue):
        call.device.host.queue_record(item).flush()
    call.device.objects.release(item, call.site)
    call.permit = PERMIT_SHAPE
    if not (item.counted_by_shim or call.was_posted):  # Destructor callbacks may have come due.
        call.device.callbacks.wait_briefly()


@handles("clRetainDevice", "clReleaseDevice", "clRetainDeviceEXT", "clReleaseDeviceEXT")
def count_root_device(call: Call, device: ApiObject) -> None:
    """A root device has no reference count."""
