"""From a program's IR to one kernel in the form that analyses and checks work on."""

from collections.abc import Callable

from clscope.compiler.ir.model import Function, Module
from clscope.compiler.ir.parser import parse
from clscope.compiler.passes import variables
from clscope.compiler.passes.alignment import require_natural_alignment
from clscope.compiler.passes.inline import inline_calls
from clscope.compiler.passes.intrinsics import lower_intrinsics
from clscope.compiler.passes.lanes import narrow_lanes
from clscope.compiler.passes.library import link_builtins, plain_name
from clscope.compiler.passes.normalise import normalise, remove_unreachable
from clscope.compiler.passes.padding import mark_padding
from clscope.compiler.passes.promote import promote
from clscope.compiler.passes.provenance import keep_provenance
from clscope.compiler.passes.simplify import remove_dead, simplify
from clscope.compiler.passes.subscripts import mark_rows
from clscope.compiler.program import Program
from clscope.compiler.tables import USER_PREFIX
from clscope.compiler.unit import Unit, callees_first
from clscope.errors import ClscopeError

MOST_PRIVATE_BYTES = 256 << 20
_BODY_PREFIX = "__clang_ocl_kern_imp_"


def prepare(
    program: Program,
    kernel: str,
    debug: bool,
    mark: Callable[[Module, Function], None] | None = None,
) -> Unit:
    """`mark` sees each of the user's functions as it was written. With it, every builtin is
    inlined, so that all accesses have lines."""
    signature = program.kernels[kernel]
    if signature.private_bytes > MOST_PRIVATE_BYTES:
        raise ClscopeError(
            f"`{kernel}` has {signature.private_bytes} bytes of private memory; "
            f"the limit is {MOST_PRIVATE_BYTES}",
            "keep large arrays in a buffer",
        )
    module = parse(program.ir())
    entry = module.functions.get(_BODY_PREFIX + kernel) or module.functions[kernel]
    own = callees_first(entry)
    _keep_only(module, own)
    library = link_builtins(module, own, pure=False)
    builtins = set(library)
    for function in (*library, *own):
        normalise(module, function)
        if mark and function not in builtins:
            mark(module, function)
    for function in (*library, *own):
        for call in function.instructions():
            if call.op == "call" and call.detail in builtins:
                call.attach("via", plain_name(call.detail))
        require_natural_alignment(function)
        lower_intrinsics(module, function)
        narrow_lanes(module, function)
        mark_padding(module, function)
        mark_rows(module, function)
        variables.declare_privates(module, function, keep_records=debug)
        if debug and function not in builtins:
            promote(function, keep_memory=True)
            remove_dead(function, everything=False)
        else:
            promote(function, keep_memory=False)
            simplify(function)
    if not debug:
        inline_calls(callees_first(entry), always=builtins if mark else ())
    functions = callees_first(entry)
    for function in functions:
        remove_unreachable(function)
        keep_provenance(function)
    objects = variables.list_objects(module, signature, entry, functions)
    return Unit(module, signature, entry, functions, objects, debug)


def _keep_only(module: Module, own: list[Function]) -> None:
    """Drops the other definitions, and with them the wrappers that clang puts around kernels."""
    module.functions = {name: f for name, f in module.functions.items() if not f.defined}
    for function in own:
        function.name = USER_PREFIX + function.name.removeprefix(_BODY_PREFIX)
        module.functions[function.name] = function
        if "!dbg" in function.metadata:
            module.metadata[function.metadata["!dbg"]].update(linkageName=None)
