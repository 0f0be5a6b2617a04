"""Program slicing: keeps only what decides a kernel's branches and the operands of its probes.

The probes are the profiler's counts and calls. What is left mostly writes no buffer and needs no
barrier, so it runs much faster than the kernel, and without copies of the buffers.
"""

from collections import defaultdict
from collections.abc import Iterable

from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.ir.model import Argument, Function, Instruction, Value, zero
from clscope.compiler.ir.operations import CONVERGENT, memory_accesses
from clscope.compiler.ir.types import PRIVATE
from clscope.compiler.unit import INDIRECT, NULL, Unit
from clscope.native.layout import Action
from clscope.tools.profiler.tally.tables import COUNT

_ROOTS = frozenset({"br", "switch", "trap", "unreachable", "alloca", "runtime"})
"""The slicing criterion, with the calls of `COUNT`: these stay, with all that they depend on."""
_ORDERING = frozenset({"barrier", "mem_fence"})


def slice_kernel(unit: Unit, pointers: Pointers, aliases: Iterable[tuple[int, ...]]) -> None:
    """`aliases` are the sets of objects that overlap, as in a `Variant`."""
    needed = _Slice(unit, pointers, aliases).needed
    for function in unit.functions:
        for block in function.blocks:
            block.instructions = [i for i in block.instructions if i in needed or _always_stays(i)]
            for kept in filter(_always_stays, block.instructions):
                kept.operands = [
                    value if is_needed else zero(value.type)
                    for value, is_needed in _operands_to_keep(function, kept, needed)
                ]


def _always_stays(instruction: Instruction) -> bool:
    """Calls and returns stay, though the values that they pass may go."""
    op = instruction.op
    return op in ("ret", "declare") or (op == "call" and instruction.callee.defined)


def _operands_to_keep(
    function: Function, kept: Instruction, needed: set[Value]
) -> list[tuple[Value, bool]]:
    if kept.op == "call":
        pairs = zip(kept.operands, kept.callee.parameters, strict=True)
        return [(value, parameter in needed) for value, parameter in pairs]
    return [(value, kept.op == "declare" or function in needed) for value in kept.operands]


class _Slice:
    """Finds the backward slice, `needed`, through operands, calls and memory."""

    def __init__(self, unit: Unit, pointers: Pointers, aliases: Iterable[tuple[int, ...]]) -> None:
        self._unit = unit
        self._pointers = pointers
        self._feeds: dict[Value, list[Value]] = defaultdict(list)
        """For a parameter its arguments, and for a function the values that it returns."""
        self._writers: dict[Value, list[Instruction]] = defaultdict(list)
        self._ordering: list[Instruction] = []
        self._copying: list[Instruction] = []
        self._pending: list[Value] = []
        for function in unit.functions:
            for instruction in function.instructions():
                self._index(function, instruction)
        roots = list(unit.objects)
        for family in aliases:
            members = [roots[number] if number >= 0 else INDIRECT for number in family]
            writers = [writer for member in members for writer in self._writers[member]]
            self._writers.update(dict.fromkeys(members, writers))
        self.needed: set[Value] = set()
        while self._pending:
            if (value := self._pending.pop()) not in self.needed:
                self.needed.add(value)
                self._follow(value)

    def _index(self, function: Function, instruction: Instruction) -> None:
        op = instruction.op
        if op in _ROOTS or (op == "call" and instruction.callee.name == COUNT):
            self._pending.append(instruction)
        elif op == "ret":
            self._feeds[function] += instruction.operands
        elif op == "call" and instruction.callee.defined:
            for value, parameter in zip(
                instruction.operands, instruction.callee.parameters, strict=True
            ):
                self._feeds[parameter].append(value)
        elif op in _ORDERING:
            self._ordering.append(instruction)
        elif op in ("async_copy", "wait_events"):
            self._copying.append(instruction)
        for pointer, _, action in memory_accesses(instruction):
            if action & Action.WRITES:
                for root in self._pointers.targets(pointer) - {NULL}:
                    self._writers[root].append(instruction)

    def _follow(self, value: Value) -> None:
        if isinstance(value, Argument | Function):
            self._pending += self._feeds.get(value, ())
        elif isinstance(value, Instruction) and _always_stays(value):
            if value.op == "call":
                self._pending.append(value.callee)
        elif isinstance(value, Instruction):
            self._pending += value.operands
            if value.op in CONVERGENT:
                self._keep_order()
            if value.op == "async_copy":
                self._pending += self._copying
                self._copying = []
            for pointer, _, action in memory_accesses(value):
                if action != Action.WRITES:
                    self._read(pointer)

    def _read(self, pointer: Value) -> None:
        for root in self._pointers.targets(pointer):
            if writers := self._writers.pop(root, None):
                self._pending += writers
                if self._unit.variable(root).space != PRIVATE:
                    self._keep_order()

    def _keep_order(self) -> None:
        """Keeps all barriers and fences, since what is needed depends on other work-items."""
        self._pending += self._ordering
        self._ordering = []
