"""From finished IR to a shared library."""

from collections.abc import Sequence
from pathlib import Path

from clscope.compiler.ir.metadata import MetadataTable
from clscope.compiler.ir.parser import parse
from clscope.compiler.ir.printer import render
from clscope.compiler.passes.variables import shared_globals
from clscope.compiler.program import Program
from clscope.compiler.targets.cpu import finishing
from clscope.system.machine import TARGET_TRIPLE
from clscope.toolchain import tools

_NO_ACCESS_GROUPING = ("-mllvm", "-enable-interleaved-mem-accesses=false")
"""The vectoriser joins strided accesses by moving loads up and stores down, past any that it knows
no dependence for. In a loop that is marked parallel it has looked for none, so it would move a
work-item's load ahead of that work-item's own store."""
_NO_COPY_IDIOM = ("-mllvm", "-disable-loop-idiom-memcpy")
"""LLVM makes a `memmove` of a loop that shifts a private array before it would unroll that loop.
The array then stays in memory, where each wide load waits for the narrow stores before it."""
_NO_BRANCHES_FOR_SELECTS = ("-mllvm", "-x86-cmov-converter=false")
"""LLVM would turn a `min` or `max` of loaded values into a branch that cannot be predicted."""
_MANY_CALLS = 300
_NO_HOISTING = ("-mllvm", "-disable-machine-licm")
"""For code with so many calls of the runtime. The code generator would hoist all their constant
arguments out of the loop over work-items, and then take quadratic time to put them back."""


def variables_ir(program: Program) -> tuple[str, list[str]]:
    """A module with the program-scope variables, and the symbols whose addresses it exports."""
    module = parse(program.ir())
    shared = shared_globals(module)
    symbols = [variable.name for variable in shared]
    module.functions, module.metadata = {}, MetadataTable()
    finishing.export(module, shared, [*shared], keep_debug_info=False)
    return render(module), symbols


def clang_arguments(optimise: bool, target: Sequence[str] = ()) -> list[str]:
    """To compile IR from standard input; for this machine, unless `target` says otherwise."""
    machine = target or ("-target", TARGET_TRIPLE, "-march=native")
    level = "-O2" if optimise else "-O0"
    checks = ("-fverify-intermediate-code", "-Wno-override-module", "-Wno-pass-failed")
    return [
        *machine,
        level,
        *_NO_ACCESS_GROUPING,
        *_NO_COPY_IDIOM,
        *_NO_BRANCHES_FOR_SELECTS,
        "-fPIC",
        *checks,
        "-x",
        "ir",
        "-",
    ]


def build_library(ir: str, library: Path, optimise: bool) -> None:
    """Calls of the runtime are left undefined, to be bound when the library is loaded."""
    compiled = library.with_suffix(".o")
    economy = _NO_HOISTING if ir.count("@cs_") > _MANY_CALLS else ()
    arguments = [*clang_arguments(optimise), *economy, "-c", "-o", compiled]
    tools.checked_clang(arguments, stdin=ir.encode())
    tools.link_shared([compiled], library, ["-z", "undefs", "-Bsymbolic"])
    compiled.unlink()
