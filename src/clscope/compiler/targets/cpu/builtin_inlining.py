"""Bounds the code that inlining the pure builtins adds.

A builtin must be inlined for the loop around it to be vectorised, but LLVM's time grows faster than
a loop's size does. In a kernel with hundreds of calls of `pow`, they stay calls.
"""

from collections import Counter
from collections.abc import Collection

from clscope.compiler.ir.model import Function
from clscope.compiler.ir.operations import calls_defined

_MOST_GROWTH = 6000
"""The operations that all copies of large builtins may add, beyond the first copy of each."""
_LARGE = 20
"""In operations. A smaller builtin is always inlined."""
_FREE_OPS = frozenset({"alloca", "load", "store", "ret", "bitcast", "phi", "br"})
"""A builtin is not optimised yet. Its variables, and most of its branches, will disappear."""


def left_as_calls(functions: list[Function], callers: Collection[Function]) -> set[Function]:
    """The builtins to leave out of `callers`. `functions` has both, with callees first."""
    sizes: dict[Function, int] = {}
    for function in functions:
        if function not in callers:
            sizes[function] = sum(
                sizes[each.callee] if calls_defined(each) else each.op not in _FREE_OPS
                for each in function.instructions()
            )
    calls = Counter(i.callee for f in callers for i in f.instructions() if i.op == "call")
    growth = {
        builtin: size * (calls[builtin] - 1)
        for builtin, size in sizes.items()
        if size >= _LARGE and calls[builtin] > 1 and "alwaysinline" in builtin.attributes
    }
    left = set()
    while sum(growth.values()) > _MOST_GROWTH:
        left.add(largest := max(growth, key=growth.__getitem__))
        del growth[largest]
    return left
