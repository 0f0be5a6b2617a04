"""Keeps LLVM's vectoriser from taking a wrapping index, such as `i & 3`, for a consecutive one.

To LLVM's scalar evolution, `i & 3` is a recurrence of 2 bits, and `(uchar)i` one of 8. The
vectoriser may assume that a recurrence does not wrap, and then tests that before the loop. LLVM 20
to 22 leave the test out if they also test a wider recurrence, as for the `uint` index in
`out[i + n] = table[i & 3]`. They then read `table[i]`. Upstream, this is llvm-project's bug 191382.

No option turns those assumptions off. So a value that could become a recurrence of fewer than 32
bits is hidden from scalar evolution, wherever the vectoriser would look at it: in an address, or in
a loop's own counting. Such a value is never consecutive for long, so little is lost.
"""

from collections.abc import Iterator

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Argument, Constant, Function, Instruction, Value, number, zero
from clscope.compiler.ir.types import I32

_WIDE_BITS = 32
_TRANSPARENT_OPS = frozenset(
    {"add", "sub", "mul", "shl", "or", "xor", "select", "freeze", "trunc", "zext", "sext"}
    | {"extractelement", "insertelement", "shufflevector"}
)
"""These make no narrow recurrence out of wide ones, unless they extend a narrow type."""
_TRANSPARENT_BUILTINS = ("min", "max", "clamp", "mul24", "mad24")
_TRANSPARENT_INTRINSICS = ("llvm.umin.", "llvm.umax.", "llvm.smin.", "llvm.smax.")


def hide_narrow_indices(facts: Facts, function: Function) -> None:
    search = _Search(facts, function)
    for instruction in function.instructions():
        if instruction.op == "getelementptr":
            search.hide_within(instruction.operands[1:])
        elif _masks_a_counter(instruction):
            search.hidden.add(instruction)
    if not search.hidden:
        return

    replacements: dict[Value, Value] = {}
    negations: list[tuple[Instruction, Value]] = []

    def hide(builder: Builder, value: Value) -> None:
        if value in search.hidden:
            negation = _opaque_negation(builder, value)
            negations.append((negation, value))
            replacements[value] = builder.emit("sub", value.type, (zero(value.type), negation))

    for block in function.blocks:
        builder = Builder(facts.unit.module, [])
        if block is function.blocks[0]:
            for parameter in function.parameters:
                hide(builder, parameter)
        for instruction in block.instructions:
            builder.out.append(instruction)
            builder.location = instruction.location
            hide(builder, instruction)
        block.instructions = builder.out
    function.replace(replacements)
    for negation, value in negations:  # These alone keep the original.
        negation.operands[0] = value


def _opaque_negation(builder: Builder, value: Value) -> Instruction:
    """A fixed-point product with -1, which LLVM's optimiser does not see through.

    It still folds for a constant, so an unrolled loop can keep a private array in registers. The
    code generator cancels it against the second negation, so it costs no instruction.
    """
    operands = value, number(value.type, -1), zero(I32)
    return builder.external(f"llvm.smul.fix.i{value.type.bits}", value.type, *operands)


class _Search:
    """Follows indices back through wide arithmetic, and lists the values at which that ends."""

    def __init__(self, facts: Facts, function: Function) -> None:
        self.hidden: set[Value] = set()
        self._facts = facts
        self._seen: set[Value] = set()
        self._harmless_vectors: set[Value] = set()
        self._invariant: set[Value] = set()
        """What no loop changes. Nothing is known to be, in a function that LLVM may inline."""
        if function is facts.unit.entry:
            self._invariant = {*function.parameters, *function.blocks[0].instructions}

    def hide_within(self, indices: list[Value]) -> None:
        pending = list(indices)
        while pending:
            value = pending.pop()
            if value in self._seen or self._is_harmless(value):
                continue
            self._seen.add(value)
            if isinstance(value, Instruction) and value.op == "extractelement":
                # The lane is hidden, not the vector, so that LLVM can still split that up.
                if not self._is_harmless_vector(value.operands[0]):
                    self.hidden.add(value)
            elif isinstance(value, Instruction) and _is_transparent(value):
                pending += _integer_operands(value)
            else:
                self.hidden.add(value)

    def _is_harmless(self, value: Value) -> bool:
        """Whether it cannot be a recurrence, whatever LLVM forwards from stores or inlines."""
        if value in self._invariant or not isinstance(value, Instruction | Argument):
            return True
        if isinstance(value, Argument):
            return False
        if value.op in ("zext", "sext") and isinstance(source := value.operands[0], Instruction):
            return source.type.bits == 1 or (source.op == "load" and self._is_harmless(source))
        if value.op == "load" and (objects := value.notes.objects):
            is_private = types.PRIVATE in self._facts.spaces_of(objects)
            return not is_private and objects.isdisjoint(self._facts.proofs.written)
        return value.op in ("ptrtoint", "atomicrmw")

    def _is_harmless_vector(self, vector: Value) -> bool:
        seen: set[Value] = set()
        pending = [vector]
        while pending:
            value = pending.pop()
            if value in seen or value in self._harmless_vectors or self._is_harmless(value):
                continue
            if not (isinstance(value, Instruction) and _is_transparent(value)):
                return False
            seen.add(value)
            pending += _integer_operands(value)
        self._harmless_vectors |= seen
        return True


def _is_transparent(instruction: Instruction) -> bool:
    """Whether it can be a narrow recurrence only if one of its operands is."""
    if instruction.op == "phi":
        return True
    if any(operand.type.bits < _WIDE_BITS for operand in _integer_operands(instruction)):
        return False
    if instruction.op != "call":
        return instruction.op in _TRANSPARENT_OPS
    name = instruction.callee.name
    if name.startswith(_TRANSPARENT_INTRINSICS):
        return True
    builtin = None if instruction.callee.defined else demangle(name)
    return builtin is not None and builtin.name in _TRANSPARENT_BUILTINS


def _integer_operands(instruction: Instruction) -> Iterator[Value]:
    """Those that are integers or vectors of them, other than conditions."""
    for operand in instruction.operands:
        if isinstance(operand.type.scalar, types.IntegerType) and operand.type.bits > 1:
            yield operand


def _masks_a_counter(instruction: Instruction) -> bool:
    """Whether it keeps the low bits of a phi, or of a phi plus something, as `(j + 1) & 255`."""
    if not isinstance(instruction.type, types.IntegerType) or instruction.type.bits < _WIDE_BITS:
        return False
    if instruction.op in ("and", "urem", "srem"):
        variables = [each for each in instruction.operands if not isinstance(each, Constant)]
        return len(variables) == 1 and _is_counter(variables[0])
    if instruction.op in ("zext", "sext"):
        source = instruction.operands[0]
        return 1 < source.type.bits < _WIDE_BITS and _is_counter(source)
    return False


def _is_counter(value: Value) -> bool:
    if isinstance(value, Instruction) and value.op == "trunc":
        value = value.operands[0]
    if not isinstance(value, Instruction):
        return False
    terms = value.operands if value.op in ("add", "sub") else [value]
    return any(isinstance(term, Instruction) and term.op == "phi" for term in terms)
