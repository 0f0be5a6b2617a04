"""Inlines calls before the checks go in.

A pointer's object is then mostly known where it is used, and barriers all stand in the kernel
itself. Large functions with many callers stay functions, so code grows by a bounded amount.
"""

from collections import Counter
from collections.abc import Collection

from clscope.compiler.ir.editing import clone, rename_predecessor
from clscope.compiler.ir.metadata import Location
from clscope.compiler.ir.model import Block, Function, Instruction, Value, zero
from clscope.compiler.ir.operations import CONVERGENT
from clscope.compiler.ir.types import VOID
from clscope.compiler.passes.address_spaces import infer_address_spaces
from clscope.compiler.passes.normalize import remove_unreachable
from clscope.compiler.passes.promote import promotable, promote
from clscope.compiler.passes.simplify import simplify
from clscope.compiler.passes.split_structs import split_structs
from clscope.compiler.unit import Unit, callees_first

_ALWAYS_INLINED_SIZE = 40
"""In instructions. A function up to this size is inlined however many calls it has."""
_MAX_GROWTH = 2500
"""The instructions that all further copies of one function may add."""
_LARGEST_CALLER = 40_000
"""In instructions. No call is inlined that would make its caller larger than this."""
LARGEST_WHOLE_KERNEL = 400_000
"""The same, for a target that wants every call inlined."""


def inline_all_calls(unit: Unit) -> None:
    inline_calls(unit, set(unit.functions), LARGEST_WHOLE_KERNEL)


def inline_calls(
    unit: Unit, always: Collection[Function] = (), largest: int = _LARGEST_CALLER
) -> None:
    """Functions in `always` are inlined whatever their size."""
    if not unit.debug:
        _inline_all(unit, always, largest)
    unit.functions = callees_first(unit.entry)
    for function in unit.functions:
        remove_unreachable(function)


def _inline_all(unit: Unit, always: Collection[Function], largest: int) -> None:
    functions = callees_first(unit.entry)
    calls = Counter(i.callee for f in functions for i in f.instructions() if i.op == "call")
    sizes: dict[Function, int] = {}
    for function in functions:
        if inline_into(function, sizes, largest):
            infer_address_spaces(function)
            promote(function, keep_memory=False)
            simplify(function)
        # Each round may free the pointers to more variables from the structs that held them.
        while unit.is_from_spirv and _frees_variables(unit, function):
            promote(function, keep_memory=False)
            simplify(function)
        instructions = function.instructions()
        size = len(instructions)
        is_convergent = any(instruction.op in CONVERGENT for instruction in instructions)
        if (
            size <= _ALWAYS_INLINED_SIZE
            or size * (calls[function] - 1) <= _MAX_GROWTH
            or is_convergent
            or function in always
        ):
            sizes[function] = size


def _frees_variables(unit: Unit, function: Function) -> bool:
    return split_structs(unit.module, function) or bool(promotable(function))


def inline_into(function: Function, sizes: dict[Function, int], largest: int) -> bool:
    """Inlines the calls of the functions in `sizes`. Returns whether it inlined any."""
    room = largest - len(function.instructions())
    blocks: list[Block] = []
    allocas: list[Instruction] = []
    results: dict[Value, Value] = {}
    for block in function.blocks:
        instructions, block.instructions = block.instructions, []
        blocks.append(block)
        for call in instructions:
            if call.op != "call" or sizes.get(call.callee, room + 1) > room:
                blocks[-1].instructions.append(call)
                continue
            room -= sizes[call.callee]
            body, rest = _expand(call, allocas), Block()
            blocks[-1].instructions.append(
                Instruction("br", location=call.location, targets=body[:1])
            )
            results[call] = _join_returns(call, body, rest)
            blocks += [*body, rest]
        if blocks[-1] is not block:
            # This must come last: in a loop of one block, the successor's phis are in `block`.
            rename_predecessor(blocks[-1].successors, block, blocks[-1])
    function.blocks = blocks
    blocks[0].instructions[:0] = allocas
    function.replace(results)
    return bool(results)


def _expand(call: Instruction, allocas: list[Instruction]) -> list[Block]:
    """A copy of the callee's blocks for this call. Its allocas are moved to `allocas`."""
    callee = call.callee
    body = list(
        clone(callee.blocks, dict(zip(callee.parameters, call.operands, strict=True))).values()
    )
    where = call.location
    here = where and Location(
        where.line, where.column, where.scope, where.inlined_at, distinct=True
    )
    moved: dict[Location | None, Location | None] = {None: here}

    def move(location: Location | None) -> Location | None:
        if location and location not in moved:
            outer = move(location.inlined_at)
            moved[location] = Location(
                location.line, location.column, location.scope, outer, location.distinct
            )
        return moved[location]

    is_builtin = "!dbg" not in callee.metadata
    for block in body:
        allocas += [i for i in block.instructions if i.op == "alloca"]
        block.instructions = [i for i in block.instructions if i.op != "alloca"]
        for instruction in block.instructions:
            instruction.location = move(instruction.location) if instruction.location else where
            if is_builtin and call.notes.builtin:
                instruction.from_builtin(call.notes.builtin)
    return body


def _join_returns(call: Instruction, body: list[Block], rest: Block) -> Value:
    """Turns each return in `body` into a jump to `rest`. Returns the call's result."""
    result = Instruction("phi", call.type)
    for block in body:
        if block.last.op == "ret":
            result.operands += block.last.operands
            result.targets.append(block)
            block.instructions[-1] = Instruction("br", location=block.last.location, targets=[rest])
    if call.type is VOID or not result.operands:
        return zero(call.type)
    rest.instructions.append(result)
    return result
