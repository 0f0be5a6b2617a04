"""Gets a kernel's own loops out of the way of the one over work-items.

A short loop is unrolled fully, which turns the indices of small private arrays into constants, and
so their elements into registers. A long one that all work-items run alike is interchanged: each of
its iterations runs for the whole group, whose work the processor can overlap. What is left is an
innermost loop, which LLVM can vectorise where `vectoriser/` does not.
"""

from clscope.compiler.analysis.counting import start_and_next
from clscope.compiler.analysis.facts import Facts
from clscope.compiler.analysis.footprints import index_terms
from clscope.compiler.analysis.uniformity import Uniformity
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import Id, is_pure, memory_accesses

_MOST_UNROLLED = 400
"""A loop is fully unrolled if all its iterations together have at most this many instructions."""
_MOST_UNROLLED_NEST = 2500
"""The same, for a loop whose counter indexes a private array."""
_CALL_SIZE = 3
"""The instructions that a call counts as, towards those limits."""
_MOST_ELEMENTS = 128
"""Of a private array that may be kept in registers."""
_ON_ARRAYS = ("load", "store", "getelementptr", "subscript", "declare", "fill", "copy")


class InnerLoops:
    def __init__(
        self, facts: Facts, flow: ControlFlow, uniformity: Uniformity, in_row: Uniformity
    ) -> None:
        """`in_row` tells what differs between the work-items of one row of a group."""
        self.facts, self.flow, self.uniformity, self.in_row = facts, flow, uniformity, in_row
        self.interchanged: set[Block] = set()
        """The headers of the loops that must become boundaries."""
        self._unrolled: dict[Block, int] = {}
        """For a loop's header, the instructions that it grows to."""
        self._counters = self._find_arrays()
        """For each private array that may be kept in registers, the loops that index it."""
        for header in sorted(flow.loops, key=lambda each: len(flow.loops[each])):
            is_long = self._alone_prevents_vectorising(header) and not self._unroll(header)
            if is_long and not self._uses_private_array(header):
                self.interchanged.add(header)

    @property
    def register_arrays(self) -> set[Value]:
        """The private arrays whose indices all become constants."""
        return {root for root, loops in self._counters.items() if loops <= self._unrolled.keys()}

    def may_be_vectorised(self, region: set[Block]) -> bool:
        """False if a loop, a call or a vector stays in the region's loop over work-items."""
        loops = region.intersection(self.flow.latches)
        return not loops.difference(self._unrolled, self.interchanged) and not any(
            isinstance(i.type, types.VectorType)
            or i.op in ("atomic", "printf")
            or (i.op == "call" and i.callee.defined)
            or (i, 0) in self.facts.proven.watched
            for block in region
            for i in block.instructions
        )

    def _find_arrays(self) -> dict[Value, set[Block]]:
        facts, others = self.facts, set(self.facts.pointers.escaped)
        found: dict[Value, set[Block]] = {}
        for instruction in self.flow.block_of:
            if instruction.op not in _ON_ARRAYS:
                others.update(*(facts.pointers.targets(value) for value in instruction.operands))
            for pointer, size, _ in memory_accesses(instruction):
                root = facts.pointers.only(pointer)
                terms = index_terms(pointer, root) if isinstance(root, Instruction) else None
                loops: set[Block] = set()
                if (
                    isinstance(root, Instruction)
                    and terms
                    and isinstance(size, Integer)
                    and (instruction.op in ("load", "store") or pointer is root)
                    and is_small_array(root.element_type)
                    and not facts.uninitialized.in_object(root)
                    and all(self._counts(index, loops) for index, _ in terms[1])
                ):
                    found.setdefault(root, set()).update(loops)
                else:
                    others |= facts.pointers.targets(pointer)
        return {root: loops for root, loops in found.items() if root not in others}

    def _counts(self, index: Value, loops: set[Block], depth: int = 6) -> bool:
        """Whether it is made of constants and loop counters. Adds the headers of their loops."""
        if not isinstance(index, Instruction) or not depth:
            return isinstance(index, Integer)
        if index.op == "id":
            return index.detail_as(Id).field == "local_size"
        if index.op != "phi":
            operands = index.operands if is_pure(index) else ()
            return bool(operands) and all(self._counts(v, loops, depth - 1) for v in operands)
        loops.add(self.flow.block_of[index])
        ends = start_and_next(index, self.flow)
        return ends is not None and self._counts(ends[0], loops, depth - 1)

    def _children(self, header: Block) -> list[Block]:
        inner = [each for each in self.flow.loops[header] - {header} if each in self.flow.latches]
        bodies = {each: self.flow.loops.get(each, ()) for each in inner}
        return [a for a in inner if not any(a in bodies[b] for b in inner if b is not a)]

    def _unroll(self, header: Block) -> bool:
        """Asks LLVM to unroll the loop fully, if it is short enough. Returns whether it is."""
        flow, children = self.flow, self._children(header)
        blocks = flow.loops[header].difference(*(flow.loops[child] for child in children))
        size = sum(_CALL_SIZE if i.op == "call" else 1 for b in blocks for i in b.instructions)
        size += sum(self._unrolled[child] for child in children)
        indexes_array = any(header in loops for loops in self._counters.values())
        limit = _MOST_UNROLLED_NEST if indexes_array else _MOST_UNROLLED
        if not self._has_constant_trips(header):
            return False
        if (size := size * self.facts.proven.trips.get(header, limit)) > limit:
            return False
        metadata = self.facts.unit.module.metadata
        fully = metadata.add('!{!"llvm.loop.unroll.full"}')
        loop = metadata.add(f"distinct !{{!self, {fully}}}")
        for latch in flow.latches[header]:
            latch.last.attach("!llvm.loop", loop)
        self._unrolled[header] = size
        return True

    def _uses_private_array(self, header: Block) -> bool:
        """Interchanged, it would load and store the whole array in each iteration."""
        instructions = (i for block in self.flow.loops[header] for i in block.instructions)
        pointers = (access.pointer for i in instructions for access in memory_accesses(i))
        return any(self.facts.pointers.only(pointer) in self._counters for pointer in pointers)

    def _has_constant_trips(self, header: Block) -> bool:
        """Whether LLVM can tell a bound. It does not know the arguments, as the proofs do."""
        body = self.flow.loops[header]
        exits = (block.last for block in body if not body.issuperset(block.successors))
        return any(self._counts(value, set()) for branch in exits for value in branch.operands[:1])

    def _alone_prevents_vectorising(self, header: Block) -> bool:
        """Whether only this loop keeps LLVM from vectorising the one over work-items around it."""
        if header in self.uniformity.divergent_blocks:
            return False
        if any(child not in self._unrolled for child in self._children(header)):
            return False
        body = self.flow.loops[header]
        return all(self._is_vectorisable(i) for block in body for i in block.instructions)

    def _is_vectorisable(self, instruction: Instruction) -> bool:
        """Whether LLVM can vectorise the instruction across work-items, once its checks are in."""
        facts, op = self.facts, instruction.op
        if isinstance(instruction.type, types.VectorType):
            return False
        if facts.has_guards and facts.proven.needs_memory_check(instruction):
            return False
        operands = instruction.operands
        if op in ("load", "store", "br") and any(map(facts.uninitialized.in_value, operands)):
            return False
        if op in ("load", "store"):
            pointer, key = memory_accesses(instruction)[0].pointer, (instruction, 0)
            if facts.pointers.only(pointer) in self._counters:
                return True
            is_regular = key in facts.proven.sequential or pointer not in self.in_row.varying
            return is_regular and key not in facts.proven.watched and key not in facts.tagged
        if op == "declare":
            return operands[0] in self._counters
        return op in ("br", "phi", "subscript", "uninitialized") or is_pure(instruction)


def scalar_of(type: types.Type) -> types.Type:
    """The element type of an array of any rank."""
    while isinstance(type, types.ArrayType):
        type = type.element
    return type


def is_small_array(type: types.Type) -> bool:
    element = scalar_of(type)
    is_of_numbers = isinstance(element, types.IntegerType | types.FloatType)
    return is_of_numbers and type.size <= _MOST_ELEMENTS * element.size
