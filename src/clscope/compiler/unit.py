"""One kernel with all that it calls, ready to be analysed and instrumented."""

from dataclasses import dataclass

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Function, Instruction, Module, Value
from clscope.compiler.signature import KernelSignature
from clscope.compiler.tables import Variable

NULL = Value(types.PTR, "null")
WILD = Value(types.PTR, "wild")
INDIRECT = Value(types.PTR, "indirect")
"""Objects with no name: that of a null pointer, of no known address, and all SVM allocations."""


@dataclass
class Unit:
    module: Module
    signature: KernelSignature
    entry: Function
    functions: list[Function]
    """Callees come before their callers."""
    objects: dict[Value, Variable]
    """All but private ones, in the order of a job's table."""
    debug: bool

    def variable(self, root: Value) -> Variable:
        found: Variable = (
            root.metadata["variable"] if isinstance(root, Instruction) else self.objects[root]
        )
        return found


def callees_first(entry: Function) -> list[Function]:
    """The defined functions that `entry` reaches."""
    order: list[Function] = []
    seen = {entry}
    stack = [(entry, iter(entry.callees()))]
    while stack:
        callee = next(stack[-1][1], None)
        if callee is None:
            order.append(stack.pop()[0])
        elif callee.defined and callee not in seen:
            seen.add(callee)
            stack.append((callee, iter(callee.callees())))
    return order
