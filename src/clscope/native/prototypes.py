"""A C function's prototype as data. C's header, LLVM's declaration and ctypes all come from it."""

import ctypes
import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

_DECLARATION = re.compile(r"(?P<type>.*[ *])(?P<name>\w+)")
_CTYPES: dict[str, type | None] = {
    "void": None,
    "bool": ctypes.c_bool,
    "u32": ctypes.c_uint32,
    "i32": ctypes.c_int32,
    "u64": ctypes.c_uint64,
    "double": ctypes.c_double,
}


class Effects(Enum):
    """What a function that kernels call may do, as LLVM attributes.

    These are promises: LLVM moves and drops the kernel's own accesses on the strength of them.
    """

    REPORTS = "cold nounwind willreturn memory(inaccessiblemem:readwrite)"
    """Seldom called, and touches none of the kernel's memory."""
    WARNS = "nounwind cold willreturn memory(inaccessiblemem:readwrite)"
    """The same, but what it reports has no bearing on races, so a trial calls it too."""
    RECORDS = "nounwind willreturn memory(inaccessiblemem:readwrite)"
    """Touches none of the kernel's memory."""
    READS = "nounwind willreturn memory(read,inaccessiblemem:readwrite)"
    """May read the kernel's memory."""
    WRITES = "nounwind willreturn"
    """May write it too."""
    WRITES_ARGUMENT = "nounwind willreturn memory(argmem:readwrite)"
    """May read and write only what its arguments point at."""
    QUERIES = "nounwind willreturn memory(read)"
    """Changes nothing at all."""
    SWITCHES = "nounwind"
    """Other work-items may run before it returns."""
    ENDS = "cold noreturn nounwind"
    """Ends the launch, and does not return."""


class CParameter(NamedTuple):
    type: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "CParameter":
        match = _DECLARATION.fullmatch(text.strip())
        assert match, text
        return cls(match["type"].strip(), match["name"])


class Prototype(NamedTuple):
    name: str
    result: str
    parameters: tuple[CParameter, ...]
    effects: Effects | None = None
    """Given if kernels call it."""
    is_per_item: bool = False
    """Whether the target puts the running work-item in front of `parameters`."""

    def declaration(self) -> str:
        parameters = [f"{type} {name}" for type, name in self.parameters]
        if self.is_per_item:
            parameters[:0] = "cs_worker *w", "u32 item"
        result = f"_Noreturn {self.result}" if self.effects is Effects.ENDS else self.result
        return f"CS_API {result} {self.name}({', '.join(parameters) or 'void'});\n"


def prototype(text: str, effects: Effects | None = None, *, per_item: bool = False) -> Prototype:
    """Reads a prototype such as "u32 cs_run(const cs_job *job)"."""
    head, _, rest = text.removesuffix(")").partition("(")
    result, name = CParameter.parse(head)
    parameters = tuple(map(CParameter.parse, rest.split(","))) if rest else ()
    return Prototype(name, result, parameters, effects, per_item)


def per_item(text: str, effects: Effects) -> Prototype:
    """A prototype whose C function also takes the worker and the calling work-item, first."""
    return prototype(text, effects, per_item=True)


def bind(library: ctypes.CDLL, prototypes: Iterable[Prototype]) -> None:
    """Tells ctypes the types of the functions. Every pointer is a `c_void_p`."""
    for each in prototypes:
        function = getattr(library, each.name)
        types = (each.result, *(parameter.type for parameter in each.parameters))
        function.restype, *arguments = (
            ctypes.c_void_p if type.endswith("*") else _CTYPES[type] for type in types
        )
        function.argtypes = arguments
