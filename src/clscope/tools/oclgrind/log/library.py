"""The log's part of the runtime, log.c, and what it shares with Python."""

import ctypes
from ctypes import c_uint64
from functools import cache
from pathlib import Path
from typing import Annotated

from clscope.executor import runtime
from clscope.native import c_header
from clscope.native.events import I64, U32, U64, Event, annotated_fields
from clscope.native.layout import CopyArgument
from clscope.native.prototypes import prototype

CopyArguments = Annotated[list[int], c_uint64 * CopyArgument.TOTAL]


@annotated_fields
class Restriction(ctypes.Structure):
    """A part of an object that the kernel must not write, or else must not read."""

    object: U32
    writes: U32
    start: U64
    end: U64


@annotated_fields
class WaitList(ctypes.Structure):
    """The events that a work-item gave to `wait_group_events`, beside another work-item's."""

    count: U64
    has_same_count: U64
    first_difference: U64
    event: U64
    """The one at `first_difference`, if the counts are the same."""


@annotated_fields
class LogEntry(Event):
    """One occurrence of a fault. `barrier` is set for every kind; each other field serves one."""

    barrier: U64
    """The time of the last barrier that its group had passed."""
    restriction: I64
    """For PERMISSION: the index of the `Restriction` that was broken, or -1 for constant memory."""
    arrived: U32
    """For DIVERGENCE with no other site: the work-items that came, of those `expected`."""
    expected: U32
    has_waits: U32
    """For DIVERGENCE: whether the lists of events differ."""
    wait: WaitList
    other_wait: WaitList
    copy: CopyArguments
    """For COPY_DIFFERS."""
    other_copy: CopyArguments


_FOR_PYTHON = (
    "void cs_log_begin(u32 room, const cs_restriction *restrictions, u32 count)",
    "const cs_log_entry *cs_log_entries(u32 worker, u32 *count, bool is_at_rest)",
    "u32 cs_log_length()",
)


@cache
def library() -> ctypes.CDLL:
    """Builds and loads log.c. The library is stripped, since under `-i` gdb must not step into
    it."""
    return runtime.load_tool(
        "log",
        [Path(__file__).with_name("log.c")],
        map(c_header.struct, (Restriction, WaitList, LogEntry)),
        for_python=tuple(map(prototype, _FOR_PYTHON)),
        stripped=True,
    )
