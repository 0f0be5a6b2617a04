"""One kernel with all the functions that it calls: what the passes work on."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Function, Instruction, Module, Value
from clscope.compiler.signature import KernelSignature
from clscope.compiler.tables import Variable
from clscope.symbols import FROM_SPIRV, OPTIMISED

# An object is named by its root: the parameter, global or alloca that is its first address. These
# stand for the objects that have none: see `tables.VariableKind`.
NULL = Value(types.PTR, "null")
WILD = Value(types.PTR, "wild")
INDIRECT = Value(types.PTR, "indirect")


@dataclass
class Unit:
    module: Module
    signature: KernelSignature
    entry: Function
    functions: list[Function]
    """Callees come before their callers."""
    debug: bool
    """Whether variables stay in memory and calls stay calls, for a debugger."""
    builtins: set[Function] = field(default_factory=set)
    """The functions that came from the library of builtins."""
    objects: dict[Value, Variable] = field(default_factory=dict)
    """All but the private ones, by their roots and in the order of their ids. The pass
    "list-objects" fills it in."""

    @property
    def is_optimised(self) -> bool:
        """If so, its types and its accesses need not be those of the source."""
        return OPTIMISED in self.module.metadata.texts

    @property
    def is_from_spirv(self) -> bool:
        return FROM_SPIRV in self.module.metadata.texts

    def variable(self, root: Value) -> Variable:
        """The description of the object with this root."""
        return root.variable if isinstance(root, Instruction) else self.objects[root]

    def ids(self, roots: Iterable[Value]) -> list[int]:
        return sorted(self.objects[root].id for root in roots)


def callees_first(entry: Function) -> list[Function]:
    """The defined functions that `entry` reaches, each after all that it calls."""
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
