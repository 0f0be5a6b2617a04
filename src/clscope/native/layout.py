"""The structs and constants that Python, the runtime's C and compiled kernels share.

They are described once, here, and the runtime's header is generated from them.
"""

import ctypes
from ctypes import c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum

from clscope.native import c_header


class Limit(IntEnum):
    GROUP_SIZE = 1024
    WIDEST_SUB_GROUP = 128
    EVENTS = 4096
    """Different events that one worker keeps in one launch."""
    WORKERS = 1024
    PRINTED = 256 << 20
    """The bytes of printf records that one launch keeps."""
    SAVED_PADDING = 16
    """Arrays of values saved across a barrier have the group's size, rounded up to this."""
    ALIGNMENT = 4096
    """Of local memory, and of the arrays of saved values."""
    INLINE_SHADOW = 128
    """The widest access whose shadow compiled code reads or writes by itself."""
    SHARED_PLANES = 3
    """Of the race filter's marks for one buffer, besides the owners' plane."""
    MARK_CHUNK = 128
    """The marks that the runtime looks at together."""
    LOCAL_TICK = 1 << 13
    """One step of the time in the tags of local memory."""
    SPARE_SHADOW = 16 << 20
    """From this size on, the race filter's memory and the exact check's are not both kept."""


class Space(IntEnum):
    """OpenCL's address spaces, numbered as in SPIR."""

    PRIVATE = 0
    GLOBAL = 1
    CONSTANT = 2
    LOCAL = 3


class Fixed(IntEnum):
    """The ids of the objects that every job starts with. Its arguments follow from `COUNT` on."""

    NULL = 0
    WILD = 1
    """Stands for an address that lies in no known object."""
    COUNT = 2


class SiteBits(IntEnum):
    """Where the fields of a site word start.

        63              32 31   27 26            0
        |      causes     |  own  | site's number |

    `own` and `causes` are explained in `compiler.analysis.causes`.
    """

    OWN = 27
    CAUSES = 32


class OriginBits(IntEnum):
    """An origin word says where an uninitialized value came from.

        63         40 39                          0
        | object id  | offset, or all ones for none |

    `VARIABLE` is the bit at which the object's id starts.
    """

    VARIABLE = 40


class Action(IntEnum):
    """Bits that describe an access."""

    WRITES = 1
    ATOMIC = 2
    REWRITTEN = 4
    """In a race record: the work-item has written two different values there."""
    ONLY_STORES = 8
    """An atomic that does not read. Only `cs_fault` is given this bit."""


class Touch(IntEnum):
    """The planes in which a probe marks the bytes of a buffer."""

    READ = 0
    WRITE = 1
    ATOMIC = 2


class CopyArgument(IntEnum):
    """The arguments of an async copy, which must be the same in all work-items."""

    TO_OFFSET = 0
    FROM_OFFSET = 1
    COUNT = 2
    STRIDE = 3
    EVENT = 4
    OBJECTS = 5
    """The destination's id in the upper 32 bits, and the source's in the lower."""
    TOTAL = 6


class Status(IntEnum):
    """What `cs_run` returns."""

    CLEAN = 0
    HAS_OUTPUT = 1
    """There are events or calls of printf to read. Call `cs_reset` before the next job."""
    NO_MEMORY = 2
    SUSPECT = 3
    """The race filter cannot vouch for the job. Call `cs_reset`, and run it with exact checks."""
    PARTED = 4
    """The same, since work-items have not all taken a branch that was assumed to be uniform."""


class Failure(IntEnum):
    """Bits for what has gone wrong in a trial."""

    CHECK = 1
    PARTED = 2


class State(IntEnum):
    """The scheduling state of a work-item on a fiber."""

    NEW = 0
    READY = 1
    AT_BARRIER = 2
    AT_SUB_BARRIER = 3
    DONE = 4
    AT_STEP = 5
    """It waits for the other lanes of its warp. Its `Position.iteration` is the step's number."""


class Fence(IntEnum):
    """The values of OpenCL C's `CLK_..._MEM_FENCE`."""

    LOCAL = 1
    GLOBAL = 2
    IMAGE = 4


class Order(IntEnum):
    """Bits that describe a fence or an atomic."""

    ACQUIRE = 1
    RELEASE = 2
    DEVICE = 4
    """Its scope is the device, so it synchronises with other work-groups."""


class Collective(IntEnum):
    """Bits that describe a work-group or sub-group function.

        7           6           5           4      3        2         0
        | SUB_GROUP | EXCLUSIVE | INCLUSIVE | REAL | SIGNED | operation |

    With neither `INCLUSIVE` nor `EXCLUSIVE`, it is a reduction and not a scan.
    """

    ADD = 0
    MIN = 1
    MAX = 2
    OR = 3
    BROADCAST = 4
    MUL = 5
    AND = 6
    XOR = 7
    OPERATION = 7
    """The mask of the values above."""
    SIGNED = 8
    REAL = 16
    INCLUSIVE = 32
    EXCLUSIVE = 64
    SUB_GROUP = 128


class Object(ctypes.Structure):
    """The descriptor of a buffer or variable: what a pointer into it may reach."""

    _fields_ = (
        ("base", c_void_p),
        ("size", c_uint64),
        ("read_size", c_uint64),  # 0 if it may not be read, and otherwise `size`.
        ("write_size", c_uint64),
        # The shadow of a byte is at `shadow + (offset & shadow_mask)`. An object that is wholly
        # initialized has a mask of 0, and a `shadow` that points at bytes which say so.
        ("shadow", c_void_p),
        ("shadow_mask", c_uint64),
        ("cells", c_void_p),  # For the race check, or null.
        ("taints", c_void_p),  # A label for each byte of a private or local object, or null.
        ("next", c_void_p),  # In a work-item's list of private objects.
        ("id", c_uint32),
        ("space", c_uint32),
        # A private object's descriptor ends here.
        ("slab_offset", c_uint64),  # Of a local object, in its worker's local memory.
        ("first_cell", c_int64),  # Among the job's race cells, or -1.
        # For the race filter: see runtime/checks/marks.c. Buffers that overlap share their marks.
        ("marks", c_void_p),
        ("tags", c_void_p),
        ("plane_size", c_uint64),  # 0 if it has no marks.
        ("mark_start", c_uint64),  # The elements by which it starts after the first of them.
        ("first_mark", c_uint64),  # Among the job's.
        ("first_tag", c_int64),  # The same, or -1.
        ("shared_planes", c_uint32),  # These two are set only in the first of those buffers.
        ("has_owners", c_uint32),
        ("is_buffer", c_uint64),
        ("bytes_before", c_uint64),  # Of a sub-buffer: what its parent has on either side.
        ("bytes_after", c_uint64),
        ("touches", c_void_p),  # In a probe: its planes, or null.
        ("is_scratch", c_uint64),  # In a probe: whether it is a copy, which may be written.
        ("image", c_uint64 * 8),  # The fields of `executor.launch.ImageLayout`.
    )


class Item(ctypes.Structure):
    """One work-item of the running group."""

    _fields_ = (
        ("privates", c_void_p),  # The descriptors of its private objects whose address escapes.
        ("local_id", c_uint32 * 3),
        ("faults", c_uint32),  # The `own` bits of the sites that have failed in it.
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
        ("saved", c_void_p),  # The values that live across a barrier.
        ("tool_data", c_void_p),  # For the code that a tool adds to a kernel.
        ("stop", c_uint32),  # Set to ask the kernel to stop.
        # For the race filter:
        ("stamp", c_uint32),  # What this job's marks hold.
        ("first_tag", c_uint32),  # That of the group's first work-item.
        ("local_time", c_uint32),  # Advances by `Limit.LOCAL_TICK` when local memory is ordered.
        ("failures", c_uint32),  # Bits of `Failure`.
        ("claims", c_uint64),
    )


class Job(ctypes.Structure):
    """`cs_job`: one launch, as `cs_run` takes it. `executor.jobs.Job` builds and owns it.

    The fields that `compiler.targets.cpu.manifest` has too are explained there.
    """

    _fields_ = (
        ("entry", c_void_p),
        ("hooks", c_void_p),  # A tool's `cs_hooks`, or null.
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
        ("cell_count", c_uint64),  # The race cells that global memory needs.
        ("mark_bytes", c_uint64),  # For the race filter. 0 if the job does not run under it.
        ("tag_count", c_uint64),
        ("marks_chunks", c_uint64),
        ("site_count", c_uint64),
        ("last_work", c_uint64),  # `cs_run` keeps the nanoseconds of work, on all threads together,
        ("last_items", c_uint64),  # and the work-items of its last run.
        ("threads", c_uint32),  # The most. A short job gets one.
        ("sub_group_size", c_uint32),  # A power of two.
        ("in_lock_step", c_uint32),
        ("uses_fibers", c_uint32),
        ("may_yield", c_uint32),
        ("claims_work", c_uint32),
        ("overlaps_groups", c_uint32),
        ("advances_clocks", c_uint32),
        ("orders_by_atomics", c_uint32),
        ("uniform_writes", c_uint32),  # Whether two writes of one value race.
        ("strict_races", c_uint32),  # Whether a race that cannot change a result is like any other.
        ("flushes_denormals", c_uint32),
        ("first_and_last_group", c_uint32),  # Whether the groups between them are left out.
        ("is_probe", c_uint32),  # See runtime/checks/probes.c.
    )


class Position(ctypes.Structure):
    """A fiber's `State`, and the site and loop iteration at which it last waited."""

    _fields_ = (("state", c_uint32), ("site", c_uint32), ("iteration", c_uint64))


class Printed(ctypes.Structure):
    """One call of printf. `size` bytes of arguments follow, a multiple of 8."""

    _fields_ = (("group", c_uint64), ("site", c_uint32), ("size", c_uint32))


class Deferred(IntEnum):
    """The functions whose calls a kernel may put off until its work-group ends."""

    TAINT_BORN = 0
    TAINT_USED = 1
    VALUE_FAULT = 2


class DeferredCall(ctypes.Structure):
    """One such call in the kernel's code: see `compiler.targets.cpu.deferring`."""

    _fields_ = (
        ("function", c_uint32),  # A `Deferred`.
        ("site", c_uint32),
        ("constant", c_uint32),  # Its label or its kind.
        ("first_row", c_uint32),
        ("words", c_uint32 * 3),  # The rows that each further argument takes, low word first.
    )


def declarations() -> list[str]:
    enums = (
        Limit,
        Space,
        Fixed,
        SiteBits,
        OriginBits,
        Action,
        CopyArgument,
        Status,
        Failure,
        State,
    )
    return [
        *map(c_header.constants, (*enums, Touch, Fence, Order, Collective, Deferred)),
        *map(c_header.struct, (Object, Item, Context, Job, Position, Printed, DeferredCall)),
    ]
