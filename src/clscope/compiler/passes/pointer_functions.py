"""Lowers the other builtins that take a pointer: vloadn, printf, images, address spaces."""

from clscope.compiler.builtins.types import Overload
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Instruction, Integer, Value, number, zero
from clscope.compiler.ir.types import I32, I64, VOID
from clscope.native.layout import Fence, Space


def _vector_address(builder: Builder, type: types.Type, index: Value, pointer: Value) -> Value:
    return builder.offset(pointer, builder.binary("mul", index, type.stored))


def _vload(builder: Builder, call: Instruction, overload: Overload) -> Value:
    address = _vector_address(builder, call.type, *call.operands)
    return builder.load(call.type, address, call.type.scalar.size).from_builtin(overload.name)


def _vstore(builder: Builder, call: Instruction, overload: Overload) -> Value:
    value, *where = call.operands
    address = _vector_address(builder, value.type, *where)
    return builder.store(value, address, value.type.scalar.size).from_builtin(overload.name)


def _same_pointer(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return call.operands[0]


def _printf(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return builder.emit("printf", I32, call.operands)


def _is_in(builder: Builder, pointer: Value, space: Space) -> Value:
    return builder.compare("eq", builder.emit("space_of", I32, [pointer]), space)


def _to_space(builder: Builder, call: Instruction, overload: Overload) -> Value:
    space = Space[overload.name.rpartition("_")[2].upper()]
    pointer = call.operands[0]
    converted = builder.to_space(pointer, call.type)
    return builder.select(_is_in(builder, pointer, space), converted, zero(call.type))


def _get_fence(builder: Builder, call: Instruction, overload: Overload) -> Value:
    is_local = _is_in(builder, call.operands[0], Space.LOCAL)
    return builder.select(is_local, number(I32, Fence.LOCAL), Fence.GLOBAL)


def _sampler(builder: Builder, call: Instruction, overload: Overload) -> Value:
    """A sampler is represented by its bits, in a value of the size of a pointer."""
    return builder.cast("inttoptr", builder.resize(call.operands[0], I64), call.type)


def _sampler_bits(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return builder.cast("ptrtoint", call.operands[0], call.type)


def _image_field(builder: Builder, call: Instruction, overload: Overload) -> Value:
    image, field = call.operands
    assert isinstance(field, Integer)
    return builder.emit("image_field", I64, [image], field.value)


def _image_fault(builder: Builder, call: Instruction, overload: Overload) -> Value:
    return builder.emit("image_fault", VOID, call.operands)


LOWERINGS = {
    "vload(2|3|4|8|16)": _vload,
    "vstore(2|3|4|8|16)": _vstore,
    "prefetch|__clscope_image_data": _same_pointer,
    "printf": _printf,
    "(__)?to_(global|local|private)": _to_space,
    "get_fence": _get_fence,
    "__translate_sampler_initializer": _sampler,
    "__clscope_sampler_bits": _sampler_bits,
    "__clscope_image_field": _image_field,
    "__clscope_image_fault": _image_fault,
}
