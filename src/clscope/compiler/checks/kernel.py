"""The pass that inserts the checks into a kernel and all its functions."""

from clscope.compiler.analysis.causes import Causes
from clscope.compiler.checks.functions import AddedParameter, FunctionInstrumenter
from clscope.compiler.compilation import Compilation
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.model import Function
from clscope.compiler.ir.opcodes import LLVM_OPS, NEUTRAL_OPS
from clscope.compiler.tables import FIRST_PRIVATE, Explanations, Site, SiteTable, Variable
from clscope.compiler.unit import Unit


def insert_checks(
    compilation: Compilation, instrumenter: type[FunctionInstrumenter] = FunctionInstrumenter
) -> None:
    """Afterwards each function starts with a block of its own, its prologue. That holds its
    variables, and values that are the same for all work-items of a group."""
    unit = compilation.unit
    sites = SiteTable(entry=unit.entry.name)
    compilation.explanations = Explanations(
        sites, _number_privates(unit), compilation.facts.idioms.counts_in_warps
    )
    declared = debuginfo.declared_at(unit.module.metadata[unit.entry.metadata["!dbg"]])
    sites.add(sites.entry, Site("kernel", (declared,)))
    added: dict[Function, list[AddedParameter]] = {}
    causes = Causes(unit.functions, compilation.facts.proofs.needs_memory_check)
    for function in unit.functions:
        instrumenter(compilation.facts, function, sites, causes, added).run()
    compilation.allowed_ops = LLVM_OPS | NEUTRAL_OPS


def _number_privates(unit: Unit) -> list[Variable]:
    found = {
        instruction.variable: None
        for function in unit.functions
        for instruction in function.instructions()
        if instruction.op in ("alloca", "uninitialized")
    }
    for position, variable in enumerate(found):
        variable.id = FIRST_PRIVATE + position
    return list(found)
