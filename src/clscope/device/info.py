"""The values of the `clGet...Info` queries, as bytes."""

import os
import struct

from clscope.device.calls import Call
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.native import constants as cl

_CONSTANT_QUERIES = {
    "clGetPlatformInfo",
    "clGetDeviceInfo",
    "clGetContextInfo",
    "clGetCommandQueueInfo",
    "clGetMemObjectInfo",
    "clGetImageInfo",
    "clGetSamplerInfo",
    "clGetKernelInfo",
    "clGetKernelWorkGroupInfo",
}
"""Their values last as long as the object does, except for those of the names below."""
_CHANGING_NAMES = {
    cl.CONTEXT_REFERENCE_COUNT,
    cl.QUEUE_REFERENCE_COUNT,
    cl.MEM_REFERENCE_COUNT,
    cl.MEM_MAP_COUNT,
    cl.SAMPLER_REFERENCE_COUNT,
    cl.KERNEL_REFERENCE_COUNT,
    cl.KERNEL_LOCAL_MEM_SIZE,
}


def uint(*values: int) -> bytes:
    """Also a cl_int, a cl_bool or an enumeration."""
    return struct.pack(f"<{len(values)}I", *(value % (1 << 32) for value in values))


def ulong(*values: int) -> bytes:
    """Also a size_t, a pointer or a bit field."""
    return struct.pack(f"<{len(values)}Q", *values)


def text(value: str) -> bytes:
    return os.fsencode(value) + b"\0"


def handle(item: ApiObject | None) -> bytes:
    return ulong(item.handle if item else 0)


def references(item: ApiObject) -> bytes:
    """The reference count. It is 1 for an object that only other objects keep alive."""
    return uint(item.references or 1)


def version(major: int, minor: int) -> bytes:
    """A `cl_version`: 10 bits of major, 10 of minor and 12 of patch."""
    return uint(major << 22 | minor << 12)


def named_version(name: str, major: int, minor: int) -> bytes:
    """A `cl_name_version`."""
    return version(major, minor) + name.encode().ljust(64, b"\0")


def answer(call: Call, value: bytes | None, size: int, address: int, size_address: int) -> None:
    """Writes a query's value and its size to the program. None is for an unknown name."""
    if call.was_posted:  # The shim has answered.
        return
    if value is None:  # Not reported, since programs probe for other vendors' extensions.
        raise Declined(cl.INVALID_VALUE)
    if address and size < len(value):
        raise ApiError(
            cl.INVALID_VALUE,
            f"the value has {len(value)} bytes, but `param_value_size` is {size}",
            "to learn the size, call it first with a null `param_value`",
        )
    call.host.write(address, value)
    call.host.write(size_address, ulong(len(value)))
    if call.name in _CONSTANT_QUERIES and call.trailer[0] not in _CHANGING_NAMES:
        call.remember(value)
