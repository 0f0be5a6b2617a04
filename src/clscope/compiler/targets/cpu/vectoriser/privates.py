"""Gives each lane its own copy of the private variables that one work-item after another reuses.

A scalar becomes SSA values. An array is laid out element by element, with the lanes' copies of one
element side by side, so an index that is the same in all lanes needs no gather.
"""

from collections.abc import Container
from math import gcd

from clscope.compiler.analysis.footprints import index_terms
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Block, Function, Instruction, Integer, Value, number, zero
from clscope.compiler.ir.types import I64
from clscope.compiler.passes.promote import promote
from clscope.compiler.passes.simplify import simplify_lowered
from clscope.compiler.targets.cpu.vectoriser.aggregates import (
    accessed_type,
    element_sizes,
    expand_copies,
    root_of,
    split_variables,
)
from clscope.compiler.targets.cpu.vectoriser.body import Body, NotVectorisable
from clscope.native import functions as runtime
from clscope.native.prototypes import Prototype

_MOST_BYTES = 1024
"""Of one work-item's array. All lanes' copies should fit in the first cache."""


class KernelVariables:
    """What the whole kernel does with its private variables."""

    def __init__(self, kernel: Function, in_loops: Container[Block]) -> None:
        self.used_elsewhere: set[Value] = set()
        """Outside its loops over work-items."""
        self.escape = False
        """Whether a pointer to one may be anything but its `alloca` and offsets."""
        for block in kernel.blocks:
            for user in block.instructions:
                for position, operand in enumerate(user.operands):
                    if not _is_variable(root := root_of(operand)):
                        continue
                    if block not in in_loops:
                        self.used_elsewhere.add(root)
                    is_plain = user.op in ("load", "getelementptr", "call")
                    self.escape |= not is_plain and (user.op, position) != ("store", 1)


def promote_scalars(body: Body, variables: KernelVariables) -> None:
    function, own = body.function, set(body.function.instructions())
    written: dict[Value, Value] = {}
    for block in function.blocks:
        for instruction in block.instructions if block.last.op != "unreachable" else ():
            if not (pointer := _written_in_turn(instruction)):
                continue
            root = root_of(pointer)
            if instruction.op in ("copy", "fill") and not (_is_variable(root) or variables.escape):
                continue  # It is to the user's shared memory, or to its shadow.
            if not _is_variable(root) or root in variables.used_elsewhere:
                raise NotVectorisable("its work-items may depend on each other's stores")
            if isinstance(root, Instruction) and root not in own and root not in written:
                written[root] = twin = root.copy()
                function.blocks[0].instructions.insert(0, twin)
    function.replace(written)
    _promote(function)  # This makes a builtin's pointers and indices known.
    rest = function.instructions()
    if any(map(_is_variable, rest)) and any(_calls(i, runtime.UNINITIALIZED_STORE) for i in rest):
        # The runtime has little room for where they came from, and the lanes would share it.
        raise NotVectorisable("it may copy uninitialized values into a private array")
    expand_copies(body)
    split_variables(body)
    _promote(function)


def _promote(function: Function) -> None:
    promote(function, keep_memory=False, initial=lambda alloca: zero(alloca.element_type))
    simplify_lowered(function)


def spread_arrays(body: Body, lanes: int) -> None:
    """For the variables that `promote_scalars` has left in memory."""
    instructions, sizes = body.function.instructions(), element_sizes(body)
    arrays: dict[Value, Instruction] = {i: i for i in instructions if i.op == "alloca"}
    for user in instructions:
        for position, operand in enumerate(user.operands):
            is_plain = user.op in ("load", "getelementptr") or (user.op, position) == ("store", 1)
            if (
                root_of(operand) in arrays
                and not is_plain
                and not _calls(user, runtime.FREEZE_MEMORY)
            ):
                raise NotVectorisable("it takes the address of a private variable")
    for root, alloca in arrays.items():
        if len(sizes[root]) > 1 or alloca.element_type.size > _MOST_BYTES:
            raise NotVectorisable("a private variable is large, or has members of several sizes")
        alloca.detail = types.array(alloca.element_type, lanes)
        alloca.align = max(alloca.align, 64)

    def rule(builder: Builder, access: Instruction) -> Value | None:
        if access.op not in ("load", "store") or root_of(access.operands[-1]) not in arrays:
            return access
        return _split_access(body, builder, access, lanes)

    rewrite(body.module, body.function, rule)


def _split_access(body: Body, builder: Builder, access: Instruction, lanes: int) -> Value | None:
    """Makes one access for each element, at its new address."""
    type, pointer = accessed_type(access), access.operands[-1]
    size, root = type.scalar.size, root_of(pointer)
    terms = index_terms(pointer, root)
    assert terms
    if any(each % size for each in (terms[0], *(s * _factor(index) for index, s in terms[1]))):
        raise NotVectorisable("it indexes a private array by bytes")
    offset: Value = number(I64, terms[0] * lanes)
    for index, stride in terms[1]:
        term = builder.binary("mul", builder.resize(index, I64, signed=True), stride * lanes)
        offset = builder.binary("add", offset, term)
    first = builder.offset(builder.offset(root, offset), builder.binary("mul", body.lane, size))

    is_vector = isinstance(type, types.VectorType)
    result: Value = zero(type)
    for n in range(type.lanes):
        address = builder.offset(first, n * size * lanes)
        if access.op == "store":
            value = access.operands[0]
            made = builder.store(builder.lane(value, n) if is_vector else value, address)
        else:
            made = builder.load(type.scalar, address)
            result = builder.with_lane(result, n, made) if is_vector else made
        body.own_accesses.add(made)
    return result


def _factor(index: Value, depth: int = 8) -> int:
    """A number that divides the index, as a shadow's offset in bytes has one."""
    if isinstance(index, Integer):
        return index.value
    if not isinstance(index, Instruction) or index.op not in ("add", "mul") or not depth:
        return 1
    left, right = (_factor(each, depth - 1) for each in index.operands)
    return gcd(left, right) if index.op == "add" else left * right


def _written_in_turn(instruction: Instruction) -> Value | None:
    """Where it writes, unless it is known that no other work-item depends on that."""
    if instruction.op == "store":
        is_independent = "!llvm.access.group" in instruction.metadata or instruction.notes.tally
        return None if is_independent else instruction.operands[1]
    writes = instruction.op in ("copy", "fill") or _calls(instruction, runtime.FREEZE_MEMORY)
    return instruction.operands[0] if writes else None


def _calls(instruction: Instruction, function: Prototype) -> bool:
    return instruction.op == "runtime" and instruction.callee.name == function.name


def _is_variable(root: Value) -> bool:
    return isinstance(root, Instruction) and root.op == "alloca"
