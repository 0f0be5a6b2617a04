"""The debugger's part of the runtime, debug.c: what it shares with Python, gdb and kernels."""

import ctypes
from ctypes import c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path

from clscope.executor import runtime
from clscope.native import c_header
from clscope.native.prototypes import Effects, prototype

NAME = "debug"


class Notice(IntEnum):
    """Why the runtime calls gdb."""

    LAUNCH = 1
    END = 2
    START = 3
    """A work-item starts."""
    RESUME = 4
    """A work-item goes on."""
    FINDING = 5
    VIEW_LEFT = 6
    """gdb resumed a parked (waiting) work-item that it was only showing."""


class DebugState(ctypes.Structure):
    """`cs_debug`, which debug.c, the device and gdb share. gdb writes from `viewing` on."""

    _fields_ = (
        ("notice", c_uint64),
        ("resume", c_void_p),  # The address in the kernel at which the work-item goes on.
        ("explain", c_void_p),  # `DebugHooks.explain`.
        ("count_logged", c_void_p),
        ("launch", c_void_p),  # As JSON.
        ("launch_size", c_uint64),
        ("report", c_void_p),  # The text of the newest findings.
        ("report_size", c_uint64),
        ("context", c_void_p),  # These four point into the running worker.
        ("current", c_void_p),
        ("positions", c_void_p),
        ("parked", c_void_p),
        ("parked_stride", c_uint64),
        ("viewing", c_uint64),  # Whether the registers are those of a parked work-item.
        ("watching", c_uint64),  # Whether to tell gdb of every switch between work-items.
        ("stop_next", c_uint64),  # Whether to tell it of the next debug point.
        ("wanted_count", c_uint64),
        ("wanted", c_uint64 * (3 * 256)),  # The global ids of those to tell it of.
    )


ENTER = prototype("void cs_debug_enter()", Effects.SWITCHES)
POINT = prototype("void cs_debug_point()", Effects.SWITCHES)
LEAVE = prototype("void cs_debug_leave()", Effects.SWITCHES)
ENDING = prototype("void cs_debug_ending(u32 kind, u64 site)", Effects.SWITCHES)
_RUN = prototype("u32 cs_debug_run(const cs_job *job)")


@cache
def library() -> ctypes.CDLL:
    """Loads debug.c.

    It and the runtime are stripped, so that gdb neither steps into them nor takes their functions
    for the user's.
    """
    runtime.runtime(stripped=True)
    return runtime.load_tool(
        NAME,
        [Path(__file__).with_name("debug.c")],
        [c_header.constants(Notice), c_header.struct(DebugState)],
        for_kernels=(ENTER, POINT, LEAVE, ENDING),
        for_python=(_RUN,),
        stripped=True,
    )
