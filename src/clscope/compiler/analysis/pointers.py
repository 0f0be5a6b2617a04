"""Which objects each pointer may point into, and how well its offset is aligned."""

from math import gcd

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Argument, Function, Global, Instruction, Integer, Value
from clscope.compiler.ir.operations import PURE, SAME_OBJECT, address_steps
from clscope.compiler.unit import NULL, WILD, Unit

Targets = frozenset[Value]
"""A points-to set of roots: kernel parameters, globals, allocas, `NULL`, `WILD`, `INDIRECT`."""

_BEST_ALIGNMENT = 128
"""The alignment of `long16`, the largest type. The offset 0 counts as aligned to this."""
_NOTHING: Targets = frozenset()
_ONLY_NULL: Targets = frozenset({NULL})


def is_pointer(value: Value) -> bool:
    return isinstance(value.type, types.PointerType)


class Pointers:
    """A flow-insensitive, context-insensitive points-to analysis.

    A parameter may point wherever any caller's argument does. With `offset_pointers`, a kernel's
    argument may point into the middle of its object.
    """

    def __init__(self, unit: Unit, offset_pointers: bool) -> None:
        self.unit = unit
        self.escaped: set[Value] = set()
        """The private objects whose address goes into memory or an integer."""
        self.looks_up_objects = False
        """Whether some pointer's object can be found only by its address, at run time."""
        self._targets: dict[Value, Targets] = {}
        self._alignments: dict[Value, int] = {}
        for root in unit.objects:
            self._targets[root] = frozenset({root})
            shifted = offset_pointers and isinstance(root, Argument)
            self._alignments[root] = 1 if shifted else _BEST_ALIGNMENT
        work = [
            (function, instruction)
            for function in reversed(unit.functions)
            for instruction in function.instructions()
            if is_pointer(instruction) or instruction.op in ("call", "ret", "store", "ptrtoint")
        ]
        self._changed = True
        while self._changed:
            self._changed = False
            for function, instruction in work:
                self._visit(function, instruction)
        if not self.looks_up_objects:
            self.escaped.clear()
        self.exposed = self._given_to_assembly()
        """The objects that inline assembly may read or write, unseen by the checks."""

    def _given_to_assembly(self) -> set[Value]:
        everything = (i for function in self.unit.functions for i in function.instructions())
        pending = [value for i in everything if i.op == "assembly" for value in i.operands]
        seen, found = set(pending), set[Value]()
        while pending:
            value = pending.pop()
            if is_pointer(value):
                found |= self.targets(value)
            elif isinstance(value, Instruction) and (value.op == "phi" or value.op in PURE):
                pending += (each for each in value.operands if each not in seen)
                seen.update(value.operands)
        return found - {NULL, WILD}

    def targets(self, pointer: Value) -> Targets:
        """The objects that the pointer may point into. There is always one at least."""
        return self._known(pointer) or _ONLY_NULL

    def only(self, pointer: Value) -> Value | None:
        """The object that the pointer points into, if that is always the same known one."""
        targets = self.targets(pointer)
        return next(iter(targets)) if len(targets) == 1 and WILD not in targets else None

    def alignment(self, pointer: Value) -> int:
        """A power of two that divides the pointer's offset from the start of its object."""
        return self._alignments.get(pointer, _BEST_ALIGNMENT)

    def _known(self, pointer: Value) -> Targets:
        flows = isinstance(pointer, Instruction | Argument | Global | Function)
        return self._targets.get(pointer, _NOTHING if flows else _ONLY_NULL)

    def _add(self, value: Value, targets: Targets, alignment: int) -> None:
        before = self._targets.get(value, _NOTHING)
        if not targets <= before:
            self._targets[value] = before | targets if before else targets
            self._changed = True
        if alignment < self.alignment(value):
            self._alignments[value] = alignment
            self._changed = True

    def _flow(self, source: Value, to: Value, alignment: int = 0) -> None:
        """Lets `to` point wherever `source` does, a multiple of `alignment` bytes away."""
        self._add(to, self._known(source), gcd(self.alignment(source), alignment))

    def _escape(self, pointer: Value) -> None:
        private = {root for root in self._known(pointer) if isinstance(root, Instruction)}
        self._changed |= not private <= self.escaped
        self.escaped |= private

    def _visit(self, function: Function, instruction: Instruction) -> None:
        op, operands = instruction.op, instruction.operands
        if op in ("ret", "store", "ptrtoint"):
            if operands and is_pointer(operands[0]):
                self._escape(operands[0])
                if op == "ret":  # The function stands for its result.
                    self._flow(operands[0], function)
        elif op == "call":
            callee = instruction.callee
            for argument, parameter in zip(operands, callee.parameters, strict=False):
                if is_pointer(parameter):
                    self._flow(argument, parameter)
            if is_pointer(instruction):
                self._flow(callee, instruction)
                root = self.only(instruction)
                self.looks_up_objects |= root is None or isinstance(root, Instruction)
        elif op == "alloca":
            self._add(instruction, frozenset({instruction}), _BEST_ALIGNMENT)
        elif op == "getelementptr":
            fields, steps, _ = address_steps(instruction)
            self._flow(
                operands[0], instruction, gcd(fields, *(_factor(s.value) * s.stride for s in steps))
            )
        elif op == "reload":  # A debugger may change a variable to any address.
            self._flow(operands[0], instruction, 1)
        elif op in SAME_OBJECT:
            self._flow(operands[0], instruction)
        elif op in ("phi", "select"):
            choices = operands[1:] if op == "select" else operands
            for operand in choices:
                self._flow(operand, instruction)
        elif op == "derive":
            self._flow(operands[1], instruction, 1)
        elif op == "uninitialized":
            self._add(instruction, _ONLY_NULL, _BEST_ALIGNMENT)
        else:
            self.looks_up_objects = True
            self._add(instruction, self._anything(instruction.type), 1)

    def _anything(self, type: types.Type) -> Targets:
        """The targets of a pointer of unknown origin, such as one that is loaded from memory."""
        assert isinstance(type, types.PointerType)
        all_spaces = [types.PRIVATE, types.GLOBAL, types.CONSTANT, types.LOCAL]
        spaces = all_spaces if type.space == types.GENERIC else [type.space]
        named = [root for root, variable in self.unit.objects.items() if variable.space in spaces]
        private = self.escaped if types.PRIVATE in spaces else set()
        return frozenset([NULL, WILD, *named, *private])


def _factor(index: Value) -> int:
    """A number that divides the index."""
    if isinstance(index, Integer):
        return index.value
    if isinstance(index, Instruction) and index.op in ("sext", "zext"):
        return _factor(index.operands[0])
    if isinstance(index, Instruction) and index.op == "mul":
        return max([1, *(abs(v.value) for v in index.operands if isinstance(v, Integer))])
    return 1


def constant_offset(pointer: Value) -> tuple[Value, int]:
    """The pointer from which this one is a fixed distance away, and that distance."""
    offset = 0
    while isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        fields, steps, _ = address_steps(pointer)
        fixed = [index.value * stride for index, stride, _ in steps if isinstance(index, Integer)]
        if len(fixed) < len(steps):
            break
        offset += fields + sum(fixed)
        pointer = pointer.operands[0]
    return pointer, offset
