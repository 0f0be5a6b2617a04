"""Calls a runtime through its own dispatch table, as cl_khr_icd lays it out: no loader is needed.

Only `worker` and `driver` import this, since a runtime that is loaded may crash or never let go.
"""

import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any

from clscope.errors import ClscopeError
from clscope.native import constants as cl
from clscope.native.api import dispatch_slots

_SLOTS = {name: slot for slot, name in enumerate(dispatch_slots())}


def _function(name: str, handle: c_void_p, result: Any) -> Any:
    return _in_table(c_size_t.from_address(handle.value or 0).value, name, result)


@cache
def _in_table(table: int, name: str, result: Any) -> Any:
    if not (address := ctypes.cast(table, POINTER(c_void_p))[_SLOTS[name]]):
        raise ClscopeError(f"the runtime has no {name}")
    return ctypes.CFUNCTYPE(result)(address)


def _widened(arguments: tuple[object, ...]) -> list[object]:
    """Every integer parameter fits a register or stack slot of 64 bits."""
    return [c_size_t(value) if isinstance(value, int) else value for value in arguments]


def call(name: str, handle: c_void_p, *arguments: object) -> int:
    """The status of a function whose first argument is `handle`."""
    return int(_function(name, handle, c_int)(handle, *_widened(arguments)))


def create(name: str, owner: c_void_p, *arguments: object) -> c_void_p:
    """`owner` is any handle of the runtime, and is not passed."""
    status = c_int()
    handle = _function(name, owner, c_void_p)(*_widened(arguments), byref(status))
    if status.value or not handle:
        raise ClscopeError(f"{name} failed with error {status.value}")
    return c_void_p(handle)


def query(name: str, handle: c_void_p, *arguments: object) -> bytes:
    """The answer of a clGet...Info function, or nothing if it fails."""
    size = c_size_t()
    if call(name, handle, *arguments, 0, None, byref(size)):
        return b""
    value = ctypes.create_string_buffer(size.value)
    return b"" if call(name, handle, *arguments, size.value, value, None) else value.raw


def text(name: str, handle: c_void_p, *arguments: object) -> str:
    return query(name, handle, *arguments).partition(b"\0")[0].decode(errors="replace").strip()


def number(name: str, handle: c_void_p, *arguments: object) -> int:
    return int.from_bytes(query(name, handle, *arguments)[:8], "little")


def platforms(library: str) -> list[c_void_p]:
    try:
        look_up = ctypes.CDLL(library).clGetExtensionFunctionAddress
    except OSError as error:
        raise ClscopeError(f"it does not load: {error}") from None
    except AttributeError:
        raise ClscopeError("it is not an OpenCL runtime") from None
    look_up.restype, look_up.argtypes = c_void_p, [c_char_p]
    if not (address := look_up(b"clIcdGetPlatformIDsKHR")):
        raise ClscopeError("it does not support cl_khr_icd")
    return _handles(ctypes.CFUNCTYPE(c_int, c_uint, c_void_p, c_void_p)(address))


def file_of(platform: c_void_p) -> str:
    """The real path of the library that holds the platform's code."""
    found = (c_char_p * 4)()  # A `Dl_info`, which begins with the file's name.
    ctypes.CDLL(None).dladdr(_function("clGetPlatformInfo", platform, c_int), found)
    return os.path.realpath(os.fsdecode(found[0] or b""))


def devices(platform: c_void_p) -> list[c_void_p]:
    return _handles(lambda *rest: call("clGetDeviceIDs", platform, cl.DEVICE_TYPE_ALL, *rest))


def _handles(get: Any) -> list[c_void_p]:
    count = c_uint()
    if get(0, None, byref(count)) or not count.value:
        return []
    handles = (c_void_p * count.value)()
    return [] if get(count.value, handles, None) else [c_void_p(handle) for handle in handles]
