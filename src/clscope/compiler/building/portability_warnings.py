"""Picks from a build log the warnings that predict a failure on another device."""

import os
import re
from collections.abc import Iterator

from clscope.compiler.program import Program
from clscope.results.findings import Finding, Frame

_WARNING = re.compile(
    r"^(?P<file>.+?):(?P<line>\d+):(?P<column>\d+): warning: (?P<text>.*) \[-W(?P<name>[\w-]+)\]$",
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_REFUSED = "newer compilers refuse this"
_UNDEFINED = "the result differs between compilers"
_PREDICTIONS = {
    "int-conversion": (_REFUSED, "take the value that it points to, or write a cast"),
    "incompatible-pointer-types": (_REFUSED, "make the two types agree, or write a cast"),
    "implicit-int": (_REFUSED, "write the type"),
    "return-mismatch": (_REFUSED, "make the `return` agree with the function's type"),
    "return-type": (
        "some compilers drop the code that leads here",
        "return a value on every path, or declare the function void",
    ),
    "return-stack-address": (
        "the variable is gone once the function returns",
        "return the value, or let the caller pass the memory",
    ),
    "unsequenced": (_UNDEFINED, "split the expression into statements"),
    "literal-conversion": (_UNDEFINED, "use a constant that the type can hold, such as INT_MAX"),
}
"""By clang's name for the warning: what happens elsewhere, and the cure."""


def portability_warnings(program: Program) -> Iterator[Finding]:
    for match in _WARNING.finditer(_COLOUR.sub("", program.log)):
        name, text = match["name"], match["text"]
        only_rounds = name == "literal-conversion" and "out of range" not in text
        if name in _PREDICTIONS and not only_rounds:
            label, help = _PREDICTIONS[name]
            yield Finding(
                "compiler-warning",
                kernel="",
                message=text,
                count=1,
                stack=(_frame(program, match["file"], int(match["line"]), int(match["column"])),),
                label=label,
                severity="warning",
                help=help,
                details={"cause": name},
            )


def _frame(program: Program, file: str, line: int, column: int) -> Frame:
    """The log names a header as clang found it, and the program by its whole path."""
    if file not in program.sources:
        ending = os.sep + os.path.normpath(file).lstrip("./")
        file = next((name for name in program.sources if name.endswith(ending)), file)
    lines = program.sources.get(file, "").split("\n")
    is_known = file in program.sources and 0 < line <= len(lines)
    return Frame("", file, line, column, lines[line - 1] if is_known else None)
