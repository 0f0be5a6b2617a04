"""Lets LLVM vectorise a loop that calls libm, as `sin` does for a huge angle.

The vectoriser gives up on a call unless the callee has a masked vector variant. If it has one,
but not of the width that the vectoriser chooses, the scalar function is called for each lane whose
mask is set. So each function is given a variant that is too wide to be chosen, and has no body.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Function, Global, Module, Value

_UNUSED_WIDTH = 1024


def allow_vectorising(module: Module) -> None:
    """Call it after the module's functions and variables have their final names."""
    variants: list[Value] = [
        _add_variant(module, function)
        for function in list(module.functions.values())
        if not function.defined
        and "memory(none)" in function.attributes
        and not function.name.startswith(("llvm.", "cs_"))
    ]
    if variants:
        # LLVM would drop an unused declaration before the vectoriser looks for it.
        used = Global("llvm.compiler.used", types.array(types.PTR, len(variants)))
        used.linkage, used.initializer = ("appending",), Aggregate(used.content, variants)
        used.section = "llvm.metadata"
        module.globals[used.name] = used


def _add_variant(module: Module, function: Function) -> Function:
    scalars = [*(parameter.type for parameter in function.parameters), types.I1]
    variant = module.declare(
        f"{function.name}.masked",
        types.vector(function.result, _UNUSED_WIDTH),
        [types.vector(scalar, _UNUSED_WIDTH) for scalar in scalars],
    )
    kinds = "v" * len(function.parameters)
    mapping = f"_ZGV_LLVM_M{_UNUSED_WIDTH}{kinds}_{function.name}({variant.name})"
    # Without `nobuiltin`, LLVM makes an intrinsic of the call, and then runs that for every lane.
    function.attributes += ("nobuiltin", f'"vector-function-abi-variant"="{mapping}"')
    return variant
