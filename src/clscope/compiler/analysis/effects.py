"""Finds what a kernel may do with each of its arguments: see `compiler.effects`."""

from collections import defaultdict
from collections.abc import Iterator

from clscope import datalayout
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.effects import ArgumentEffects, Effects
from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.metadata import Node
from clscope.compiler.ir.model import Function, Instruction, Value
from clscope.compiler.ir.operations import READ, calls_defined, memory_accesses, only_writes
from clscope.compiler.unit import INDIRECT, Unit
from clscope.datalayout import DataLayout

_ARITHMETIC = frozenset(
    {"add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "sitofp", "uitofp", "sext", "zext"}
    | {"fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp", "fptosi", "fptoui", "fpext", "fptrunc"}
)
_ON_BITS = frozenset({"bitcast", "and", "or", "xor", "shl", "lshr", "ashr"})
_ENCODINGS: dict[str, datalayout.NumberKind] = {
    "DW_ATE_float": "real",
    **dict.fromkeys(("DW_ATE_signed", "DW_ATE_unsigned"), "integer"),
    **dict.fromkeys(("DW_ATE_signed_char", "DW_ATE_unsigned_char"), "integer"),
}


def find_effects(unit: Unit, pointers: Pointers) -> Effects:
    everything = [each for function in unit.functions for each in function.instructions()]
    found: dict[Value, ArgumentEffects] = defaultdict(ArgumentEffects)
    parameters = [root for root, variable in unit.objects.items() if variable.kind == "parameter"]
    for root, declared, parameter in zip(
        parameters, _declared_types(unit), unit.signature.parameters, strict=False
    ):
        if parameter.kind == "buffer" and (pointer := debuginfo.unqualified(declared, True)):
            found[root].layout = _layout_of(pointer.node("baseType"))
        elif parameter.kind == "value":
            found[root].layout = _layout_of(declared)
    for instruction in everything:
        for access in memory_accesses(instruction):
            for root in pointers.targets(access.pointer):
                found[root].reads |= not only_writes(instruction, access)
                found[root].writes |= access.action != READ
        _note_treatment(instruction, pointers, found)
    for root in pointers.exposed:
        found[root].reads = found[root].writes = found[root].reinterprets = True
    deciding = _deciding_objects(unit, pointers, everything)
    for root in deciding:
        found[root].decides = True
    has_state = any(unit.objects[root].kind == "program" for root in deciding & unit.objects.keys())
    return Effects([found[root] for root in parameters], found[INDIRECT], has_state)


def _note_treatment(
    instruction: Instruction, pointers: Pointers, found: dict[Value, ArgumentEffects]
) -> None:
    """Notes what is done to a value right after it is loaded, or right before it is stored."""
    operands = instruction.operands
    steps = [
        (operand.operands[0], instruction)
        for operand in operands
        if isinstance(operand, Instruction) and operand.op == "load"
    ]
    if instruction.op == "store" and isinstance(operands[0], Instruction):
        steps.append((operands[1], operands[0]))
    for pointer, step in steps:
        for root in pointers.targets(pointer):
            found[root].computes |= step.op in _ARITHMETIC or step.op == "call"
            found[root].reinterprets |= step.op in _ON_BITS
    if instruction.op in ("load", "store", "atomic"):
        moved = (operands[0] if instruction.op == "store" else instruction).type.scalar
        for root in pointers.targets(memory_accesses(instruction)[0].pointer):
            if (layout := found[root].layout) and not layout.is_struct and layout.members:
                declared = layout.members[0]
                is_integer = isinstance(moved, types.IntegerType)
                is_alike = moved.size == declared.size and is_integer == (declared.kind != "real")
                found[root].reinterprets |= not is_alike or instruction.detail == "cmpxchg"


def _deciding_objects(unit: Unit, pointers: Pointers, everything: list[Instruction]) -> set[Value]:
    """The objects in the backward slice of all addresses and branches."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    """What may be passed to a parameter, or returned by a function."""
    writers: dict[Value, list[Instruction]] = defaultdict(list)
    work: list[Value] = []
    for function in unit.functions:
        for instruction in function.instructions():
            if instruction.op == "ret":
                sources[function] += instruction.operands
    for instruction in everything:
        if instruction.op in ("br", "switch", "async_copy"):
            work += instruction.operands[:1] if instruction.targets else instruction.operands
        elif calls_defined(instruction):
            for parameter, value in zip(
                instruction.callee.parameters, instruction.operands, strict=True
            ):
                sources[parameter].append(value)
        for pointer, size, action in memory_accesses(instruction):
            work += filter(None, (pointer, size))
            for root in pointers.targets(pointer) if action != READ else ():
                writers[root].append(instruction)
    seen: set[Value] = set()
    objects: set[Value] = set()
    while work:
        value = work.pop()
        if value in seen:
            continue
        seen.add(value)
        work += sources.get(value, ())
        if isinstance(value, Instruction):
            work += [value.callee] if calls_defined(value) else value.operands
            for root in set(_objects_read(value, pointers)) - objects:
                objects.add(root)
                work += writers.get(root, ())
    return objects


def _objects_read(instruction: Instruction, pointers: Pointers) -> Iterator[Value]:
    for access in memory_accesses(instruction):
        if not only_writes(instruction, access):
            yield from pointers.targets(access.pointer)


def _declared_types(unit: Unit) -> list[Node | None]:
    entry: Function = unit.entry
    prototype = unit.module.metadata[entry.metadata["!dbg"]].node("type")
    listed = prototype.node("types") if prototype else None
    return listed.nodes()[1:] if listed else []


def _layout_of(declared: Node | None) -> DataLayout | None:
    bare, name = debuginfo.unqualified(declared, typedefs=True), debuginfo.name_of(declared)
    size = debuginfo.size_of(bare)
    if not (bare and size):
        return None
    tag = bare.fields.get("tag")
    if tag == "DW_TAG_array_type" and (element := _layout_of(bare.node("baseType"))):
        count = size // element.size
        if "DIFlagVector" in bare.fields.get("flags", ""):  # One of three lanes has room for four.
            (count,) = debuginfo.extents_of(bare)
        return DataLayout(name, size, element.repeated(count).members)
    if tag == "DW_TAG_structure_type" and (elements := bare.node("elements")):
        fields = [
            (member.string("name"), member.number("offset") // 8, layout)
            for member in elements.nodes()
            if member and (layout := _layout_of(member.node("baseType")))
        ]
        return datalayout.structure(name, size, fields)
    return datalayout.number(name, _ENCODINGS.get(bare.fields.get("encoding", ""), "opaque"), size)
