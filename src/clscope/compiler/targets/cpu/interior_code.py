"""Emits the test of whether a group is interior, and its copy of the code. See `interior.py`.

Each operation between an id and its edge test is monotonic, unless it wraps. So it is enough to
look at the group's first and last work-item: if nothing wraps in either, and both are on the usual
side of the bound, then so are all between them.
"""

from collections.abc import Mapping, Sequence

from clscope.compiler.analysis.counting import builtin_name
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Value, number, zero
from clscope.compiler.ir.types import I1, I64
from clscope.compiler.targets.cpu.interior import EdgeTests, is_arithmetic, keeps_order
from clscope.compiler.targets.cpu.loop_builder import LoopBuilder

_EXACT = types.integer(128)
"""No operation on two integers of 64 bits wraps in this type."""
_UNSIGNED = ("zext", "lshr", "udiv")


class InteriorCode:
    def __init__(self, builder: LoopBuilder, flow: ControlFlow, tests: EdgeTests) -> None:
        self.builder, self.flow, self.tests = builder, flow, tests
        self.local_ids = builder.function.parameters[:3]
        self._conditions: list[Value] = []

    def is_interior(self) -> Value:
        """Emits the test of whether every work-item gives the usual answers."""
        builder, sizes = self.builder, self.builder.facts.variant.local_size
        if not sizes or not all(i in self.flow.block_of and self._is_plain(i) for i in self.tests):
            return zero(I1)  # A tool's pass has changed a test, so its answer cannot be foretold.
        ends = [self._with_ids([number(I64, n * (size - 1)) for size in sizes]) for n in (0, 1)]
        for comparison, usual in self.tests.items():
            answers = [self._copied(comparison, end, tests_wrapping=True) for end in ends]
            self._conditions += (builder.compare("eq", a, number(I1, usual)) for a in answers)
            if comparison.predicate in ("eq", "ne"):  # The bound must not lie between the two.
                sides = (
                    builder.compare("slt", *(end.get(v, v) for v in comparison.operands))
                    for end in ends
                )
                self._conditions.append(builder.compare("eq", *sides))
        holds: Value = number(I1, 1)
        for condition in self._conditions:
            holds = builder.binary("and", holds, condition)
        return holds

    def audit(self, item: Value, local_ids: Sequence[Value]) -> None:
        """Tests that one work-item of an interior group does give the usual answers."""
        builder, copies = self.builder, self._with_ids(local_ids)
        for comparison, usual in self.tests.items():
            answer = self._copied(comparison, copies, tests_wrapping=False)
            builder.location = comparison.location
            builder.refute_uniform(builder.compare("ne", answer, number(I1, usual)), item)
        builder.location = None

    def assume_usual_answers(self, copies: Mapping[Block, Block]) -> None:
        """Puts constants in place of the edge tests in these copies of blocks."""
        answers: dict[Value, Value] = {
            twin: number(I1, self.tests[original])
            for block, copied in copies.items()
            for original, twin in zip(block.instructions, copied.instructions, strict=True)
            if original in self.tests
        }
        for copied in copies.values():
            for instruction in copied.instructions:
                instruction.operands = [answers.get(value, value) for value in instruction.operands]

    def _with_ids(self, local_ids: Sequence[Value]) -> dict[Value, Value]:
        return dict(zip(self.local_ids, local_ids, strict=True))

    def _is_in_body(self, value: Value) -> bool:
        """If not, it is a constant, a local id, or from the prologue."""
        return isinstance(value, Instruction) and value in self.flow.block_of

    def _varies(self, value: Value) -> bool:
        if isinstance(value, Instruction) and self._is_in_body(value):
            return any(map(self._varies, value.operands))
        return value in self.local_ids

    def _is_plain(self, value: Value) -> bool:
        """Whether it is still made as `find_edge_tests` saw it, now that the checks are in."""
        if not isinstance(value, Instruction) or not self._is_in_body(value):
            return True
        if not is_arithmetic(value) or not all(map(self._is_plain, value.operands)):
            return False
        varying = [n for n, operand in enumerate(value.operands) if self._varies(operand)]
        return len(varying) == 1 if value in self.tests else keeps_order(value, varying)

    def _copied(self, value: Value, copies: dict[Value, Value], *, tests_wrapping: bool) -> Value:
        """Emits the value for the work-item whose local ids are in `copies`."""
        if value not in copies and isinstance(value, Instruction) and self._is_in_body(value):
            twin = copies[value] = value.copy()
            twin.operands = [
                self._copied(each, copies, tests_wrapping=tests_wrapping) for each in value.operands
            ]
            twin.flags = ()  # That it does not wrap was proven only for where it stands.
            self.builder.out.append(twin)
            if tests_wrapping and self._varies(value):
                self._require_no_wrap(value, twin)
        return copies.get(value, value)

    def _require_no_wrap(self, original: Instruction, twin: Instruction) -> None:
        """Integers count as signed here, so an unsigned operation wraps at a negative operand."""
        builder, name = self.builder, builtin_name(twin) or twin.op
        if name in _UNSIGNED or (name == "icmp" and twin.predicate[0] == "u"):
            position = twin.operands[1 - self._varies(original.operands[0])]
            self._conditions.append(builder.compare("sge", position, 0))
        elif name in ("add", "sub", "mul", "shl", "trunc", "mul24", "mad24"):
            exact, *others = (builder.resize(each, _EXACT, signed=True) for each in twin.operands)
            if others:
                exact = builder.binary("mul" if twin.op == "call" else twin.op, exact, others[0])
            if name == "mad24":
                exact = builder.binary("add", exact, others[1])
            self._conditions.append(
                builder.compare("eq", exact, builder.resize(twin, _EXACT, True))
            )
