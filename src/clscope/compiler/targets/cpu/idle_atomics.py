"""Skips the locked instruction of an atomic minimum or maximum that would change nothing.

Most do not, as when a search relaxes its edges. An atomic that releases nothing, and leaves its
variable as it is, cannot be told from a load.
"""

from clscope.compiler.ir.builder import BlockBuilder
from clscope.compiler.ir.editing import expand
from clscope.compiler.ir.model import Function, Instruction, Module, Value

NO_RELEASE = "acquire"
"""The ordering that `lowering` gives to those that may be skipped."""
CHANGES_IF = {"min": "slt", "max": "sgt", "umin": "ult", "umax": "ugt"}
"""For each operation, how its operand compares with the variable if it changes that."""


def skip_idle_atomics(module: Module, function: Function) -> None:
    """Call it after the vectoriser, which takes no atomic load."""
    if any(map(_may_be_idle, function.instructions())):
        expand(module, function, _may_be_idle, _tested_first)


def _may_be_idle(instruction: Instruction) -> bool:
    return instruction.op == "atomicrmw" and instruction.detail == NO_RELEASE


def _tested_first(builder: BlockBuilder, atomic: Instruction) -> Value:
    (pointer, value), before = atomic.operands, builder.block
    seen = builder.load(atomic.type, pointer, atomic.align)
    seen.flags, seen.detail = ("atomic",), NO_RELEASE
    with builder.when(builder.compare(CHANGES_IF[atomic.flags[0]], value, seen)):
        builder.out.append(made := atomic.copy())
        made.detail, changing = "seq_cst", builder.block
    return builder.phi(atomic.type, (seen, before), (made, changing))
