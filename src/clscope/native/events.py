"""Events: what the runtime records when a check fails or a launch ends early.

`KINDS` lists each kind with the member of `Event` that holds its values. The runtime's header is
generated from this file, and `executor.explain` turns the events into findings.
"""

import ctypes
from enum import IntEnum, auto
from typing import Annotated, NamedTuple, TypeVar

from clscope.native import c_header

U32 = Annotated[int, ctypes.c_uint32]
U64 = Annotated[int, ctypes.c_uint64]
I64 = Annotated[int, ctypes.c_int64]
Address = Annotated[int | None, ctypes.c_void_p]

R = TypeVar("R", bound=type[ctypes.Structure] | type[ctypes.Union])


def annotated_fields(record: R) -> R:
    """Sets a ctypes record's `_fields_` from its annotations, so that mypy knows them too."""
    record._fields_ = [
        (name, hint.__metadata__[0] if hasattr(hint, "__metadata__") else hint)
        for name, hint in record.__annotations__.items()
    ]
    return record


class Relation(IntEnum):
    """Why the two accesses of a race are not ordered."""

    NO_BARRIER = 0
    WRONG_FENCE = 1
    OTHER_GROUP = 2
    ASYNC_COPY = 3


class Idiom(IntEnum):
    """Why a race cannot change a result."""

    NONE = 0
    SEED_READ = 1
    COUNTER_RESET = 2
    READ_BEFORE_BARRIER = 3


@annotated_fields
class AccessValues(ctypes.Structure):
    offset: I64
    """From the start of the object, in bytes."""
    size: I64
    action: U32
    """Bits of `layout.Action`."""
    was_skipped: U32


@annotated_fields
class SubscriptValues(ctypes.Structure):
    offset: I64
    index: I64


@annotated_fields
class ImageValues(ctypes.Structure):
    x: I64
    y: I64
    z: I64
    writes: U32


@annotated_fields
class UninitializedValues(ctypes.Structure):
    offset: I64
    """Of the uninitialized byte, in the event's object; or -1 if that is not known."""


@annotated_fields
class RaceValues(ctypes.Structure):
    offset: I64
    action: U32
    other_action: U32
    relation: U32
    other_read_site: U32
    """Where the other work-item also read the word, if its cell shows that; otherwise 0."""
    idiom: U32


@annotated_fields
class DivergenceValues(ctypes.Structure):
    flags: U32
    """The fence flags of the work-item's barrier."""
    other_flags: U32


@annotated_fields
class CopyDiffersValues(ctypes.Structure):
    argument: U32
    """The first that differs, as a `layout.CopyArgument`; or `TOTAL` if only the site does."""
    value: I64
    other_value: I64


@annotated_fields
class CopySkippedValues(ctypes.Structure):
    absent: U32
    """How many work-items did not make the copy."""


@annotated_fields
class OperandValues(ctypes.Structure):
    """The bits of an operation's operands. Of vectors, those of the first lane that went wrong."""

    first: U64
    second: U64
    third: U64
    lane: U32


@annotated_fields
class CrashValues(ctypes.Structure):
    signal: U32
    address: U64
    instruction: U64


@annotated_fields
class ExhaustedValues(ctypes.Structure):
    size: U64
    """The size of the allocation that failed."""


@annotated_fields
class Values(ctypes.Union):
    """The details of an event. `KINDS` says which member each kind uses."""

    access: AccessValues
    subscript: SubscriptValues
    image: ImageValues
    uninitialized: UninitializedValues
    race: RaceValues
    divergence: DivergenceValues
    copy_differs: CopyDiffersValues
    copy_skipped: CopySkippedValues
    operands: OperandValues
    crash: CrashValues
    exhausted: ExhaustedValues


@annotated_fields
class Event(ctypes.Structure):
    """All occurrences with the same kind, pair of sites and object, merged.

    `count` counts them. The later fields describe the occurrence in the work-item with the lowest
    global id. Those named `other_` describe the second party to a race or a divergence.
    """

    kind: U32
    site: U32
    other_site: U32
    object: U32
    count: U64
    linear_id: U64
    """The work-item's global linear id; all ones while the event is still being filled in."""
    sequence: U64
    """Orders the events of one work-item."""
    group: U64
    other_group: U64
    item: U32
    """The work-item's local linear id."""
    other_item: U32
    relations: U32
    """For a race: a bit for each `Relation` that any occurrence had."""
    item_distances: U32
    """For a race: the bits in which the two local linear ids differed, in any occurrence."""
    is_certain: U32
    """For a race of two stores: whether any occurrence showed that their values differ. A store's
    value is compared with the memory, which a third store may have changed in between."""
    values: Values
    positions: Address
    """A `layout.Position` for each work-item of the group, if the kind keeps them."""


UNKNOWN_ITEM = 0x7FFFFFFF
"""As `other_item`: the race check of a real device could not keep who that was."""


class Kind(IntEnum):
    BOUNDS = auto()
    PERMISSION = auto()
    ALIGNMENT = auto()
    SUBSCRIPT = auto()
    DIVISION = auto()
    IMAGE = auto()
    UNINITIALIZED = auto()
    RACE = auto()
    HARMLESS_RACE = auto()
    DIVERGENCE = auto()
    COPY_DIFFERS = auto()
    COPY_SKIPPED = auto()
    COPY_UNWAITED = auto()
    WAIT_INVALID = auto()
    TAINT = auto()
    OVERFLOW = auto()
    IMAGE_MISMATCH = auto()
    PRINTF_MISMATCH = auto()
    REFUTED = auto()
    STOPPED = auto()
    CRASH = auto()
    TRAP = auto()
    EXHAUSTED = auto()


class Description(NamedTuple):
    meaning: str
    values: str | None = None
    """The member of `Values` that is filled in."""
    ends_launch: bool = False


KINDS = {
    Kind.BOUNDS: Description("An access outside its object", "access"),
    Kind.PERMISSION: Description("An access that the buffer's flags forbid", "access"),
    Kind.ALIGNMENT: Description("A misaligned access", "access"),
    Kind.SUBSCRIPT: Description("An index past a row, or past an array in a struct", "subscript"),
    Kind.DIVISION: Description("An integer division by zero"),
    Kind.IMAGE: Description("A pixel outside its image", "image"),
    Kind.UNINITIALIZED: Description("A use of an uninitialized value", "uninitialized"),
    Kind.RACE: Description("Two accesses that race", "race"),
    Kind.HARMLESS_RACE: Description("A race that cannot change a result", "race"),
    Kind.DIVERGENCE: Description("Work-items that do not reach one barrier alike", "divergence"),
    Kind.COPY_DIFFERS: Description("Async copies with different arguments", "copy_differs"),
    Kind.COPY_SKIPPED: Description("An async copy that not all work-items make", "copy_skipped"),
    Kind.COPY_UNWAITED: Description("An async copy that nobody waits for"),
    Kind.WAIT_INVALID: Description("A wait for an event that no copy returned"),
    Kind.TAINT: Description("A use of the result of an operation that went wrong", "operands"),
    Kind.OVERFLOW: Description("Signed arithmetic that overflows", "operands"),
    Kind.IMAGE_MISMATCH: Description("An image function that does not fit", "operands"),
    Kind.PRINTF_MISMATCH: Description("A format that does not fit its arguments"),
    Kind.REFUTED: Description("A claim of the compiler's that an audit shows to be false"),
    Kind.STOPPED: Description("A work-item that obeyed a request to stop", ends_launch=True),
    Kind.CRASH: Description("A fatal signal in a kernel", "crash", ends_launch=True),
    Kind.TRAP: Description("A trap, or unreachable code", ends_launch=True),
    Kind.EXHAUSTED: Description("The runtime ran out of memory", "exhausted", ends_launch=True),
}

ABOUT_VALUES = (Kind.TAINT, Kind.OVERFLOW, Kind.IMAGE_MISMATCH, Kind.PRINTF_MISMATCH)
"""These change nothing in how a launch runs, so a trial that has them can still vouch for it."""


def ends_launch(event: Event) -> bool:
    return KINDS[Kind(event.kind)].ends_launch


def declarations() -> list[str]:
    endings = " || ".join(f"(kind) == {kind.value}" for kind in Kind if KINDS[kind].ends_launch)
    about_values = " || ".join(f"(kind) == {kind.value}" for kind in ABOUT_VALUES)
    return [
        *map(c_header.constants, (Kind, Relation, Idiom)),
        f"#define CS_ENDS_LAUNCH(kind) ({endings})\n",
        f"#define CS_IS_ABOUT_VALUES(kind) ({about_values})\n",
        *(c_header.struct(record) for record in Values.__annotations__.values()),
        c_header.struct(Event),
    ]
