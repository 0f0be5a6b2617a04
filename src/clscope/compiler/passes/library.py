"""Adds the bodies of the builtins that a module calls."""

from collections.abc import Callable, Iterable

from clscope.compiler import builtins
from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.frontend import clang
from clscope.compiler.ir.model import Function, Module
from clscope.compiler.ir.parser import parse
from clscope.compiler.passes.intrinsics import is_lowered
from clscope.compiler.unit import Unit, callees_first
from clscope.errors import ClscopeError


def plain_name(function: Function) -> str:
    """The function's name without its mangling."""
    overload = demangle(function.name)
    return overload.name if overload else function.name


def link_impure_builtins(unit: Unit) -> None:
    """Builtins that reach memory are linked before the checks go in, so that they are checked."""
    linked = link_builtins(unit.module, unit.functions, pure=False)
    unit.builtins = set(linked)
    unit.functions = [*linked, *unit.functions]


def name_builtin_calls(unit: Unit) -> None:
    """Notes each linked builtin's name on its calls. Inlining passes that on to its accesses."""
    for function in unit.functions:
        for call in function.instructions():
            if call.op == "call" and call.callee in unit.builtins:
                call.from_builtin(plain_name(call.callee))


def link_builtins(
    module: Module,
    callers: Iterable[Function],
    pure: bool,
    only: Callable[[Function], bool] = bool,
) -> list[Function]:
    """Links in the builtins that `callers` call: the pure ones if `pure`, or else the others.

    Returns the functions that it defined, with their helpers.
    """
    declared = {callee for caller in callers for callee in caller.callees() if not callee.defined}
    wanted = {f.name: f for f in declared if _is_wanted(f, pure) and only(f)}
    if not wanted:
        return []
    library = parse(clang.translate_library(builtins.source_for(sorted(wanted))))
    added = {f: None for name in sorted(wanted) for f in callees_first(library.functions[name])}
    for variable in library.globals.values():
        variable.name = _free_name(module, variable.name)
        module.globals[variable.name] = variable

    counterparts: dict[Function, Function] = {}
    for function in library.functions.values():
        function.metadata = {}
        if function.name in wanted:
            counterpart = wanted[function.name]
            counterpart.parameters, counterpart.blocks = function.parameters, function.blocks
            counterpart.attributes, counterpart.metadata = function.attributes, {}
        elif function.defined:
            function.name = _free_name(module, function.name)
            counterpart = module.functions[function.name] = function
        else:
            counterpart = module.functions.setdefault(function.name, function)
        counterparts[function] = counterpart
    for function in added:
        for instruction in function.instructions():
            instruction.metadata = {}  # Its nodes are the library's, and are not taken along.
            if instruction.op == "call":
                instruction.detail = counterparts[instruction.callee]
    return [counterparts[function] for function in added]


def _is_wanted(function: Function, pure: bool) -> bool:
    name = plain_name(function)
    if function.name.startswith(("llvm.", "cs_")) or is_lowered(name):
        return False
    overload = demangle(function.name)
    if not overload or not builtins.provides(function.name):
        raise ClscopeError(f"the kernel calls `{name}`, which this device does not provide")
    return overload.is_pure == pure


def _free_name(module: Module, name: str) -> str:
    while name in module.functions or name in module.globals:
        name += ".builtin"
    return name
