"""Lets LLVM vectorise a loop in which a builtin calls a slow path, as `sin` does for a huge angle.

The vectoriser gives up on a call unless the callee has a vector variant. So each slow path gets a
masked variant for each width, which calls it for the lanes whose mask is set: mostly for none.
"""

from collections.abc import Sequence

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Argument, Function, Global, Module, Notes
from clscope.compiler.targets.cpu.vectoriser.calls import for_each_lane

_SLOW_PATH = ("cold", "noinline", "willreturn", "memory(none)")
_WIDTHS = (2, 4, 8, 16)
_WIDEST_VECTOR = 64
"""In bytes."""


def add_masked_variants(module: Module, slow_paths: Sequence[Function]) -> None:
    """Call it after the module's variables are renamed."""
    if not slow_paths:
        return
    for caller in module.functions.values():
        for call in caller.instructions():
            if call.op == "call" and call.callee in slow_paths:
                call.notes = Notes()  # They name SPIR's calling convention.
    kept = list(slow_paths)
    for function in slow_paths:
        widths = [n for n in _WIDTHS if n * function.result.size <= _WIDEST_VECTOR]
        variants = [_masked_variant(module, function, width) for width in widths]
        # The vector function ABI's names: masked, so many lanes, and a vector for each parameter.
        mappings = ",".join(
            f"_ZGV_LLVM_M{width}{'v' * len(function.parameters)}_{function.name}({variant.name})"
            for width, variant in zip(widths, variants, strict=True)
        )
        function.attributes += (*_SLOW_PATH, f'"vector-function-abi-variant"="{mappings}"')
        module.functions.update((variant.name, variant) for variant in variants)
        kept += variants
    # This keeps LLVM from dropping or changing them before the vectoriser runs.
    used = Global("llvm.compiler.used", types.array(types.PTR, len(kept)))
    used.linkage, used.section = ("appending",), "llvm.metadata"
    used.initializer = Aggregate(used.content, kept)
    module.globals[used.name] = used


def _masked_variant(module: Module, function: Function, width: int) -> Function:
    vectors = [Argument(types.vector(each.type, width)) for each in function.parameters]
    variant = for_each_lane(module, f"{function.name}.masked{width}", function, vectors, width)
    variant.prefix, variant.attributes = function.prefix, function.attributes
    return variant
