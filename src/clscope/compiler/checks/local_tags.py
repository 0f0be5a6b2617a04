"""The race filter for local memory, which a speculative trial has in place of the exact check.

One thread runs a work-group, so each element can have a plain 32-bit tag that is tested inline:

    |  time of the last barrier  |  work-item, or SEVERAL  |  state  |
                                13                        2         0

A tag from before that barrier is stale. Whatever the exact check might report makes the trial
suspect.
"""

from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Instruction, Integer, Value, number, zero
from clscope.compiler.ir.operations import READ, WRITE, memory_accesses
from clscope.compiler.ir.types import I1, I32, VOID
from clscope.native.layout import Limit

_READ, _WRITTEN, _ATOMIC, _UPDATED = range(4)
"""`_WRITTEN` is for a first store, which others may repeat. Any later one makes it `_UPDATED`."""
_STATE_BITS = 2
_SEVERAL = Limit.GROUP_SIZE << _STATE_BITS


def test_tags(
    emitter: Emitter, objects: Objects, instruction: Instruction, position: int, element: int
) -> None:
    """For an access that has passed its guard, and is yet to be made."""
    pointer, size, action = memory_accesses(instruction)[position]
    assert isinstance(size, Integer)
    first = emitter.binary("mul", objects.offset(pointer, element), 4)
    tags = emitter.offset(objects.field(pointer, "cells"), first)
    now, item = emitter.emit("local_time", I32), emitter.emit("item", I32)
    own = emitter.binary("shl", item, _STATE_BITS)
    is_repeat = _changes_nothing(emitter, instruction)
    for each in range(size.value // element):
        place = emitter.offset(tags, 4 * each)
        old = emitter.binary("sub", emitter.load(I32, place, 4), now)
        state = emitter.binary("and", old, (1 << _STATE_BITS) - 1)
        is_own = emitter.compare("eq", emitter.binary("ashr", old, _STATE_BITS), item)
        # For each kind of access: whether it may share the element with the work-items in the tag;
        # and the new tag if the old is stale, if it is this work-item's own, and otherwise.
        if action == READ:
            may_share = emitter.compare("eq", state, _READ)
            fresh, kept, shared = own, old, _SEVERAL | _READ
        elif action == WRITE:
            may_share = emitter.binary("and", emitter.compare("eq", state, _WRITTEN), is_repeat)
            fresh, kept = (emitter.binary("or", own, bits) for bits in (_WRITTEN, _UPDATED))
            shared = _SEVERAL | _WRITTEN
        else:
            may_share, shared = emitter.compare("eq", state, _ATOMIC), _SEVERAL | _ATOMIC
            fresh, kept = number(I32, shared), emitter.binary("or", own, _UPDATED)
        is_stale = emitter.compare("slt", old, 0)
        new = emitter.select(is_stale, fresh, emitter.select(is_own, kept, shared))
        emitter.store(emitter.binary("add", new, now), place, 4)
        passes = emitter.binary("or", emitter.binary("or", is_stale, is_own), may_share)
        emitter.emit("suspect", VOID, (emitter.invert(passes),))


def _changes_nothing(emitter: Emitter, access: Instruction) -> Value:
    """Whether it stores what the memory holds, if that makes it no race."""
    if access.op != "store" or emitter.facts.variant.uniform_writes:
        return zero(I1)
    value, pointer = access.operands
    if not isinstance(value.type.scalar, types.IntegerType | types.FloatType):
        return zero(I1)
    bits = types.integer(value.type.bits * value.type.lanes)
    return emitter.compare("eq", emitter.load(bits, pointer), emitter.reinterpret(value, bits))
