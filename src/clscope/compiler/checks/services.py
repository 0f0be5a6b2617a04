"""The operations that become calls of the runtime, and those that read its context."""

from clscope.compiler.checks.emitter import INSPECTS, LEAVES, REPORTS, SWITCHES, Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.shadows import UNSET_BIT, Shadows
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Instruction, Integer, Value, number, zero
from clscope.compiler.ir.types import I8, I32, I64
from clscope.compiler.operations import is_pure
from clscope.native.layout import Collective, Fence


class Services:
    """One method for each operation, named like it. Each returns the result, if there is one."""

    def __init__(self, emitter: Emitter, objects: Objects, shadows: Shadows) -> None:
        self.emitter = emitter
        self.facts = emitter.facts
        self.objects = objects
        self.shadows = shadows
        self.local_ids: list[Value] | None = None
        """Where the kernel becomes loops over its work-items, what stands for their counters."""

    def id(self, instruction: Instruction) -> Value:
        field, dimension = instruction.detail
        if field == "global_id":
            return self.emitter.binary(
                "add", self.first_global_id(dimension), self.local_id(dimension)
            )
        return self.local_id(dimension) if field == "local_id" else self.of_group(field, dimension)

    def of_group(self, field: str, dimension: int) -> Value:
        fixed = self.facts.variant.local_size
        if fixed and field.endswith("local_size"):
            return number(I64, fixed[dimension])
        return self.emitter.context(field, I64, dimension)

    def first_global_id(self, dimension: int) -> Value:
        group, fixed = self.emitter.group, self.facts.variant.local_size

        def make() -> Value:
            size = self.of_group("enqueued_local_size", dimension)
            first = group.binary("mul", self.of_group("group_id", dimension), size)
            first = group.binary("add", first, self.of_group("global_offset", dimension))
            if fixed:  # It changes nothing, but shows the optimiser that an id fits an int.
                first = group.external(
                    "llvm.umin.i64", I64, first, number(I64, 2**31 - fixed[dimension])
                )
            return first

        return self.emitter.hoist(("first", dimension), make)

    def local_id(self, dimension: int) -> Value:
        emitter = self.emitter
        if self.local_ids:
            return self.local_ids[dimension]
        return emitter.resize(
            emitter.load(I32, emitter.item_field(emitter, "local_id", dimension), 4), I64
        )

    def divide(self, division: Instruction) -> Value:
        """On x86 a division by zero, or of the least integer by -1, would end the process."""
        emitter, (dividend, divisor) = self.emitter, division.operands
        if not is_pure(division) and division not in self.facts.proofs.safe:
            bad = is_zero = emitter.compare("eq", divisor, 0)
            if shadow := self.shadows.bits.get(divisor):
                is_zero = emitter.binary("and", is_zero, emitter.compare("eq", shadow, 0))
            if "memory" in self.facts.variant.checks:
                causes = emitter.causes
                with emitter.when(emitter.any_bit(is_zero)):
                    proven = ["division"] if division in self.facts.proven.safe else []
                    own, feeding = causes.bits[division], causes.feeding(divisor)
                    site = emitter.site("division", division.op, own, feeding, proven)
                    emitter.runtime("division_fault", REPORTS, site=site)
            if division.op[0] == "s":
                least = emitter.compare("eq", dividend, 1 << dividend.type.bits - 1)
                bad = emitter.binary(
                    "or", bad, emitter.binary("and", least, emitter.compare("eq", divisor, -1))
                )
            divisor = emitter.select(bad, number(divisor.type, 1), divisor)
        self.shadows.follow(division)
        division.operands[1] = divisor
        emitter.out.append(division)
        return division

    def barrier(self, barrier: Instruction) -> None:
        emitter = self.emitter
        site = emitter.site("barrier", "sub_group_barrier" if barrier.detail else "barrier")
        emitter.runtime(
            "barrier",
            SWITCHES,
            emitter.turn,
            barrier.operands[0],
            number(I32, barrier.detail),
            site=site,
        )

    def mem_fence(self, fence: Instruction) -> None:
        flags = fence.operands[0]
        only_local = isinstance(flags, Integer) and flags.value == Fence.LOCAL
        self.emitter.emit(
            "fence", detail='syncscope("singlethread") seq_cst' if only_local else "seq_cst"
        )
        if self.facts.watches:
            self.emitter.runtime("fence", SWITCHES, *fence.operands)

    def collective(self, call: Instruction) -> Value:
        emitter, (value, operand), how = self.emitter, call.operands, call.detail

        def meet(how: int, value: Value, operand: Value) -> Value:
            site = emitter.site("barrier", call.metadata["via"])
            return emitter.runtime(
                "collective",
                SWITCHES,
                emitter.turn,
                number(I32, how),
                value,
                operand,
                site=site,
                result=I64,
            )

        self.shadows.require(operand, "argument")
        result = meet(how, value, operand)
        if self.facts.unset.of(call):
            if how & Collective.OPERATION != Collective.BROADCAST:
                how, operand = how & ~Collective.OPERATION | Collective.OR, zero(I64)
            self.shadows.bits[call] = meet(how, self.shadows.of(value), operand)
            self.shadows.inherit(call, call.operands)
        return result

    def async_copy(self, copy: Instruction) -> Value:
        emitter, objects, element = self.emitter, self.objects, copy.detail
        to, source, count, stride, event = copy.operands
        for operand in copy.operands:
            self.shadows.require(operand, "argument")
        sides = [part for p in (to, source) for part in (objects.descriptor(p), objects.offset(p))]
        sizes = number(I32, element.size), number(I32, element.stored)
        detail = {"size": element.size, "align": 1, "via": copy.metadata["via"]}
        causes = emitter.causes.feeding(*copy.operands)
        site = emitter.site("access", detail, emitter.causes.bits.get(copy, 0), causes)
        event = emitter.reinterpret(event, I64)
        made = emitter.runtime(
            "async_copy",
            SWITCHES,
            emitter.turn,
            *sides,
            count,
            stride,
            event,
            *sizes,
            site=site,
            result=I64,
        )
        return emitter.reinterpret(made, copy.type)

    def wait_events(self, wait: Instruction) -> None:
        emitter, objects, (count, pointer) = self.emitter, self.objects, wait.operands
        site = emitter.site("barrier", wait.metadata["via"])
        where = objects.descriptor(pointer), objects.offset(pointer)
        emitter.runtime("wait_events", SWITCHES, emitter.turn, count, *where, site=site)

    def printf(self, call: Instruction) -> Value:
        emitter = self.emitter
        starts = [0]
        for value in call.operands:
            starts.append(starts[-1] + types.round_up(value.type.size, 8))
        packed = emitter.scratch(types.array(I8, starts[-1]))
        for value, start in zip(call.operands, starts, strict=False):
            emitter.store(value, emitter.offset(packed, start))
        layout = [
            (value.type.host, start, value.type.stored)
            for value, start in zip(call.operands, starts, strict=False)
        ]
        site = emitter.site_word(emitter.site("printf", layout))
        return emitter.external(
            "cs_printf",
            I32,
            emitter.worker,
            site,
            packed,
            number(I32, starts[-1]),
            attributes=INSPECTS,
        )

    def space_of(self, query: Instruction) -> Value:
        return self.objects.field(query.operands[0], "space")

    def image_field(self, query: Instruction) -> Value:
        return self.objects.field(query.operands[0], "image", query.detail)

    def image_fault(self, fault: Instruction) -> None:
        emitter, (image, coordinates, writes) = self.emitter, fault.operands
        halves = emitter.cast(
            "bitcast", emitter.with_lane(coordinates, 3, writes), types.vector(I64, 2)
        )
        causes = (
            emitter.causes.feeding(coordinates) | (coordinates in self.shadows.bits) << UNSET_BIT
        )
        site = emitter.site("image", fault.metadata.get("via", ""), 0, causes)
        values = self.objects.field(image, "id"), emitter.lane(halves, 0), emitter.lane(halves, 1)
        emitter.runtime("image_fault", REPORTS, *values, site=site)

    def trap(self, trap: Instruction) -> None:
        self.emitter.runtime("trap", LEAVES, site=self.emitter.site("trap"))
