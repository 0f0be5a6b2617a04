"""Writes C declarations from Python's descriptions, so that each is written only once."""

import ctypes
import re
from collections.abc import Iterable
from enum import IntEnum

_SCALARS: dict[object, str] = {
    ctypes.c_void_p: "void *",
    ctypes.c_uint64: "u64 ",
    ctypes.c_int64: "i64 ",
    ctypes.c_uint32: "u32 ",
}

PREAMBLE = """\
#include <stdbool.h>
#include <stdint.h>
typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;
#define CS_API __attribute__((visibility("default")))
"""


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def c_name(record: type) -> str:
    return f"cs_{_snake_case(record.__name__)}"


def constants(enum: type[IntEnum]) -> str:
    """A macro for each member: `Kind.RACE` becomes `CS_KIND_RACE`."""
    prefix = f"CS_{_snake_case(enum.__name__).upper()}"
    members = enum.__members__.items()
    return "".join(f"#define {prefix}_{name} {member.value}u\n" for name, member in members)


def _member(name: str, kind: type) -> str:
    if issubclass(kind, ctypes.Array):
        return f"{_SCALARS[kind._type_]}{name}[{kind._length_}];"
    if issubclass(kind, ctypes.Union):
        return f"union {{ {' '.join(_member(*field[:2]) for field in kind._fields_)} }} {name};"
    if issubclass(kind, ctypes.Structure):
        return f"{c_name(kind)} {name};"
    return f"{_SCALARS[kind]}{name};"


def struct(record: type[ctypes.Structure]) -> str:
    """A struct that extends another in Python has that one as its first member, `base`."""
    members = [_member(*field[:2]) for field in record._fields_]
    if (base := record.__bases__[0]) is not ctypes.Structure:
        members.insert(0, _member("base", base))
    body = "".join(f"    {member}\n" for member in members)
    return f"typedef struct {{\n{body}}} {c_name(record)};\n"


def header(parts: Iterable[str]) -> str:
    return "#pragma once\n" + "".join(parts)
