"""Describes each object in the source's terms, and marks where a private one's lifetime starts."""

from collections.abc import Iterator

from clscope.binary.names import readable
from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import users
from clscope.compiler.ir.metadata import Node
from clscope.compiler.ir.model import Aggregate, Function, Global, Instruction, Module, Value
from clscope.compiler.ir.opcodes import DEBUG_RECORDS
from clscope.compiler.tables import Variable, VariableKind
from clscope.compiler.unit import INDIRECT, NULL, WILD, Unit
from clscope.errors import ClscopeError
from clscope.native.layout import Limit


def declare_privates(unit: Unit) -> None:
    """Gives each alloca a variable, and a `declare` before all its uses."""
    for function in unit.functions:
        _declare_privates(unit.module, function, keep_records=unit.debug)


def _declare_privates(module: Module, function: Function, keep_records: bool) -> None:
    flow = ControlFlow(function)
    declared: dict[Value, Instruction] = {
        i.operands[0]: i for i in function.instructions() if i.op == "declare"
    }
    for block in function.blocks:
        kept = []
        for record in block.instructions:
            alloca = record.operands[0] if record.op == "#dbg_declare" else None
            if (
                isinstance(alloca, Instruction)
                and alloca.op == "alloca"
                and "DW_OP_deref" not in record.record_arguments[1]
            ):
                node = module.metadata[record.record_arguments[0]]
                alloca.for_variable(
                    _describe("private", node, types.PRIVATE, alloca.element_type.size)
                )
                if "arg" not in node.fields and alloca not in declared:
                    declared[alloca] = Instruction(
                        "declare", operands=[alloca], location=record.location
                    )
                    flow.block_of[declared[alloca]] = block
                    kept.append(declared[alloca])
            if keep_records or record.op not in DEBUG_RECORDS:
                kept.append(record)
        block.instructions = kept

    uses = users(function)
    before: dict[Instruction, list[Instruction]] = {}
    allocas = [i for i in function.instructions() if i.op == "alloca"]
    for alloca in allocas:
        used = [user for user in uses.get(alloca, ()) if user.op not in DEBUG_RECORDS]
        if not alloca.notes.variable:
            alloca.for_variable(_temporary(module, function, alloca, used))
        first = declared.get(alloca) or next(iter(used), alloca)
        blocks = [flow.block_of.setdefault(user, function.blocks[0]) for user in used]
        if (
            not all(flow.dominates(flow.block_of[first], block) for block in blocks)
            or first.op == "phi"
        ):
            first = next(i for i in function.blocks[0].instructions if i.op != "alloca")
        elif alloca in declared or not used:
            continue
        before.setdefault(first, []).append(Instruction("declare", operands=[alloca]))
    for block in function.blocks:
        rest = [i for i in block.instructions if i.op != "alloca"]
        block.instructions = []
        for instruction in rest:
            block.instructions += [*before.get(instruction, ()), instruction]
    function.blocks[0].instructions[:0] = allocas


def _describe(kind: VariableKind, node: Node, space: int, size: int) -> Variable:
    element, extents = debuginfo.array_shape(node.node("type"))
    scope = node.node("scope")
    owner = debuginfo.function_of(scope).string("name") if scope else ""
    place = (owner, debuginfo.file_of(node), node.number("line"), 0)
    name, type_name = node.string("name"), debuginfo.name_of(element)
    element_size = debuginfo.size_of(element) or 1
    return Variable(
        kind, name or "a string", space, size, type_name, element_size, extents, place, bool(name)
    )


def _temporary(
    module: Module, function: Function, alloca: Instruction, used: list[Instruction]
) -> Variable:
    """Describes an alloca that is no variable of the source's, such as a returned struct."""
    name, place = "a temporary value", None
    returning = function if alloca.name == "retval" else None
    for user in used:
        if (
            user.op == "call"
            and user.operands[0] is alloca
            and user.callee.parameters[0].attributes  # `normalize` has left only `sret`.
        ):
            returning = user.callee
    if returning and "!dbg" in returning.metadata:
        node = module.metadata[returning.metadata["!dbg"]]
        name = f"the value that `{node.string('name')}` returns"
        place = debuginfo.declared_at(node)
    return Variable(
        "private", name, types.PRIVATE, alloca.element_type.size, place=place, named=False
    )


def _undescribed(kind: VariableKind, variable: Global, space: int) -> Variable:
    """For one with no debug info. clang's symbol for a kernel's variable is `kernel.variable`."""
    name, size = variable.name.rpartition(".")[2], variable.content.size
    if kind != "constant" and name.isidentifier() and not variable.constant:
        return Variable(kind, readable(name).rpartition("::")[2], space, size)
    noun = "a constant" if kind == "constant" or variable.constant else "a variable"
    return Variable(kind, noun, space, size, named=False)


def globals_in(value: Value | None) -> Iterator[Global]:
    """The variables that a constant refers to."""
    if isinstance(value, Global):
        yield value
    elif isinstance(value, Aggregate | Instruction):
        parts = value.elements if isinstance(value, Aggregate) else value.operands
        for part in parts:
            yield from globals_in(part)


def globals_of(functions: list[Function]) -> list[Global]:
    """The variables that the functions use, and those that these point at."""
    operands = (v for f in functions for i in f.instructions() for v in i.operands)
    found = list({value: None for value in operands if isinstance(value, Global)})
    seen = set(found)
    for variable in found:
        for other in globals_in(variable.initializer):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def shared_globals(module: Module) -> list[Global]:
    """What all kernels of a program must see at one address: its variables in global memory, and
    the constants that those point at or that point at those."""
    shared = {
        g: None for g in module.globals.values() if g.space == types.GLOBAL and not g.constant
    }
    links = [(g, other) for g in module.globals.values() for other in globals_in(g.initializer)]
    while more := [g for pair in links for g in pair if g not in shared and shared.keys() & pair]:
        shared.update(dict.fromkeys(more))
    return list(shared)


def list_objects(unit: Unit) -> None:
    """Describes and numbers all the objects but the private ones."""
    module, signature, entry, functions = unit.module, unit.signature, unit.entry, unit.functions
    objects = {
        NULL: Variable("null", "a null pointer", types.PRIVATE, named=False),
        WILD: Variable("wild", "no buffer or variable", types.GLOBAL, named=False),
    }
    for argument, parameter in zip(entry.parameters, signature.parameters, strict=True):
        space = types.SPACE_NAMES.index(parameter.space)
        variable = Variable("parameter", parameter.name, space, 0, parameter.element_type)
        variable.element_size = parameter.element_size or 1
        variable.size = parameter.size if argument.by_value else 0
        objects[argument] = variable
    shared = set(shared_globals(module))
    for each in globals_of(functions):
        kind: VariableKind = "program" if each in shared else "constant"
        if each.space == types.LOCAL:
            kind = "local"
        space = types.CONSTANT if each.constant or not each.space else each.space
        node = (
            module.metadata[each.metadata["!dbg"]].node("var") if "!dbg" in each.metadata else None
        )
        objects[each] = (
            _describe(kind, node, space, each.content.size)
            if node
            else _undescribed(kind, each, space)
        )
        objects[each].symbol, objects[each].alignment = each.name, each.align or 1
        if kind == "local" and each.align > Limit.ALIGNMENT:
            raise ClscopeError(
                f"`{objects[each].name}` asks for an alignment of {each.align} bytes; "
                f"the limit in local memory is {Limit.ALIGNMENT}"
            )
    objects[INDIRECT] = Variable("indirect", "an SVM allocation", types.GLOBAL, named=False)
    for position, variable in enumerate(objects.values()):
        variable.id = position
    unit.objects = objects
