"""Lowers the shuffles, ballots and block accesses of sub-groups, which SYCL's libraries call.

They come from cl_khr_subgroup_shuffle, cl_khr_subgroup_shuffle_relative, cl_khr_subgroup_ballot and
cl_intel_subgroups. A shuffle is a broadcast in which each work-item names its own source.
"""

import re

from clscope.compiler.builtins.types import Overload
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Value, zero
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.types import I64, VOID
from clscope.compiler.passes.group_functions import any_bits, broadcast_from
from clscope.compiler.passes.work_items import linear_id, read_id

NAMES = re.compile(
    r"(intel_)?sub_group_shuffle(_xor|_up|_down)?"
    r"|sub_group_ballot"
    r"|intel_sub_group_block_(read|write)(_u[csil])?\d*"
)
_TOWARDS: dict[str, Op] = {"xor": "xor", "up": "sub", "down": "add"}


def lower(builder: Builder, call: Instruction, overload: Overload, width: int) -> Value:
    item = linear_id(builder, [read_id(builder, "local_id", d) for d in range(3)], "local_size")
    lane = builder.binary("urem", item, width)
    if "block" in overload.name:
        return _block_access(builder, call, overload, lane, width)
    if "ballot" in overload.name:
        return _ballot(builder, call, overload, lane, width)
    *values, given = call.operands
    source = builder.resize(given, I64)
    if op := _TOWARDS.get(overload.name.rpartition("_")[2]):
        source = builder.binary(op, lane, source)
    if len(values) == 1:
        return _shuffle(builder, overload, values[0], source)
    # Intel's take a second value, which goes on from one end of the sub-group.
    current, beyond = values[::-1] if op == "sub" else values
    wrapped = builder.binary("and", source, width - 1)
    choices = [_shuffle(builder, overload, each, wrapped) for each in (current, beyond)]
    return builder.select(builder.compare("ult", source, width), *choices)


def _shuffle(builder: Builder, overload: Overload, value: Value, source: Value) -> Value:
    if value.type.lanes == 1:
        return broadcast_from(builder, overload, value, source)
    result: Value = zero(value.type)
    for index in range(value.type.lanes):
        moved = broadcast_from(builder, overload, builder.lane(value, index), source)
        result = builder.with_lane(result, index, moved)
    return result


def _ballot(
    builder: Builder, call: Instruction, overload: Overload, lane: Value, width: int
) -> Value:
    """A `uint4` with a bit for each work-item whose argument is not 0."""
    vote = builder.resize(builder.compare("ne", call.operands[0], 0), I64)
    bit = builder.binary("shl", vote, builder.binary("and", lane, 31))
    result: Value = zero(call.type)
    for word in range(-(-width // 32)):
        is_here = builder.compare("eq", builder.binary("lshr", lane, 5), word)
        bits = any_bits(builder, overload, builder.select(is_here, bit, zero(I64)))
        result = builder.with_lane(result, word, builder.resize(bits, call.type.scalar))
    return result


def _block_access(
    builder: Builder, call: Instruction, overload: Overload, lane: Value, width: int
) -> Value:
    """Component `n` of a work-item's value is the element `n * width + lane`."""
    pointer, stored = call.operands[0], call.operands[-1] if call.type is VOID else None
    type = (stored or call).type
    element = type.scalar
    result: Value = zero(call.type)
    items = builder.binary(
        "mul", read_id(builder, "local_size", 0), read_id(builder, "local_size", 1)
    )
    items = builder.binary("mul", items, read_id(builder, "local_size", 2))
    step = builder.select(builder.compare("ult", items, width), items, width)
    for index in range(type.lanes):
        position = builder.binary("add", builder.binary("mul", step, index), lane)
        address = builder.offset(pointer, builder.binary("mul", position, element.size))
        if stored:
            part = builder.lane(stored, index) if type.lanes > 1 else stored
            builder.store(part, address, element.size).from_builtin(overload.name)
        else:
            part = builder.load(element, address, element.size).from_builtin(overload.name)
            result = builder.with_lane(result, index, part) if type.lanes > 1 else part
    return result
