"""Finds the stores that change a value in place, as `+=` does."""

from collections.abc import Iterator
from typing import NamedTuple

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.ir.model import Instruction
from clscope.compiler.ir.operations import DIVISIONS, is_pure
from clscope.compiler.passes.library import plain_name

_MOST_VISITED = 256
"""How many values are searched for the loads behind a store."""
_ADDING_BUILTINS = ("fmuladd", "fma", "mad", "mad24", "add_sat", "sub_sat")


class Update(NamedTuple):
    load: Instruction
    store: Instruction
    adds: bool
    """Whether something is added to the value, or taken from it, on the way."""


def updates_by(store: Instruction, addresses: Addresses) -> Iterator[Update]:
    """One for each load of the same address that the stored value is computed from."""
    address, found = addresses.number(store.operands[1]), [(store.operands[0], False)]
    for value, adds in found:
        if not isinstance(value, Instruction):
            continue
        if value.op == "load" and addresses.number(value.operands[0]) == address:
            yield Update(value, store, adds)
        elif (is_pure(value) or value.op in ("phi", *DIVISIONS)) and len(found) < _MOST_VISITED:
            earlier = [(operand, adds or _adds(value)) for operand in value.operands]
            found += [each for each in earlier if each not in found]


def _adds(instruction: Instruction) -> bool:
    if instruction.op == "call":
        return (
            plain_name(instruction.callee).removeprefix("llvm.").partition(".")[0]
            in _ADDING_BUILTINS
        )
    return instruction.op in ("add", "sub", "fadd", "fsub")
