"""Turns calls of the builtins that the checks must understand into operations of their own."""

import re
from collections.abc import Callable

from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.builtins.types import Overload
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Function, Instruction, Module, Value
from clscope.compiler.passes import (
    atomics,
    group_functions,
    pointer_functions,
    sub_group_moves,
    work_items,
)
from clscope.compiler.passes.address_spaces import infer_address_spaces

BuiltinLowering = Callable[[Builder, Instruction, Overload], Value]

_FAMILIES: dict[str, BuiltinLowering] = {
    **work_items.LOWERINGS,
    **atomics.LOWERINGS,
    **group_functions.LOWERINGS,
    **pointer_functions.LOWERINGS,
}
_PATTERNS = [(re.compile(pattern), lowering) for pattern, lowering in _FAMILIES.items()]


def _lowering(name: str) -> BuiltinLowering | None:
    return next((lowering for pattern, lowering in _PATTERNS if pattern.fullmatch(name)), None)


def is_lowered(name: str) -> bool:
    """Whether the builtin of this plain name is handled here, and so needs no body."""
    needs_width = work_items.SUB_GROUP_QUERY.fullmatch(name) or sub_group_moves.NAMES.fullmatch(
        name
    )
    return bool(_lowering(name) or needs_width)


def lower_intrinsics(module: Module, function: Function) -> None:
    rewrite(module, function, _lower)
    atomics.mark_stores(function)
    infer_address_spaces(function)


def lower_sub_group_queries(module: Module, function: Function, width: int) -> None:
    def lower(builder: Builder, call: Instruction) -> Value:
        overload = _builtin_called(call)
        if overload and work_items.SUB_GROUP_QUERY.fullmatch(overload.name):
            return work_items.sub_group_query(builder, call, overload, width)
        if overload and sub_group_moves.NAMES.fullmatch(overload.name):
            return sub_group_moves.lower(builder, call, overload, width)
        return call

    if any("sub_group" in callee.name for callee in function.callees()):
        rewrite(module, function, lower)


def _builtin_called(call: Instruction) -> Overload | None:
    if call.op != "call" or call.callee.defined or call.callee.name.startswith("llvm."):
        return None
    return demangle(call.callee.name) or Overload(call.callee.name, ())


def _lower(builder: Builder, call: Instruction) -> Value:
    if (overload := _builtin_called(call)) and (lowering := _lowering(overload.name)):
        return lowering(builder, call, overload)
    return call
