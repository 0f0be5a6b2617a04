"""Basic-block counting: gives each block one counter, and lists what one count of it stands for."""

from collections import Counter

from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Block, Instruction, Integer, Value, number
from clscope.compiler.ir.types import I64, VOID
from clscope.compiler.passes.work_items import read_id
from clscope.compiler.unit import Unit
from clscope.tools.profiler.tally.accesses import SourceAccess, accesses_of
from clscope.tools.profiler.tally.marks import place_of
from clscope.tools.profiler.tally.tables import BARRIERS, COUNT, Share


def add_counters(unit: Unit, pointers: Pointers) -> list[list[Share]]:
    """Inserts the counting. Returns the shares of each counter, in the order of their numbers."""
    counters = _Counters(unit, pointers)
    for function in unit.functions:
        for block in function.blocks:
            counters.add_to(block)
    return counters.shares


class _Counters:
    def __init__(self, unit: Unit, pointers: Pointers) -> None:
        self._module = unit.module
        self._pointers = pointers
        self.shares: list[list[Share]] = []

    def add_to(self, block: Block) -> None:
        builder = Builder(self._module, [])
        shares: list[Share] = []
        for instruction in block.instructions[:-1]:
            if instruction.op == "annotation":
                shares += instruction.detail_as(tuple)
                continue
            builder.out.append(instruction)
            if instruction.op == "barrier":
                shares.append(Share(*place_of(self._module, instruction.location), BARRIERS, "", 1))
            for access in accesses_of(instruction, self._pointers):
                shares += self._access(builder, instruction, access)
        self._count(builder, number(I64, 1), shares)
        block.instructions = [*builder.out, block.last]

    def _count(self, builder: Builder, step: Value, shares: list[Share]) -> None:
        """Adds `step` to a new counter that stands for `shares`, unless there are none."""
        totals = Counter[tuple[str, int, str, str, str]]()
        for share in shares:
            totals[share[:-1]] += share.amount
        if totals:
            builder.external(COUNT, VOID, number(I64, len(self.shares)), step)
            self.shares.append([Share(*key, amount) for key, amount in totals.items()])

    def _access(
        self, builder: Builder, instruction: Instruction, access: SourceAccess
    ) -> list[Share]:
        """Returns the access's shares of the block's counter.

        An access whose size or address space is known only at run time gets counters of its own.
        """
        place, space = place_of(self._module, instruction.location), types.SPACE_NAMES[access.space]

        def shares(times: int, size: int) -> list[Share]:
            amounts = {f"{access.action}s": times, f"{access.action}_bytes": size}
            return [Share(*place, what, space, n) for what, n in amounts.items() if n]

        if access.is_certain and isinstance(access.size, Integer):
            return shares(1, access.size.value)
        happens = number(I64, 1)
        times = happens if access.is_certain else builder.resize(access.happens(builder), I64)
        if access.size is None:
            x, y, z = (read_id(builder, "local_id", dimension) for dimension in range(3))
            is_first = builder.compare("eq", builder.binary("or", builder.binary("or", x, y), z), 0)
            elements = builder.select(is_first, builder.resize(instruction.operands[2], I64), 0)
            self._count(builder, elements, shares(1, instruction.element_type.stored))
        else:
            self._count(builder, times, shares(1, 0))
            self._count(builder, builder.binary("mul", access.size, times), shares(0, 1))
        return []
