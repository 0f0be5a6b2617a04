"""Turns the neutral operations of one function into LLVM's own, and calls of the runtime."""

import ctypes
from collections.abc import Callable, Hashable

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.model import (
    Argument,
    Function,
    Global,
    Instruction,
    Integer,
    Value,
    number,
    zero,
)
from clscope.compiler.ir.opcodes import LLVM_OPS_BY_NAME, Op
from clscope.compiler.ir.operations import (
    PRIVATE_OBJECT_FIELDS,
    READ,
    WRITE,
    Id,
    IdField,
    ObjectField,
    Scope,
    Watch,
    printf_layout,
)
from clscope.compiler.ir.types import I1, I8, I32, I64, PTR, VOID, Type
from clscope.compiler.targets.cpu import convention, idle_atomics
from clscope.compiler.targets.cpu.counters import Counters
from clscope.compiler.targets.cpu.finishing import has_symbol
from clscope.compiler.targets.cpu.manifest import ARGUMENT_ALIGNMENT
from clscope.compiler.targets.cpu.regions import Regions
from clscope.native import functions as runtime
from clscope.native import layout
from clscope.native.layout import Action, Fence, Order
from clscope.native.prototypes import Effects, Prototype

_WORD_CHECKS = {
    READ: runtime.READ_WORD,
    WRITE: runtime.WRITE_WORD,
    Action.WRITES | Action.ATOMIC: runtime.ATOMIC_WORD,
}
"""The runtime's fast race checks for an access of 4 bytes, by its action."""
_PLAIN_UPDATES = ("add", "sub", "and", "or", "xor")
_PRIVATE_DESCRIPTOR = types.array(I64, layout.Object.slab_offset.offset // 8)
"""A private variable's descriptor is a `layout.Object` without the fields from `slab_offset` on."""


class Lowering:
    """Lowers one function, and gives it the parameters of `convention`.

    With `regions`, the kernel's local ids become three parameters in front of the convention's two.
    The pass "wrap-in-loops" turns them into the counters of its loops.
    """

    def __init__(self, facts: Facts, function: Function, regions: Regions | None) -> None:
        self.facts = facts
        self.unit = unit = facts.unit
        self.function = function
        self.regions = regions
        self.is_entry = function is unit.entry
        self.worker, self.item = Argument(PTR, "worker"), Argument(I32, "item")
        self.local_ids: list[Argument] = []
        if regions and self.is_entry:
            self.local_ids = [Argument(I64, f"local_id.{dimension}") for dimension in range(3)]
        self.prologue = Builder(unit.module, [])
        self.builder = self.prologue
        self.argument_offsets: list[int] = []
        self.scalar_arguments: list[Instruction] = []
        """Their loads."""
        self.counters = Counters(self.prologue)
        self._hoisted: dict[Hashable, Value] = {}
        self._rules: dict[Op, Callable[[Instruction], Value | None]] = {
            "id": self.id,
            "atomic": self.atomic,
            "copy": self.copy,
            "fill": self.fill,
            "mem_fence": self.mem_fence,
            "printf": self.printf,
            "trap": self.trap,
            "barrier": self.barrier,
            "collective": self.collective,
            "async_copy": self.async_copy,
            "wait_events": self.wait_events,
            "object": self.object,
            "object_field": self.object_field,
            "private_object": self.private_object,
            "link_objects": self.link_objects,
            "unlink_objects": self.unlink_objects,
            "watch": self.watch,
            "stamp": self.stamp,
            "tag": self.tag,
            "claim": self.claim,
            "item": lambda _: self.item,
            "local_time": self.local_time,
            "suspect": self.suspect,
            "runtime": self.runtime,
            "stop_requested": self.stop_requested,
            "addrspacecast": self.addrspacecast,
        }

    def run(self) -> None:
        function, (prologue, *body) = self.function, self.function.blocks
        replacements: dict[Value, Value] = {}
        self.lower_all(prologue.instructions[:-1], replacements)
        for block in body:
            self.builder = Builder(self.unit.module, [])
            self.lower_all(block.instructions, replacements)
            block.instructions = self.builder.out
        self.builder = self.prologue
        self.prologue.location = None
        replacements |= self.addresses_of_globals(replacements)
        if self.is_entry:
            replacements |= self.load_arguments()
            function.parameters = list(self.local_ids)
        function.parameters += self.worker, self.item
        if self.unit.debug:  # gdb looks for the end of the prologue in the first block.
            body[0].instructions[:0] = self.prologue.out
            function.blocks = body
        else:
            prologue.instructions = [*self.prologue.out, prologue.last]
        function.replace(replacements)
        self.facts.follow_replacements(replacements)

    def lower_all(self, instructions: list[Instruction], replacements: dict[Value, Value]) -> None:
        builder = self.builder
        for instruction in instructions:
            if rule := self._rules.get(instruction.op):
                builder.location = instruction.location
                if result := rule(instruction):
                    replacements[instruction] = result
                continue
            if instruction.op == "call" and instruction.callee.defined:
                instruction.operands += self.worker, self.item
            builder.out.append(instruction)

    def addresses_of_globals(self, replacements: dict[Value, Value]) -> dict[Value, Value]:
        """Replacements for the variables in local and global memory, whose addresses are known only
        from their descriptors."""
        instructions = [*self.prologue.out, *self.function.instructions()]
        used = {value for i in instructions for value in i.operands} | set(replacements.values())
        return {
            root: self.base_of(root)
            for root in self.unit.objects
            if isinstance(root, Global) and root in used and not has_symbol(self.unit, root)
        }

    def load_arguments(self) -> dict[Value, Value]:
        """Loads the kernel's arguments from their block. Returns the value for each parameter.

        A pointer is in that block as its distance from the start of its object.
        """
        prologue, end = self.prologue, 0
        loaded: dict[Value, Value] = {}
        for parameter in self.function.parameters:
            type = parameter.by_value or parameter.type
            start = types.round_up(end, min(type.align, ARGUMENT_ALIGNMENT))
            self.argument_offsets.append(start)
            end = start + type.size
            place = prologue.offset(self.context("arguments"), start)
            if not isinstance(parameter.type, types.PointerType):
                loaded[parameter] = value = prologue.load(type, place)
                self.scalar_arguments.append(value)
                continue
            loaded[parameter] = self.base_of(parameter)
            if self.facts.variant.offset_pointers and not parameter.by_value:
                loaded[parameter] = prologue.offset(loaded[parameter], prologue.load(I64, place))
        self.argument_offsets.append(end)
        return loaded

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """For a value that `make` emits in the prologue."""
        if key not in self._hoisted:
            self._hoisted[key] = make()
        return self._hoisted[key]

    def context(self, field: str, type: Type = PTR, index: int = 0) -> Value:
        """A field of the worker's `layout.Context`, read once in the prologue."""
        return self.once(
            (field, index),
            lambda: convention.read_context(self.prologue, self.worker, field, type, index),
        )

    def scratch(self, type: Type) -> Value:
        """Memory for passing a value to the runtime."""
        return self.once(("scratch", type), lambda: self.prologue.alloca(type))

    def item_field(self, offset: int) -> Value:
        """An address in this work-item's `layout.Item`."""
        builder = self.builder
        start = builder.binary("mul", builder.resize(self.item, I64), ctypes.sizeof(layout.Item))
        return builder.offset(self.context("items"), builder.binary("add", start, offset))

    def call(self, prototype: Prototype, *arguments: Value) -> Value:
        who = (self.worker, self.item) if prototype.is_per_item else ()
        return convention.call_runtime(self.builder, prototype, *who, *arguments)

    def runtime(self, call: Instruction) -> Value | None:
        prototype = call.detail_as(Prototype)
        if not self.facts.is_trial or prototype.effects is not Effects.REPORTS:
            return self.call(prototype, *call.operands)
        # With no call in it, the loop around a check can be vectorised. A faulty access is skipped.
        if prototype is not runtime.UNINITIALIZED_STORE:  # That only notes a value's origin.
            self.counters.add(self.builder, "failures", number(I32, layout.Failure.CHECK))
        return None if call.type is VOID else zero(call.type)

    def addrspacecast(self, cast: Instruction) -> Value:
        return cast.operands[0]

    def stop_requested(self, _: Instruction) -> Value:
        return convention.is_stop_requested(self.builder, self.worker)

    def trap(self, trap: Instruction) -> None:
        self.call(runtime.TRAP, *trap.operands)

    # Ids

    def id(self, query: Instruction) -> Value:
        field, dimension = query.detail_as(Id)
        if field == "global_id":
            first = self.once(("first", dimension), lambda: self.first_global_id(dimension))
            return self.builder.binary("add", first, self.local_id(dimension))
        return self.local_id(dimension) if field == "local_id" else self.of_group(field, dimension)

    def of_group(self, field: IdField, dimension: int) -> Value:
        fixed = self.facts.variant.local_size
        if fixed and field in ("local_size", "enqueued_local_size"):
            return number(I64, fixed[dimension])
        return self.context(field, I64, dimension)

    def first_global_id(self, dimension: int) -> Value:
        prologue, fixed = self.prologue, self.facts.variant.local_size
        size = self.of_group("enqueued_local_size", dimension)
        first = prologue.binary("mul", self.of_group("group_id", dimension), size)
        first = prologue.binary("add", first, self.of_group("global_offset", dimension))
        if not fixed:
            return first
        # The minimum is always `first`, but shows the optimiser that an id fits an int.
        return prologue.external("llvm.umin.i64", I64, first, number(I64, 2**31 - fixed[dimension]))

    def local_id(self, dimension: int) -> Value:
        if self.local_ids:
            return self.local_ids[dimension]
        place = self.item_field(layout.Item.local_id.offset + 4 * dimension)
        return self.builder.resize(self.builder.load(I32, place, 4), I64)

    # Objects

    def descriptor(self, object_id: int) -> Value:
        distance = object_id * ctypes.sizeof(layout.Object)
        return self.once(
            ("object", object_id), lambda: self.prologue.offset(self.context("objects"), distance)
        )

    def base_of(self, root: Value) -> Value:
        descriptor = self.descriptor(self.unit.objects[root].id)
        return self.prologue.load(PTR, self.field_address(descriptor, "base"), 4)

    def field_address(self, descriptor: Value, name: str, element: int = 0) -> Value:
        return self.builder.offset(descriptor, getattr(layout.Object, name).offset + 8 * element)

    def object(self, query: Instruction) -> Value:
        return self.descriptor(query.detail_as(int))

    def object_field(self, query: Instruction) -> Value:
        address = self.field_address(query.operands[0], *query.detail_as(ObjectField))
        return self.builder.load(query.type, address, 4)

    def private_object(self, fields: Instruction) -> Value:
        descriptor = self.prologue.alloca(_PRIVATE_DESCRIPTOR)
        if self.regions:
            self.regions.per_item_variables.add(descriptor)
        for name, value in zip(PRIVATE_OBJECT_FIELDS, fields.operands, strict=True):
            self.builder.store(value, self.field_address(descriptor, name), 4)
        return descriptor

    def link_objects(self, link: Instruction) -> Value:
        """Puts the descriptors in front of the work-item's list of private objects.

        Returns the list's old head, which `unlink_objects` restores.
        """
        builder, head = self.builder, self.item_field(layout.Item.privates.offset)
        outer: Value = zero(PTR) if self.is_entry else builder.load(PTR, head, 8)
        newest = outer
        for descriptor in link.operands:
            builder.store(newest, self.field_address(descriptor, "next"), 8)
            newest = descriptor
        builder.store(newest, head, 8)
        return outer

    def unlink_objects(self, unlink: Instruction) -> None:
        self.builder.store(unlink.operands[0], self.item_field(layout.Item.privates.offset), 8)

    # Memory

    def copy(self, copy: Instruction) -> None:
        self.builder.external("llvm.memmove.p0.p0.i64", VOID, *copy.operands, zero(I1))

    def fill(self, fill: Instruction) -> None:
        self.builder.external("llvm.memset.p0.i64", VOID, *fill.operands, zero(I1))

    def mem_fence(self, fence: Instruction) -> None:
        flags = fence.operands[0]
        is_only_local = isinstance(flags, Integer) and flags.value == Fence.LOCAL
        scope = 'syncscope("singlethread") ' if is_only_local else ""
        self.builder.emit("fence", detail=f"{scope}seq_cst")

    def atomic(self, atomic: Instruction) -> Value:
        builder, operation, (pointer, order, *values) = (
            self.builder,
            atomic.operation,
            atomic.operands,
        )
        type = values[0].type if values else atomic.type
        is_local = self.facts.spaces_of(atomic.notes.objects or ()) == {types.LOCAL}
        if is_local and operation in _PLAIN_UPDATES:  # A work-group runs on one thread.
            old = builder.load(type, pointer)
            builder.store(builder.binary(LLVM_OPS_BY_NAME[operation], old, values[0]), pointer)
            return old
        if operation == "cmpxchg":
            pair = types.structure((type, I1))
            made = builder.emit("cmpxchg", pair, (pointer, *values), "seq_cst seq_cst")
            made.align = type.size
            return builder.emit("extractvalue", type, [made], (0,))
        if operation in ("load", "store"):
            made = builder.store(values[0], pointer) if values else builder.load(type, pointer)
            made.flags = ("atomic",)
        else:
            made = builder.emit("atomicrmw", type, (pointer, *values))
            made.flags = (operation,)
        made.detail, made.align = "seq_cst", type.size
        releases = not isinstance(order, Integer) or order.value & Order.RELEASE
        if operation in idle_atomics.CHANGES_IF and not releases:
            made.detail = idle_atomics.NO_RELEASE
        return made

    def watch(self, watch: Instruction) -> None:
        builder, (action, is_in_memory) = self.builder, watch.detail_as(Watch)
        site, descriptor, offset, size, *rest = watch.operands
        where = site, descriptor, offset
        if action is None:
            self.call(runtime.ACCESS_BYTES, *where, size, *rest)
        elif is_in_memory:
            self.call(runtime.WRITE_BYTES, *where, size, *rest)
        elif size is number(I64, 4) and action in _WORD_CHECKS:
            self.call(_WORD_CHECKS[action], *where, *(builder.reinterpret(v, I32) for v in rest))
        elif rest:
            builder.store(rest[0], scratch := self.scratch(rest[0].type))
            self.call(runtime.WRITE_BYTES, *where, size, scratch)
        else:
            self.call(runtime.ACCESS_BYTES, *where, size, number(I32, action))

    def stamp(self, _: Instruction) -> Value:
        return self.builder.resize(self.context("stamp", I32), I8)

    def tag(self, _: Instruction) -> Value:
        return self.builder.binary("add", self.context("first_tag", I32), self.item)

    def claim(self, claim: Instruction) -> None:
        self.counters.add(self.builder, "claims", claim.operands[0])

    def local_time(self, _: Instruction) -> Value:
        return convention.read_context(self.builder, self.worker, "local_time", I32)

    def suspect(self, test: Instruction) -> None:
        self.counters.add(self.builder, "failures", self.builder.resize(test.operands[0], I32))

    def printf(self, call: Instruction) -> Value:
        builder, (*values, site) = self.builder, call.operands
        arguments, size = printf_layout(values)
        record = self.scratch(types.array(I8, size))
        for value, argument in zip(values, arguments, strict=True):
            builder.store(value, builder.offset(record, argument.start))
        return self.call(runtime.PRINTF, site, record, number(I32, size))

    # Convergent operations

    def barrier(self, barrier: Instruction) -> None:
        if not self.regions:  # With regions, it is the end of a loop over the work-items.
            flags, site, iteration = barrier.operands
            is_sub_group = number(I32, barrier.detail is Scope.SUB_GROUP)
            self.call(runtime.BARRIER, site, iteration, flags, is_sub_group)

    def collective(self, call: Instruction) -> Value:
        value, operand, site, iteration = call.operands
        how = number(I32, call.detail_as(int))
        return self.call(runtime.COLLECTIVE, site, iteration, how, value, operand)

    def async_copy(self, copy: Instruction) -> Value:
        _, _, count, stride, event, site, iteration, *sides = copy.operands
        event = self.builder.reinterpret(event, I64)
        sizes = number(I32, copy.element_type.size), number(I32, copy.element_type.stored)
        made = self.call(runtime.ASYNC_COPY, site, iteration, *sides, count, stride, event, *sizes)
        return self.builder.reinterpret(made, copy.type)

    def wait_events(self, wait: Instruction) -> None:
        count, _, site, iteration, descriptor, offset = wait.operands
        self.call(runtime.WAIT_EVENTS, site, iteration, count, descriptor, offset)
