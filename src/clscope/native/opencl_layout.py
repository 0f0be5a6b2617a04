"""What Python shares with the runtime in `opencl/`, which checked kernels call on a real device.

Each launch has a *slot* of device memory, which is all zeros while nothing is wrong:

    | header | samples | tallies | scenes, with a `layout.Position` for each work-item |
"""

import ctypes
from enum import IntEnum
from functools import cache
from pathlib import Path

from clscope.native import c_header, events, layout
from clscope.native.events import U32, U64, Values, annotated_fields

_FOLDER = Path(__file__).with_name("opencl")


class Room(IntEnum):
    """How many there are of each."""

    TALLIES = 1024
    """At most half are used, so that a search for a free one is short."""
    SAMPLES = 2048
    SCENES = 8
    """Divergent groups whose work-items' positions are kept."""
    GAPS = 24
    """Buffers that one launch may search for bytes that are still uninitialized."""
    ORIGINS = 1 << 20
    """Notes of where an uninitialized value was copied from, 16 bytes each."""
    RELEASES = 1 << 20
    VARIABLES = 1024
    """Atomic variables that releases are told apart by."""
    ARRIVALS = 4
    EVENTS = 64
    """Of async copies, that may be pending at once."""
    PRINTED = 64 << 20
    """In bytes."""


class Key(IntEnum):
    """Where the fields of an event's key start. Its kind is at the bottom."""

    SITE = 5
    OTHER_SITE = 25
    OBJECT = 45


MOST_SITES = 1 << Key.OTHER_SITE - Key.SITE
MOST_OBJECTS = 1 << 64 - Key.OBJECT


class Plane(IntEnum):
    """The kinds of access. A race cell has a record for each that the kernel makes to its object.
    The values are those of `layout.Action`."""

    READ = 0
    WRITE = 1
    ATOMIC_READ = 2
    ATOMIC_WRITE = 3
    SEED_READ = 4
    """A read that only seeds a compare-exchange loop. Its low bits are those of a read."""


class Record(IntEnum):
    """The flags at the bottom of a race record: see opencl/races.cl."""

    SHARED = 1
    FAR = 2
    REWRITTEN = 4
    FLAG_BITS = 3


@annotated_fields
class Header(ctypes.Structure):
    tallies: U32
    samples: U32
    scenes: U32
    lost: U32
    """Not 0 if an event found no room."""
    stop: U32
    """Set to ask the kernel to stop."""
    clock_ran_out: U32
    printed_size: U32
    printed_lost: U32


@annotated_fields
class Tally(ctypes.Structure):
    """All occurrences of the events with one key."""

    key: U64
    count: U64
    best: U64
    """The inverse of the least rank that has a sample."""
    relations: U32
    item_distances: U32


@annotated_fields
class Sample(ctypes.Structure):
    """One occurrence. The fields are those of `events.Event`."""

    key: U64
    """It is written last."""
    rank: U64
    """The work-item's global linear id, with the top bit set if the other party is not known."""
    group: U64
    other_group: U64
    item: U32
    other_item: U32
    values: Values


@annotated_fields
class Group(ctypes.Structure):
    """What the work-items of a group share. It starts as zeros."""

    site: U32
    flags: U32
    iteration: U64
    """These three say where the group's leader waits."""
    differs: U32
    leader: U32
    other: U32
    other_site: U32
    other_flags: U32
    scene: U32
    acquired_tick: U32
    released_in_group: U32
    acquired_variables: U64
    fenced_at_even: U32
    fenced_at_odd: U32
    """The number of the last barrier before which a work-item has fenced global memory."""


@annotated_fields
class Release(ctypes.Structure):
    """What a work-item, or a whole group, has released: see opencl/ordering.cl."""

    until_local: U32
    until_in_group: U32
    until_in_device: U32
    tick: U32
    variables: U64


HEADER_BYTES = ctypes.sizeof(Header) + 4 * Room.GAPS
"""After the `Header`, a word for each search, which is not 0 if that has found a gap."""
SAMPLES_AT = HEADER_BYTES
TALLIES_AT = SAMPLES_AT + Room.SAMPLES * ctypes.sizeof(Sample)
SCENES_AT = TALLIES_AT + Room.TALLIES * ctypes.sizeof(Tally)
SCENE_BYTES = layout.Limit.GROUP_SIZE * ctypes.sizeof(layout.Position)
SLOT_BYTES = SCENES_AT + Room.SCENES * SCENE_BYTES
RELEASES_AT = 8 * (1 + Room.VARIABLES)
"""Before them lie a counter, and for each variable those that an acquire from it covers."""
GROUP_BYTES = ctypes.sizeof(Group) + 16 * Room.ARRIVALS
"""After the `Group`, the address and the value of each counter that the group has arrived at."""
BIRTH_BYTES = 32


@cache
def source(name: str) -> str:
    """One file of the runtime."""
    return (_FOLDER / f"{name}.cl").read_text()


@cache
def declarations() -> str:
    own = Room, Key, Plane, Record
    shared = layout.SiteBits, layout.OriginBits, layout.Action, layout.State, layout.Fence
    more = layout.Order, layout.Collective, layout.Fixed, events.Kind, events.Relation, events.Idiom
    places = {
        "TALLIES_AT": TALLIES_AT,
        "SAMPLES_AT": SAMPLES_AT,
        "SCENES_AT": SCENES_AT,
        "SCENE_BYTES": SCENE_BYTES,
        "RELEASES_AT": RELEASES_AT,
        "UNKNOWN_ITEM": events.UNKNOWN_ITEM,
    }
    records = (*Values.__annotations__.values(), Header, Tally, Sample, Group, Release)
    return "".join(
        [
            "typedef uint u32;\ntypedef ulong u64;\ntypedef long i64;\n",
            *map(c_header.constants, (*own, *shared, *more)),
            *(f"#define CS_{name} {value}u\n" for name, value in places.items()),
            *map(c_header.struct, (*records, layout.Position, layout.Printed)),
        ]
    )
