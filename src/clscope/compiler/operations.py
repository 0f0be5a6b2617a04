"""The instructions that passes add to LLVM's own. All are gone before the IR is printed.

op            operands                              detail
id                                                  (field of the context, dimension)
atomic        pointer, order, values…               the operation
copy          to, from, size                        a `padding.Layout`, if one is known
fill          to, byte, size
row           pointer, index                        the array's length; gives the pointer
derive        integer, pointer it was made from     gives the integer as a pointer
declare       alloca                                its lifetime starts
unset                                               the variable that has no value yet
spill         value, alloca                         a store that only the debugger needs
reload        value, alloca                         a load; the value stands for it in checks
barrier       flags                                 whether it is a sub-group's
mem_fence     flags, order
collective    value, identity or work-item          `layout.Collective` bits
async_copy    to, from, count, stride, event        the element type
wait_events   count, pointer
printf        format, arguments…
space_of      pointer
image_field   image                                 which field
image_fault   image, coordinates, whether it writes
trap
"""

from typing import NamedTuple

from clscope.compiler.ir.model import Instruction, Integer, Value, number
from clscope.compiler.ir.types import I64, ArrayType, StructType, Type
from clscope.compiler.ir.values import BINARY, CASTS
from clscope.native.layout import Action

READ, WRITE = 0, int(Action.WRITES)
DIVISIONS = frozenset({"sdiv", "udiv", "srem", "urem"})
MEETINGS = frozenset({"barrier", "collective", "async_copy", "wait_events"})
"""What all work-items of a group must reach together."""
PURE = (BINARY | CASTS) - DIVISIONS | {
    *("icmp", "fcmp", "fneg", "freeze", "select", "getelementptr", "id", "derive"),
    *("extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"),
}
"""Instructions that give the same value for the same operands and do nothing else."""
SAME_OBJECT = frozenset({"getelementptr", "row", "reload", "freeze"})
"""Instructions whose result points into the same object as their first operand."""


class Touch(NamedTuple):
    pointer: Value
    size: Value | None
    """None if it is not one run of bytes."""
    action: int


def touches(instruction: Instruction) -> tuple[Touch, ...]:
    """The accesses to memory that an instruction makes."""
    operands = instruction.operands
    match instruction.op:
        case "load":
            return (Touch(operands[0], number(I64, instruction.type.stored), READ),)
        case "store":
            return (Touch(operands[1], number(I64, operands[0].type.stored), WRITE),)
        case "atomic":
            loads = instruction.detail == "load"
            size = (instruction if loads else operands[2]).type.stored
            return (Touch(operands[0], number(I64, size), Action.ATOMIC | (not loads)),)
        case "copy":
            return Touch(operands[1], operands[2], READ), Touch(operands[0], operands[2], WRITE)
        case "fill":
            return (Touch(operands[0], operands[2], WRITE),)
        case "async_copy":
            return Touch(operands[1], None, READ), Touch(operands[0], None, WRITE)
        case "wait_events":
            return (Touch(operands[1], None, READ),)
    return ()


def only_writes(instruction: Instruction, touch: Touch) -> bool:
    """Whether the access needs no right to read."""
    return touch.action == WRITE or (instruction.op == "atomic" and instruction.detail == "store")


def is_pure(instruction: Instruction) -> bool:
    """Whether it can be dropped, or computed twice. Declared functions are pure builtins."""
    if instruction.op in DIVISIONS:
        divisor = instruction.operands[1]
        return isinstance(divisor, Integer) and divisor.value > 0
    return instruction.op in PURE or (instruction.op == "call" and not instruction.detail.defined)


class Step(NamedTuple):
    value: Value
    stride: int
    length: int | None
    """Of the array that is indexed; None for the first index, which steps over whole values."""


def address_steps(address: Instruction) -> tuple[int, list[Step], Type]:
    """A getelementptr as the offset of its fields, its indices, and the type that it ends at."""
    type: Type = address.detail
    fields, steps = 0, [Step(index, type.size, None) for index in address.operands[1:2]]
    for index in address.operands[2:]:
        if isinstance(type, StructType) and isinstance(index, Integer):
            fields += type.offsets[index.value]
            type = type.fields[index.value]
        elif isinstance(type, ArrayType):
            steps.append(Step(index, type.element.size, type.count))
            type = type.element
        else:
            steps.append(Step(index, type.scalar.size, type.lanes))
            type = type.scalar
    return fields, steps, type
