"""Contexts."""

from clscope.device import info
from clscope.device.api.platform import require_device_type, require_devices
from clscope.device.calls import Call, handles, require_callback, require_callback_for_data
from clscope.device.mistakes import ApiError
from clscope.device.objects import ApiObject
from clscope.device.state import Device, PlatformId
from clscope.native import constants as cl


class ContextObject(ApiObject):
    kinds = ("context",)

    def __init__(
        self, device: Device, property_list: tuple[int, ...], notify: tuple[int, int]
    ) -> None:
        super().__init__(None)
        self.notify = notify
        """The callback for errors, and its user data."""
        self.device = device
        self.ids = [device.device_id]
        """The handles by which the program knows the device here."""
        self.property_list = property_list
        self.destructors: list[tuple[int, int]] = []
        self.svm: object = None
        """Its SVM allocations, once it has had one. `svm.allocations` reads this."""

    def destroy(self) -> None:
        self.device.run_destructors(self.handle, self.destructors)


def require_same_context(one: ApiObject, other: ApiObject, first: str, second: str) -> None:
    if one is not other:
        raise ApiError(cl.INVALID_CONTEXT, f"{first} and {second} belong to different contexts")


def _read_properties(call: Call, address: int) -> tuple[int, ...]:
    found, property_list = call.properties(address, cl.INVALID_PROPERTY)
    for name, value in found.items():
        if name == cl.CONTEXT_PLATFORM:
            call.device.objects.find(PlatformId, value, "CL_CONTEXT_PLATFORM")
        elif name != cl.CONTEXT_INTEROP_USER_SYNC or value > 1:
            raise ApiError(
                cl.INVALID_PROPERTY,
                f"the context property {name:#x} with the value {value:#x} is not supported",
                "this device shares nothing with OpenGL or any other API",
            )
    return property_list


@handles("clCreateContext")
def create_context(
    call: Call, properties: int, count: int, devices: int, notify: int, user_data: int
) -> int:
    property_list = _read_properties(call, properties)
    require_callback_for_data(notify, user_data)
    context = ContextObject(call.device, property_list, (notify, user_data))
    context.ids = require_devices(call, count, devices)
    return call.create(context)


@handles("clCreateContextFromType")
def create_context_from_type(
    call: Call, properties: int, device_type: int, notify: int, user_data: int
) -> int:
    property_list = _read_properties(call, properties)
    require_callback_for_data(notify, user_data)
    require_device_type(call, device_type)
    return call.create(ContextObject(call.device, property_list, (notify, user_data)))


@handles("clGetContextInfo")
def get_context_info(call: Call, context: ContextObject, name: int) -> bytes | None:
    return {
        cl.CONTEXT_REFERENCE_COUNT: info.references(context),
        cl.CONTEXT_NUM_DEVICES: info.uint(len(context.ids)),
        cl.CONTEXT_DEVICES: b"".join(map(info.handle, context.ids)),
        cl.CONTEXT_PROPERTIES: info.ulong(*context.property_list),
    }.get(name)


@handles("clSetContextDestructorCallback")
def set_destructor(call: Call, context: ContextObject, notify: int, user_data: int) -> None:
    require_callback(notify)
    context.destructors.append((notify, user_data))
