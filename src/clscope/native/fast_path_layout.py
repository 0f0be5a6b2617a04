"""The records that the device's Python shares with its fast path, whose C is in `fast_path/`.

Python owns them all, and touches them only while the fast path is closed. Times are in nanoseconds.
"""

import ctypes
from ctypes import c_int64, c_uint64, c_void_p
from enum import IntEnum

from clscope.native.prototypes import prototype


class Capacity(IntEnum):
    NEW_EVENTS = 1 << 14
    """The events that it makes before Python must take them over."""
    TOMBSTONES = 1 << 17
    SIZE_WORDS = 10
    """A kernel's block starts with a launch's dimensions, global size, local size and offset."""


class RecordKind(IntEnum):
    QUEUE = 0
    BUFFER = 1
    KERNEL = 2


class Known(ctypes.Structure):
    """An entry in the table of the objects that the fast path knows, which is sorted by handle."""

    _fields_ = (("handle", c_uint64), ("kind", c_uint64), ("record", c_void_p))


class QueueRecord(ctypes.Structure):
    _fields_ = (("keeps_times", c_uint64), ("is_in_order", c_uint64))


class LastAccess(ctypes.Structure):
    """The last transfer that read a buffer, or wrote it."""

    _fields_ = (
        ("tick", c_uint64),  # The command's number in this opening; 0 if there was none.
        ("site", c_uint64),
        ("entry", c_uint64),
        ("offset", c_uint64),
        ("size", c_uint64),
    )


class BufferRecord(ctypes.Structure):
    _fields_ = (
        ("address", c_void_p),
        ("size", c_uint64),
        ("shadow", c_void_p),  # Null if it is wholly initialized.
        ("last_read", LastAccess),
        ("last_write", LastAccess),
    )


class ParameterRecord(ctypes.Structure):
    _fields_ = (
        ("offset", c_uint64),  # In its kernel's block, in bytes.
        ("size", c_uint64),
        ("is_local", c_uint64),
        ("is_changed", c_uint64),  # Whether the fast path has set it.
    )


class KernelRecord(ctypes.Structure):
    _fields_ = (
        # The launch's sizes, and then each argument as the program gave it: a value, a handle, or
        # the size of local memory.
        ("block", c_void_p),
        ("block_words", c_uint64),
        ("parameters", c_void_p),
        ("parameter_count", c_uint64),
        ("required_local_size", c_uint64 * 3),  # Zeros if it requires none.
        ("plans", c_void_p),  # An array of their addresses.
        ("plan_count", c_uint64),
    )


class ValueMove(ctypes.Structure):
    """Takes one by-value argument to its offset in a job's arguments."""

    _fields_ = (("source", c_void_p), ("target", c_uint64), ("size", c_uint64))


class Operation(IntEnum):
    """Of a `PredicateStep`. Those from `EQUAL` on must hold, and have no result."""

    CONSTANT = 0
    """Gives `left`."""
    INPUT = 1
    """Gives the integer of `right` bytes that lies `left` bytes into the kernel's block."""
    ADD, SUBTRACT, MULTIPLY, SHIFT, DIVIDE, MODULO, AND, MIN, MAX, GCD, BIT_LENGTH = range(2, 13)
    EQUAL, UNEQUAL, LESS, AT_MOST, GREATER, AT_LEAST = range(13, 19)


class PredicateStep(ctypes.Structure):
    """`left` and `right` are the positions of earlier steps, unless its operation says else."""

    _fields_ = (
        ("operation", c_uint64),
        ("left", c_int64),
        ("right", c_int64),
        ("result", c_int64),
    )


class Plan(ctypes.Structure):
    """A job, and the launches that it can run: those whose `block & mask` equals `pattern`, and
    for specialised code that have whole groups and pass its `steps`."""

    _fields_ = (
        ("pattern", c_void_p),
        ("mask", c_void_p),
        ("fewest_items", c_uint64),
        ("most_items", c_uint64),
        ("is_specialised", c_uint64),
        ("steps", c_void_p),
        ("step_count", c_uint64),
        ("job", c_void_p),
        ("moves", c_void_p),
        ("move_count", c_uint64),
        ("saved_bytes", c_uint64),  # For each work-item of a group.
        # What the fast path has done with it.
        ("runs", c_uint64),
        ("total_time", c_uint64),
        ("last_time", c_uint64),
        ("last_items", c_uint64),
        ("last_tick", c_uint64),
        ("last_site", c_uint64),
    )


class NewEvent(ctypes.Structure):
    """The event of a command that the fast path has run."""

    _fields_ = (
        ("handle", c_uint64),
        ("queue", c_uint64),
        ("command_type", c_uint64),
        ("site", c_uint64),
        ("tick", c_uint64),
        ("references", c_int64),
        ("start", c_uint64),  # Both are 0 unless the queue keeps times.
        ("end", c_uint64),
    )


class Tombstone(ctypes.Structure):
    """The sites at which the program got an event and released it."""

    _fields_ = (("handle", c_uint64), ("created_at", c_uint64), ("released_at", c_uint64))


class FastPathState(ctypes.Structure):
    _fields_ = (
        ("ring", c_void_p),
        ("doorbell", c_uint64),
        ("chosen_group_size", c_uint64),  # The limits for a launch that names no local size.
        ("largest_local_size", c_uint64 * 3),
        ("long_time", c_uint64),  # After a launch above this, Python has its turn.
        ("checks_host", c_uint64),
        ("checks_readback", c_uint64),
        # Set before each opening.
        ("tail", c_uint64),
        ("known", c_void_p),
        ("known_count", c_uint64),
        ("launches_left", c_uint64),
        ("queue", c_uint64),  # The one with commands that the host does not know to be complete.
        # What happened while it was open.
        ("commands", c_uint64),  # Waits count too.
        ("ticks", c_uint64),  # The commands alone.
        ("known_ticks", c_uint64),  # Those that the host knows to be complete.
        ("knows_earlier", c_uint64),  # Whether it knows that of those before the opening.
        ("has_missed", c_uint64),  # Whether it could not serve the call at the tail.
        ("started_plan", c_void_p),  # Set if it has begun the launch at the tail.
        ("started_at", c_uint64),
        ("events", c_void_p),  # `NewEvent`s. After closing, only those that still have references.
        ("event_count", c_uint64),
        ("journal", c_void_p),  # Calls for Python to handle, which have the effect of all it took.
        ("journal_size", c_uint64),
    )


ENUMS = (Capacity, RecordKind, Operation)
STRUCTS = (
    *(Known, QueueRecord, LastAccess, BufferRecord, ParameterRecord, KernelRecord),
    *(ValueMove, PredicateStep, Plan, NewEvent, Tombstone, FastPathState),
)
FUNCTIONS = (
    prototype("u32 cs_fast_path_create(cs_fast_path_state *state)"),
    prototype("void cs_fast_path_open()"),
    prototype("void cs_fast_path_stop()"),
    prototype("void cs_fast_path_close()"),
    prototype("u32 cs_fast_path_join()"),
    prototype("const cs_tombstone *cs_fast_path_tombstone(u64 handle)"),
)
