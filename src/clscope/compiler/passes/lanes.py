"""Narrows vector accesses to the lanes that the source names.

clang reads and writes a 3-vector as a 4-vector, and `v[i].y = x` as a load and a store of all of
`v[i]`. Left so, neighbours would lose updates and seem to race.
"""

from math import gcd

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite, users
from clscope.compiler.ir.model import (
    Aggregate,
    Function,
    Instruction,
    Integer,
    Module,
    Value,
    number,
    zero,
)
from clscope.compiler.ir.types import I64


def narrow_lanes(module: Module, function: Function) -> None:
    if any(
        isinstance(i.type, types.VectorType) for i in function.instructions() if i.op != "alloca"
    ):
        rewrite(module, function, _undo_widening)
        narrower = _Narrower(function)
        rewrite(module, function, narrower.store)
        rewrite(module, function, narrower.load)


def _mask(shuffle: Instruction) -> list[int]:
    mask = shuffle.operands[2]
    if not isinstance(mask, Aggregate):
        return [0] * mask.type.lanes
    return [lane.value if isinstance(lane, Integer) else 0 for lane in mask.elements]


def _undo_widening(builder: Builder, instruction: Instruction) -> Value:
    """Makes an access to a 3-vector touch three lanes.

    clang's shuffles to and from four lanes are recognised by the names that it gives to values.
    """
    source = instruction.operands[0] if instruction.operands else None
    if not isinstance(source, Instruction):
        return instruction
    if (
        instruction.op == "shufflevector"
        and source.op == "load"
        and source.name.startswith("loadVec")
    ):
        source.type = instruction.type
        return source
    if (
        instruction.op == "store"
        and source.op == "shufflevector"
        and source.name.startswith("extractVec")
    ):
        narrow = source.operands[0]
        if narrow.type.lanes == 3 and source.type.lanes == 4:
            instruction.operands[0] = narrow
    return instruction


def _is_shared(pointer: Value) -> bool:
    return isinstance(pointer.type, types.PointerType) and pointer.type.space != types.PRIVATE


def _runs(lanes: list[int]) -> list[range]:
    """The lanes, as ranges of consecutive ones."""
    runs: list[range] = []
    for lane in sorted(set(lanes)):
        if runs and runs[-1].stop == lane:
            runs[-1] = range(runs[-1].start, lane + 1)
        else:
            runs.append(range(lane, lane + 1))
    return runs


class _Narrower:
    """Two rules for `rewrite`, which narrow the accesses outside private memory."""

    def __init__(self, function: Function) -> None:
        self.users = users(function)
        self.dropped: set[Instruction] = set()
        self.last_load: Instruction | None = None

    def store(self, builder: Builder, store: Instruction) -> Value | None:
        """Turns a load, a change of some lanes and a store into stores of just those lanes."""
        if store.op == "load":
            self.last_load = store
        if store.op != "store" or not _is_shared(store.operands[1]):
            return store
        value, pointer = store.operands
        old = self.last_load
        if not (old and old.operands[0] is pointer and old.location is store.location):
            return store
        if not isinstance(old.type, types.VectorType):
            return store
        readers = self.users.get(old, [])
        if not readers:  # `v.yx = …` sets every lane, perhaps to a constant.
            self.dropped.add(old)
        if not isinstance(value, Instruction) or readers != [value] or value.operands[0] is not old:
            return store
        if value.op == "insertelement":
            _, lane, index = value.operands
            self.inherit_attributes(
                store, builder.store(lane, self.address(builder, store, index)), index
            )
            self.dropped |= {old, value}
            return None
        if value.op == "shufflevector":
            mask, width = _mask(value), old.type.lanes
            for run in _runs([lane for lane, chosen in enumerate(mask) if chosen >= width]):
                picked = [mask[lane] - width for lane in run]
                new = value.operands[1]
                part = (
                    builder.shuffle(new, picked)
                    if len(picked) > 1
                    else builder.lane(new, picked[0])
                )
                self.inherit_attributes(
                    store, builder.store(part, self.address(builder, store, run.start)), run.start
                )
            self.dropped |= {old, value}
            return None
        return store

    def load(self, builder: Builder, load: Instruction) -> Value | None:
        """Loads only the lanes that are used, and drops the loads that `store` made needless."""
        if load in self.dropped:
            return None
        type = load.type
        if (
            load.op != "load"
            or not isinstance(type, types.VectorType)
            or not _is_shared(load.operands[0])
        ):
            return load
        lanes = self.lanes_read(load)
        if len(set(lanes)) == type.lanes:
            return load
        whole: Value = zero(type)
        for run in _runs(lanes):
            part_type = types.vector(type.scalar, len(run)) if len(run) > 1 else type.scalar
            part = builder.load(part_type, self.address(builder, load, run.start))
            self.inherit_attributes(load, part, run.start)
            for position, lane in enumerate(run):
                whole = builder.with_lane(
                    whole, lane, builder.lane(part, position) if len(run) > 1 else part
                )
        return whole

    def lanes_read(self, load: Instruction) -> list[int]:
        every = list(range(load.type.lanes))
        lanes: list[int] = []
        for user in self.users.get(load, ()):
            index = user.operands[-1]
            if user.op == "extractelement" and isinstance(index, Integer):
                lanes.append(index.value)
            elif user.op == "shufflevector" and user.operands[1] is not load:
                lanes += [lane for lane in _mask(user) if lane in every]
            else:
                return every
        return lanes or every

    def address(self, builder: Builder, access: Instruction, lane: Value | int) -> Value:
        pointer, vector = access.operands[-1], self.vector_of(access)
        index = number(I64, lane) if isinstance(lane, int) else builder.resize(lane, I64)
        as_array = types.array(vector.scalar, vector.lanes)
        return builder.emit("getelementptr", pointer.type, (pointer, zero(I64), index), as_array)

    def vector_of(self, access: Instruction) -> types.Type:
        return (access if access.op == "load" else access.operands[0]).type

    def inherit_attributes(self, whole: Instruction, part: Instruction, lane: Value | int) -> None:
        """Gives the access that starts at `lane` the flags, notes and alignment due to `whole`."""
        if isinstance(lane, Value):  # An unknown lane is no better aligned than lane 1.
            lane = lane.value if isinstance(lane, Integer) else 1
        part.align = gcd(whole.align, lane * self.vector_of(whole).scalar.size)
        part.flags, part.notes = whole.flags, whole.notes
