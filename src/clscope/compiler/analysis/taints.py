"""Which values and objects may hold the result of an operation that went wrong.

Such a result is *tainted* with its operation's label, a byte, and is reported where it is used.
There are two classes. A NaN's taint lasts only while the value is a NaN. The taint of an undefined
result, from a conversion or a builtin, passes to all that is computed from it. Where two taints
meet, the greater label stays. A kernel with more operations than labels uses the labels again.

This is a flow-insensitive analysis, through operands, calls, and private and local memory.
"""

import re
from collections import defaultdict

from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Constant, Function, Instruction, Value
from clscope.compiler.ir.operations import DIVISIONS, PURE, calls_defined
from clscope.compiler.tables import NAN_LABELS, UNDEFINED_LABELS
from clscope.compiler.unit import Unit
from clscope.native.layout import Collective

Labels = int
"""A set of labels, with a bit for each."""
NANS: Labels = sum(1 << label for label in NAN_LABELS)
UNDEFINED: Labels = sum(1 << label for label in UNDEFINED_LABELS)

_FOLLOWED = PURE | DIVISIONS | {"phi", "call", "reload", "subscript"}
_MOVES_BITS = frozenset(
    {"phi", "select", "freeze", "reload", "bitcast", "trunc", "zext", "and", "or"}
    | {"extractelement", "insertelement", "shufflevector"}
)
_HOLDS_NAN_AS_INTEGER = re.compile(r"(bit)?select|shuffle2?|_encode_float")
_CARRIED_COLLECTIVES = (Collective.BROADCAST, Collective.ADD, Collective.MUL)


def builtin_name(instruction: Instruction) -> str:
    """The plain name of the function that it calls, or nothing if it is no call."""
    if instruction.op != "call":
        return ""
    overload = demangle(instruction.callee.name)
    return overload.name if overload else instruction.callee.name


def can_hold_nan(instruction: Instruction) -> bool:
    """Whether its result may be a NaN among its operands, or that NaN's bits."""
    return (
        isinstance(instruction.type.scalar, types.FloatType)
        or instruction.op in _MOVES_BITS
        or bool(_HOLDS_NAN_AS_INTEGER.fullmatch(builtin_name(instruction)))
    )


def is_in_image_function(unit: Unit, function: Function, instruction: Instruction) -> bool:
    return "image" in (function.name if function in unit.builtins else instruction.notes.builtin)


class MaybeTainted:
    def __init__(self, unit: Unit, pointers: Pointers, is_wanted: bool) -> None:
        self.unit, self.pointers = unit, pointers
        self._values: dict[Value, Labels] = {}
        self._contents: dict[Value, Labels] = {}
        self.range_tested: Labels = 0
        """The operations whose result the kernel clamps, or tests on both sides."""
        work = [(f, i) for f in reversed(unit.functions) for i in f.instructions() if is_wanted]
        hazards = [(i, hazard) for _, i in work for hazard in i.notes.hazards if hazard.label]
        self.promises_finite = any(hazard.promises_finite for _, hazard in hazards)
        self._changed = False
        for instruction, hazard in hazards:
            self._add(self._values, instruction, 1 << hazard.label)
        while self._changed:
            self._changed = False
            for function, instruction in work:
                self._visit(function, instruction)
        if any(hazard.kind == "conversion" for _, hazard in hazards):
            self._find_range_tests()

    def __bool__(self) -> bool:
        return bool(self._values)

    def in_value(self, value: Value) -> Labels:
        """A function stands for its result."""
        return self._values.get(value, 0)

    def in_object(self, root: Value) -> Labels:
        return self._contents.get(root, 0)

    def in_pointee(self, pointer: Value) -> Labels:
        found = 0
        for root in self.pointers.targets(pointer) if self._contents else ():
            found |= self.in_object(root)
        return found

    def in_operands(self, instruction: Instruction) -> Labels:
        found = 0
        for operand in instruction.operands:
            found |= self._values.get(operand, 0)
        return found

    def _add(self, table: dict[Value, Labels], key: Value, labels: Labels) -> None:
        if labels & ~table.get(key, 0):
            table[key] = table.get(key, 0) | labels
            self._changed = True

    def _write(self, pointer: Value, labels: Labels) -> None:
        """Global memory is not tainted: a value is reported when it is stored there."""
        for root in self.pointers.targets(pointer) if labels else ():
            if isinstance(root, Instruction) or self.unit.objects[root].space == types.LOCAL:
                self._add(self._contents, root, labels)

    def _visit(self, function: Function, instruction: Instruction) -> None:
        op, operands, labels = instruction.op, instruction.operands, 0
        if op == "load":
            labels = self.in_pointee(operands[0])
        elif op == "store":
            self._write(operands[1], self.in_value(operands[0]))
        elif op == "copy":
            self._write(operands[0], self.in_pointee(operands[1]))
        elif op == "atomic":
            self._write(operands[0], self.in_value(operands[-1]))
            labels = self.in_pointee(operands[0])
        elif op == "ret":
            self._add(self._values, function, self.in_operands(instruction))
        elif op == "collective":
            is_carried = instruction.detail_as(int) & Collective.OPERATION in _CARRIED_COLLECTIVES
            labels = self.in_value(operands[0]) if is_carried else 0
        elif calls_defined(instruction):
            for argument, parameter in zip(operands, instruction.callee.parameters, strict=True):
                self._add(self._values, parameter, self.in_value(argument))
            labels = self.in_value(instruction.callee)
        elif op in _FOLLOWED and (labels := self.in_operands(instruction)) & NANS:
            labels &= -1 if can_hold_nan(instruction) else UNDEFINED
        if labels and instruction.type.size and not instruction.type.nesting:
            self._add(self._values, instruction, labels)

    def _find_range_tests(self) -> None:
        """Two tests at different places count as one on each side."""
        once: dict[object, Labels] = defaultdict(int)
        for function in self.unit.functions:
            loop_tests = {v for block in ControlFlow(function).latches for v in block.last.operands}
            for each in function.instructions():
                labels = self.in_operands(each) & UNDEFINED
                if not labels or each in loop_tests or not each.location or each.notes.builtin:
                    continue
                sides = _sides_tested(each)
                if sides == 1:
                    once[each.location.line, each.location.column, each.detail] |= labels
                elif sides:
                    self.range_tested |= labels
        seen = 0
        for labels in once.values():
            self.range_tested |= seen & labels
            seen |= labels


def _sides_tested(instruction: Instruction) -> int:
    """On how many sides the instruction bounds an integer, or compares it with a bound."""
    op, name = instruction.op, builtin_name(instruction)
    if op == "icmp":
        return {"s": 1, "u": 2}.get(instruction.predicate[0], 0)
    if name in ("min", "max"):
        overload = demangle(instruction.callee.name)
        is_unsigned = overload and str(overload.parameters[0]).startswith("u")
        return 2 if is_unsigned and name == "min" else 1
    is_mask = op == "and" and any(isinstance(value, Constant) for value in instruction.operands)
    return 2 if is_mask or op == "urem" or name == "clamp" or "_sat" in name else 0
