"""The C for atomics and fences, in the terms of OpenCL C 1.2."""

from clscope.compiler.ir.model import Instruction
from clscope.compiler.ir.types import VOID
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.functions import FunctionPrinter, Rules
from clscope.compiler.targets.opencl.manifest import Unsupported

_IN_PRIVATE = {
    "add": "{0} + {1}", "sub": "{0} - {1}", "and": "{0} & {1}", "or": "{0} | {1}",
    "xor": "{0} ^ {1}", "min": "min({0}, {1})", "max": "max({0}, {1})", "xchg": "{1}",
    "cmpxchg": "{0} == {1} ? {2} : {0}",
}  # fmt: skip
"""The new value, for each operation. A generic pointer may lead an atomic to private memory."""
_GROUP_FENCE = "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"


class Atomics:
    def __init__(self, printer: FunctionPrinter, has_orders: bool) -> None:
        """Without `has_orders` the program is in OpenCL C 1.x, whose atomics order nothing."""
        self.body, self.memory, self._has_orders = printer.body, printer.memory, has_orders
        self._used = {each for user in printer.function.instructions() for each in user.operands}

    def rules(self) -> Rules:
        return {"atomic": self._atomic, "mem_fence": self._mem_fence}

    def _fence(self, is_for_device: str, only_if: str = "") -> None:
        with self.body.inside(only_if and f"if ({only_if})"):
            self.body.add(f"if ({is_for_device}) cs_device_fence(); else {_GROUP_FENCE};")

    def _mem_fence(self, fence: Instruction) -> None:
        flags, order = map(self.body.one, fence.operands)
        self._fence(f"{flags} != CS_FENCE_LOCAL && {order} & CS_ORDER_DEVICE")

    def _atomic(self, atomic: Instruction) -> None:
        body, (pointer, order, *values) = self.body, atomic.operands
        type, operation = (values[0] if values else atomic).type, atomic.operation
        operation = {"store": "xchg", "umin": "min", "umax": "max"}.get(operation, operation)
        if operation not in (*_IN_PRIVATE, "load") or type.bits not in (32, 64):
            raise Unsupported(f"it uses an atomic `{operation}` of {type.bits} bits")
        c_type = parts.unsigned(type.bits).removeprefix("u" * (atomic.operation in ("min", "max")))
        given = [
            f"({c_type}){parts.to_bits(self.memory.parts_for(each)[0], type)}" for each in values
        ]
        place, old = self.memory.place(pointer, atomic), body.variable(c_type, "0")
        is_shared = any(area.space == "__global" for area in place.areas)
        is_for_device = f"{body.one(order)} & CS_ORDER_DEVICE" if is_shared else "0"
        if self._has_orders and values:
            self._fence(is_for_device, f"{body.one(order)} & CS_ORDER_RELEASE")
        for area, start in self.memory.each(place):
            if not area.start or (values and "CONSTANT" in area.space.upper()):
                continue
            variable = f"(volatile {area.space} {c_type} *){start}"
            with body.inside(area.presence and f"if ({area.presence})"):
                if not values or area.space == "__private":
                    body.add(f"{old} = *{variable};")
                if values and area.space == "__private":
                    body.add(f"*{variable} = {_IN_PRIVATE[operation].format(old, *given)};")
                elif values:
                    name = f"{'atomic' if type.bits == 32 else 'atom'}_{operation}"
                    body.add(f"{old} = {name}({', '.join([variable, *given])});")
        if self._has_orders and atomic in self._used:
            self._fence(is_for_device, f"{body.one(order)} & CS_ORDER_ACQUIRE")
        if atomic.type is not VOID:
            body.define(atomic, [parts.from_bits(old, type)])
