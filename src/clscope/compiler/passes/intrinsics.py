"""Turns calls of the builtins that the checks must understand into operations of their own."""

import re
from collections.abc import Callable

from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.builtins.types import Overload
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Function, Instruction, Module, Value
from clscope.compiler.passes import atomics, group_functions, pointer_functions, work_items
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
    return _lowering(name) is not None


def lower_intrinsics(module: Module, function: Function) -> None:
    rewrite(module, function, _lower)
    atomics.mark_stores(function)
    infer_address_spaces(function)


def _lower(builder: Builder, call: Instruction) -> Value:
    if call.op != "call" or call.callee.defined or call.callee.name.startswith("llvm."):
        return call
    overload = demangle(call.callee.name) or Overload(call.callee.name, ())
    lowering = _lowering(overload.name)
    return lowering(builder, call, overload) if lowering else call
