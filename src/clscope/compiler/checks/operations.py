"""Instruments operations other than plain accesses: divisions, barriers, collectives, images."""

from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.ir.model import Instruction, Value, number, zero
from clscope.compiler.ir.operations import Scope, is_pure, printf_layout
from clscope.compiler.ir.types import I64
from clscope.compiler.tables import Site
from clscope.native import functions as runtime
from clscope.native.layout import Collective


class Operations:
    """A handler for each opcode. Each returns the result, if there is one."""

    def __init__(self, emitter: Emitter, objects: Objects, shadows: Shadows) -> None:
        self.emitter = emitter
        self.facts = emitter.facts
        self.objects = objects
        self.shadows = shadows

    def keep(self, operation: Instruction, *more_operands: Value) -> Instruction:
        """Leaves the operation for the target, with the operands that the checks add."""
        operation.operands += more_operands
        self.emitter.out.append(operation)
        return operation

    def object_and_offset(self, pointer: Value) -> tuple[Value, Value]:
        return self.objects.descriptor(pointer), self.objects.offset(pointer)

    def divide(self, division: Instruction) -> Value:
        """A division by zero, or of the least integer by -1, is undefined to LLVM and would end
        the process on x86. So such a divisor becomes 1."""
        emitter, (dividend, divisor) = self.emitter, division.operands
        if not is_pure(division) and division not in self.facts.proofs.safe:
            is_bad = emitter.compare("eq", divisor, 0)
            if "memory" in self.facts.variant.checks:
                self.report_zero(division, is_bad)
            if division.op in ("sdiv", "srem"):
                is_least = emitter.compare("eq", dividend, 1 << dividend.type.bits - 1)
                overflows = emitter.binary("and", is_least, emitter.compare("eq", divisor, -1))
                is_bad = emitter.binary("or", is_bad, overflows)
            divisor = emitter.select(is_bad, number(divisor.type, 1), divisor)
        self.shadows.follow(division)
        division.operands[1] = divisor
        return self.keep(division)

    def report_zero(self, division: Instruction, is_zero: Value) -> None:
        """Reports a divisor of zero, unless it is uninitialized and so only happens to be zero."""
        emitter, divisor = self.emitter, division.operands[1]
        if shadow := self.shadows.bits.get(divisor):
            is_zero = emitter.binary("and", is_zero, emitter.compare("eq", shadow, 0))
        site = Site(
            "division",
            is_remainder=division.op in ("srem", "urem"),
            proven=("division",) if division in self.facts.proven.safe else (),
        )
        with emitter.when(emitter.any_bit(is_zero)):
            word = emitter.site(
                site, emitter.causes.bit_of(division), emitter.causes.feeding(divisor)
            )
            emitter.runtime(runtime.DIVISION_FAULT, word)

    def barrier(self, barrier: Instruction) -> None:
        if self.facts.uniform_values is not None:
            self.keep(barrier)
            return
        name = "sub_group_barrier" if barrier.detail is Scope.SUB_GROUP else "barrier"
        self.keep(barrier, self.emitter.site(Site("barrier", builtin=name)), self.emitter.iteration)

    def mem_fence(self, fence: Instruction) -> None:
        self.keep(fence)
        if self.facts.checks_races:
            self.emitter.runtime(runtime.FENCE, *fence.operands)

    def collective(self, call: Instruction) -> Value:
        emitter, (value, operand), how = self.emitter, call.operands, call.detail_as(int)

        def emit(how: int, value: Value, operand: Value) -> Value:
            site = emitter.site(Site("barrier", builtin=call.notes.builtin))
            return emitter.emit("collective", I64, (value, operand, site, emitter.iteration), how)

        self.shadows.require(operand, "argument")
        result = emit(how, value, operand)
        if self.facts.uninitialized.in_value(call):
            # A broadcast moves the shadow with the value. Any other collective's result gets the
            # union of the work-items' shadows.
            if how & Collective.OPERATION != Collective.BROADCAST:
                how, operand = how & ~Collective.OPERATION | Collective.OR, zero(I64)
            self.shadows.bits[call] = emit(how, self.shadows.of(value), operand)
            self.shadows.merge_origins(call, call.operands)
        return result

    def async_copy(self, copy: Instruction) -> Value:
        emitter, (to, source, *_) = self.emitter, copy.operands
        for operand in copy.operands:
            self.shadows.require(operand, "argument")
        site = emitter.site(
            Site("access", builtin=copy.notes.builtin, size=copy.element_type.size, alignment=1),
            emitter.causes.bit_of(copy),
            emitter.causes.feeding(*copy.operands),
        )
        sides = *self.object_and_offset(to), *self.object_and_offset(source)
        return self.keep(copy, site, emitter.iteration, *sides)

    def wait_events(self, wait: Instruction) -> None:
        site = self.emitter.site(Site("barrier", builtin=wait.notes.builtin))
        self.keep(wait, site, self.emitter.iteration, *self.object_and_offset(wait.operands[1]))

    def printf(self, call: Instruction) -> Value:
        arguments, _ = printf_layout(call.operands)
        return self.keep(call, self.emitter.site(Site("printf", arguments=arguments)))

    def space_of(self, query: Instruction) -> Value:
        return self.objects.field(query.operands[0], "space")

    def image_field(self, query: Instruction) -> Value:
        return self.objects.field(query.operands[0], "image", query.detail_as(int))

    def image_fault(self, fault: Instruction) -> None:
        emitter, (image, coordinates, writes) = self.emitter, fault.operands
        causes = self.shadows.causes_of(coordinates)
        site = emitter.site(Site("image", builtin=fault.notes.builtin), causes=causes)
        x, y, z = (emitter.lane(coordinates, lane) for lane in range(3))
        emitter.runtime(runtime.IMAGE_FAULT, site, self.objects.field(image, "id"), x, y, z, writes)

    def trap(self, trap: Instruction) -> None:
        self.keep(trap, self.emitter.site(Site("trap")))

    def site(self, request: Instruction) -> Value:
        return self.emitter.site(request.detail_as(Site))
