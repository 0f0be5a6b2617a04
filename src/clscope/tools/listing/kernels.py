"""What can be said of a kernel whatever the target."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from clscope.compiler.backend import KernelBuild
from clscope.compiler.program import Program
from clscope.compiler.variant import Variant
from clscope.errors import ClscopeError
from clscope.spelling import closest
from clscope.tools.listing.model import ListedKernel


def describe(program: Program, name: str) -> ListedKernel:
    signature = program.kernels[name]
    functions = KernelBuild(program, name, Variant()).run(through="inline").unit.functions
    barriers = sum(
        each.op == "barrier" for function in functions for each in function.instructions()
    )
    return ListedKernel(name, signature, signature.local_bytes, signature.private_bytes, barriers)


def pick(names: Collection[str], patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            close = closest(pattern, names)
            hint = f"did you mean {close}?" if close else f"it has: {', '.join(names) or 'none'}"
            raise ClscopeError(f"the file has no kernel called {pattern}", hint)
    return [name for name in names if not patterns or any(fnmatchcase(name, p) for p in patterns)]
