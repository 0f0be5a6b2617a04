"""Finds the lanes of a loaded vector, and the fields of a copied struct, that are never used.

It is a backward analysis of demanded bytes. A set of bytes is a mask with a bit for each, the
lowest for byte 0. Vectors and small private variables are followed; any other value is used whole.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from clscope.compiler import builtins
from clscope.compiler.analysis.pointers import constant_offset, is_pointer
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Aggregate, Instruction, Integer, Value
from clscope.compiler.ir.opcodes import BINARY, CASTS, DEBUG_RECORDS
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.ir.types import Type, VectorType
from clscope.compiler.passes.library import plain_name

_ALL = -1
_LARGEST_VARIABLE = 1024
"""In bytes."""
_LANEWISE = frozenset({*BINARY, *CASTS, "icmp", "fcmp", "fneg", "freeze", "select", "phi"})


def partly_used(flow: ControlFlow, reads: Sequence[Instruction]) -> dict[Instruction, int]:
    """The bytes that are used, for those loads and copies of which some are used and some not."""
    reads = [i for i in reads if i.op == "copy" or isinstance(i.type, VectorType)]
    if not reads:
        return {}
    demand = _Demand(flow)
    found = {}
    for read in reads:
        size = memory_accesses(read)[0].size
        if isinstance(size, Integer) and size.value <= _LARGEST_VARIABLE:
            whole = (1 << size.value) - 1
            if (used := demand.read_by(read) & whole) not in (0, whole):
                found[read] = used
    return found


def runs(mask: int) -> Iterator[range]:
    """The bytes of a mask, as ranges of consecutive ones."""
    while mask:
        start = (mask & -mask).bit_length() - 1
        end = ((mask + (1 << start)) & ~mask).bit_length() - 1
        yield range(start, end)
        mask = mask >> end << end


def _lane_size(type: Type) -> int:
    return max(type.scalar.size, 1)


def _bytes_of(type: Type, lanes: Sequence[int]) -> int:
    size = _lane_size(type)
    return sum(((1 << size) - 1) << lane * size for lane in set(lanes))


def _variable_at(pointer: Value) -> tuple[Instruction, int] | None:
    """The small private variable that a pointer leads into, and how far, if both are known."""
    base, offset = constant_offset(pointer)
    if isinstance(base, Instruction) and base.op == "alloca":
        return (base, offset) if 0 <= offset < base.element_type.size <= _LARGEST_VARIABLE else None
    return None


def _is_lanewise(instruction: Instruction) -> bool:
    if instruction.op != "call":
        return instruction.op in _LANEWISE
    callee = instruction.callee
    name = plain_name(callee)
    return not callee.defined and (name.startswith("llvm.fm") or builtins.is_lanewise(name))


class _Demand:
    def __init__(self, flow: ControlFlow) -> None:
        self.wanted: dict[Value, int] = defaultdict(int)
        """For a vector, the bytes of its value. For an `alloca`, those of the variable."""
        instructions = [i for i in reversed(flow.block_of) if i.op not in DEBUG_RECORDS]
        changed = True
        while changed:
            changed = False
            for instruction in instructions:
                for value, mask in self.needs(instruction):
                    changed |= bool(mask & ~self.wanted[value])
                    self.wanted[value] |= mask

    def read_by(self, read: Instruction) -> int:
        """The bytes of a load or a copy that are used later."""
        if read.op == "copy":
            return self.in_memory(read.operands[0])
        return self.wanted[read] if isinstance(read.type, VectorType) else _ALL

    def in_memory(self, pointer: Value) -> int:
        place = _variable_at(pointer)
        return self.wanted[place[0]] >> place[1] if place else _ALL

    def lanes(self, vector: Value) -> list[int]:
        type, wanted = vector.type, self.wanted[vector]
        return [lane for lane in range(type.lanes) if wanted & _bytes_of(type, [lane])]

    def needs(self, user: Instruction) -> Iterator[tuple[Value, int]]:
        for position, operand in enumerate(user.operands):
            if isinstance(operand.type, VectorType):
                yield operand, self.of_vector(user, position)
            elif is_pointer(operand) and (place := _variable_at(operand)):
                yield place[0], self.of_variable(user, position, place[1])

    def of_variable(self, user: Instruction, position: int, offset: int) -> int:
        """The bytes that `user` needs of a variable, given a pointer `offset` bytes into it."""
        match user.op, position:
            case ("load", 0) | ("copy", 1):
                size = memory_accesses(user)[0].size
                if isinstance(size, Integer) and size.value <= _LARGEST_VARIABLE:
                    return (self.read_by(user) & (1 << size.value) - 1) << offset
            case ("store", 1) | ("copy", 0) | ("fill", 0) | ("declare", 0):
                return 0
            case ("getelementptr", 0) if _variable_at(user):
                return 0
        return _ALL

    def of_vector(self, user: Instruction, position: int) -> int:
        """The bytes that `user` needs of one of its operands."""
        type, last = user.operands[position].type, user.operands[-1]
        if user.op == "store":
            return self.in_memory(last)
        if user.op == "extractelement" and isinstance(last, Integer):
            return _bytes_of(type, [last.value])
        if not isinstance(user.type, VectorType):
            return _ALL
        if user.op == "insertelement" and isinstance(last, Integer):
            return self.wanted[user] & ~_bytes_of(type, [last.value])
        if user.op == "shufflevector" and position < 2:
            mask = last.elements if isinstance(last, Aggregate) else [last] * user.type.lanes
            chosen = [mask[lane] for lane in self.lanes(user)]
            lanes = [(c.value if isinstance(c, Integer) else 0) for c in chosen]
            own = [lane % type.lanes for lane in lanes if lane // type.lanes == position]
            return _bytes_of(type, own)
        if _is_lanewise(user) and user.type.lanes == type.lanes:
            return _bytes_of(type, self.lanes(user))
        is_bytewise = user.op == "bitcast" and min(type.scalar.bits, user.type.scalar.bits) >= 8
        return self.wanted[user] if is_bytewise else _ALL
