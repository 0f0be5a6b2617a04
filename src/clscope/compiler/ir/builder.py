"""Creates instructions, like LLVM's `IRBuilder`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from clscope.compiler.ir import types
from clscope.compiler.ir.metadata import Location
from clscope.compiler.ir.model import (
    Aggregate,
    Block,
    Function,
    Instruction,
    Integer,
    Module,
    Value,
    number,
    real,
    zero,
)
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.types import I1, I8, I32, I64, PTR, VOID, Type
from clscope.native.prototypes import Prototype

Operand = Value | int
"""A Python integer takes the type of the other operand."""

_IDENTITY = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "lshr": 0, "mul": 1, "udiv": 1}
"""For each operation, the right operand that leaves the left one unchanged."""


class Builder:
    """Appends instructions to the list `out`, and gives each the current `location`.

    An operation that would change nothing, such as adding 0, is not emitted: its operand is
    returned.
    """

    def __init__(self, module: Module, out: list[Instruction]) -> None:
        self.module = module
        self.out = out
        self.location: Location | None = None

    def emit(
        self, op: Op, type: Type = VOID, operands: Sequence[Value] = (), detail: object = None
    ) -> Instruction:
        made = Instruction(op, type, operands, detail, self.location)
        self.out.append(made)
        return made

    def binary(self, op: Op, left: Value, right: Operand) -> Value:
        right = _like(left, right)
        if isinstance(right, Integer) and right.value == _IDENTITY.get(op):
            return left
        if isinstance(left, Integer) and left.value == 0 and op in ("add", "or"):
            return right
        return self.emit(op, left.type, (left, right))

    def invert(self, value: Value) -> Value:
        return self.binary("xor", value, -1)

    def compare(self, predicate: str, left: Value, right: Operand) -> Value:
        return self.emit(
            "icmp", types.shaped_like(left.type, I1), (left, _like(left, right)), predicate
        )

    def compare_reals(self, predicate: str, left: Value, right: Value | float) -> Value:
        right = right if isinstance(right, Value) else real(left.type, right)
        return self.emit("fcmp", types.shaped_like(left.type, I1), (left, right), predicate)

    def intrinsic(self, name: str, result: Type, *arguments: Value) -> Instruction:
        """Calls an intrinsic of LLVM's that is overloaded on the type of its first argument."""
        type = arguments[0].type
        lanes = f"v{type.lanes}" if isinstance(type, types.VectorType) else ""
        letter = "f" if isinstance(type.scalar, types.FloatType) else "i"
        return self.external(f"llvm.{name}.{lanes}{letter}{type.bits}", result, *arguments)

    def select(self, condition: Value, chosen: Value, other: Operand) -> Value:
        other = _like(chosen, other)
        if chosen is other:
            return chosen
        return self.emit("select", chosen.type, (condition, chosen, other))

    def cast(self, op: Op, value: Value, type: Type) -> Value:
        return value if value.type.flat == type.flat else self.emit(op, type, (value,))

    def to_space(self, pointer: Value, type: Type) -> Value:
        """The same address, as a pointer into the address space of `type`."""
        if types.space_of(pointer.type) == types.space_of(type):
            return pointer
        return self.emit("addrspacecast", type, (pointer,))

    def resize(self, value: Value, type: Type, signed: bool = False) -> Value:
        """Truncates or extends an integer to the width of `type`."""
        if isinstance(value, Integer) and (signed or value.value >= 0):
            return number(type, value.value)
        wider: Op = "sext" if signed else "zext"
        return self.cast("trunc" if type.bits < value.type.bits else wider, value, type)

    def reinterpret(self, value: Value, type: Type) -> Value:
        """The same bits as another type."""
        if value.type.flat == "ptr":
            return self.cast("ptrtoint", value, type)
        return self.cast("inttoptr" if type.flat == "ptr" else "bitcast", value, type)

    def any_bit(self, value: Value) -> Value:
        """An `i1` that is true if any bit of any lane is set."""
        if value.type is I1:
            return value
        whole = types.integer(value.type.bits * value.type.lanes)
        return self.compare("ne", self.cast("bitcast", value, whole), 0)

    def lane(self, vector: Value, index: int) -> Value:
        return self.emit("extractelement", vector.type.scalar, (vector, number(I32, index)))

    def with_lane(self, vector: Value, index: int, value: Value) -> Value:
        return self.emit("insertelement", vector.type, (vector, value, number(I32, index)))

    def shuffle(self, vector: Value, lanes: Sequence[int]) -> Value:
        mask = Aggregate(types.vector(I32, len(lanes)), [number(I32, lane) for lane in lanes])
        result = types.vector(vector.type.scalar, len(lanes))
        return self.emit("shufflevector", result, (vector, zero(vector.type), mask))

    def splat(self, value: Value, model: Type) -> Value:
        """The scalar in every lane of a vector shaped like `model`, if `model` is a vector."""
        if isinstance(value.type, types.VectorType) or not isinstance(model, types.VectorType):
            return value
        first = self.with_lane(zero(types.vector(value.type, model.lanes)), 0, value)
        return self.shuffle(first, [0] * model.lanes)

    def offset(self, pointer: Value, distance: Operand) -> Value:
        """The address `distance` bytes after `pointer`."""
        distance = number(I64, distance) if isinstance(distance, int) else distance
        if isinstance(distance, Integer) and distance.value == 0:
            return pointer
        return self.emit("getelementptr", pointer.type, (pointer, distance), I8)

    def alloca(self, type: Type) -> Instruction:
        made = self.emit("alloca", PTR, (), type)
        made.align = type.align
        return made

    def load(self, type: Type, pointer: Value, align: int = 1) -> Instruction:
        made = self.emit("load", type, (pointer,))
        made.align = align
        return made

    def store(self, value: Value, pointer: Value, align: int = 1) -> Instruction:
        made = self.emit("store", VOID, (value, pointer))
        made.align = align
        return made

    def call(self, function: Function, *arguments: Value) -> Instruction:
        return self.emit("call", function.result, arguments, function)

    def external(
        self, name: str, result: Type, *arguments: Value, attributes: tuple[str, ...] = ()
    ) -> Instruction:
        """Calls a function by name, and declares it with the arguments' types if it is new."""
        parameters = [argument.type for argument in arguments]
        return self.call(self.module.declare(name, result, parameters, attributes), *arguments)

    def runtime(self, function: Prototype, *arguments: Value) -> Instruction:
        """Calls one of `native.functions`. The target adds the worker and work-item arguments, if
        the function takes them."""
        return self.emit("runtime", types.of_c_type(function.result), arguments, function)

    def copy_bytes(self, to: Value, source: Value, size: Value) -> Instruction:
        return self.emit("copy", VOID, (to, source, size))

    def fill_bytes(self, to: Value, byte: Operand, size: Value) -> Instruction:
        byte = number(I8, byte) if isinstance(byte, int) else byte
        return self.emit("fill", VOID, (to, byte, size))

    def jump(self, target: Block) -> Instruction:
        made = self.emit("br")
        made.targets = [target]
        return made

    def branch(self, condition: Value, then: Block, otherwise: Block) -> Instruction:
        made = self.emit("br", VOID, (condition,))
        made.targets = [then, otherwise]
        return made

    def phi(self, type: Type, *incoming: tuple[Value, Block]) -> Instruction:
        made = self.emit("phi", type, [value for value, _ in incoming])
        made.targets = [block for _, block in incoming]
        return made


class BlockBuilder(Builder):
    """A builder that can move on to other blocks. `blocks` lists those that it has entered."""

    def __init__(self, module: Module) -> None:
        super().__init__(module, [])
        self.block = Block()
        self.blocks: list[Block] = []

    def enter(self, block: Block) -> None:
        self.block, self.out = block, block.instructions
        self.blocks.append(block)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """What is emitted inside the `with` runs only if `condition` holds."""
        then, after = Block(), Block()
        self.branch(condition, then, after)
        self.enter(then)
        yield
        if not self.out or self.out[-1].op not in ("unreachable", "ret"):
            self.jump(after)
        self.enter(after)


def _like(model: Value, operand: Operand) -> Value:
    return number(model.type, operand) if isinstance(operand, int) else operand
