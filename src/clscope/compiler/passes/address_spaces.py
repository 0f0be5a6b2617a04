"""Makes each access use the address space that its pointer is known to be in.

From OpenCL C 2.0 on, clang casts pointers to the generic address space wherever the source names
none. Like LLVM's InferAddressSpaces, this moves such casts past address arithmetic, and drops them
from accesses. Later passes then see which variable an access is to. A cast stays wherever the
pointer itself is the value: in a phi, an argument, a comparison or a store to memory.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Function, Instruction, Value
from clscope.compiler.ir.opcodes import Op

_ADDRESS_OPERANDS: dict[Op, tuple[int, ...]] = {
    "load": (0,),
    "store": (1,),
    "atomic": (0,),
    "copy": (0, 1),
    "fill": (0,),
    "async_copy": (0, 1),
    "wait_events": (1,),
    "space_of": (0,),
    "addrspacecast": (0,),
}
"""The operands that may be in any address space."""


def infer_address_spaces(function: Function) -> bool:
    """Returns whether the function had any cast."""
    if not any(map(_is_cast, function.instructions())):
        return False
    replacements: dict[Value, Value] = {}
    for block in ControlFlow(function).order:
        rewritten = []
        for instruction in block.instructions:
            operands = instruction.operands
            for position in _ADDRESS_OPERANDS.get(instruction.op, ()):
                operands[position] = _source_of(operands[position])
            if instruction.op in ("getelementptr", "subscript") and _is_cast(operands[0]):
                rewritten.append(_move_cast_after(instruction))
            if _is_cast(instruction) and _is_needless(instruction):
                replacements[instruction] = instruction.operands[0]
            rewritten.append(instruction)
        block.instructions = rewritten
    function.replace(replacements)
    used = {value for instruction in function.instructions() for value in instruction.operands}
    for block in function.blocks:
        block.instructions = [i for i in block.instructions if i in used or not _is_cast(i)]
    return True


def _is_cast(value: Value) -> bool:
    return isinstance(value, Instruction) and value.op == "addrspacecast"


def _is_needless(cast: Instruction) -> bool:
    return types.space_of(cast.type) == types.space_of(cast.operands[0].type)


def _source_of(pointer: Value) -> Value:
    return (
        pointer.operands[0] if isinstance(pointer, Instruction) and _is_cast(pointer) else pointer
    )


def _move_cast_after(address: Instruction) -> Instruction:
    """Returns the same arithmetic on the pointer before its cast. `address` becomes its cast."""
    specific = address.copy()
    specific.operands[0] = _source_of(address.operands[0])
    specific.type = types.pointer(types.space_of(specific.operands[0].type))
    address.op, address.operands, address.detail, address.flags = (
        "addrspacecast",
        [specific],
        None,
        (),
    )
    return specific
