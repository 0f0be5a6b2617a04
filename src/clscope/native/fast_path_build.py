"""Builds the device's fast path, which serves repeated calls without Python."""

from pathlib import Path

from clscope.native import c_header, constants, fast_path_layout, runtime_build, shim_build
from clscope.native.api import entry_points
from clscope.toolchain.c import shared_library

_SOURCE_FOLDER = Path(__file__).with_name("fast_path")
_FLAGS = (*shim_build.FLAGS, "-fno-strict-aliasing")


def fast_path_library() -> Path:
    """It leaves the runtime's symbols undefined, so load the runtime first."""
    generated = {
        "abi.h": runtime_build.abi_header(),
        "protocol.h": shim_build.protocol_header(),
        "records.h": _records_header(),
        "entries.h": _entries_header(),
    }
    return shared_library(
        "clscope-fast-path",
        sorted(_SOURCE_FOLDER.glob("*.c")),
        generated,
        _FLAGS,
        link_flags=("-z", "undefs"),
        header_folders=[shim_build.SOURCE_FOLDER],
    )


def _records_header() -> str:
    return c_header.header(
        [
            '#include "abi.h"\n',
            *map(c_header.constants, fast_path_layout.ENUMS),
            *map(c_header.struct, fast_path_layout.STRUCTS),
            *(function.declaration() for function in fast_path_layout.FUNCTIONS),
        ]
    )


def _entries_header() -> str:
    """For each entry point with a shortcut: its number, and a struct of its arguments' words."""
    parts = ['#include "protocol.h"\n']
    numbers: dict[str, list[str]] = {"retain": [], "release": []}
    for number, entry in enumerate(entry_points()):
        if entry.shortcut in numbers:
            numbers[entry.shortcut].append(f"case {number}")
        elif entry.shortcut not in ("", "query"):
            words = "".join(f" uint64_t {parameter.name};" for parameter in entry.parameters)
            parts.append(f"#define ENTRY_{entry.name} {number}\n")
            parts.append(f"typedef struct {{ CallHeader header;{words} }} {entry.name}_call;\n")
    for shortcut, cases in numbers.items():
        parts.append(f"#define CASE_ANY_{shortcut.upper()} {': '.join(cases)}\n")
    for name, value in vars(constants).items():
        if name.startswith("COMMAND_"):
            parts.append(f"#define CL_{name} {value}\n")
    return c_header.header(parts)
