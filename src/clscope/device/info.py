"""The values of the `clGet...Info` queries, as bytes."""

import os
import struct

from clscope.device.calls import Call
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.native import constants as cl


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
