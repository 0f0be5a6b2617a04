"""Lowers the work-item functions, and those that number sub-groups, to `id` and arithmetic."""

import re

from clscope.compiler.builtins.types import Overload
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Integer, Value, number
from clscope.compiler.ir.operations import Id, IdField
from clscope.compiler.ir.types import I64

_SIZES: tuple[IdField, ...] = ("global_size", "local_size", "enqueued_local_size", "num_groups")
_IDS: tuple[IdField, ...] = ("global_id", "local_id", "group_id", "global_offset")
_BY_FUNCTION = {f"get_{field}": field for field in (*_SIZES, *_IDS)}


def read_id(builder: Builder, field: IdField, dimension: int) -> Value:
    return builder.emit("id", I64, (), Id(field, dimension))


def linear_id(builder: Builder, ids: list[Value], size: IdField) -> Value:
    """The number of a work-item with these ids, counting along the first dimension first."""
    total = ids[-1]
    for dimension in reversed(range(len(ids) - 1)):
        row = builder.binary("mul", total, read_id(builder, size, dimension))
        total = builder.binary("add", row, ids[dimension])
    return total


def _by_dimension(builder: Builder, call: Instruction, overload: Overload) -> Value:
    field, asked = _BY_FUNCTION[overload.name], call.operands[0]
    result: Value = number(I64, 1 if field in _SIZES else 0)  # For a dimension out of range.
    for dimension in range(3):
        if not isinstance(asked, Integer):
            is_asked = builder.compare("eq", asked, dimension)
            result = builder.select(is_asked, read_id(builder, field, dimension), result)
        elif asked.value == dimension:
            result = read_id(builder, field, dimension)
    return result


def _work_dim(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return builder.resize(read_id(builder, "work_dim", 0), call.type)


def _local_linear_id(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return linear_id(builder, [read_id(builder, "local_id", d) for d in range(3)], "local_size")


def _global_linear_id(builder: Builder, call: Instruction, overload: Overload) -> Value:
    ids = [
        builder.binary(
            "sub", read_id(builder, "global_id", d), read_id(builder, "global_offset", d)
        )
        for d in range(3)
    ]
    return linear_id(builder, ids, "global_size")


def sub_group_query(builder: Builder, call: Instruction, overload: Overload, width: int) -> Value:
    """A sub-group is a run of work-items in the order of their local linear ids."""
    query = overload.name
    is_enqueued = "enqueued" in query or "max" in query
    field: IdField = "enqueued_local_size" if is_enqueued else "local_size"
    x, y, z = (read_id(builder, field, dimension) for dimension in range(3))
    items = builder.binary("mul", builder.binary("mul", x, y), z)
    item = _local_linear_id(builder, call, overload)
    if "num_sub_groups" in query:
        result = builder.binary("udiv", builder.binary("add", items, width - 1), width)
    elif query.endswith("_id"):
        result = builder.binary("urem" if "local" in query else "udiv", item, width)
    else:
        if "max" not in query:
            items = builder.binary("sub", items, builder.binary("and", item, -width))
        result = builder.select(builder.compare("ult", items, width), items, width)
    return builder.resize(result, call.type)


LOWERINGS = {
    "|".join(_BY_FUNCTION): _by_dimension,
    "get_work_dim": _work_dim,
    "get_local_linear_id": _local_linear_id,
    "get_global_linear_id": _global_linear_id,
}
SUB_GROUP_QUERY = re.compile(
    "get_((max_)?sub_group_size|sub_group_(local_)?id|(enqueued_)?num_sub_groups)"
)
"""The names of the builtins that `sub_group_query` lowers."""
