"""Lowers the builtins that a work-group or sub-group runs together.

They become `barrier`, `collective`, `async_copy` and `wait_events`. A collective's values are all
widened to 64 bits.
"""

import struct

from clscope.compiler.builtins.types import BITS, NumberType, Overload, Pointer
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Value, number
from clscope.compiler.ir.operations import Scope
from clscope.compiler.ir.types import DOUBLE, I64, VOID
from clscope.compiler.passes.work_items import linear_id
from clscope.native.layout import Collective

_SCANS = {"inclusive": Collective.INCLUSIVE, "exclusive": Collective.EXCLUSIVE}


def _barrier(builder: Builder, call: Instruction, overload: Overload) -> Value:
    scope = Scope.SUB_GROUP if overload.name.startswith("sub_") else Scope.WORK_GROUP
    return builder.emit("barrier", VOID, call.operands[:1], scope)


def _collective(
    builder: Builder, overload: Overload, how: int, value: Value, operand: Value
) -> Value:
    if "sub_group" in overload.name:
        how |= Collective.SUB_GROUP
    return builder.emit("collective", I64, (value, operand), int(how)).from_builtin(overload.name)


def _vote(builder: Builder, call: Instruction, overload: Overload) -> Value:
    needs_all = overload.name.endswith("all")
    vote = builder.resize(builder.compare("ne", call.operands[0], 0), I64)
    how = Collective.MIN if needs_all else Collective.MAX
    return builder.resize(
        _collective(builder, overload, how, vote, number(I64, needs_all)), call.type
    )


def _broadcast(builder: Builder, call: Instruction, overload: Overload) -> Value:
    value, *ids = call.operands
    source = linear_id(builder, [builder.resize(each, I64) for each in ids], "local_size")
    return broadcast_from(builder, overload, value, source)


def broadcast_from(builder: Builder, overload: Overload, value: Value, source: Value) -> Value:
    bits = types.integer(value.type.bits)
    wide = builder.resize(builder.reinterpret(value, bits), I64)
    result = _collective(builder, overload, Collective.BROADCAST, wide, source)
    return builder.reinterpret(builder.resize(result, bits), value.type)


def _reduce(builder: Builder, call: Instruction, overload: Overload) -> Value:
    *words, operation = overload.name.split("_")
    how = Collective[operation.upper()] | sum(_SCANS.get(word, 0) for word in words)
    value, type = call.operands[0], call.type
    if "logical" in words:
        truth = builder.resize(builder.compare("ne", value, 0), I64)
        result = _collective(builder, overload, how, truth, number(I64, operation == "and"))
        return builder.resize(result, type)
    if isinstance(type, types.FloatType):
        start = {"add": 0.0, "mul": 1.0, "min": float("inf"), "max": float("-inf")}[operation]
        identity = number(I64, int.from_bytes(struct.pack("<d", start), "little"))
        wide = builder.reinterpret(builder.cast("fpext", value, DOUBLE), I64)
        result = _collective(builder, overload, how | Collective.REAL, wide, identity)
        return builder.cast("fptrunc", builder.reinterpret(result, DOUBLE), type)
    signed = not str(overload.parameters[0]).startswith("u")
    least = -(1 << type.bits - 1) if signed else 0
    starts = {"mul": 1, "and": -1, "min": least + (1 << type.bits) - 1, "max": least}
    identity = number(I64, starts.get(operation, 0))
    wide = builder.resize(value, I64, signed)
    if signed:
        how |= Collective.SIGNED
    return builder.resize(_collective(builder, overload, how, wide, identity), type)


def any_bits(builder: Builder, overload: Overload, bits: Value) -> Value:
    """The bits that any work-item of the group has set."""
    return _collective(builder, overload, Collective.OR, bits, number(I64, 0))


def _async_copy(builder: Builder, call: Instruction, overload: Overload) -> Value:
    to, source, count, *stride, event = call.operands
    pointer = overload.parameters[0]
    assert isinstance(pointer, Pointer) and isinstance(pointer.pointee, NumberType)
    element: types.Type = types.integer(BITS[pointer.pointee.element])
    if pointer.pointee.width > 1:
        element = types.vector(element, pointer.pointee.width)
    operands = (to, source, count, stride[0] if stride else number(I64, 1), event)
    return builder.emit("async_copy", call.type, operands, element).from_builtin(overload.name)


def _wait(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return builder.emit("wait_events", VOID, call.operands).from_builtin(overload.name)


LOWERINGS = {
    "((work|sub)_group_)?barrier": _barrier,
    "(work|sub)_group_(all|any)": _vote,
    "(work|sub)_group_broadcast": _broadcast,
    "(work|sub)_group_(reduce|scan_inclusive|scan_exclusive)_"
    "(add|mul|min|max|(bitwise_|logical_)?(and|or|xor))": _reduce,
    "async_work_group_(strided_)?copy": _async_copy,
    "wait_group_events": _wait,
}
