"""Carries values and private variables from one region of a kernel to the next.

A value that lives across a boundary is rematerialised after it if that is cheap, since the
vectoriser can then see how it depends on the work-item. Otherwise it is saved: once if it is the
same for the whole group, else in an array with an element for each work-item. A private array that
can be kept in registers has such an array for each of its elements.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow, live_blocks
from clscope.compiler.ir.model import Block, Instruction, Value
from clscope.compiler.targets.cpu import convention
from clscope.compiler.targets.cpu.inner_loops import scalar_of
from clscope.compiler.targets.cpu.loop_builder import LoopBuilder
from clscope.compiler.targets.cpu.regions import Regions
from clscope.native.layout import Limit

_CHEAP = frozenset({"add", "sub", "mul", "shl", "and", "sext", "zext", "trunc", "getelementptr"})
_MOST_RECOMPUTED = 12
"""In instructions, for one value."""


@dataclass
class Saved:
    """Where a value that lives across a boundary is kept."""

    type: types.Type
    home: Block
    """The block that defines the value."""
    live: set[Block]
    """The blocks at whose start it is live."""
    slot: Value
    """An alloca that holds the value within a region. LLVM turns that back into a register."""
    place: Value
    """Where it is kept between regions: an array, or one alloca if the value is uniform."""
    next_place: Value | None
    """Only for a uniform value: where a region stores the new one, while the later work-items still
    need the old one in `place`."""


def _in_memory(type: types.Type) -> types.Type:
    """LLVM vectorises no load or store of a single bit."""
    return types.I8 if type is types.I1 else type


class LiveValues:
    def __init__(self, builder: LoopBuilder, regions: Regions, group_size: Value) -> None:
        self.builder = builder
        self.prologue = builder.prologue
        self.regions = regions
        self.group_size = group_size
        self.uniform = builder.facts.uniform_values or set()
        self.bytes_for_an_item = 0
        self.saved: dict[Value, Saved] = {}
        self.variables: dict[Value, tuple[Value, int]] = {}
        """For each private variable that lives across a boundary, its array and its size."""
        self.elements: dict[Value, tuple[types.Type, list[Value]]] = {}
        """The same for one that is kept in registers: its elements' type, and an array for each."""

    def arrange(self) -> None:
        """Decides where each value and variable is kept, and redirects their uses. Call it
        first."""
        self._recompute(ControlFlow(self.builder.function))
        self._save(ControlFlow(self.builder.function))
        per_item = self.regions.per_item_variables
        for alloca in [i for i in self.prologue.out if i.op == "alloca"]:
            # The taints of an array are kept in the same way as the array.
            owner = next(iter(alloca.notes.objects or ()), alloca)
            if owner in per_item and owner in self.regions.register_arrays:
                type = scalar_of(alloca.element_type)
                count = alloca.element_type.size // type.size
                self.bytes_for_an_item = types.round_up(self.bytes_for_an_item, type.size)
                self.elements[alloca] = type, [self._array(type.size) for _ in range(count)]
            elif alloca in per_item or not per_item.isdisjoint(alloca.notes.objects or ()):
                size = types.round_up(alloca.element_type.size, alloca.align)
                self.bytes_for_an_item = types.round_up(self.bytes_for_an_item, alloca.align)
                self.variables[alloca] = self._array(size), size
        self.prologue.out[:] = [i for i in self.prologue.out if i not in self.variables]

    def enter(self, start: Block, region: set[Block], item: Value) -> dict[Value, Value]:
        """Loads what a region needs, and returns its `addresses`."""
        used = {v for block in region for i in block.instructions for v in i.operands}
        builder = self.builder
        for saved in self.saved.values():
            if start in saved.live and saved.slot in used:
                source = saved.place if saved.next_place else self._element(saved, item)
                value = builder.independent(builder.load(_in_memory(saved.type), source))
                value.notes = value.notes._replace(is_carried=True)
                builder.store(builder.cast("trunc", value, saved.type), saved.slot)
        for type, place, kept in self._elements_of(self._arrays_in(region), item):
            builder.store(builder.independent(builder.load(type, kept)), place)
        return self.addresses(region, item)

    def addresses(self, region: set[Block], item: Value) -> dict[Value, Value]:
        """This work-item's address of each variable that the region uses."""
        used = {v for block in region for i in block.instructions for v in i.operands}
        builder = self.builder
        return {
            alloca: builder.offset(array, builder.binary("mul", item, size))
            for alloca, (array, size) in self.variables.items()
            if alloca in used
        }

    def _arrays_in(self, region: set[Block]) -> set[Value]:
        """The objects that the region accesses, or starts the lifetime of."""
        instructions = [i for block in region for i in block.instructions]
        accessed = {root for i in instructions for root in i.notes.objects or ()}
        return accessed.union(*(i.operands for i in instructions))

    def _elements_of(
        self, used: set[Value], item: Value
    ) -> Iterator[tuple[types.Type, Value, Value]]:
        """Each element of those register arrays: its type, its address, and where it is kept."""
        builder = self.builder
        for alloca, (type, arrays) in self.elements.items():
            for position, array in enumerate(arrays if alloca in used else ()):
                kept = builder.offset(array, builder.binary("mul", item, type.size))
                yield type, builder.offset(alloca, position * type.size), kept

    def leave(self, region: set[Block], end: Block, item: Value) -> list[Saved]:
        """Stores the values that the region defined and later ones need, and returns them."""
        builder = self.builder
        made = [
            saved
            for saved in self.saved.values()
            if saved.home in region and not saved.live.isdisjoint(end.successors)
        ]
        for type, place, kept in self._elements_of(self._arrays_in(region), item):
            builder.independent(builder.store(builder.load(type, place), kept))
        for saved in made:
            target = saved.next_place or self._element(saved, item)
            if not saved.next_place:
                target = builder.offset(target, self._opaque_zero)
            value = builder.cast(
                "zext", builder.load(saved.type, saved.slot), _in_memory(saved.type)
            )
            if saved.next_place:
                builder.audit_uniform(value, target, item)
            builder.independent(builder.store(value, target))
        return made

    def commit_uniform_values(self, made: list[Saved]) -> None:
        """After the last work-item, moves each new uniform value from `leave` into its `place`."""
        for saved in made:
            if saved.next_place:
                value = self.builder.load(_in_memory(saved.type), saved.next_place)
                self.builder.store(value, saved.place)

    @cached_property
    def _opaque_zero(self) -> Value:
        return convention.opaque_zero(self.prologue)

    def _element(self, saved: Saved, item: Value) -> Value:
        return self.builder.offset(saved.place, self.builder.binary("mul", item, saved.type.size))

    def _array(self, size: int) -> Value:
        """Reserves `size` bytes for each work-item. Returns the address of the first one's."""
        prologue, step = self.prologue, int(Limit.SAVED_PADDING)
        length = prologue.binary("and", prologue.binary("add", self.group_size, step - 1), -step)
        distance = prologue.binary("mul", length, self.bytes_for_an_item)
        self.bytes_for_an_item += size
        arrays = convention.read_context(prologue, self.builder.worker, "saved")
        return prologue.offset(arrays, distance)

    def _redirect(
        self, flow: ControlFlow, values: set[Value], make: Callable[[Builder, Instruction], Value]
    ) -> None:
        """Gives each use of the values, outside their own block, what `make` emits before it."""
        at_end = {block: Builder(self.builder.module, []) for block in flow.order}
        made_at_end: dict[tuple[Block, Value], Value] = {}
        for block in flow.order:
            builder = Builder(self.builder.module, [])
            for user in block.instructions:
                for position, value in enumerate(user.operands):
                    if value not in values or not isinstance(value, Instruction):
                        continue
                    place = user.targets[position] if user.op == "phi" else block
                    if flow.block_of[value] is place:
                        continue
                    if user.op != "phi":
                        user.operands[position] = make(builder, value)
                        continue
                    if (place, value) not in made_at_end:
                        made_at_end[place, value] = make(at_end[place], value)
                    user.operands[position] = made_at_end[place, value]
                builder.out.append(user)
            block.instructions = builder.out
        for block, builder in at_end.items():
            block.instructions[-1:-1] = builder.out

    def _recompute(self, flow: ControlFlow) -> None:
        recipes: dict[Value, tuple[Value, ...]] = {}
        costs: dict[Value, int] = {}
        for value in flow.block_of:
            inner = [v for v in value.operands if isinstance(v, Instruction) and v in flow.block_of]
            if value.op in _CHEAP and all(v in costs or v in self.uniform for v in inner):
                cost = 1 + sum(costs.get(v, 0) for v in inner)
                if cost <= _MOST_RECOMPUTED:
                    costs[value], recipes[value] = cost, tuple(value.operands)

        def rematerialise(builder: Builder, value: Instruction) -> Value:
            twin = value.copy()
            twin.operands = [
                rematerialise(builder, v) if isinstance(v, Instruction) and v in recipes else v
                for v in recipes[value]
            ]
            builder.out.append(twin)
            return twin

        self._redirect(
            flow, {value for value in self._crossing(flow) if value in recipes}, rematerialise
        )

    def _save(self, flow: ControlFlow) -> None:
        prologue = self.prologue
        for value, live in self._crossing(flow).items():
            type, is_uniform = value.type, value in self.uniform
            place = prologue.alloca(_in_memory(type)) if is_uniform else self._array(type.size)
            next_place = prologue.alloca(_in_memory(type)) if is_uniform else None
            self.saved[value] = Saved(
                type, flow.block_of[value], live, prologue.alloca(type), place, next_place
            )
        self._redirect(flow, set(self.saved), lambda to, v: to.load(v.type, self.saved[v].slot))
        for block in flow.order:
            builder = Builder(self.builder.module, block.instructions[:-1])
            for value in block.instructions:
                if value in self.saved:
                    builder.store(value, self.saved[value].slot)
            block.instructions = [*builder.out, block.last]

    def _crossing(self, flow: ControlFlow) -> dict[Instruction, set[Block]]:
        """The values that live across a boundary, with the blocks at whose start each is live."""
        used: dict[Instruction, set[Block]] = {}
        for user, home in flow.block_of.items():
            for position, value in enumerate(user.operands):
                place = user.targets[position] if user.op == "phi" else home
                if isinstance(value, Instruction) and flow.block_of.get(value, place) is not place:
                    used.setdefault(value, set()).add(place)
        found = {value: live_blocks(flow, flow.block_of[value], at) for value, at in used.items()}
        return {v: live for v, live in found.items() if self.regions.crosses_boundary(flow, live)}
