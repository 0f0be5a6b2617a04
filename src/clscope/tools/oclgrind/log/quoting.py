"""Reads from a program's IR what Oclgrind's output shows: instructions, and initial data."""

import re
import struct
from collections import defaultdict
from functools import cached_property

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Global, Integer, Value
from clscope.compiler.ir.parser import parse
from clscope.compiler.ir.strings import unescape
from clscope.compiler.passes.variables import globals_of
from clscope.compiler.program import Program
from clscope.results.findings import Frame

_LOCATION = re.compile(r"^(!\d+) = (?:distinct )?!DILocation\(line: (\d+), column: (\d+)", re.M)
_LINE = re.compile(
    r"^define [^@\n]*@(?P<function>[^(\n]+)"
    r"|^  (?P<text>(?:%\S+ = )?(?:tail )?(?P<operation>\w+).*, !dbg (?P<location>!\d+).*)$",
    re.M,
)
_REAL_FORMATS = {4: "<f", 8: "<d"}


class Quotes:
    """Finds the text of the instruction, in clang's IR, that stands at a place in the source."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def _by_place(self) -> dict[tuple[int, int], list[tuple[str, str, str]]]:
        ir, function = self._program.ir(), ""
        places = {name: (int(line), int(column)) for name, line, column in _LOCATION.findall(ir)}
        found = defaultdict(list)
        for line in _LINE.finditer(ir):
            if line["function"]:
                function = line["function"]
            elif place := places.get(line["location"]):
                found[place].append((function, line["operation"], line["text"]))
        return found

    def at(self, frame: Frame, operations: tuple[str, ...]) -> str:
        """The last instruction at the frame's place with one of these opcodes.

        Earlier `operations` are preferred. If none is there, any instruction will do.
        """
        here = self._by_place.get((frame.line, frame.column), [])
        here = [entry for entry in here if frame.function in entry[0]] or here
        for wanted in operations:
            if texts := [text for _, operation, text in here if operation == wanted]:
                return texts[-1]
        return here[-1][2] if here else ""


def program_data(program: Program) -> dict[str, Global]:
    """The program's variables, constants and strings in global and constant memory, by symbol."""
    module = parse(program.ir())
    shared = [g for g in module.globals.values() if g.space in (types.GLOBAL, types.CONSTANT)]
    if any(g.linkage and g.linkage[0] in ("private", "internal") for g in shared):
        used = set(globals_of([f for f in module.functions.values() if f.defined]))
        shared = [g for g in shared if g in used or not {"private", "internal"} & {*g.linkage}]
    return {g.name: g for g in shared if not g.name.startswith("llvm.")}


def initial_bytes(value: Value, addresses: dict[str, int]) -> bytes:
    """How a constant lies in memory. `addresses` are those of the variables it may point at."""
    type, text = value.type, value.name
    data = b""
    if isinstance(value, Global):
        data = addresses.get(text, 0).to_bytes(8, "little")
    elif isinstance(value, Integer):
        data = (value.value % (1 << type.bits)).to_bytes(type.size, "little")
    elif isinstance(value, Aggregate):
        for position, element in enumerate(value.elements):
            if isinstance(type, types.StructType):
                data = data.ljust(type.offsets[position], b"\0")
            data += initial_bytes(element, addresses)
    elif text.startswith('c"'):
        data = unescape(text)
    elif isinstance(type, types.FloatType) and text.startswith("0xH"):
        data = int(text[3:], 16).to_bytes(2, "little")
    elif isinstance(type, types.FloatType) and text[:1] in "-0123456789":
        is_bits = text.startswith("0x")
        real = struct.unpack(">d", int(text, 16).to_bytes(8))[0] if is_bits else float(text)
        data = struct.pack(_REAL_FORMATS.get(type.size, "<e"), real)
    return data.ljust(type.size, b"\0")
