"""The vector code for loads and stores. No access touches the memory of an inactive lane."""

from collections.abc import Callable, Container

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.model import (
    Aggregate,
    Argument,
    Block,
    Function,
    Instruction,
    Value,
    number,
    zero,
)
from clscope.compiler.ir.opcodes import LLVM_OPS_BY_NAME
from clscope.compiler.ir.types import I8, I32, I64, VOID, Type
from clscope.compiler.targets.cpu.vectoriser import calls
from clscope.compiler.targets.cpu.vectoriser.body import NotVectorisable
from clscope.compiler.targets.cpu.vectoriser.values import TRUE, Ramp, Values

_MOST_INTERLEAVED = 4
"""With more elements than this from one lane's address to the next, an access is a gather."""
_WRONG_GUESSES = 0.5
"""How often lanes that `Strides.may_be_consecutive` picks are taken not to be."""
_UNALIGNED = number(I32, 1)


class Memory:
    def __init__(
        self,
        values: Values,
        own_accesses: Container[Instruction],
        has_masks: bool,
        shares: dict[Block, float | None],
    ) -> None:
        """`has_masks` says whether the processor has masked accesses for every element size. AVX2
        has none for bytes, and on AMD's its masked stores take dozens of cycles.

        It adds to `shares`: see `MaskedCode`.
        """
        self.values, self.builder, self.strides = values, values.builder, values.strides
        self.own_accesses, self.has_masks = own_accesses, has_masks
        self.shares = shares

    def load(self, load: Instruction, mask: Value) -> None:
        values, builder, (pointer,), type = self.values, self.builder, load.operands, load.type
        if self.strides.is_uniform(pointer):
            values.made[load] = values.copy(load, [values[pointer]])
            return
        column, count = self._column(type), type.lanes

        def consecutive(first: Value, step: int, active: Value | None) -> list[Value]:
            whole = types.vector(column.scalar, step * values.lanes)
            if active and load not in self.own_accesses:
                arguments = first, _UNALIGNED, self._spread(active, step, count), zero(whole)
                loaded = builder.external(
                    f"llvm.masked.load.{_suffix(whole)}.p0", whole, *arguments
                )
            else:
                loaded = builder.load(whole, first)
            lanes = [range(n, whole.lanes, step) for n in range(count)]
            return [builder.shuffle(loaded, each) for each in lanes] if step > 1 else [loaded]

        def scattered(emit: Callable[..., Value]) -> list[Value]:
            return [emit(_gather, column, each, mask) for each in self._addresses(pointer, type)]

        loaded = self._access(load, type, mask, consecutive, scattered)
        if isinstance(type, types.VectorType):
            values.components[load] = loaded
        else:
            values.made[load] = loaded[0]

    def store(self, store: Instruction, mask: Value) -> None:
        values, builder, (value, pointer) = self.values, self.builder, store.operands
        if self.strides.is_uniform(pointer):
            values.copy(store, [self._of_last_lane(value, mask), values[pointer]])
            return
        self._column(value.type)
        columns = values.wide_components(value)

        def consecutive(first: Value, step: int, active: Value | None) -> list[Value]:
            whole = self._interleaved(columns, step)
            if active and store in self.own_accesses:
                builder.store(builder.select(active, whole, builder.load(whole.type, first)), first)
            elif active:
                self._store_masked(whole, first, self._spread(active, step, len(columns)))
            else:
                builder.store(whole, first)
            return []

        def scattered(emit: Callable[..., Value]) -> list[Value]:
            for column, each in zip(columns, self._addresses(pointer, value.type), strict=True):
                emit(_scatter, VOID, column, each, mask)
            return []

        self._access(store, value.type, mask, consecutive, scattered)

    def _store_masked(self, vector: Value, first: Value, mask: Value) -> None:
        builder, name = self.builder, f"llvm.masked.store.{_suffix(vector.type)}.p0"
        if self.has_masks or isinstance(mask, Aggregate):
            builder.external(name, VOID, vector, first, _UNALIGNED, mask)
            return
        whole, partial, join = Block(), Block("partial"), Block()
        self.shares[partial] = None
        builder.branch(self._is_full(mask), whole, partial)
        builder.enter(whole)
        builder.store(vector, first)
        builder.jump(join)
        builder.enter(partial)
        builder.external(name, VOID, vector, first, _UNALIGNED, mask)
        builder.jump(join)
        builder.enter(join)

    def _is_full(self, mask: Value) -> Value:
        return self.builder.invert(self.builder.any_bit(self.builder.invert(mask)))

    def update_atomically(self, atomic: Instruction, mask: Value) -> None:
        """One lane after another."""
        module, arguments = self.builder.module, [self.values[each] for each in atomic.operands]
        name = f"atomic.{atomic.flags[0]}.{atomic.detail}.{atomic.type}"
        if name not in module.functions:
            function = Function(name, atomic.type, [Argument(v.type) for v in atomic.operands])
            function.prefix, function.blocks = ("internal",), [block := Block()]
            block.instructions.append(twin := atomic.copy())
            twin.operands, twin.location = list(function.parameters), None
            Builder(module, block.instructions).emit("ret", operands=[twin])
            module.functions[name] = function
        callee = module.functions[name]
        self.values.made[atomic] = calls.call_in_each_lane(self.builder, callee, arguments, mask)

    def tally(self, claim: Instruction, mask: Value) -> None:
        """Combines the active lanes' amounts with one of the group's counts."""
        values, builder, (variable, amount) = self.values, self.builder, claim.operands
        op, type = LLVM_OPS_BY_NAME[claim.detail_as(str)], amount.type
        if not self.strides.is_uniform(amount):
            total: Value = builder.intrinsic(
                f"vector.reduce.{op}", type, builder.select(mask, values[amount], 0)
            )
        elif op == "add":
            active = builder.intrinsic("ctpop", I32, calls.lane_bits(builder, mask))
            total = builder.binary("mul", builder.resize(active, type), values[amount])
        else:
            total = values[amount]
        builder.store(builder.binary(op, builder.load(type, variable), total), variable)

    def _access(
        self,
        access: Instruction,
        type: Type,
        mask: Value,
        consecutive: Callable[[Value, int, Value | None], list[Value]],
        scattered: Callable[[Callable[..., Value]], list[Value]],
    ) -> list[Value]:
        """Emits the one that serves, or both behind a test of whether the lanes are consecutive.

        `consecutive` gets lane 0's address, the elements from one lane to the next, and the mask if
        it needs one. `scattered` gets `_in_line` or `_out_of_line`. Both return what they load.
        """
        builder, pointer = self.builder, access.operands[-1]
        is_own, stride = access in self.own_accesses, self.strides[pointer]
        is_guess = stride is None and not is_own and self.strides.may_be_consecutive(pointer)
        step, rest = divmod(type.size if is_guess else stride or 0, type.scalar.size)
        is_maskable = self.has_masks or is_own or type.bits >= 32
        may_have_gaps = self.has_masks or (is_maskable and access.op == "load")
        most = _MOST_INTERLEAVED if may_have_gaps and not is_own else type.lanes
        if rest or not type.lanes <= step <= min(most, _MOST_INTERLEAVED):
            return scattered(self._in_line)
        first, holds = self._guess(pointer, type, mask) if is_guess else self.values.ramps[pointer]
        needs_all_lanes = not is_maskable and not isinstance(mask, Aggregate)
        if needs_all_lanes:
            holds = builder.binary("and", self._is_full(mask), holds)
        active = mask if is_maskable else None
        if holds is TRUE:
            return consecutive(first, step, active)
        usual, fallback, join = Block(), Block("scattered"), Block()
        self.shares[fallback] = _WRONG_GUESSES if is_guess else None if needs_all_lanes else 0
        builder.branch(holds, usual, fallback)
        builder.enter(usual)
        quick = consecutive(first, step, active)
        builder.jump(join)
        builder.enter(fallback)
        slow = scattered(self._in_line if is_guess else self._out_of_line)
        builder.jump(join)
        builder.enter(join)
        pairs = zip(quick, slow, strict=True)
        return [builder.phi(a.type, (a, usual), (b, fallback)) for a, b in pairs]

    def _guess(self, pointer: Value, type: Type, mask: Value) -> Ramp:
        """Compares the active lanes' addresses with consecutive ones."""
        builder, pointers = self.builder, self.values[pointer]
        first = builder.emit("freeze", pointer.type, [builder.lane(pointers, 0)])
        steps = [number(I64, n * type.size) for n in range(self.values.lanes)]
        distances = Aggregate(self.values.vector_type(I64), steps)
        expected = builder.emit("getelementptr", pointers.type, (first, distances), I8)
        differs = builder.select(mask, builder.compare("ne", pointers, expected), 0)
        return Ramp(first, builder.invert(builder.any_bit(differs)))

    def _in_line(self, emit: Callable[..., Value], result: Type, *arguments: Value) -> Value:
        return emit(self.builder, result, *arguments)

    def _out_of_line(self, emit: Callable[..., Value], result: Type, *arguments: Value) -> Value:
        """Where gathers are slow, LLVM makes one into a branch for each lane."""
        module, moved = self.builder.module, arguments[0].type if result is VOID else result
        name = f"lanes.{emit.__name__.lstrip('_')}.{_suffix(moved)}"
        if name not in module.functions:
            function = Function(name, result, [Argument(each.type) for each in arguments])
            function.prefix, function.attributes = ("internal",), (*calls.OUT_OF_LINE, "cold")
            builder = BlockBuilder(module)
            builder.enter(Block())
            made = emit(builder, result, *function.parameters)
            builder.emit("ret", operands=[] if result is VOID else [made])
            function.blocks = builder.blocks
            module.functions[name] = function
        return self.builder.call(module.functions[name], *arguments)

    def _column(self, type: Type) -> Type:
        """The type of one component in all lanes."""
        if type.bits != 8 * type.scalar.size:
            raise NotVectorisable(f"it keeps a `{type}` in memory")
        return self.values.vector_type(type.scalar)

    def _addresses(self, pointer: Value, type: Type) -> list[Value]:
        pointers = self.values[pointer]
        return [self.builder.offset(pointers, n * type.scalar.size) for n in range(type.lanes)]

    def _spread(self, mask: Value, step: int, count: int) -> Value:
        """The mask for lanes of `step` elements each, of which the first `count` are accessed."""
        lanes = mask.type.lanes
        picked = [lane if n < count else lanes for lane in range(lanes) for n in range(step)]
        return self.builder.shuffle(mask, picked) if step > 1 else mask

    def _interleaved(self, columns: list[Value], step: int) -> Value:
        if step == 1:
            return columns[0]
        builder, size = self.builder, step * self.values.lanes
        whole, *others = (builder.shuffle(c, [i // step for i in range(size)]) for c in columns)
        for n, other in enumerate(others, 1):
            picked = [number(I32, i + size * (i % step == n)) for i in range(size)]
            choice = Aggregate(types.vector(I32, size), picked)
            whole = builder.emit("shufflevector", whole.type, (whole, other, choice))
        return whole

    def _of_last_lane(self, value: Value, mask: Value) -> Value:
        """What stays in memory if all active lanes store to one address, one after another."""
        if self.strides.is_uniform(value):
            return self.values[value]
        builder, lane = self.builder, calls.last_lane(self.builder, mask)
        parts = [calls.in_lane(builder, each, lane) for each in self.values.wide_components(value)]
        if not isinstance(value.type, types.VectorType):
            return parts[0]
        whole: Value = zero(value.type)
        for n, part in enumerate(parts):
            whole = builder.with_lane(whole, n, part)
        return whole


def _gather(builder: Builder, result: Type, pointers: Value, mask: Value) -> Value:
    name = f"llvm.masked.gather.{_suffix(result)}.{_suffix(pointers.type)}"
    return builder.external(name, result, pointers, _UNALIGNED, mask, zero(result))


def _scatter(builder: Builder, result: Type, value: Value, pointers: Value, mask: Value) -> Value:
    name = f"llvm.masked.scatter.{_suffix(value.type)}.{_suffix(pointers.type)}"
    return builder.external(name, result, value, pointers, _UNALIGNED, mask)


def _suffix(vector: Type) -> str:
    """How the name of an intrinsic spells the type."""
    letter = "f" if isinstance(vector.scalar, types.FloatType) else "i"
    return f"v{vector.lanes}{'p0' if vector.scalar.flat == 'ptr' else f'{letter}{vector.bits}'}"
