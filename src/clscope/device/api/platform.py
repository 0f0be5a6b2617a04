"""The one platform and its one device."""

import time

from clscope.device import info
from clscope.device.abilities import for_sycl
from clscope.device.api import properties
from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.device.sites import NOWHERE
from clscope.device.state import DeviceId, PlatformId
from clscope.native import constants as cl

_KNOWN_TYPES = (
    cl.DEVICE_TYPE_DEFAULT
    | cl.DEVICE_TYPE_CPU
    | cl.DEVICE_TYPE_GPU
    | cl.DEVICE_TYPE_ACCELERATOR
    | cl.DEVICE_TYPE_CUSTOM
)
_MOST_DEVICES = 1024


def require_platform(call: Call, platform: int) -> None:
    """Null stands for our platform."""
    if platform:
        call.device.objects.find(PlatformId, platform, "`platform`")


def require_device_type(call: Call, device_type: int) -> None:
    if not device_type & _KNOWN_TYPES or (
        device_type & ~_KNOWN_TYPES and device_type & cl.DEVICE_TYPE_ALL != cl.DEVICE_TYPE_ALL
    ):
        message = f"`device_type` is {device_type:#x}, which is not made of CL_DEVICE_TYPE_ bits"
        raise ApiError(cl.INVALID_DEVICE_TYPE, message)
    if not device_type & (call.device.abilities.device_type | cl.DEVICE_TYPE_DEFAULT):
        raise Declined(cl.DEVICE_NOT_FOUND)


def require_devices(
    call: Call, count: int, devices: int, *, optional: bool = False
) -> list[DeviceId]:
    if optional and not count and not devices:
        return []
    if not (0 < count <= _MOST_DEVICES and devices):
        given = "given" if devices else "null"
        raise ApiError(cl.INVALID_VALUE, f"`num_devices` is {count}, and their list is {given}")
    listed = (
        call.device.objects.find(DeviceId, handle, f"device {index} of the list")
        for index, handle in enumerate(call.host.read_words(devices, count))
    )
    return list(dict.fromkeys(listed))


def _require_output(entries: int, handles: int, count: int) -> None:
    if handles and not entries:
        raise ApiError(cl.INVALID_VALUE, "`num_entries` is 0, though a list is given to fill")
    if not handles and not count:
        raise ApiError(cl.INVALID_VALUE, "the list to fill and the place for its count are null")


@handles("clGetPlatformIDs")
def get_platform_ids(call: Call, entries: int, platforms: int, count: int) -> None:
    _require_output(entries, platforms, count)
    call.host.write(platforms, info.handle(call.device.platform_id))
    call.host.write(count, info.uint(1))


@handles("clGetPlatformInfo")
def get_platform_info(call: Call, platform: int, name: int) -> bytes | None:
    require_platform(call, platform)
    if name == cl.PLATFORM_NAME and call.site.is_in_sycl:  # It hides NVIDIA's and AMD's by name.
        return info.text(properties.NAME)
    return properties.platform_properties(call.device).get(name)


@handles("clGetDeviceIDs")
def get_device_ids(
    call: Call, platform: int, device_type: int, entries: int, devices: int, count: int
) -> None:
    require_platform(call, platform)
    _require_output(entries, devices, count)
    call.host.write(count, info.uint(0))
    require_device_type(call, device_type)
    found = _typed_ids(call, device_type) if call.site.is_in_sycl else [call.device.device_id]
    call.host.write(devices, b"".join(map(info.handle, found[:entries])))
    call.host.write(count, info.uint(len(found)))


def _typed_ids(call: Call, device_type: int) -> list[DeviceId]:
    """For SYCL's runtime. It compares types with `==`, so it would take our device for neither."""
    device = call.device
    device.abilities = for_sycl(device.abilities)
    properties.device_properties.cache_clear()
    if device.abilities.device_type.bit_count() == 1:
        return [device.device_id]
    for type in () if device.typed_ids else (cl.DEVICE_TYPE_GPU, cl.DEVICE_TYPE_CPU):
        device.typed_ids.append(typed := DeviceId(None))
        typed.only_type = type
        device.objects.add(typed, call.host.new_handle(), NOWHERE)
    matching = [each for each in device.typed_ids if each.only_type & device_type]
    return matching or device.typed_ids[:1]


@handles("clGetDeviceInfo")
def get_device_info(call: Call, device: DeviceId, name: int) -> bytes | None:
    if name == cl.DEVICE_TYPE and device.only_type:
        return info.ulong(device.only_type)
    return properties.device_properties(call.device).get(name)


@handles("clGetHostTimer", "clGetDeviceAndHostTimer")
def get_timers(call: Call, device: ApiObject, *places: int) -> None:
    if not all(places):
        raise ApiError(cl.INVALID_VALUE, "a place for a timestamp is null")
    now = info.ulong(time.monotonic_ns())
    for place in places:
        call.host.write(place, now)


@handles("clUnloadCompiler", "clUnloadPlatformCompiler")
def unload_compiler(call: Call, *platform: ApiObject) -> None:
    """There is nothing to unload: the compiler is a process that runs only during a build."""
