"""The native runtime's functions, as Python calls them."""

import ctypes
from ctypes import POINTER, c_double, c_uint32, c_uint64, c_void_p
from functools import cache

from clscope.executor import debugging
from clscope.native import layout
from clscope.native.runtime_build import runtime_library

RAN_CLEAN, HAS_OUTPUT, NO_MEMORY = range(3)


@cache
def runtime() -> ctypes.CDLL:
    """Loaded so that compiled kernels find its symbols."""
    # gdb neither steps into code that has no names, nor takes it for the user's.
    path = runtime_library(link_flags=["--strip-all"] if debugging.attached else [])
    library = ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)
    library.cs_run.argtypes = [c_void_p]
    library.cs_progress.restype = c_double
    library.cs_events.argtypes = [c_uint32, POINTER(c_uint32), POINTER(c_uint64)]
    library.cs_events.restype = POINTER(layout.Event)
    library.cs_printed_size.restype = c_uint64
    library.cs_printed_bytes.argtypes = [POINTER(c_uint64)]
    library.cs_printed_bytes.restype = c_void_p
    return library


def read_events() -> tuple[list[layout.Event], int]:
    """Copies of every thread's events, and how many found no room."""
    count, lost = c_uint32(), c_uint64()
    events: list[layout.Event] = []
    worker = all_lost = 0
    while array := runtime().cs_events(worker, count, lost):
        events += (layout.Event.from_buffer_copy(array[i]) for i in range(count.value))
        all_lost += lost.value
        worker += 1
    return events, all_lost


def read_printed() -> tuple[bytes, int]:
    """The records of the calls of printf, and how many calls found no room."""
    lost = c_uint64()
    address = runtime().cs_printed_bytes(lost)
    return ctypes.string_at(address, runtime().cs_printed_size()) if address else b"", lost.value
