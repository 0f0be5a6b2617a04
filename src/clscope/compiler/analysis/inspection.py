"""Finds the part of a kernel that decides which watched bytes of global memory it touches.

Run alone, that part is an *inspector*: it leaves the race filter's marks, and changes no buffer. If
it finds no race, the kernel that follows it needs no race check there.

The inspector reads each buffer as it was before the launch. So does a kernel without a race, unless
a work-item reads what it has written itself, or learns something from an atomic. A kernel whose
addresses may depend on such a value has no inspector.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import AccessKey, Proofs
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow, reachable
from clscope.compiler.ir.model import Function, Instruction, Value
from clscope.compiler.ir.operations import CONVERGENT, READ, WRITE, calls_defined, memory_accesses
from clscope.compiler.ir.slicing import backward_slice
from clscope.compiler.unit import NULL, WILD, Unit


@dataclass
class Inspection:
    needed: set[Instruction]
    only_marked: set[Instruction]
    """Those of them that are accesses, and are there for their addresses alone."""


@dataclass
class _Effects:
    """What an instruction or a function does besides computing its result."""

    reads: set[Value] = field(default_factory=set)
    writes: set[Value] = field(default_factory=set)
    is_repeatable: bool = True
    """False if it prints, copies for the group, or may see the host's writes."""
    is_convergent: bool = False


class _NoInspector(Exception):
    pass


def find_inspection(
    unit: Unit,
    pointers: Pointers,
    proofs: Proofs,
    aliases: Iterable[Collection[int]],
    marked: Collection[AccessKey],
) -> Inspection | None:
    try:
        return _Slicer(unit, pointers, aliases).slice(proofs, {access for access, _ in marked})
    except _NoInspector:
        return None


class _Slicer:
    def __init__(self, unit: Unit, pointers: Pointers, aliases: Iterable[Collection[int]]) -> None:
        self.unit, self.pointers, self.flow = unit, pointers, ControlFlow(unit.entry)
        roots = list(unit.objects)
        self.family = {roots[each]: roots[min(ids)] for ids in aliases for each in ids}
        """For a buffer that overlaps others: the one that stands for them all."""
        self.of_functions: dict[Function, _Effects] = {}
        for function in unit.functions[:-1]:
            parts = [self._effects(each) for each in function.instructions()]
            self.of_functions[function] = _Effects(
                set[Value]().union(*(part.reads for part in parts)),
                set[Value]().union(*(part.writes for part in parts)),
                all(part.is_repeatable for part in parts),
                any(part.is_convergent for part in parts),
            )
        self.effects = {each: self._effects(each) for each in self.flow.block_of}
        self.writers: dict[Value, list[Instruction]] = {}
        for instruction, effects in self.effects.items():
            for root in effects.writes:
                self.writers.setdefault(root, []).append(instruction)
        self.convergent = [each for each, effects in self.effects.items() if effects.is_convergent]

    def slice(self, proofs: Proofs, marked: set[Instruction]) -> Inspection:
        flow = self.flow
        if not marked <= flow.block_of.keys():
            raise _NoInspector
        roots = [i for i in flow.block_of if i.op == "trap"]
        for access in marked:
            pointers = (each.pointer for each in memory_accesses(access))
            roots += (pointer for pointer in pointers if isinstance(pointer, Instruction))
        # What is proven of the code after a loop may count on that loop not ending.
        for header in flow.latches.keys() - proofs.trips.keys():
            roots += (latch.last for latch in flow.latches[header])
        homes = {flow.block_of[access] for access in marked}
        needed = backward_slice(flow, roots, self._inputs, homes)
        return Inspection(needed | marked, marked - needed)

    def _inputs(self, instruction: Instruction) -> Iterator[Value]:
        effects = self.effects[instruction]
        if not effects.is_repeatable or any(map(self._is_global, effects.writes)):
            raise _NoInspector
        yield from instruction.operands
        if effects.is_convergent:
            yield from self.convergent
        for root in effects.reads:
            writers = self.writers.get(root, [])
            if not self._is_global(root):
                yield from writers
                yield from () if isinstance(root, Instruction) else self.convergent
            elif any(self._may_follow(instruction, writer) for writer in writers):
                raise _NoInspector

    def _may_follow(self, later: Instruction, earlier: Instruction) -> bool:
        home, start = self.flow.block_of[later], self.flow.block_of[earlier]
        if home is start and home.instructions.index(earlier) < home.instructions.index(later):
            return True
        return home in reachable(start.successors, lambda block: block.successors)

    def _is_global(self, root: Value) -> bool:
        space = self.unit.variable(root).space
        return root is WILD or space not in (types.PRIVATE, types.LOCAL)

    def _effects(self, instruction: Instruction) -> _Effects:
        if calls_defined(instruction):
            return self.of_functions[instruction.callee]
        op = instruction.op
        found = _Effects(is_convergent=op in CONVERGENT)
        found.is_repeatable = op not in ("printf", "async_copy", "wait_events")
        if op == "declare":
            found.writes.add(instruction.operands[0])
        for pointer, _, action in memory_accesses(instruction):
            roots = {
                self.family.get(root, root) for root in self.pointers.targets(pointer) - {NULL}
            }
            if action != WRITE:
                found.reads |= roots
            if action != READ:
                found.writes |= roots
            if "volatile" in instruction.flags and any(map(self._is_global, roots)):
                found.is_repeatable = False
        return found
