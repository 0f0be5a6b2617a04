"""Brings clang's IR to the few forms that later passes know.

It also takes away every licence for the optimiser to assume that the kernel is correct: flags that
make a value poison, undefined operands, and alias information.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import keep_predecessors, rewrite
from clscope.compiler.ir.model import (
    Aggregate,
    Constant,
    Expression,
    Function,
    Instruction,
    Integer,
    Module,
    Notes,
    Value,
    number,
    zero,
)
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.types import I1, I64
from clscope.compiler.passes.address_spaces import infer_address_spaces
from clscope.errors import ClscopeError

_SAFE_MATH = ("nsz", "arcp", "contract", "afn")
"""What the flag `fast` allows, without `_UNSAFE_FLAGS`."""
_POISON_FLAGS = frozenset(
    {"nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "inbounds", "samesign", "nnan", "ninf"}
)
_UNSAFE_FLAGS = _POISON_FLAGS | {"reassoc"}
"""With `reassoc` on a subtraction, LLVM also regroups the sums that its operands come from, though
they lack the flag. That would ruin an inlined builtin, such as the `log2` in `log2(x) - y`."""
_IGNORED = ("llvm.lifetime.", "llvm.assume", "llvm.prefetch", "llvm.experimental.noalias.")
_WITH_POISON_FLAG = ("llvm.abs.", "llvm.ctlz.", "llvm.cttz.")
"""Intrinsics whose last operand says whether the least integer, or zero, gives poison."""
SATURATING_CASTS: dict[str, Op] = {"llvm.fptosi.sat": "fptosi", "llvm.fptoui.sat": "fptoui"}
"""What clang writes for a cast where `frontend.clang` keeps it from folding constants."""
_TRAPS = ("llvm.trap", "llvm.debugtrap")


def normalize(module: Module, function: Function) -> None:
    remove_unreachable(function)
    _expand_phi_operands(module, function)
    rewrite(module, function, _normalize)
    _copy_by_value(module, function)
    infer_address_spaces(function)


def remove_poison(module: Module, function: Function) -> None:
    """The only normalizing that a pure builtin needs. Its result may become an index, and so decide
    a check."""
    rewrite(module, function, _without_poison)


def remove_unreachable(function: Function) -> ControlFlow:
    flow = ControlFlow(function)
    if len(flow.order) < len(function.blocks):
        function.blocks = [block for block in function.blocks if block in flow.rank]
        for block in function.blocks:
            keep_predecessors(block, flow.rank.__contains__)
    return flow


def _operand(builder: Builder, value: Value) -> Value:
    """The operand with constant expressions emitted as instructions, and zero for `undef`."""
    if isinstance(value, Expression):
        made = value.copy()
        made.location = builder.location
        result = _normalize(builder, made)
        if result is made:
            builder.out.append(made)
        return result or made
    if isinstance(value, Aggregate):
        return Aggregate(value.type, [_defined(element) for element in value.elements])
    return _defined(value)


def _defined(value: Value) -> Value:
    undefined = type(value) is Constant and value.name in ("undef", "poison")
    return zero(value.type) if undefined else value


def _expand_phi_operands(module: Module, function: Function) -> None:
    for block in function.blocks:
        for phi in list(block.phis()):
            for position, source in enumerate(phi.targets):
                builder = Builder(module, [])
                phi.operands[position] = _operand(builder, phi.operands[position])
                source.instructions[-1:-1] = builder.out


def _normalize(builder: Builder, instruction: Instruction) -> Value | None:
    instruction.operands = [
        _operand(builder, value) if isinstance(value, Constant | Expression) else value
        for value in instruction.operands
    ]
    op = instruction.op
    if op == "call" and instruction.callee.name.startswith("llvm.mem"):
        instruction.align = _least_alignment(instruction)
    fields = instruction.metadata.get("!tbaa.struct", "")
    instruction.notes = Notes(struct_fields=fields, hazards=instruction.notes.hazards)
    instruction.metadata = {}
    if op == "bitcast" and instruction.type.flat == "ptr":
        return instruction.operands[0]
    if op == "addrspacecast" and instruction.operands[0] is zero(instruction.operands[0].type):
        return zero(instruction.type)
    if op == "unreachable":
        builder.emit("trap")
    result = _without_poison(builder, instruction)
    if op == "call" and instruction.callee.name.startswith("llvm."):
        return _llvm_call(builder, instruction)
    return result


def _without_poison(builder: Builder, instruction: Instruction) -> Value:
    """Poison would let LLVM drop a check that depends on it."""
    op, operands = instruction.op, instruction.operands
    if flags := instruction.flags:
        safe = tuple(flag for flag in flags if flag not in _UNSAFE_FLAGS)
        instruction.flags = _SAFE_MATH if "fast" in flags else safe
    if op in ("fptosi", "fptoui"):  # Out of range they give poison.
        return _frozen_conversion(builder, op, instruction)
    if op in ("extractelement", "insertelement"):
        index, lanes = operands[-1], operands[0].type.lanes
        if not (isinstance(index, Integer) and 0 <= index.value < lanes):
            operands[-1] = builder.binary("urem", index, lanes)
    elif op == "call" and instruction.callee.name.startswith(_WITH_POISON_FLAG):
        operands[-1] = zero(I1)
    return instruction


def _frozen_conversion(builder: Builder, op: Op, original: Instruction) -> Value:
    converted = builder.emit(op, original.type, original.operands)
    converted.notes = Notes(hazards=original.notes.hazards)
    return builder.emit("freeze", original.type, [converted])


def _least_alignment(call: Instruction) -> int:
    """The least alignment that clang gives to the pointers of a `memcpy`, `memmove` or `memset`."""
    assert call.notes.call_attributes
    each = call.notes.call_attributes.arguments
    pointers = each[: 1 if "memset" in call.callee.name else 2]
    return min(map(_alignment_in, pointers))


def _alignment_in(attributes: tuple[str, ...]) -> int:
    given = [int(word.removeprefix("align ")) for word in attributes if word.startswith("align ")]
    return min(given, default=1)


def _llvm_call(builder: Builder, call: Instruction) -> Value | None:
    name = call.callee.name
    if name.startswith(("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")):
        to, source, size = call.operands[:3]
        op: Op = "fill" if name.startswith("llvm.memset.") else "copy"
        made = builder.emit(op, types.VOID, (to, source, builder.resize(size, I64)))
        made.notes, made.align = call.notes, call.align
        return None
    if name.startswith(_IGNORED):
        return None
    if name in _TRAPS:
        builder.emit("trap")
        return None
    op_of_cast = SATURATING_CASTS.get(name.rsplit(".", 2)[0])
    if op_of_cast and not isinstance(call.operands[0], Constant):
        return _frozen_conversion(builder, op_of_cast, call)
    if name.startswith("llvm.expect."):
        return call.operands[0]
    if any(isinstance(value.type, types.PointerType) for value in (call, *call.operands)):
        raise ClscopeError(f"the compiler builtin behind `{name}` is not supported in a kernel")
    return call


def _copy_by_value(module: Module, function: Function) -> None:
    """A struct passed by value becomes a plain pointer that the callee copies from."""
    builder = Builder(module, [])
    copies: dict[Value, Value] = {}
    for parameter in function.parameters:
        parameter.attributes = tuple(a for a in parameter.attributes if a.startswith("sret("))
        if parameter.by_value:
            copies[parameter] = builder.alloca(parameter.by_value)
    function.replace(copies)
    for source, copy in zip(copies, list(builder.out), strict=True):
        copy.name = source.name
        builder.emit("declare", types.VOID, [copy])
        builder.emit("copy", types.VOID, (copy, source, number(I64, copy.element_type.size)))
    function.blocks[0].instructions[:0] = builder.out
