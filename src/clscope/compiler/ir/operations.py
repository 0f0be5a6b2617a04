"""The instructions that clscope adds to LLVM's own, and what passes ask about any instruction.

These are made before the checks go in, and the checks consume them:

    subscript       pointer, index           an index that has bounds of its own; gives the pointer
    derive          integer, pointer         the integer as a pointer into that pointer's object
    declare         alloca                   the variable's lifetime starts
    uninitialized                            the value of a variable that has none yet
    spill           value, alloca            a store that only the debugger needs
    reload          value, alloca            its load; `value` stands for the result in analyses
    space_of        pointer
    image_field     image
    image_fault     image, coordinates, whether it writes
    image_use       image, channel type, [sampler's bits]     stands before a read or a write
    site                                     gives the site word of a new site
    annotation                               a tool's own; its tool removes it

These come from builtins and stay until a target lowers them. The checks append the operands that
follow a semicolon:

    id
    atomic          pointer, order, values…
    copy            to, from, size
    fill            to, byte, size
    mem_fence       flags, order
    printf          format, arguments…; site
    trap            ; site
    assembly        inputs…                  the user's inline assembly, which is not checked
    barrier         flags; site, iteration   (nothing is appended if barriers are proven uniform)
    collective      value, identity or work-item; site, iteration
    async_copy      to, from, count, stride, event; site, iteration, an object and offset for each
    wait_events     count, pointer; site, iteration, object, offset

These are made by the checks. An "object" operand is a descriptor, which only a target looks into:

    object                                   the descriptor of the object with that id
    object_field    object
    private_object  `PRIVATE_OBJECT_FIELDS`  makes the descriptor of a private variable
    link_objects    objects…                 lets their addresses be looked up; gives a handle
    unlink_objects  handle                   undoes that, before a return
    watch           site, object, offset, size, [value or its address]       the race check
    stamp                                    what the race filter's marks hold in this launch
    tag                                      the number by which that filter knows the work-item
    claim           count                    counts elements that the work-item has claimed there
    item                                     the work-item's local linear id
    local_time                               the time in the tags of local memory: see `local_tags`
    suspect         condition                makes a trial suspect if the condition holds
    runtime         arguments…               calls a function of `native.functions`
    stop_requested                           whether the launch is to stop
"""

from collections.abc import Sequence
from enum import Enum
from typing import Literal, NamedTuple

from clscope.compiler.ir.model import Function, Instruction, Integer, Value, number
from clscope.compiler.ir.opcodes import BINARY, CASTS, DEBUG_RECORDS, Op
from clscope.compiler.ir.types import I64, ArrayType, StructType, Type, round_up
from clscope.compiler.tables import PrintfArgument, Site
from clscope.native.layout import Action
from clscope.native.prototypes import Prototype

IdField = Literal[
    "global_id", "local_id", "group_id", "global_offset",
    "global_size", "local_size", "enqueued_local_size", "num_groups", "work_dim",
]  # fmt: skip
FieldName = Literal[
    "base", "size", "read_size", "write_size", "shadow", "shadow_mask", "cells", "id", "space",
    "image", "marks", "tags", "plane_size", "mark_start", "taints",
]  # fmt: skip
"""The fields of `native.layout.Object` that the checks use."""

PRIVATE_OBJECT_FIELDS: tuple[FieldName, ...] = (
    *("base", "size", "read_size", "write_size"),
    *("shadow", "shadow_mask", "cells", "taints", "id", "space"),
)


class Id(NamedTuple):
    """What a work-item function asks for."""

    field: IdField
    dimension: int

    @property
    def varies_in_group(self) -> bool:
        return self.field in ("local_id", "global_id")


class Scope(Enum):
    WORK_GROUP = "work_group"
    SUB_GROUP = "sub_group"


class Subscript(NamedTuple):
    """The detail of a `subscript`: the array that is indexed has `length` elements."""

    length: int
    is_member: bool
    """Whether the array is a member of a struct, and not a row of a larger array."""


class CopyMasks(NamedTuple):
    """How a copy to global memory treats uninitialized bytes.

    Each mask has a byte for each byte that is copied: 0xFF if that is in the mask, else 0. Bytes in
    neither mask are padding: they hold no value, and count as initialized afterwards.
    """

    required: bytes
    """Bytes that are reported if they are uninitialized, and then count as initialized."""
    optional: bytes
    """Bytes that are not reported, but stay uninitialized, so that a later use is reported. They
    are the fields that are named like padding, and all but the first byte of a union, since its
    smallest member may be the one in use."""

    @property
    def has_optional(self) -> bool:
        return any(self.optional)

    @property
    def required_or_optional(self) -> bytes:
        return bytes(a | b for a, b in zip(self.required, self.optional, strict=True))


class ObjectField(NamedTuple):
    name: FieldName
    element: int = 0
    """The index into the field `image`, which is an array."""


class Watch(NamedTuple):
    """The detail of a `watch`, which is the race check of one access."""

    action: int | None
    """Bits of `layout.Action`; or None if they are known only at run time. They are then the last
    operand, and the access must not be a plain write."""
    is_in_memory: bool = False
    """For a plain write: whether the last operand is the address of the bytes, not their value."""


class Assembly(NamedTuple):
    """The detail of an `assembly`, as LLVM spells it."""

    text: str
    constraints: tuple[str, ...]
    """The outputs, the inputs and what is clobbered, such as `=f`, `l` and `~{memory}`."""


_NONE = type(None)
DETAILS: dict[Op, type | tuple[type, ...]] = {
    "alloca": Type,
    "getelementptr": Type,
    "call": Function,
    "icmp": str,
    "fcmp": str,
    "extractvalue": tuple,
    "insertvalue": tuple,
    **dict.fromkeys(DEBUG_RECORDS, tuple),
    "load": (str, _NONE),  # For these five, LLVM's memory ordering.
    "store": (str, _NONE),
    "atomicrmw": str,
    "cmpxchg": str,
    "fence": str,
    "subscript": Subscript,
    "image_field": int,
    "site": Site,
    "annotation": object,
    "id": Id,
    "atomic": str,
    "assembly": Assembly,
    "copy": (CopyMasks, _NONE),
    "barrier": Scope,
    "collective": int,  # Bits of `layout.Collective`.
    "async_copy": Type,
    "object": int,
    "object_field": ObjectField,
    "watch": Watch,
    "runtime": Prototype,
}
"""The type of each opcode's `detail`. Any other opcode has None."""

READ, WRITE = 0, int(Action.WRITES)
DIVISIONS: frozenset[Op] = frozenset({"sdiv", "udiv", "srem", "urem"})
CONVERGENT: frozenset[Op] = frozenset({"barrier", "collective", "async_copy", "wait_events"})
"""The operations that all work-items of a group must reach together."""
_OTHER_PURE: frozenset[Op] = frozenset(
    {"icmp", "fcmp", "fneg", "freeze", "select", "getelementptr", "id", "derive"}
)
_MEMBERS: frozenset[Op] = frozenset(
    {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
)
PURE = (BINARY | CASTS | _OTHER_PURE | _MEMBERS) - DIVISIONS
"""Instructions that give the same value for the same operands and do nothing else."""
SAME_OBJECT: frozenset[Op] = frozenset(
    {"getelementptr", "addrspacecast", "subscript", "reload", "freeze"}
)
"""Instructions whose result points into the same object as their first operand."""


class MemoryAccess(NamedTuple):
    pointer: Value
    size: Value | None
    """None if it is not one run of bytes."""
    action: int
    """Bits of `layout.Action`."""


def memory_accesses(instruction: Instruction) -> tuple[MemoryAccess, ...]:
    """The accesses that an instruction makes. A copy's read comes before its write."""
    operands = instruction.operands
    match instruction.op:
        case "load":
            return (MemoryAccess(operands[0], number(I64, instruction.type.stored), READ),)
        case "store":
            return (MemoryAccess(operands[1], number(I64, operands[0].type.stored), WRITE),)
        case "atomic" if instruction.operation == "load":
            return (MemoryAccess(operands[0], number(I64, instruction.type.stored), Action.ATOMIC),)
        case "atomic":
            size = number(I64, operands[2].type.stored)
            return (MemoryAccess(operands[0], size, Action.ATOMIC | WRITE),)
        case "copy":
            to, source, length = operands
            return MemoryAccess(source, length, READ), MemoryAccess(to, length, WRITE)
        case "fill":
            return (MemoryAccess(operands[0], operands[2], WRITE),)
        case "async_copy":
            return MemoryAccess(operands[1], None, READ), MemoryAccess(operands[0], None, WRITE)
        case "wait_events":
            return (MemoryAccess(operands[1], None, READ),)
    return ()


def calls_defined(instruction: Instruction) -> bool:
    """Whether it calls a function with a body. Any other callee is a pure builtin."""
    return instruction.op == "call" and instruction.callee.defined


def only_writes(instruction: Instruction, access: MemoryAccess) -> bool:
    """Whether the access needs no right to read."""
    return access.action == WRITE or (instruction.op == "atomic" and instruction.detail == "store")


def is_pure(instruction: Instruction) -> bool:
    """Whether it can be dropped, or computed twice. Declared functions are pure builtins."""
    if instruction.op in DIVISIONS:
        divisor = instruction.operands[1]
        return isinstance(divisor, Integer) and divisor.value > 0
    return instruction.op in PURE or (instruction.op == "call" and not instruction.callee.defined)


def printf_layout(arguments: Sequence[Value]) -> tuple[tuple[PrintfArgument, ...], int]:
    """Where a printf's format and arguments lie in its record, and the bytes that they take."""
    layout, end = [], 0
    for value in arguments:
        layout.append(PrintfArgument(value.type.flat, end, value.type.stored))
        end += round_up(value.type.size, 8)
    return tuple(layout), end


class Step(NamedTuple):
    """One index of a `getelementptr`, which adds `value * stride` bytes to the address."""

    value: Value
    stride: int
    length: int | None
    """Of the array that is indexed; None for the first index, which steps over whole values."""


def address_steps(address: Instruction) -> tuple[int, list[Step], Type]:
    """Splits up a `getelementptr`.

    Returns the constant offset of the struct fields that it selects, its other indices, and the
    type that its result points at.
    """
    type = address.element_type
    fields, steps = 0, [Step(index, type.size, None) for index in address.operands[1:2]]
    for index in address.operands[2:]:
        if isinstance(type, StructType) and isinstance(index, Integer):
            fields += type.offsets[index.value]
            type = type.fields[index.value]
        elif isinstance(type, ArrayType):
            steps.append(Step(index, type.element.size, type.count))
            type = type.element
        else:
            steps.append(Step(index, type.scalar.size, type.lanes))
            type = type.scalar
    return fields, steps, type
