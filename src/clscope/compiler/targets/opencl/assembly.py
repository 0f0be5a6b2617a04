"""Passes the user's inline assembly, such as PTX, on to the vendor's compiler."""

import re

from clscope.charsets import encode_bytewise
from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.frontend.constraints import as_written
from clscope.compiler.ir.model import Instruction
from clscope.compiler.ir.operations import Assembly
from clscope.compiler.ir.types import VOID
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.compiler.targets.opencl.memory import Memory

_SPECIAL = re.compile(r"%|\$\$|\$\{:uid\}|\$\{(\d+):(\w)\}|\$(\d+)")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\?]')


def _string(text: str) -> str:
    """A string literal of C."""
    escaped = _NEEDS_ESCAPE.sub(lambda m: b"\\%03o" % m[0][0], encode_bytewise(text))
    return f'"{escaped.decode()}"'


def _as_in_c(special: re.Match[str]) -> str:
    """LLVM names operands as `$0`, where C has `%0`."""
    if special[1] or special[3]:
        return f"%{special[2] or ''}{special[1] or special[3]}"
    return {"%": "%%", "$$": "$"}.get(special[0], "%=")


def print_assembly(memory: Memory, call: Instruction) -> None:
    body, (text, constraints) = memory.body, call.detail_as(Assembly)
    if any("*" in each for each in constraints):
        raise Unsupported("its inline assembly has an operand in memory")
    clobbers = [_string(each[2:-1]) for each in constraints if each[0] == "~"]
    outputs = [each for each in constraints if each[0] == "="]
    inputs = [each for each in constraints if each[0] not in "=~"]
    results = body.known[call] = [] if call.type is VOID else body.variables(call)
    if len(results) != len(outputs) or any(each.type.lanes > 1 for each in call.operands):
        raise Unsupported("its inline assembly has a vector as an operand")
    given = []
    for value in call.operands:
        if not is_pointer(value) or not (place := memory.place(value)).areas:
            given.append(memory.parts_for(value)[0])
            continue
        real = body.variable("ulong")
        for _, pointer in memory.each(place._replace(alignment=1)):
            body.add(f"{real} = (ulong){pointer};")
        given.append(real)

    def listed(kinds: list[str], values: list[str]) -> str:
        pairs = zip(kinds, values, strict=True)
        return ", ".join(f"{_string(as_written(kind))}({value})" for kind, value in pairs)

    sections = listed(outputs, results), listed(inputs, given), ", ".join(clobbers)
    body.add(f"__asm__ volatile({' : '.join([_string(_SPECIAL.sub(_as_in_c, text)), *sections])});")
