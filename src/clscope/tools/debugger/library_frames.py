"""Hides the headers of SYCL and of C++ from gdb, which then steps over them as over a builtin.

A header's function stays if it leads to the user's code, as that of a reduction does. So does all
of a kernel that is a library's alone.
"""

from dataclasses import replace

from clscope.compiler.frontend.libraries import is_library_header
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.metadata import Location, MetadataTable
from clscope.compiler.ir.model import Function, Instruction
from clscope.compiler.unit import Unit


def hide_library_frames(unit: Unit) -> None:
    table = unit.module.metadata
    described = [each for each in unit.functions if "!dbg" in each.metadata]
    own = {each for each in described if not _is_in_library(table, each.metadata["!dbg"])}
    in_library = {each: set(map(is_library_header, _files(table, each))) for each in described}
    holders = {each for each in described if False in in_library[each]}
    if not holders or not any(True in answers for answers in in_library.values()):
        return
    kept = _with_callers({*holders, unit.entry}, described)
    for function in described:
        if function not in kept:
            _remove_lines(function)
        elif function in own:
            _fold_lines(table, function)


def _is_in_library(table: MetadataTable, scope: str) -> bool:
    return is_library_header(debuginfo.file_of(table[scope]))


def _files(table: MetadataTable, function: Function) -> set[str]:
    """Those that the function has lines of."""
    locations = {each.location for each in function.instructions()}
    return {place[1] for each in locations for place in debuginfo.places(table, each) if place[2]}


def _with_callers(functions: set[Function], candidates: list[Function]) -> set[Function]:
    callers: dict[Function, list[Function]] = {}
    for caller in candidates:
        for call in caller.instructions():
            if call.op == "call":
                callers.setdefault(call.callee, []).append(caller)
    found, pending = set(functions), list(functions)
    while pending:
        new = set(callers.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def _is_record(instruction: Instruction) -> bool:
    return instruction.op.startswith("#dbg_")


def _remove_lines(function: Function) -> None:
    function.metadata = {key: node for key, node in function.metadata.items() if key != "!dbg"}
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if not _is_record(each)]
        for instruction in block.instructions:
            instruction.location = None
            instruction.metadata = {}  # That of a loop holds locations.


def _fold_lines(table: MetadataTable, function: Function) -> None:
    """Gives inlined library code the line that called it.

    DPC++ makes a kernel of a header's template, and says that it is declared at the user's lambda.
    All of that code gets the lambda's line.
    """
    subprogram = function.metadata["!dbg"]
    heading = Location(table[subprogram].number("line"), 0, subprogram)
    folded: dict[Location, Location] = {}

    def fold(location: Location) -> Location:
        if location not in folded:
            outer = fold(location.inlined_at) if location.inlined_at else None
            folded[location] = (
                outer or heading
                if _is_in_library(table, location.scope)
                else replace(location, inlined_at=outer)
            )
        return folded[location]

    for block in function.blocks:
        block.instructions = [
            each
            for each in block.instructions
            if not (_is_record(each) and each.location)
            or not _is_in_library(table, each.location.scope)
        ]
        for instruction in block.instructions:
            if instruction.location:
                instruction.location = fold(instruction.location)
