"""Lowers the atomic and fence builtins, of OpenCL 1.x and of C11, to `atomic` and `mem_fence`."""

from clscope.compiler.builtins.types import Atomic, NumberType, Overload, Pointer
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import Function, Instruction, Integer, Value, number
from clscope.compiler.ir.types import I32, VOID
from clscope.native.layout import Order

_BOTH = Order.ACQUIRE | Order.RELEASE
# By the values of memory_order and memory_scope in our header.
_ORDERS = (0, Order.ACQUIRE, Order.ACQUIRE, Order.RELEASE, _BOTH, _BOTH)
_SCOPES = (0, 0, Order.DEVICE, Order.DEVICE, 0)
_SEQUENTIAL, _DEVICE = number(I32, 5), number(I32, 2)

# Programs in OpenCL 1.x publish with a fence and an atomic, and most have no fence where they
# read. So these atomics acquire by themselves.
_LEGACY_ORDER = number(I32, Order.ACQUIRE | Order.DEVICE)
_FENCES = {"mem_fence": _BOTH, "read_mem_fence": Order.ACQUIRE, "write_mem_fence": Order.RELEASE}


def _look_up(builder: Builder, table: tuple[int, ...], key: Value) -> Value:
    """`table[key]`, for up to 8 entries of 4 bits.

    The table is packed into one integer, so a key that is not constant needs no load.
    """
    packed = sum(bits << 4 * position for position, bits in enumerate(table))
    if isinstance(key, Integer):
        return number(I32, packed >> 4 * (key.value & 7) & 15)
    shift = builder.binary("shl", builder.binary("and", key, 7), 2)
    return builder.binary("and", builder.binary("lshr", number(I32, packed), shift), 15)


def _order(builder: Builder, given: list[Value], orders: int = 1) -> Value:
    """The bits of `layout.Order` for a builtin's last arguments.

    Those are `orders` memory orders and then a scope. Any that are left out have their defaults.
    """
    order = _look_up(builder, _ORDERS, given[0] if given else _SEQUENTIAL)
    scope = _look_up(builder, _SCOPES, given[orders] if len(given) > orders else _DEVICE)
    if isinstance(order, Integer) and isinstance(scope, Integer):
        return number(I32, order.value | scope.value)
    return builder.binary("or", order, scope)


def _atomic(
    builder: Builder, overload: Overload, operation: str, type: types.Type, *operands: Value
) -> Instruction:
    made = builder.emit("atomic", type, operands, operation)
    made.align = (operands[-1] if type is VOID else made).type.size
    return made.from_builtin(overload.name)


def _update(builder: Builder, overload: Overload, operation: str, *operands: Value) -> Value:
    type = operands[-1].type
    if isinstance(type, types.FloatType) and operation != "xchg":
        operation = "f" + operation
    elif operation in ("min", "max") and _element(overload).startswith("u"):
        operation = "u" + operation
    return _atomic(builder, overload, operation, type, *operands)


def _element(overload: Overload) -> str:
    pointer = overload.parameters[0]
    pointee = pointer.pointee if isinstance(pointer, Pointer) else pointer
    value = pointee.value if isinstance(pointee, Atomic) else pointee
    return value.element if isinstance(value, NumberType) else ""


def _legacy(builder: Builder, call: Instruction, overload: Overload) -> Value:
    """An atomic of OpenCL 1.x, such as `atomic_add` or `atom_inc`."""
    operation = overload.name.partition("_")[2]
    pointer, *values = call.operands
    if operation in ("inc", "dec"):
        operation, values = "add", [number(call.type, 1 if operation == "inc" else -1)]
    return _update(builder, overload, operation, pointer, _LEGACY_ORDER, *values)


def _fetch(builder: Builder, call: Instruction, overload: Overload) -> Value:
    operation = (
        overload.name.removesuffix("_explicit").rpartition("_")[2].replace("exchange", "xchg")
    )
    pointer, value, *rest = call.operands
    return _update(builder, overload, operation, pointer, _order(builder, rest), value)


def _load(builder: Builder, call: Instruction, overload: Overload) -> Value:
    pointer, *rest = call.operands
    return _atomic(builder, overload, "load", call.type, pointer, _order(builder, rest))


def _store(builder: Builder, call: Instruction, overload: Overload) -> Value:
    pointer, value, *rest = call.operands
    return _atomic(builder, overload, "store", VOID, pointer, _order(builder, rest), value)


def _init(builder: Builder, call: Instruction, overload: Overload) -> Value:
    pointer, value = call.operands
    return builder.store(value, pointer, value.type.size).from_builtin(overload.name)


def _compare_exchange(builder: Builder, call: Instruction, overload: Overload) -> Value:
    pointer, expected, desired, *rest = call.operands
    bits = types.integer(desired.type.bits)
    wanted = builder.reinterpret(builder.load(desired.type, expected, bits.size), bits)
    operands = (pointer, _order(builder, rest, 2), wanted, builder.reinterpret(desired, bits))
    found = _atomic(builder, overload, "cmpxchg", bits, *operands)
    builder.store(builder.reinterpret(found, desired.type), expected, bits.size)
    return builder.resize(builder.compare("eq", found, wanted), call.type)


def _flag(builder: Builder, call: Instruction, overload: Overload) -> Value:
    pointer, *rest = call.operands
    order = _order(builder, rest)
    if call.type is VOID:
        return _atomic(builder, overload, "store", VOID, pointer, order, number(I32, 0))
    before = _atomic(builder, overload, "xchg", I32, pointer, order, number(I32, 1))
    return builder.resize(builder.compare("ne", before, 0), call.type)


def _fence(builder: Builder, call: Instruction, overload: Overload) -> Value:
    flags, *rest = call.operands
    order = _order(builder, rest) if rest else number(I32, _FENCES[overload.name] | Order.DEVICE)
    return builder.emit("mem_fence", VOID, (flags, order))


def mark_stores(function: Function) -> None:
    """Turns each exchange whose result is unused into an atomic store.

    OpenCL 1.x has no atomic store, so that is how its programs write one.
    """
    instructions = function.instructions()
    exchanges = [i for i in instructions if i.op == "atomic" and i.detail == "xchg"]
    if exchanges:
        used = {value for instruction in instructions for value in instruction.operands}
        for exchange in exchanges:
            if exchange not in used:
                exchange.detail, exchange.type = "store", VOID


LOWERINGS = {
    "atom(ic)?_(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)": _legacy,
    "atomic_(exchange|fetch_(add|sub|min|max|and|or|xor))(_explicit)?": _fetch,
    "atomic_load(_explicit)?": _load,
    "atomic_store(_explicit)?": _store,
    "atomic_init": _init,
    "atomic_compare_exchange_(strong|weak)(_explicit)?": _compare_exchange,
    "atomic_flag_(test_and_set|clear)(_explicit)?": _flag,
    "(read_|write_)?mem_fence|atomic_work_item_fence": _fence,
}
"""By a regular expression for the builtin's name."""
