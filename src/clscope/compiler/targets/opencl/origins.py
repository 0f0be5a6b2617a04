"""Shortens the origins that a kernel keeps in registers, from 64 bits to 32.

A large kernel has dozens of them at a time, and the more registers a work-item takes, the fewer
work-items a GPU runs at once. A short origin is | offset:20 | is private:1 | index:11 |, where
an offset of all ones stands for the whole variable.
"""

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Function, Instruction, Value, number
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.tables import FIRST_PRIVATE
from clscope.native import functions as runtime
from clscope.native.layout import OriginBits

_INDEX_BITS = 11
_INDICES = 1 << _INDEX_BITS
_OFFSET_SHIFT = _INDEX_BITS + 1
_OFFSETS = 1 << 31 - _OFFSET_SHIFT
_NO_OFFSET = (1 << OriginBits.VARIABLE) - 1
_PRIVATE_SHIFT = FIRST_PRIVATE.bit_length() - 1 - _INDEX_BITS
_TAKE_ORIGINS = (runtime.UNINITIALIZED_USE, runtime.UNINITIALIZED_STORE)
"""As their last operand."""


def may_lie_in_buffers(facts: Facts) -> bool:
    """Whether an origin may need a long offset. Call it before the checks go in."""
    return any(
        facts.unit.variable(root).space == types.GLOBAL and facts.uninitialized.in_object(root)
        for each in facts.unit.entry.instructions()
        if facts.uninitialized.in_value(each)
        for pointer, _, _ in memory_accesses(each)
        for root in facts.pointers.targets(pointer)
    )


def shorten_origins(facts: Facts, privates: int) -> None:
    function = facts.unit.entry
    if max(privates, len(facts.unit.objects)) >= _INDICES:
        return
    merges = _merges(function)
    short: dict[Value, Value] = {}
    for each in merges:
        each.type, short[each] = I32, each
    sources = {
        value: None
        for each in function.instructions()
        if each in merges
        for value in _merged(each)
        if value not in merges
    }
    builder = Builder(facts.unit.module, [])
    # Each constant is shortened at the start, and each other source where it is computed.
    short |= {each: _short(builder, each) for each in sources if not isinstance(each, Instruction)}
    for block in function.blocks:
        for each in block.instructions:
            if _takes_origin(each) and each.operands[-1] in merges:
                each.operands[-1] = _long(builder, each.operands[-1])
            builder.out.append(each)
            if each in sources:
                short[each] = _short(builder, each)
        block.instructions, builder.out = builder.out, []
    for each in merges:
        each.operands[each.op == "select" :] = [short[value] for value in _merged(each)]


def _takes_origin(instruction: Instruction) -> bool:
    return instruction.op == "runtime" and instruction.detail in _TAKE_ORIGINS


def _merged(merge: Instruction) -> list[Value]:
    return merge.operands[merge.op == "select" :]


def _merges(function: Function) -> set[Instruction]:
    """The phis and selects that choose between origins. Nothing else uses them."""
    pending = [each.operands[-1] for each in function.instructions() if _takes_origin(each)]
    found: set[Instruction] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction) and value.op in ("phi", "select") and value not in found:
            found.add(value)
            pending += _merged(value)
    return found


def _short(builder: Builder, origin: Value) -> Value:
    binary = builder.binary
    id, offset = binary("lshr", origin, OriginBits.VARIABLE), binary("and", origin, _NO_OFFSET)
    offset = builder.select(builder.compare("ult", offset, _OFFSETS), offset, number(I64, -1))
    is_private = binary("and", binary("lshr", id, _PRIVATE_SHIFT), _INDICES)
    variable = binary("or", binary("and", id, _INDICES - 1), is_private)
    return builder.resize(binary("or", binary("shl", offset, _OFFSET_SHIFT), variable), I32)


def _long(builder: Builder, origin: Value) -> Value:
    binary, word = builder.binary, builder.resize(origin, I64, signed=True)
    is_private = binary("shl", binary("and", word, _INDICES), _PRIVATE_SHIFT)
    id = binary("or", binary("and", word, _INDICES - 1), is_private)
    offset = binary("and", binary("ashr", word, _OFFSET_SHIFT), _NO_OFFSET)
    return binary("or", binary("shl", id, OriginBits.VARIABLE), offset)
