"""Checks that a function is well formed, so that a faulty pass is named and not a later one."""

from collections.abc import Iterator

from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Argument, Block, Function, Instruction, Module, Value
from clscope.compiler.ir.opcodes import BINARY, DEBUG_RECORDS, TERMINATORS, Op
from clscope.compiler.ir.operations import DETAILS
from clscope.compiler.ir.types import PointerType, Type
from clscope.native.prototypes import Prototype


def faults(module: Module, function: Function, allowed: frozenset[Op]) -> Iterator[str]:
    """A message for each defect in the function. `allowed` are the opcodes that may occur."""
    malformed = [fault for block in function.blocks for fault in _block_faults(block)]
    if malformed:
        yield from malformed
        return
    flow = ControlFlow(function)
    positions = {i: n for block in flow.order for n, i in enumerate(block.instructions)}
    parameters: set[Value] = set(function.parameters)
    for instruction, block in flow.block_of.items():
        found = [
            *_definition_faults(instruction, flow, positions, parameters),
            *_type_faults(instruction, function, module.is_flat),
        ]
        if instruction.op not in allowed:
            found.append("should have been lowered by now")
        if not isinstance(instruction.detail, DETAILS.get(instruction.op, type(None))):
            found.append(f"has a detail of type {type(instruction.detail).__name__}")
        if instruction.op == "phi":
            reached = {source for source in instruction.targets if source in flow.rank}
            if reached != set(flow.predecessors[block]):
                found.append("does not list the predecessors of its block")
        line = f" of line {instruction.location.line}" if instruction.location else ""
        yield from (f"`{instruction.op}`{line} {fault}" for fault in found)


def _block_faults(block: Block) -> Iterator[str]:
    ops = [instruction.op for instruction in block.instructions]
    if not ops or ops[-1] not in TERMINATORS or not TERMINATORS.isdisjoint(ops[:-1]):
        yield f"block `{block.name}` does not have exactly one terminator, at its end"
    if ops.count("phi") != len(list(block.phis())):
        yield f"block `{block.name}` has a phi after other instructions"


def _definition_faults(
    user: Instruction, flow: ControlFlow, positions: dict[Instruction, int], parameters: set[Value]
) -> Iterator[str]:
    """Checks the rule of SSA form: each operand's definition dominates its use."""
    for number, operand in enumerate(user.operands):
        if isinstance(operand, Argument) and operand not in parameters:
            yield f"uses `{operand.name}`, which is no parameter of this function"
        if type(operand) is not Instruction or user.op in DEBUG_RECORDS:
            continue
        place = user.targets[number] if user.op == "phi" else flow.block_of[user]
        if place not in flow.rank:
            continue
        home = flow.block_of.get(operand)
        if home is place:
            comes_first = user.op == "phi" or positions[operand] < positions[user]
        else:
            comes_first = home is not None and flow.dominates(home, place)
        if not comes_first:
            yield f"uses a `{operand.op}` that does not dominate it"


def _expected_types(instruction: Instruction, function: Function) -> list[tuple[Value, Type]]:
    """Operands, each with the type that it must have."""
    op, operands = instruction.op, instruction.operands
    if op in BINARY or op == "phi":
        return [(operand, instruction.type) for operand in operands]
    match op:
        case "icmp" | "fcmp":
            return [(operands[1], operands[0].type)]
        case "select":
            return [(operand, instruction.type) for operand in operands[1:]]
        case "getelementptr" if isinstance(instruction.type, types.VectorType):
            return []  # Its base may be one pointer for all lanes.
        case "getelementptr" | "subscript" | "freeze" | "reload":
            return [(operands[0], instruction.type)]
        case "br":
            return [(operand, types.I1) for operand in operands]
        case "ret":
            return [(operand, function.result) for operand in operands]
        case "call":
            parameters = instruction.callee.parameters
            return [(value, p.type) for value, p in zip(operands, parameters, strict=False)]
    return []


def _type_faults(instruction: Instruction, function: Function, is_flat: bool) -> Iterator[str]:
    op, operands = instruction.op, instruction.operands
    for operand, wanted in _expected_types(instruction, function):
        if not _fits(operand.type, wanted, is_flat):
            yield f"has an operand of type {operand.type}, where {wanted} is needed"
    if op == "call":
        callee = instruction.callee
        if len(operands) != len(callee.parameters) and not callee.variadic:
            yield f"does not give `{callee.name}` {len(callee.parameters)} arguments"
    if op == "runtime":  # It takes pointers into any address space.
        prototype = instruction.detail_as(Prototype)
        wanted_types = [types.of_c_type(parameter.type).flat for parameter in prototype.parameters]
        if [operand.type.flat for operand in operands] != wanted_types:
            yield f"does not match the prototype of `{prototype.name}`"
    if op == "addrspacecast" and not is_flat and _fits(operands[0].type, instruction.type, False):
        yield "stays in one address space"


def _fits(given: Type, wanted: Type, is_flat: bool) -> bool:
    if isinstance(given, PointerType) and isinstance(wanted, PointerType) and not is_flat:
        return given.space == wanted.space
    return given.flat == wanted.flat
