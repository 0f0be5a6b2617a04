"""Finds what each function refers to and allocates, by regular expressions over its text.

Every build needs this for all that its kernels can reach. Parsing the bodies would take most of a
build's time, and the back end parses them again for just the kernels that are launched.
"""

import re
from typing import NamedTuple

from clscope.compiler.ir.model import Function, Global, Module
from clscope.compiler.ir.tokens import Tokens
from clscope.compiler.ir.values import ValueReader, name_of

_SYMBOL = re.compile(r'@(?:"[^"]*"|[-\w.$]+)')
_ALLOCA = re.compile(r" = alloca (.*)")
_STRUCT = re.compile(r"\n(%.*) = type (.*)")


class Outline(NamedTuple):
    callees: list[Function]
    """The functions that it calls, but only those that have a body."""
    symbols: list[Function | Global]
    variable_bytes: int


def outlines(ir: str, module: Module) -> dict[Function, Outline]:
    """For each function that `ir`, the text of `module`, defines."""
    preamble, *definitions = ir.split("\ndefine ")
    reader = ValueReader(module, dict(_STRUCT.findall(preamble)))
    for name in reader.struct_lines:  # A type past a limit should fail the build, not a launch.
        reader.named_struct(name)
    known: dict[str, Function | Global] = {**module.functions, **module.globals}
    found = {}
    for text in definitions:
        body = text[: text.index("\n}\n")]
        name, *names = map(name_of, _SYMBOL.findall(body))
        symbols = [known[each] for each in dict.fromkeys(names) if each in known]
        found[module.functions[name]] = Outline(
            [each for each in symbols if isinstance(each, Function) and each.defined],
            symbols,
            sum(reader.type(Tokens(rest)).size for rest in _ALLOCA.findall(body)),
        )
    return found
