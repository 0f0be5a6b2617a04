"""What in a kernel lets two correct devices give different results."""

import re
from dataclasses import dataclass

from clscope.compiler.backend import KernelBuild
from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.model import Instruction
from clscope.compiler.program import Program
from clscope.compiler.variant import Variant
from clscope.results.findings import Frame

LOOSE_BUILTIN = re.compile(r"_Z\d+(native_|half_|fast_)")
"""The specification leaves their accuracy open, or allows 8192 units in the last place."""
_LOOSE_OPTIONS = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")
_IN_ANY_ORDER = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax", "load")
"""The atomics that leave the same integer in whichever order they come."""


@dataclass(frozen=True)
class Traits:
    has_reals: bool
    is_loose: bool
    filters_linearly: bool
    has_sub_groups: bool
    ordered_atomic: Frame | None
    """The first atomic whose effect or whose result depends on which work-item comes first."""


def is_real(type: types.Type) -> bool:
    return isinstance(type.scalar, types.FloatType)


def traits_of(program: Program, kernel: str) -> Traits:
    unit = KernelBuild(program, kernel, Variant()).run("list-objects").unit
    everything = [each for function in unit.functions for each in function.instructions()]
    used = {operand for each in everything for operand in each.operands}

    def is_ordered(atomic: Instruction) -> bool:
        return atomic in used or atomic.operation not in _IN_ANY_ORDER or is_real(atomic.type)

    atomics = (each for each in everything if each.op == "atomic" and is_ordered(each))
    places = (debuginfo.places(unit.module.metadata, each.location) for each in atomics)
    callees = (each.callee.name for each in everything if each.op == "call")
    return Traits(
        has_reals=any(is_real(each.type) and each.op != "load" for each in everything),
        is_loose=any(map(LOOSE_BUILTIN.match, callees))
        or any(option in program.options.flags for option in _LOOSE_OPTIONS),
        filters_linearly=any("CLK_FILTER_LINEAR" in text for text in program.sources.values()),
        has_sub_groups=b"sub_group" in program.ir_bytes,
        ordered_atomic=next((Frame(*(each or [(kernel, "", 0, 0)])[0]) for each in places), None),
    )
