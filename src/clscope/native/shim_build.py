"""Builds the shim: the OpenCL library that the user's program loads."""

from pathlib import Path

from clscope.native import protocol
from clscope.native.api import ApiParameter, EntryPoint, dispatch_slots, entry_points
from clscope.toolchain.c import shared_library

SOURCE_FOLDER = Path(__file__).with_name("shim")
FLAGS = ("-D_GNU_SOURCE", "-fvisibility=hidden")

# Its threads outlive a dlclose by the loader, so its code must too. Its table must hold its own
# functions, not the loader's of the same names.
_LINK_FLAGS = ("-z", "nodelete", "-Bsymbolic")
# A loader jumps through the slot of a newer function without asking for the platform's version,
# so the table has room for far more functions than OpenCL has.
_TABLE_SLOTS = 1024
_NOTICE = "clscopeNotice"
"""The shim makes this call by itself, so it needs no function."""
_ALSO_BY_NAME = "clGetKernelSubGroupInfoKHR"
_FIELD_TYPES = {"Q": "uint64_t", "I": "uint32_t", "i": "int32_t", "H": "uint16_t"}
_NUMBER_TYPES = {"u32": "uint32_t", "i32": "int32_t", "u64": "uint64_t"}
_ELEMENT_SIZES = {"u8": 1, "u32": 4, "u64": 8}


def shim_library() -> Path:
    sources = sorted(SOURCE_FOLDER.glob("*.c"))
    return shared_library("clscope-shim", sources, generated_files(), FLAGS, link_flags=_LINK_FLAGS)


def generated_files() -> dict[str, str]:
    return {"protocol.h": protocol_header(), "entries.c": _entries_source()}


def protocol_header() -> str:
    lines = ["#pragma once", "#include <stdint.h>"]
    lines.append(f'#define SOCKET_VARIABLE "{protocol.SOCKET_VARIABLE}"')
    names = [entry.name for entry in entry_points()]
    lines.append(f"#define NOTICE_ENTRY {names.index(_NOTICE)}")
    for name, value in vars(protocol).items():
        if isinstance(value, int):
            lines.append(f"#define {name} {value}")
    for name, fields in protocol.STRUCTS.items():
        members = " ".join(f"{_FIELD_TYPES[code]} {field};" for field, code in fields.items())
        lines.append(f"typedef struct {{ {members} }} {name};")
    return "\n".join(lines) + "\n"


def _entries_source() -> str:
    stubs = [
        _stub(number, entry) for number, entry in enumerate(entry_points()) if entry.name != _NOTICE
    ]
    names = dispatch_slots()
    names += [""] * (_TABLE_SLOTS - len(names))
    slots = ",\n  ".join(name or "clUnknownFunction" for name in names)
    by_name = [each.name for each in entry_points() if each.name not in names]
    named = [name for name in by_name if name.endswith(("KHR", "INTEL"))] + [_ALSO_BY_NAME]
    listed = "".join(f'  {{"{name}", {name}}},\n' for name in named)
    tables = (
        f"void *const dispatch[] = {{\n  {slots}}};",
        f"const NamedFunction extension_functions[] = {{\n{listed}  {{0}}}};\n",
    )
    return "\n".join(['#include "shim.h"', *stubs, *tables])


def _c_type(parameter: ApiParameter) -> str:
    return "void *" if parameter.bound else _NUMBER_TYPES.get(parameter.type, "void *")


def _description(number: int, entry: EntryPoint) -> str:
    """The initializer of the entry point's `Entry`: see shim.h."""
    names = [parameter.name for parameter in entry.parameters]
    arrays = [
        f"{{{index}, {names.index(p.counted_by) if p.counted_by else -1},"
        f" {_ELEMENT_SIZES[p.type]}, {p.bound}}}"
        for index, p in enumerate(entry.parameters)
        if p.bound
    ]
    fields = {
        "number": number,
        "argument_count": len(names),
        "handles": sum(p.is_handle << index for index, p in enumerate(entry.parameters)),
        "array_count": len(arrays),
        "arrays": "{" + ", ".join(arrays) + "}",
        "enqueues": int(entry.trailer == "WAIT"),
        "launches": int(entry.trailer == "WAIT" and names[1:2] == ["kernel"]),
        "creates": int(entry.result == "handle"),
        "takes_event": int(any(p.type == "event" for p in entry.parameters[:1])),
        "shortcut": f"SHORTCUT_{entry.shortcut.upper() or 'NONE'}",
    }
    return ", ".join(f".{field} = {value}" for field, value in fields.items())


def _stub(number: int, entry: EntryPoint) -> str:
    """The exported C function, which passes its arguments to `forward` as 64-bit words."""
    parameters = [f"{_c_type(parameter)} {parameter.name}" for parameter in entry.parameters]
    arguments = ", ".join(f"(uint64_t){parameter.name}" for parameter in entry.parameters)
    ending = "return result.status;" if entry.result == "status" else "return result.value;"
    if entry.has_errcode:
        parameters.append("int32_t *errcode_ret")
        ending = f"if (errcode_ret) *errcode_ret = result.status;\n  {ending}"
    returned = "int32_t" if entry.result == "status" else "void *"
    return f"""
EXPORTED {returned} {entry.name}({", ".join(parameters) or "void"}) {{
  static const Entry entry = {{{_description(number, entry)}}};
  Result result = forward(&entry, (uint64_t[]){{{arguments or 0}}}, __builtin_return_address(0));
  {ending}
}}"""
