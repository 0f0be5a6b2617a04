"""A pass that disturbs the last bits of each real result, to see what rounding can change.

A number whose low bits are zero stays as it is, since exact results are the same on every device.
"""

from dataclasses import dataclass
from functools import partial

from clscope.compiler.compilation import PassList, function_pass
from clscope.compiler.extension import Extension
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Instruction, Value
from clscope.tools.compare.traits import LOOSE_BUILTIN, is_real

_ROUNDED = ("fadd", "fsub", "fmul", "fdiv")
_EXACT_BUILTIN = (
    *("fabs", "fmin", "fmax", "min", "max", "clamp", "floor", "ceil", "trunc", "round", "rint"),
    *("select", "shuffle", "copysign", "sign", "step", "convert", "bitselect"),
)
_LOOSE_BITS = 6
"""So many more are disturbed after a builtin of loose accuracy."""


@dataclass(frozen=True)
class Nudging(Extension):
    bits: int

    def edit(self, passes: PassList) -> None:
        nudge = function_pass("nudge", partial(rewrite, rule=self._nudged))
        passes.insert_before("list-objects", nudge)

    def _nudged(self, builder: Builder, original: Instruction) -> Value:
        callee = original.callee if original.op == "call" and not original.callee.defined else None
        is_builtin = callee and not callee.name.lstrip("_Z0123456789").startswith(_EXACT_BUILTIN)
        if not (is_real(original.type) and (original.op in _ROUNDED or is_builtin)):
            return original
        is_loose = bool(callee and LOOSE_BUILTIN.match(callee.name))
        width = original.type.scalar.bits
        count = 1 if width == 16 else self.bits + _LOOSE_BITS * is_loose
        builder.out.append(result := original.copy())
        whole: types.Type = types.integer(width)
        whole = types.vector(whole, original.type.lanes) if original.type.lanes > 1 else whole
        bits = builder.reinterpret(result, whole)
        noise = builder.binary("and", builder.binary("lshr", bits, count), (1 << count) - 1)
        return builder.reinterpret(builder.binary("xor", bits, noise), original.type)
