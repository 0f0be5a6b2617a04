"""The vector code for the body's arithmetic.

A uniform value stays a scalar, and any other becomes a vector. One with a stride also has a `Ramp`,
which lets an access move consecutive memory. Most of one or the other goes unused, and is dropped.
"""

from typing import NamedTuple

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.model import Aggregate, Constant, Instruction, Integer, Value, number
from clscope.compiler.ir.opcodes import BINARY, CASTS, Op
from clscope.compiler.ir.operations import DIVISIONS
from clscope.compiler.ir.types import I1
from clscope.compiler.targets.cpu.vectoriser import calls
from clscope.compiler.targets.cpu.vectoriser.body import NotVectorisable
from clscope.compiler.targets.cpu.vectoriser.strides import LIMITS, Strides

TRUE = number(I1, 1)
_ELEMENTWISE = BINARY | CASTS | {"icmp", "fcmp", "fneg", "freeze", "select"}
_ASSUMING_NO_WRAP = {"sext": "s", "ashr": "s", "zext": "u", "lshr": "u"}
"""They keep a stride only if their operand does not wrap between lanes, as signed or unsigned."""
_CONVERSIONS: dict[str, tuple[Op, Op]] = {"s": ("sitofp", "fptosi"), "u": ("uitofp", "fptoui")}
_WIDEST = 64


class Ramp(NamedTuple):
    first: Value
    """What lane 0 has, or would have if it were active."""
    holds: Value
    """Whether each further lane does have the stride more."""


class Values:
    def __init__(self, builder: BlockBuilder, ahead: Builder, strides: Strides, lanes: int) -> None:
        """`ahead` emits what runs before all else."""
        self.builder, self.ahead, self.strides, self.lanes = builder, ahead, strides, lanes
        self.made: dict[Value, Value] = {}
        """For a value of the body's: a scalar if it is uniform, or else a vector."""
        self.ramps: dict[Value, Ramp] = {}
        self.components: dict[Value, list[Value]] = {}
        """For one of the kernel's own vectors that is not uniform: a vector for each component."""
        self._splats: dict[Value, Value] = {}

    def __getitem__(self, value: Value) -> Value:
        return self.made.get(value, value)

    def vector_type(self, scalar: types.Type) -> types.Type:
        is_simple = isinstance(scalar, types.IntegerType | types.FloatType) or scalar.flat == "ptr"
        if not is_simple or scalar.bits > _WIDEST:
            raise NotVectorisable(f"it has a `{scalar}` that differs between work-items")
        return types.vector(types.PTR if scalar.flat == "ptr" else scalar, self.lanes)

    def wide(self, value: Value) -> Value:
        """As a vector, even if it is uniform."""
        if not self.strides.is_uniform(value):
            return self.made[value]
        type = self.vector_type(value.type)
        if isinstance(value, Constant):
            return Aggregate(type, [value] * self.lanes)
        if value in self.made:
            return self.builder.splat(self.made[value], type)
        if value not in self._splats:
            self._splats[value] = self.ahead.splat(value, type)
        return self._splats[value]

    def wide_components(self, value: Value) -> list[Value]:
        if not isinstance(value.type, types.VectorType):
            return [self.wide(value)]
        if value in self.components:
            return self.components[value]
        builder, type = self.builder, self.vector_type(value.type.scalar)
        return [builder.splat(builder.lane(self[value], n), type) for n in range(value.type.lanes)]

    def count_from(self, value: Value, first: Value) -> None:
        """Makes `value` one that is `first` in lane 0, and one more in each further lane."""
        type = self.vector_type(value.type)
        steps = Aggregate(type, [number(value.type, n) for n in range(self.lanes)])
        self.made[value] = self.builder.binary("add", self.builder.splat(first, type), steps)
        self.ramps[value] = Ramp(first, TRUE)

    def copy(self, instruction: Instruction, operands: list[Value]) -> Instruction:
        """Emits the scalar instruction with other operands."""
        twin = instruction.copy()
        twin.operands, twin.metadata, twin.name = operands, {}, ""
        if twin.op == "runtime":
            twin.op = "call"
        self.builder.out.append(twin)
        return twin

    def compute(self, instruction: Instruction, mask: Value) -> None:
        """For anything but a phi, a branch and an access to memory."""
        stride, operands = self.strides[instruction], instruction.operands
        if all(map(self.strides.is_uniform, operands)):
            self.made[instruction] = self.copy(instruction, [self[each] for each in operands])
        elif instruction.op == "insertelement":
            components = list(self.wide_components(operands[0]))
            components[_index(instruction)] = self.wide(operands[1])
            self.components[instruction] = components
        elif stride == 0 and instruction.type is not types.VOID:
            answers, builder = self._vector(instruction, mask), self.builder
            self.made[instruction] = calls.in_lane(
                builder, answers, calls.first_lane(builder, mask)
            )
        else:
            self.made[instruction] = self._vector(instruction, mask)
            if stride:
                self.ramps[instruction] = self._ramp(instruction)

    def common_answer(self, condition: Value, depth: int = 4) -> Ramp | None:
        """A condition as a ramp of stride 0, if scalar code can tell whether the lanes agree."""
        builder = self.builder
        if self.strides.is_uniform(condition):
            return Ramp(self[condition], TRUE)
        if not isinstance(condition, Instruction) or not depth:
            return None
        if condition.op == "icmp":
            return self._common_comparison(condition)
        if condition.op not in ("and", "or", "xor"):
            return None
        left, right = (self.common_answer(each, depth - 1) for each in condition.operands)
        if not left or not right:
            return None
        first = builder.binary(condition.op, left.first, right.first)
        return Ramp(first, builder.binary("and", left.holds, right.holds))

    def _common_comparison(self, comparison: Instruction) -> Ramp | None:
        builder, predicate = self.builder, comparison.predicate
        bound, value = sorted(comparison.operands, key=lambda each: self.strides[each] != 0)
        if not self.strides.is_uniform(bound) or not isinstance(value.type, types.IntegerType):
            return None

        def answer(given: Value) -> Value:
            left, right = (given if each is value else self[each] for each in comparison.operands)
            return builder.compare(predicate, left, right)

        if isinstance(value, Instruction) and value.op == "and":  # As in a test of alignment.
            whole, bits = value.operands
            if whole in self.ramps and isinstance(bits, Integer) and bits.value > 0:
                first, holds = self.ramps[whole]
                is_kept = (self.strides[whole] or 0) % (1 << bits.value.bit_length()) == 0
                return Ramp(answer(builder.binary("and", first, bits)), holds) if is_kept else None
        if value not in self.ramps or predicate in ("eq", "ne"):
            return None
        lowest, highest = map(answer, self._ends(value))
        is_in_order = self._does_not_wrap(value, predicate[0])
        holds = builder.binary("and", self.ramps[value].holds, is_in_order)
        return Ramp(lowest, builder.binary("and", holds, builder.compare("eq", lowest, highest)))

    def _vector(self, instruction: Instruction, mask: Value) -> Value:
        builder, op, operands = self.builder, instruction.op, instruction.operands
        if op == "extractelement":
            return self.components[operands[0]][_index(instruction)]
        for each in operands:
            self.vector_type(each.type)
        if op == "call" and calls.is_elementwise(instruction.callee):
            return calls.call_elementwise(builder, instruction.callee, operands, self.wide)
        type = instruction.type
        type = type if type is types.VOID else self.vector_type(type)
        if op == "call" and instruction.callee.name.startswith("llvm."):
            raise NotVectorisable(f"it calls {instruction.callee.name}")
        if op in ("call", "runtime"):
            arguments = [self[each] for each in operands]
            return calls.call_in_each_lane(builder, instruction.callee, arguments, mask)
        if op == "getelementptr":
            return builder.emit(op, type, [self[each] for each in operands], instruction.detail)
        if op not in _ELEMENTWISE:
            raise NotVectorisable(f"it has a `{op}` that differs between work-items")
        vectors = [self.wide(each) for each in operands]
        if op == "select":
            vectors[0] = self[operands[0]]
        elif op in DIVISIONS and not _is_positive(operands[1]):  # An inactive lane must not trap.
            vectors[1] = builder.select(mask, vectors[1], 1)
            if type.bits <= 32:
                return _divided_as_reals(
                    builder, op, builder.select(mask, vectors[0], 0), vectors[1]
                )
        # Flags such as `nsw` are left off, since they need not hold in an inactive lane.
        return builder.emit(
            "bitcast" if op == "addrspacecast" else op, type, vectors, instruction.detail
        )

    def _ramp(self, instruction: Instruction) -> Ramp:
        builder, op, operands = self.builder, instruction.op, instruction.operands
        ramps = [self.ramps.get(each) or Ramp(self[each], TRUE) for each in operands]
        conditions = [ramp.holds for ramp in ramps]
        if op == "call":
            first = self._within_limit(instruction, conditions)
        else:
            first = twin = self.copy(instruction, [ramp.first for ramp in ramps])
            twin.flags = ()
        if op in _ASSUMING_NO_WRAP:
            conditions.append(self._does_not_wrap(operands[0], _ASSUMING_NO_WRAP[op]))
        holds: Value = TRUE
        for condition in dict.fromkeys(conditions):
            if condition is not TRUE:
                holds = condition if holds is TRUE else builder.binary("and", holds, condition)
        return Ramp(first, holds)

    def _within_limit(self, call: Instruction, conditions: list[Value]) -> Value:
        """For a `min` or `max` with a uniform limit. Adds that no lane must be past it."""
        name = call.callee.name
        assert name.startswith(LIMITS)
        sign, is_upper = name[len("llvm.")], "min" in name
        limit, value = sorted(call.operands, key=self.ramps.__contains__)
        lowest, highest = self._ends(value)
        nearest, relation = (highest, "le") if is_upper else (lowest, "ge")
        conditions.append(self._does_not_wrap(value, sign))
        conditions.append(self.builder.compare(sign + relation, nearest, self[limit]))
        return self.ramps[value].first

    def _ends(self, value: Value) -> tuple[Value, Value]:
        """The lowest and the highest lane of a ramp that does not wrap."""
        first, span = self.ramps[value].first, (self.strides[value] or 0) * (self.lanes - 1)
        last = self.builder.binary("add", first, span)
        return (first, last) if span > 0 else (last, first)

    def _does_not_wrap(self, value: Value, sign: str) -> Value:
        return self.builder.compare(sign + "lt", *self._ends(value))


def _index(instruction: Instruction) -> int:
    index = instruction.operands[-1]
    assert isinstance(index, Integer)
    return index.value


def _is_positive(value: Value) -> bool:
    return isinstance(value, Integer) and value.value > 0


def _divided_as_reals(builder: Builder, op: str, dividend: Value, divisor: Value) -> Value:
    """The processor divides no vectors of integers. The quotient of two of 32 bits is at least
    2**-32 of itself away from the next integer, so a `double`'s rounding cannot carry it there."""
    to_real, back = _CONVERSIONS[op[0]]
    reals = types.shaped_like(dividend.type, types.DOUBLE)
    operands = [builder.cast(to_real, each, reals) for each in (dividend, divisor)]
    quotient = builder.cast(back, builder.emit("fdiv", reals, operands), dividend.type)
    if op.endswith("div"):
        return quotient
    return builder.binary("sub", dividend, builder.binary("mul", quotient, divisor))
