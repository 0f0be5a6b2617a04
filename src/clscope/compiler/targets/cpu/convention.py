"""The calling convention on the CPU.

The runtime calls a kernel as `void entry(cs_worker *worker, u32 item)`. `worker` starts with a
`layout.Context`, which holds the ids, the arguments and the objects. On fibers, `item` is the local
linear id of the work-item to run; otherwise the call runs the whole group. Every other function of
the kernel gets the same two values as its last parameters.
"""

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Function, Instruction, Value, zero
from clscope.compiler.ir.types import I32
from clscope.native import layout
from clscope.native.prototypes import Prototype


def worker_of(function: Function) -> Value:
    return function.parameters[-2]


def item_of(function: Function) -> Value:
    return function.parameters[-1]


def call_runtime(builder: Builder, prototype: Prototype, *arguments: Value) -> Instruction:
    """`arguments` start with the worker and the work-item, if the function takes them."""
    assert prototype.effects
    attributes = (*prototype.effects.value.split(), "nonlazybind")
    result = types.of_c_type(prototype.result)
    return builder.external(prototype.name, result, *arguments, attributes=attributes)


def read_context(
    builder: Builder, worker: Value, field: str, type: types.Type = types.PTR, index: int = 0
) -> Value:
    offset = getattr(layout.Context, field).offset + index * type.size
    return builder.load(type, builder.offset(worker, offset), type.align)


def opaque_zero(prologue: Builder) -> Value:
    """An offset that hides from LLVM that a value is stored where it was loaded. It would make a
    masked store of `best = min(best, x)`, and AMD's AVX2 takes dozens of cycles for one."""
    prologue.store(zero(types.I64), place := prologue.alloca(types.I64))
    hidden = prologue.load(types.I64, place)
    hidden.flags = ("volatile",)
    return hidden


def is_stop_poll(instruction: Instruction) -> bool:
    """Whether it is the load that `is_stop_requested` emits. No other has that ordering."""
    return instruction.op == "load" and instruction.detail == "monotonic"


def is_stop_requested(builder: Builder, worker: Value) -> Value:
    flag = builder.load(I32, builder.offset(worker, layout.Context.stop.offset), 4)
    flag.flags, flag.detail = ("atomic",), "monotonic"
    return builder.compare("ne", flag, 0)
