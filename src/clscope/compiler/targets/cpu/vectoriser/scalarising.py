"""Splits the kernel's own vectors, such as `float4`, into their components.

Each component can then have a vector across work-items. Large loads and stores stay whole, since
several work-items' vectors are best moved together. Only `extractelement` reads what such a load
gives, and only `insertelement` makes what such a store takes.
"""

import re
from functools import partial, reduce

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import (
    Aggregate,
    Constant,
    Instruction,
    Integer,
    Value,
    zero,
)
from clscope.compiler.ir.opcodes import BINARY, CASTS, LLVM_OPS_BY_NAME
from clscope.compiler.ir.types import VectorType
from clscope.compiler.passes.simplify import simplify_lowered
from clscope.compiler.targets.cpu.vectoriser.body import Body, NotVectorisable
from clscope.compiler.targets.cpu.vectoriser.calls import is_elementwise

_ELEMENTWISE = BINARY | CASTS | {"icmp", "fcmp", "fneg", "freeze", "select", "phi"}
_REDUCTION = re.compile(r"llvm\.vector\.reduce\.(and|or|xor|add)\.")
_VECTOR_SUFFIX = re.compile(r"\.v\d+(?=[if]\d)")


def scalarise(body: Body) -> None:
    _Scalariser(body).run()
    simplify_lowered(body.function)


def _is_vector(value: Value) -> bool:
    return isinstance(value.type, VectorType)


class _Scalariser:
    def __init__(self, body: Body) -> None:
        self.function, self.module = body.function, body.module
        self.builder = Builder(body.module, [])
        self.ahead = Builder(body.module, [])
        """For the components of vectors from outside the loop."""
        self.components: dict[Value, list[Value]] = {}
        self.replacements: dict[Value, Value] = {}

    def run(self) -> None:
        phis: list[Instruction] = []
        for block in ControlFlow(self.function).order:
            builder = self.builder = Builder(self.module, [])
            for instruction in block.instructions:
                builder.location = instruction.location
                if not any(map(_is_vector, (instruction, *instruction.operands))):
                    builder.out.append(instruction)
                elif instruction.op == "phi":
                    phis.append(instruction)
                    lanes, scalar = instruction.type.lanes, instruction.type.scalar
                    self.components[instruction] = [builder.phi(scalar) for _ in range(lanes)]
                elif (made := self.split(instruction)) and _is_vector(instruction):
                    self.components[instruction] = made
                elif made:
                    self.replacements[instruction] = made[0]
            block.instructions = builder.out
        for phi in phis:
            for n, component in enumerate(self.components[phi]):
                assert isinstance(component, Instruction)
                component.operands = [self.parts(value)[n] for value in phi.operands]
                component.targets = list(phi.targets)
        self.function.blocks[0].instructions[:0] = self.ahead.out
        self.function.replace(self.replacements)
        self.function.replace(self.tests_of_joined_bits())

    def parts(self, value: Value) -> list[Value]:
        type = value.type
        if not _is_vector(value):
            return [value]
        if isinstance(value, Aggregate):
            return [_defined(each) for each in value.elements]
        if isinstance(value, Constant) and value.name in ("zeroinitializer", "undef", "poison"):
            return [zero(type.scalar)] * type.lanes
        if value not in self.components:
            self.components[value] = [self.ahead.lane(value, n) for n in range(type.lanes)]
        return self.components[value]

    def split(self, instruction: Instruction) -> list[Value]:
        """Emits what stands for the instruction, and returns the components of its result."""
        builder, op, operands = self.builder, instruction.op, instruction.operands
        first = self.parts(operands[0])
        if op == "load" and (word := _as_word(instruction.type)):
            return self.regrouped([builder.load(word, operands[0])], instruction.type)
        if op == "store" and (word := _as_word(operands[0].type)):
            builder.store(self.regrouped(first, word)[0], operands[1])
            return []
        if op == "load":
            builder.out.append(instruction)
            return [builder.lane(instruction, n) for n in range(instruction.type.lanes)]
        if op == "store":
            whole: Value = zero(operands[0].type)
            for n, component in enumerate(first):
                whole = builder.with_lane(whole, n, component)
            operands[0] = whole
            builder.out.append(instruction)
            return []
        if op == "extractelement":
            chosen = first[0]
            for n in range(1, len(first)):
                chosen = self.if_at(operands[1], n, first[n], chosen)
            return [chosen]
        if op == "insertelement":
            return [self.if_at(operands[2], n, operands[1], old) for n, old in enumerate(first)]
        if op == "shufflevector":
            both = first + self.parts(operands[1])
            return [both[n.value] for n in self.parts(operands[2]) if isinstance(n, Integer)]
        if op == "bitcast" and len(first) != instruction.type.lanes:
            return self.regrouped(first, instruction.type)
        if op == "bitcast":
            return [builder.cast(op, each, instruction.type.scalar) for each in first]
        if op == "call" and (reduction := _REDUCTION.match(instruction.callee.name)):
            return [reduce(partial(builder.binary, LLVM_OPS_BY_NAME[reduction[1]]), first)]
        if op == "call" and instruction.callee.name.startswith("llvm.vector.reduce.umax."):
            return [reduce(partial(builder.intrinsic, "umax", instruction.type), first)]
        if op in _ELEMENTWISE or (op == "call" and is_elementwise(instruction.callee)):
            return [self.component(instruction, n) for n in range(instruction.type.lanes)]
        raise NotVectorisable(f"it has a `{op}` of vectors")

    def component(self, instruction: Instruction, n: int) -> Value:
        operands = [self.parts(v)[n] if _is_vector(v) else v for v in instruction.operands]
        if instruction.op == "call":
            name = _VECTOR_SUFFIX.sub(".", instruction.callee.name)
            return self.builder.external(name, instruction.type.scalar, *operands)
        return self.builder.emit(
            instruction.op, instruction.type.scalar, operands, instruction.detail
        )

    def if_at(self, index: Value, position: int, chosen: Value, other: Value) -> Value:
        if isinstance(index, Integer):
            return chosen if index.value == position else other
        return self.builder.select(self.builder.compare("eq", index, position), chosen, other)

    def regrouped(self, parts: list[Value], type: types.Type) -> list[Value]:
        """The same bits, in components of another width. The first has the lowest."""
        builder, old, new = self.builder, parts[0].type.bits, type.bits
        if old % new and new % old:
            raise NotVectorisable("it reinterprets a vector of three components")
        words = [builder.reinterpret(part, types.integer(old)) for part in parts]
        made: list[Value] = []
        for start in range(0, new * type.lanes, new):
            pieces = words[start // old : -(-(start + new) // old)]
            total: Value = zero(types.integer(new))
            for n, piece in enumerate(pieces):
                piece = builder.resize(builder.binary("lshr", piece, start % old), total.type)
                total = builder.binary("or", total, builder.binary("shl", piece, n * old))
            made.append(builder.reinterpret(total, type.scalar))
        return made

    def tests_of_joined_bits(self) -> dict[Value, Value]:
        """Where a wide integer is made only to see whether any of its bits is set, as for a shadow,
        its pieces are tested."""
        replacements: dict[Value, Value] = {}
        for block in self.function.blocks:
            builder = Builder(self.module, [])
            for test in block.instructions:
                builder.out.append(test)
                if test.op != "icmp" or test.predicate not in ("eq", "ne"):
                    continue
                value, other = test.operands
                if other is zero(other.type) and len(pieces := _pieces(value)) > 1:
                    builder.location, joined = test.location, pieces[0]
                    for piece in pieces[1:]:
                        joined = builder.binary("or", joined, piece)
                    replacements[test] = builder.compare(test.predicate, joined, 0)
            block.instructions = builder.out
        return replacements


def _as_word(vector: types.Type) -> types.Type | None:
    """A small vector is moved as one integer, which takes one gather and not several."""
    bits = vector.bits * vector.lanes
    return types.integer(bits) if bits in (16, 32, 64) else None


def _pieces(value: Value) -> list[Value]:
    """Integers of one type, of which one is not 0 exactly if `value` is not."""
    found = []
    while isinstance(value, Instruction) and value.op == "or":
        value, last = value.operands
        if not isinstance(last, Instruction) or last.op != "shl":
            return []
        piece, shift = _before_extending(last.operands[0]), last.operands[1]
        if (
            not isinstance(shift, Integer)
            or not 0 <= shift.value <= last.type.bits - piece.type.bits
        ):
            return []
        found.append(piece)
    found.append(_before_extending(value))
    return found if all(piece.type is found[0].type for piece in found) else []


def _before_extending(value: Value) -> Value:
    return value.operands[0] if isinstance(value, Instruction) and value.op == "zext" else value


def _defined(element: Value) -> Value:
    return zero(element.type) if element.name in ("undef", "poison") else element
