"""Lets LLVM vectorise a loop in which a builtin calls a slow path, as `sin` does for a huge angle.

The vectoriser gives up on a call unless the callee has a vector variant. So each slow path gets a
masked variant for each width, which calls it for the lanes whose mask is set: mostly for none.
"""

from collections.abc import Sequence

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder
from clscope.compiler.ir.model import (
    Aggregate,
    Argument,
    Block,
    Function,
    Global,
    Module,
    Notes,
    zero,
)
from clscope.compiler.ir.types import I1, I32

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
    mask, result = Argument(types.vector(I1, width)), types.vector(function.result, width)
    builder, entry, loop, done = BlockBuilder(module), Block(), Block(), Block()

    builder.enter(entry)
    wanted = builder.resize(builder.cast("bitcast", mask, types.integer(width)), I32)
    builder.branch(builder.compare("ne", wanted, 0), loop, done)

    builder.enter(loop)
    pending, partial = builder.phi(I32, (wanted, entry)), builder.phi(result, (zero(result), entry))
    lane = builder.external("llvm.cttz.i32", I32, pending, zero(I1))
    scalars = [builder.emit("extractelement", v.type.scalar, (v, lane)) for v in vectors]
    filled = builder.emit(
        "insertelement", result, (partial, builder.call(function, *scalars), lane)
    )
    rest = builder.binary("and", pending, builder.binary("sub", pending, 1))
    for phi, value in (pending, rest), (partial, filled):
        phi.operands.append(value)
        phi.targets.append(loop)
    builder.branch(builder.compare("ne", rest, 0), loop, done)

    builder.enter(done)
    builder.emit("ret", operands=[builder.phi(result, (zero(result), entry), (filled, loop))])
    variant = Function(f"{function.name}.masked{width}", result, [*vectors, mask])
    variant.prefix, variant.attributes = function.prefix, function.attributes
    variant.blocks = builder.blocks
    return variant
