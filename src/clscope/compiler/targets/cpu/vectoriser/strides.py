"""How each value differs from lane to lane, and where lanes that have parted meet again.

A value's stride is 0 if it is uniform, another number if each lane's is that much more than the
last one's, and None otherwise. Only active lanes count, so the counter of a loop that lanes leave
one by one is uniform inside it.

That a value is uniform is proven. Any other stride holds only if nothing wraps, which the code
tests before it relies on it: see `values.py`.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import reachable
from clscope.compiler.ir.model import Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import address_steps
from clscope.compiler.targets.cpu.vectoriser.body import Body
from clscope.compiler.targets.cpu.vectoriser.structure import Structure
from clscope.native import functions as runtime

Stride = int | None

LIMITS = ("llvm.smin.", "llvm.smax.", "llvm.umin.", "llvm.umax.")
"""An index that is clamped to an edge keeps its stride in most groups."""
_SAME_BITS = ("ptrtoint", "inttoptr", "addrspacecast")
_PIECEWISE = {"and", "or", "srem", "urem", "sdiv", "udiv", "select", "phi"}
_FROM_DATA = {"load", "atomicrmw", "fptosi", "fptoui", "fcmp"}
_CARRIED = "carried"
_LARGEST = 1 << 20
_LEAST_BITS = 32
"""With both, a stride times the lanes cannot wrap."""


class Strides:
    def __init__(self, body: Body, structure: Structure) -> None:
        self.structure, self.flow = structure, structure.flow
        self._known: dict[Value, Stride] = {body.x: 1, body.lane: 1}
        self.joins: set[Block] = set()
        """The blocks that lanes may reach on different edges, or in different iterations."""
        self.divergent_loops: set[Block] = set()
        """The headers of those that some lanes may leave before others."""
        self._divergent_branches: set[Block] = set()
        while self._sweep():
            pass

    def __getitem__(self, value: Value) -> Stride:
        """Constants, and values from outside the loop, are uniform."""
        return self._known.get(value, 0)

    def is_uniform(self, value: Value) -> bool:
        return self[value] == 0

    def is_of_ids(self, value: Value) -> bool:
        """Whether it differs between lanes by their ids alone, and not by their data."""
        return self._operations_behind(value).isdisjoint({*_FROM_DATA, _CARRIED})

    def may_be_consecutive(self, address: Value) -> bool:
        """A guess for one without a stride: whether it is made of ids, by an operation that is
        often a ramp for a stretch, such as `i % width`, or before a barrier."""
        ops = self._operations_behind(address)
        return ops.isdisjoint(_FROM_DATA) and not ops.isdisjoint({*_PIECEWISE, _CARRIED})

    def _operations_behind(self, value: Value) -> set[str]:
        """Those that make it, as far as they have no stride."""
        seen, pending, ops = {value}, [value], set[str]()
        while pending:
            if self[each := pending.pop()] is None and isinstance(each, Instruction):
                ops.add(_CARRIED if each.notes.is_carried else each.op)
                pending += (operand for operand in each.operands if operand not in seen)
                seen.update(each.operands)
        return ops

    def _sweep(self) -> bool:
        """A stride only ever changes to None, so this comes to an end."""
        changed = False
        for block in self.flow.order:
            for instruction in block.instructions:
                is_phi = instruction.op == "phi"
                new = self._of_phi(instruction, block) if is_phi else self._of(instruction)
                if instruction not in self._known:
                    self._known[instruction], changed = new, True
                elif self._known[instruction] not in (new, None):
                    self._known[instruction], changed = None, True
            if not self.is_uniform(block.last) and block not in self._divergent_branches:
                self._note_divergence(block)
                changed = True
        return changed

    def _of_phi(self, phi: Instruction, block: Block) -> Stride:
        if block in self.joins:
            return None
        # A value that comes round a loop is not known yet in the first sweep.
        found = {self[v] for v in phi.operands if v in self._known or v not in self.flow.block_of}
        return found.pop() if len(found) == 1 else None

    def _of(self, instruction: Instruction) -> Stride:
        operands = instruction.operands
        if instruction.op == "runtime" and instruction.callee.name == runtime.FAULT.name:
            operands = operands[2:]  # Its answer does not depend on the work-item.
        if instruction.op == "atomicrmw":
            return None
        if all(map(self.is_uniform, operands)):
            return 0
        type = instruction.type
        is_address = isinstance(type, types.IntegerType | types.PointerType)
        if not is_address or type.bits < _LEAST_BITS or None in map(self.__getitem__, operands):
            return None
        stride = self._of_arithmetic(instruction, [self[value] or 0 for value in operands])
        return stride if stride and abs(stride) <= _LARGEST else None

    def _of_arithmetic(self, instruction: Instruction, strides: list[int]) -> Stride:
        op, operands, first = instruction.op, instruction.operands, strides[0]
        if op in ("add", "sub"):
            return first + strides[1] * (1 if op == "add" else -1)
        if op in ("trunc", "zext", "sext"):
            return first
        if op in _SAME_BITS:
            return first if operands[0].type.bits == instruction.type.bits else None
        if op == "getelementptr":
            steps = [step for step in address_steps(instruction)[1] if self[step.value]]
            if any(step.value.type.bits != 64 for step in steps):
                return None
            return first + sum((self[step.value] or 0) * step.stride for step in steps)
        if op == "call" and instruction.callee.name.startswith(LIMITS):
            return None if all(strides) else sum(strides)
        if op == "select":
            return strides[1] if strides[1] == strides[2] else None
        if op == "mul" and isinstance(operands[0], Integer):
            return operands[0].value * strides[1]
        if not isinstance(last := operands[-1], Integer):
            return None
        if op == "mul":
            return first * last.value
        if op in ("shl", "lshr", "ashr") and 0 <= last.value < _LEAST_BITS:
            quotient, rest = divmod(first, 1 << last.value)
            return first << last.value if op == "shl" else None if rest else quotient
        return None

    def _note_divergence(self, block: Block) -> None:
        """The lanes part at the end of `block`."""
        flow = self.flow
        self._divergent_branches.add(block)
        meeting = flow.post_dominator_of(block)
        self._note_joins({block}, meeting)
        apart = flow.control_dependent_on(block)
        for header, blocks in flow.loops.items():
            if block in blocks and header in apart:
                self.divergent_loops.add(header)
                self._note_joins(blocks, meeting)

    def _note_joins(self, sources: set[Block], meeting: Block | None) -> None:
        """For lanes that leave `sources` apart. Once they have all passed one block, what follows
        depends only on the branches from there on."""
        flow = self.flow

        def onward(block: Block) -> list[Block]:
            targets = block.successors if block is not meeting else []
            return [each for each in targets if flow.rank[each] > flow.rank[block]]

        after = reachable(sources, onward) - sources
        self.joins.update(block for block in after if flow.dominator[block] not in after)
