"""Recovers the names and types of a kernel's parameters, which SPIR-V does not have as such."""

import re
from collections.abc import Iterator

from clscope.compiler.builtins.types import BITS
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.metadata import MetadataTable, Node
from clscope.compiler.ir.model import Argument, Function, Instruction, Value

_NUMBER_TYPE = re.compile(r"([a-z]+)(\d*)\*")
_CAPTURED = "_arg_"
"""DPC++ puts it before the name of each variable that a kernel's lambda captures."""


def describe_parameters(kernel: Function, table: MetadataTable) -> tuple[str, str]:
    """Makes the kernel's subprogram list just its parameters, since an optimiser may have dropped
    some. Returns a node with their names, and one with the names of their types."""
    variables = dict(_variables(kernel, table))
    type_names = table[kernel.metadata["!kernel_arg_type"]].strings()
    names: list[str] = []
    types = ["null"]
    for position, parameter in enumerate(kernel.parameters):
        variable = variables.get(parameter)
        name = variable.string("name").removeprefix(_CAPTURED) if variable else parameter.name
        name = re.sub(r"\W", "_", name, flags=re.ASCII) or f"arg{position}"
        # The parts of an accessor all have its name.
        names.append(f"{name}_{position}" if name in names else name)
        known = variable and variable.fields.get("type")
        if variable and type_names[position].endswith("*"):  # SPIR-V may have any as `char*`.
            declared = debuginfo.name_of(variable.node("type"))
            type_names[position] = declared if declared.endswith("*") else type_names[position]
        types.append(known or _pointer_type(type_names[position], table))
    prototype = table.add(f"!DISubroutineType(types: {table.add(_tuple(types))})")
    table[kernel.metadata["!dbg"]].update(type=prototype)
    return _strings(names, table), _strings(type_names, table)


def _strings(texts: list[str], table: MetadataTable) -> str:
    plain = (re.sub(r'[^ -~]|["\\]', "_", text) for text in texts)
    return table.add(_tuple([f'!"{text}"' for text in plain]))


def _tuple(items: list[str]) -> str:
    return f"!{{{', '.join(items)}}}"


def _variables(kernel: Function, table: MetadataTable) -> Iterator[tuple[Value, Node]]:
    """A record names a parameter itself, or else the variable to which it is first stored. The
    first such record comes last here."""
    entry = kernel.blocks[0].instructions

    def uncast(value: Value) -> Value:
        while isinstance(value, Instruction) and value.op in ("addrspacecast", "bitcast"):
            value = value.operands[0]
        return value

    stores = (each.operands for each in entry if each.op == "store")
    holders = {uncast(to): value for value, to in stores if isinstance(value, Argument)}
    for record in reversed(entry):
        if record.op in ("#dbg_declare", "#dbg_value") and record.operands:
            variable, value = table[record.record_arguments[0]], uncast(record.operands[0])
            if variable.number("arg"):
                yield holders.get(value, value), variable


def _pointer_type(type_name: str, table: MetadataTable) -> str:
    """A node that tells the size of the elements, if they are numbers or vectors."""
    match = _NUMBER_TYPE.fullmatch(type_name)
    if not (match and match[1] in BITS):
        return "null"
    lanes = int(match[2] or 1)
    size = BITS[match[1]] * (4 if lanes == 3 else lanes)
    encoding = "float" if match[1] in ("half", "float", "double") else "signed"
    element = table.add(
        f'!DIBasicType(name: "{type_name[:-1]}", size: {size}, encoding: DW_ATE_{encoding})'
    )
    return table.add(f"!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {element}, size: 64)")
