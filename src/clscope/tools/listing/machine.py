"""Disassembles functions of an object into rows."""

from collections.abc import Callable, Sequence

from clscope.binary.disassemble import Disassembler
from clscope.binary.functions import FunctionSymbol
from clscope.binary.symbolize import Symbolizer
from clscope.results.findings import Stack
from clscope.tools.listing.model import Code, Row


def disassembled(
    symbols: Symbolizer, functions: Sequence[FunctionSymbol], stack_at: Callable[[int], Stack]
) -> Code:
    disassembler = Disassembler(symbols)
    rows: list[Row] = []
    for function in functions:
        if rows:
            rows.append(Row(""))
        rows.append(Row(f"{symbols.name_of(function)}:", address=function.start))
        instructions = disassembler.between(function.start, function.end)
        rows += (
            Row(each.text, stack_at(each.address), True, each.address, each.data, each.note)
            for each in instructions
        )
    return Code("x86" if symbols.elf.machine == "EM_X86_64" else "arm", tuple(rows))
