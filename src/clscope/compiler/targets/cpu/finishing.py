"""Links the pure builtins, removes what is left of SPIR, and exports the entry."""

import re

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Function, Global, Module, Value, zero
from clscope.compiler.ir.opcodes import DEBUG_RECORDS
from clscope.compiler.passes.intrinsics import lower_intrinsics
from clscope.compiler.passes.library import link_builtins
from clscope.compiler.passes.normalize import remove_poison
from clscope.compiler.passes.variables import globals_in, globals_of
from clscope.compiler.targets.cpu import builtin_inlining, masked_variants
from clscope.compiler.unit import Unit, callees_first
from clscope.symbols import EXPORTS, USER_PREFIX

_SPACE_PREFIX = re.compile(r"DW_OP_constu, \d+, DW_OP_swap, DW_OP_xderef(, )?")
"""The part of a DWARF expression that names an address space, of which the CPU has only one."""
_KEPT_ON_DECLARATIONS = ("memory(", "nounwind", "willreturn", "cold", "noreturn", "nonlazybind")
_DEBUG_ATTRIBUTES = ("noinline", "optnone", '"frame-pointer"="all"')
_COMMON_ATTRIBUTES = (
    "nounwind",
    "uwtable",
    '"probe-stack"="inline-asm"',
    '"prefer-vector-width"="512"',
)


def has_symbol(unit: Unit, root: Value) -> bool:
    """Whether the object is defined in the compiled library.

    A `__local` variable is so only for the debugger, since gdb needs a symbol to find it.
    """
    kind = unit.objects[root].kind
    return kind == "constant" or (kind == "local" and unit.debug)


def finish(unit: Unit) -> None:
    module, own = unit.module, set(unit.functions)
    for function in link_builtins(module, unit.functions, pure=True):
        lower_intrinsics(module, function)
        remove_poison(module, function)
    functions = callees_first(unit.entry)
    declared = {callee for function in functions for callee in function.callees()}
    module.functions = {f.name: f for f in (*sorted(declared, key=lambda f: f.name), *functions)}
    slow_paths = [f for f in functions if f not in own and "cold" in f.attributes]
    for function in module.functions.values():
        _retarget_function(function, unit.debug, function in own)
    for function in builtin_inlining.left_as_calls(functions, own):
        function.attributes = (*_COMMON_ATTRIBUTES, "noinline")

    addresses = [root if has_symbol(unit, root) else zero(types.PTR) for root in unit.objects]
    kept = [*globals_of(functions), *(g for g in addresses if isinstance(g, Global))]
    export(module, kept, [unit.entry, *addresses], keep_debug_info=unit.debug)
    if not unit.debug:
        masked_variants.add_masked_variants(module, slow_paths)
        _keep_only_lines(module)


def export(
    module: Module, variables: list[Global], addresses: list[Value], keep_debug_info: bool
) -> None:
    """Leaves the module with these variables, all internal, and the table of addresses."""
    module.header, module.is_flat = [], True
    module.globals = {g.name: g for v in variables for g in (v, *globals_in(v.initializer))}
    for variable in module.globals.values():
        variable.linkage = ("private",) if "private" in variable.linkage else ("internal",)
        if variable.space == types.LOCAL or variable.initializer is None:
            variable.initializer = zero(variable.content)
        if not keep_debug_info:
            variable.metadata = {}
        variable.name = USER_PREFIX + variable.name
    table = module.globals[EXPORTS] = Global(EXPORTS, types.array(types.PTR, len(addresses)))
    table.constant, table.initializer = True, Aggregate(table.content, addresses)
    texts = module.metadata.texts
    for reference, text in texts.items():
        if "DW_OP_xderef" in text:
            texts[reference] = _SPACE_PREFIX.sub("", text)


def _retarget_function(function: Function, debug: bool, instrumented: bool) -> None:
    given, is_users = function.attributes, "!dbg" in function.metadata and function.defined
    function.metadata = {"!dbg": function.metadata["!dbg"]} if is_users else {}
    for parameter in function.parameters:
        parameter.attributes = ()
    if not function.defined:
        function.prefix = ()
        function.attributes = tuple(
            word for word in given if word.startswith(_KEPT_ON_DECLARATIONS)
        )
        return
    function.prefix = ("internal",)
    function.attributes = _COMMON_ATTRIBUTES
    if debug and is_users:
        function.attributes += _DEBUG_ATTRIBUTES
    elif not debug and not instrumented and "alwaysinline" in given:
        function.attributes += ("alwaysinline",)
    if not debug:
        return
    for record in function.instructions():
        if record.op in DEBUG_RECORDS:
            record.detail = tuple(_SPACE_PREFIX.sub("", part) for part in record.record_arguments)


def _keep_only_lines(module: Module) -> None:
    for unit in module.metadata["!llvm.dbg.cu"].nodes():
        if unit:
            unwanted = dict.fromkeys(("globals", "retainedTypes", "enums", "macros"))
            unit.update(emissionKind="LineTablesOnly", **unwanted)
    # LLVM crashes on a function that lists its variables in a unit that has only lines.
    for reference, text in list(module.metadata.texts.items()):
        if "retainedNodes: " in text:
            module.metadata[reference].update(retainedNodes=None)
