"""The structs and numbers that Python, the runtime's C and compiled kernels share.

They are described once, here, as ctypes. `header` writes the C from them.
"""

import ctypes
import re
from ctypes import c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any


class Limit(IntEnum):
    GROUP_SIZE = 1024
    SUB_GROUP_SIZE = 32
    EVENTS = 4096
    """Different events that one thread keeps in one launch."""
    PRINTED = 256 << 20
    SAVED_PADDING = 16
    """Arrays of values saved across a barrier have the group's size, rounded up to this."""
    ALIGNMENT = 4096
    """Of local memory, and of the arrays of saved values."""
    INLINE_SHADOW = 128
    """The widest access whose shadow compiled code reads or writes by itself."""


class Space(IntEnum):
    PRIVATE = 0
    GLOBAL = 1
    CONSTANT = 2
    LOCAL = 3


class Fixed(IntEnum):
    """The objects that every table starts with."""

    NULL = 0
    WILD = 1
    COUNT = 2


class SiteBits(IntEnum):
    """A site word: the site's number, its own bit, and the bits of the sites that feed it."""

    OWN = 27
    CAUSES = 32


class OriginBits(IntEnum):
    """An origin word: an offset, or all ones for none, below the number of a variable."""

    VARIABLE = 40


class Action(IntEnum):
    """Bits that describe an access."""

    WRITES = 1
    ATOMIC = 2
    REWRITTEN = 4
    ONLY_STORES = 8
    """An atomic that does not read. Only `cs_fault` is told."""


class Kind(IntEnum):
    BOUNDS = 1
    PERMISSION = 2
    ALIGNMENT = 3
    ROW = 4
    DIVISION = 5
    IMAGE = 6
    UNSET = 7
    RACE = 8
    DIVERGENCE = 9
    COPY_DIFFERS = 10
    COPY_SKIPPED = 11
    COPY_UNWAITED = 12
    WAIT_INVALID = 13
    REFUTED = 14
    STOPPED = 15
    CRASH = 16
    TRAP = 17
    EXHAUSTED = 18


class Relation(IntEnum):
    """Why two accesses of a race are not ordered."""

    NO_BARRIER = 0
    WRONG_FENCE = 1
    OTHER_GROUP = 2
    ASYNC_COPY = 3


class State(IntEnum):
    NEW = 0
    READY = 1
    AT_BARRIER = 2
    AT_SUB_BARRIER = 3
    DONE = 4


class Fence(IntEnum):
    LOCAL = 1
    GLOBAL = 2
    IMAGE = 4


class Order(IntEnum):
    """Bits that describe a fence or an atomic."""

    ACQUIRE = 1
    RELEASE = 2
    DEVICE = 4
    """It reaches other work-groups."""


class Collective(IntEnum):
    """Bits that describe a work-group or sub-group function."""

    ADD = 0
    MIN = 1
    MAX = 2
    OR = 3
    BROADCAST = 4
    OPERATION = 7
    SIGNED = 8
    REAL = 16
    INCLUSIVE = 32
    EXCLUSIVE = 64
    SUB_GROUP = 128


class Object(ctypes.Structure):
    """What a pointer may reach. Without a shadow, `shadow_mask` is 0 and `shadow` reads as set."""

    _fields_ = (
        ("base", c_void_p),
        ("size", c_uint64),
        ("read_size", c_uint64),
        ("write_size", c_uint64),
        ("shadow", c_void_p),
        ("shadow_mask", c_uint64),
        ("cells", c_void_p),
        ("next", c_void_p),
        ("id", c_uint32),
        ("space", c_uint32),
        ("slab_offset", c_uint64),
        ("first_cell", c_int64),
        ("is_buffer", c_uint64),
        ("bytes_before", c_uint64),  # Of a sub-buffer: what its parent has on either side.
        ("bytes_after", c_uint64),
        ("image", c_uint64 * 8),
    )


class Item(ctypes.Structure):
    _fields_ = (
        ("privates", c_void_p),
        ("local_id", c_uint32 * 3),
        ("faults", c_uint32),
    )


class Context(ctypes.Structure):
    """What compiled code reads about the work-group that it runs."""

    _fields_ = (
        ("group_id", c_uint64 * 3),
        ("local_size", c_uint64 * 3),
        ("enqueued_local_size", c_uint64 * 3),
        ("global_size", c_uint64 * 3),
        ("global_offset", c_uint64 * 3),
        ("num_groups", c_uint64 * 3),
        ("work_dim", c_uint64),
        ("arguments", c_void_p),
        ("objects", c_void_p),
        ("items", c_void_p),
        ("saved", c_void_p),
        ("tally", c_void_p),
        ("stop", c_uint32),
    )


class Job(ctypes.Structure):
    _fields_ = (
        ("entry", c_void_p),
        ("work_dim", c_uint64),
        ("global_size", c_uint64 * 3),
        ("local_size", c_uint64 * 3),
        ("global_offset", c_uint64 * 3),
        ("arguments", c_void_p),
        ("objects", c_void_p),
        ("object_count", c_uint64),
        ("local_bytes", c_uint64),
        ("saved_bytes", c_uint64),
        ("stack_bytes", c_uint64),
        ("cell_count", c_uint64),
        ("site_count", c_uint64),
        ("threads", c_uint32),
        ("fibers", c_uint32),
        ("spins", c_uint32),
        ("claims_work", c_uint32),
        ("overlaps_groups", c_uint32),
        ("ticks", c_uint32),
        ("synchronises", c_uint32),
        ("uniform_writes", c_uint32),
        ("flushes_denormals", c_uint32),
        ("ends_only", c_uint32),
    )


class Place(ctypes.Structure):
    """Where one work-item of a group is."""

    _fields_ = (("state", c_uint32), ("site", c_uint32), ("turn", c_uint64))


class Event(ctypes.Structure):
    """All that happened alike at one site, with the values of its lowest work-item."""

    _fields_ = (
        ("kind", c_uint32),
        ("site", c_uint32),
        ("other_site", c_uint32),
        ("object", c_uint32),
        ("count", c_uint64),
        ("rank", c_uint64),
        ("sequence", c_uint64),
        ("group", c_uint64),
        ("other_group", c_uint64),
        ("item", c_uint32),
        ("other_item", c_uint32),
        ("values", c_int64 * 4),
        ("places", c_void_p),
    )


class Restriction(ctypes.Structure):
    """For the log: a part of an object that the kernel must not write, or else not read."""

    _fields_ = (("object", c_uint32), ("writes", c_uint32), ("start", c_uint64), ("end", c_uint64))


class Printed(ctypes.Structure):
    """One call of printf. `size` bytes of arguments follow, a multiple of 8."""

    _fields_ = (("group", c_uint64), ("site", c_uint32), ("size", c_uint32))


class Notice(IntEnum):
    """Why the runtime calls gdb."""

    LAUNCH = 1
    END = 2
    START = 3
    """A work-item starts."""
    TURN = 4
    """A work-item goes on."""
    FINDING = 5
    VIEW_LEFT = 6


class DebugState(ctypes.Structure):
    """What the runtime, the device and gdb share. gdb writes the fields from `viewing` on."""

    _fields_ = (
        ("notice", c_uint64),
        ("resume", c_void_p),
        ("explain", c_void_p),
        ("launch", c_void_p),
        ("launch_size", c_uint64),
        ("report", c_void_p),
        ("report_size", c_uint64),
        ("context", c_void_p),
        ("current", c_void_p),
        ("places", c_void_p),
        ("parked", c_void_p),
        ("parked_stride", c_uint64),
        ("viewing", c_uint64),
        ("watching", c_uint64),
        ("stop_next", c_uint64),
        ("wanted_count", c_uint64),
        ("wanted", c_uint64 * (3 * 256)),
    )


_C_TYPES = {c_void_p: "void *", c_uint64: "uint64_t ", c_int64: "int64_t ", c_uint32: "uint32_t "}


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _member(name: str, type: Any) -> str:
    if issubclass(type, ctypes.Array):
        return f"    {_C_TYPES[type._type_]}{name}[{type._length_}];"
    return f"    {_C_TYPES[type]}{name};"


def header() -> str:
    lines = ["#pragma once", "#include <stdint.h>"]
    enums = (Limit, Space, Fixed, SiteBits, OriginBits, Action, Kind, Relation, State, Fence)
    for enum in (*enums, Order, Collective, Notice):
        prefix = f"CS_{_snake(enum.__name__).upper()}"
        lines += [f"#define {prefix}_{name} {m.value}u" for name, m in enum.__members__.items()]
    for struct in (Object, Item, Context, Job, Place, Event, Restriction, Printed, DebugState):
        members = [_member(field[0], field[1]) for field in struct._fields_]
        lines += ["typedef struct {", *members, f"}} cs_{_snake(struct.__name__)};"]
    return "\n".join([*lines, ""])


def size_of(struct: type[ctypes.Structure]) -> int:
    return ctypes.sizeof(struct)
