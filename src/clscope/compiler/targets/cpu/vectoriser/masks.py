"""The vector code for the body's control flow.

Blocks run in the order of their `Structure`, each with the mask of the lanes that have come to it,
and are skipped if there are none. A loop goes round until no lane is left in it. An edge leaves its
mask, and its values for the phis, in variables, which are promoted afterwards.
"""

from collections.abc import Callable, Iterator
from functools import partial

from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.model import Block, Instruction, Integer, Value, literal, number, zero
from clscope.compiler.ir.operations import PURE
from clscope.compiler.ir.types import I1, I64, Type
from clscope.compiler.targets.cpu.vectoriser import calls
from clscope.compiler.targets.cpu.vectoriser.body import Body, NotVectorisable
from clscope.compiler.targets.cpu.vectoriser.memory import Memory
from clscope.compiler.targets.cpu.vectoriser.strides import Strides
from clscope.compiler.targets.cpu.vectoriser.structure import Structure, is_failure
from clscope.compiler.targets.cpu.vectoriser.values import TRUE, Ramp, Values

_MOST_UNCONDITIONAL = 12
"""In instructions."""


class MaskedCode:
    def __init__(
        self, body: Body, structure: Structure, strides: Strides, lanes: int, has_masks: bool
    ) -> None:
        self.body, self.structure, self.strides = body, structure, strides
        self.builder, self.ahead = BlockBuilder(body.module), Builder(body.module, [])
        self.values = Values(self.builder, self.ahead, strides, lanes)
        self.shares: dict[Block, float | None] = {}
        """For a block that only an unusual case needs, a guess of how often that is; None if the
        case is that some lane is inactive."""
        self.memory = Memory(self.values, body.own_accesses, has_masks, self.shares)
        self.mask_type = self.values.vector_type(I1)
        self.origins: dict[Block, Block] = {}
        """For each block of the vector code, the body's that it comes from."""
        self._likely = body.module.metadata.add('!{!"branch_weights", i32 50, i32 1}')
        self._variables: dict[tuple[object, str], Instruction] = {}
        self._pending: list[Callable[[], None]] = []
        """What is left to emit, last first. The tree may be too deep for recursion."""

    def emit(self, width: int) -> list[Block]:
        """The code for the lanes from the body's `x` on, in a row of `width` work-items. Its last
        block is left open."""
        body, builder, values = self.body, self.builder, self.values
        builder.enter(Block("lanes"))
        values.count_from(body.x, body.x)
        values.count_from(body.lane, zero(I64))
        mask: Value = number(self.mask_type, 1)
        if width % values.lanes:
            mask = builder.compare("ult", values[body.x], width)
        self._pending.append(partial(self._run, self.structure.flow.order[0], mask))
        while self._pending:
            self._pending.pop()()
        builder.blocks[0].instructions[:0] = self.ahead.out
        return builder.blocks

    def _enter(self, block: Block, outer_mask: Value) -> None:
        """Emits the block, for the lanes that have come to it. `outer_mask` is its parent's."""
        builder = self.builder
        self._continue_in(Block(), block)
        builder.location = block.last.location
        if block in self.structure.flow.loops:
            self._enter_loop(block, outer_mask)
        elif block in self.structure.follows_parent:
            self._run(block, outer_mask)
        else:
            self._enter_if_reached(block)

    def _enter_if_reached(self, block: Block) -> None:
        builder, loop_of = self.builder, self.structure.loop_of
        mask, is_reached = self._read(block, "mask"), self._read(block, "reached")
        source, *_ = self.structure.flow.predecessors[block]
        if block in self.strides.joins and loop_of.get(source) is not loop_of.get(block):
            is_reached = builder.any_bit(mask)  # One test after the loop spares one in each round.
        if self._is_worth_no_branch(block):
            self._run(block, mask, is_reached)
            return
        builder.branch(is_reached, inside := Block(block.name), after := Block())
        builder.enter(inside)
        self._pending.append(partial(self._continue_in, after, block))
        self._run(block, mask)

    def _is_worth_no_branch(self, block: Block) -> bool:
        """Whether it is short and harmless. Whether any lane needs it is often hard to predict."""
        *work, branch = block.instructions
        if branch.operands or len(work) > _MOST_UNCONDITIONAL or is_failure(block):
            return False
        structure = self.structure
        is_plain = not structure.children[block] and block not in structure.endings
        return (
            is_plain
            and self.strides.joins.issuperset((block, *branch.targets))
            and all(i.op in PURE or i.op == "phi" or _is_arithmetic_call(i) for i in work)
        )

    def _enter_loop(self, header: Block, mask: Value) -> None:
        builder, top = self.builder, self.builder.block
        builder.store(zero(I1), self._variable(header, "reached"))
        if header in self.strides.divergent_loops:
            mask = self._read(header, "mask")

        def go_round() -> None:
            (latch,) = self.structure.flow.latches[header]
            builder.location = latch.last.location
            branch = builder.branch(self._read(header, "reached"), top, after := Block())
            branch.metadata = latch.last.metadata
            builder.enter(after)

        self._pending.append(go_round)
        self._run(header, mask)

    def _continue_in(self, block: Block, origin: Block) -> None:
        self.builder.jump(block)
        self.builder.enter(block)
        self.origins[block] = origin

    def _run(self, block: Block, mask: Value, is_reached: Value = TRUE) -> None:
        """Emits the block's instructions and edges. Its children follow."""
        builder, first = self.builder, len(self.builder.blocks) - 1
        for instruction in block.instructions[:-1]:
            builder.location = instruction.location
            self._emit_one(instruction, mask)
        builder.location = block.last.location
        self._end_launch_if_asked(block, mask)
        children = self.structure.children[block]
        for child in children:
            self._clear(child)
        self._leave(block, mask, is_reached)
        self.origins.update(dict.fromkeys(builder.blocks[first:], block))
        self._pending += [partial(self._enter, child, mask) for child in reversed(children)]

    def _emit_one(self, instruction: Instruction, mask: Value) -> None:
        values = self.values
        match instruction.op:
            case "phi":
                value, *ramp = (self._read(instruction, part) for part in self._parts(instruction))
                values.made[instruction] = value
                if ramp:
                    values.ramps[instruction] = Ramp(*ramp)
            case "load":
                self.memory.load(instruction, mask)
            case "store":
                self.memory.store(instruction, mask)
            case "atomicrmw":
                self.memory.update_atomically(instruction, mask)
            case "claim":
                self.memory.tally(instruction, mask)
            case "alloca":
                self.ahead.out.append(instruction)
            case _:
                values.compute(instruction, mask)

    def _end_launch_if_asked(self, block: Block, mask: Value) -> None:
        """The first active lane stands for all."""
        if not (ending := self.structure.endings.get(block)):
            return
        builder, values = self.builder, self.values
        if not self.strides.is_uniform(ending.condition):
            raise NotVectorisable("a work-item may end the launch")
        condition = values[ending.condition]
        with builder.when(condition if ending.when else builder.invert(condition)):
            self.shares[builder.block] = 0
            lane, own = calls.first_lane(builder, mask), dict[Value, Value]()
            for each in ending.block.instructions:
                given = [
                    own.get(v) or calls.in_lane(builder, values[v], lane) for v in each.operands
                ]
                own[each] = values.copy(each, given)

    def _leave(self, block: Block, mask: Value, is_reached: Value) -> None:
        builder, branch = self.builder, block.last
        if not branch.operands:
            for target in branch.targets:
                self._take_edge(block, target, mask, is_reached)
        elif self.strides.is_uniform(branch):
            self._go_together(block, self.values[branch.operands[0]], mask)
        elif agreement := self._agreement(block, mask):
            together, apart, after = Block("together"), Block("apart"), Block()
            builder.branch(agreement.holds, together, apart).attach("!prof", self._likely)
            builder.enter(together)
            self._go_together(block, agreement.first, mask)
            builder.jump(after)
            builder.enter(apart)
            self.shares[apart] = 0
            self._go_apart(block, mask)
            builder.jump(after)
            builder.enter(after)
        else:
            self._go_apart(block, mask)

    def _agreement(self, block: Block, mask: Value) -> Ramp | None:
        """For a branch at which the lanes seldom part: its condition, if they do not. The mask
        then stays as it is, and nothing has to wait for a comparison of vectors."""
        builder, condition = self.builder, block.last.operands[0]
        found = self.values.common_answer(condition)
        if_true, if_false = map(is_failure, block.successors)
        if if_true == if_false:
            return found
        passes, expect = number(I1, if_false), builder.invert if if_true else lambda value: value
        if found:
            return Ramp(passes, builder.binary("and", found.holds, expect(found.first)))
        fails = builder.select(mask, builder.invert(expect(self.values[condition])), 0)
        return Ramp(passes, builder.invert(builder.any_bit(fails)))

    def _go_together(self, block: Block, condition: Value, mask: Value) -> None:
        builder, after = self.builder, Block()
        if isinstance(condition, Integer):
            self._take_edge(block, block.successors[not condition.value], mask, TRUE)
            return
        edges = Block(), Block()
        builder.branch(condition, *edges)
        for edge, target in zip(edges, block.successors, strict=True):
            builder.enter(edge)
            self._take_edge(block, target, mask, TRUE)
            builder.jump(after)
        builder.enter(after)

    def _go_apart(self, block: Block, mask: Value) -> None:
        builder, condition = self.builder, self.values[block.last.operands[0]]
        conditions = condition, builder.invert(condition)
        for target, taken in zip(block.successors, conditions, strict=True):
            assert target in self.strides.joins
            # Unlike `and`, this ignores whatever an inactive lane has computed.
            taken = builder.select(mask, taken, 0)
            self._take_edge(block, target, taken, builder.any_bit(taken))

    def _take_edge(self, source: Block, target: Block, mask: Value, is_taken: Value) -> None:
        """At a join, other lanes may have come before. Otherwise no other edge is taken."""
        builder, values, is_join = self.builder, self.values, target in self.strides.joins
        for phi in target.phis():
            value = phi.operands[phi.targets.index(source)]
            made = values[value] if self.strides.is_uniform(phi) else values.wide(value)
            if is_join:
                made = builder.select(mask, made, self._read(phi, "value"))
            given = made, *(values.ramps[value] if self.strides[phi] else ())
            for part, each in zip(self._parts(phi), given, strict=True):
                builder.store(each, self._variable(phi, part))
        if is_join:
            mask = builder.binary("or", self._read(target, "mask"), mask)
        if is_taken is not TRUE:
            is_taken = builder.binary("or", self._read(target, "reached"), is_taken)
        builder.store(mask, self._variable(target, "mask"))
        builder.store(is_taken, self._variable(target, "reached"))

    def _clear(self, block: Block) -> None:
        """Starts the lifetime of the block's variables, before any edge to it."""
        builder = self.builder
        builder.store(zero(I1), self._variable(block, "reached"))
        undefined: list[tuple[Block | Instruction, str]] = []
        undefined += ((phi, part) for phi in block.phis() for part in self._parts(phi))
        if block in self.strides.joins:
            builder.store(zero(self.mask_type), self._variable(block, "mask"))
        else:
            undefined.append((block, "mask"))
        for owner, part in undefined:
            variable = self._variable(owner, part)
            builder.store(undefined_value(variable), variable)

    def _parts(self, phi: Instruction) -> Iterator[str]:
        yield "value"
        yield from Ramp._fields if self.strides[phi] else ()

    def _variable(self, owner: Block | Instruction, part: str) -> Instruction:
        if (owner, part) not in self._variables:
            self._variables[owner, part] = self.ahead.alloca(self._type_of(owner, part))
        return self._variables[owner, part]

    def _type_of(self, owner: Block | Instruction, part: str) -> Type:
        if isinstance(owner, Block) or part == "holds":
            return self.mask_type if part == "mask" else I1
        is_scalar = part == "first" or self.strides.is_uniform(owner)
        return owner.type if is_scalar else self.values.vector_type(owner.type)

    def _read(self, owner: Block | Instruction, part: str) -> Value:
        variable = self._variable(owner, part)
        return self.builder.load(variable.element_type, variable)


def _is_arithmetic_call(instruction: Instruction) -> bool:
    return instruction.op == "call" and calls.is_elementwise(instruction.callee)


def undefined_value(variable: Instruction) -> Value:
    """No active lane ever uses it. It tells LLVM that the variable needs no register so far."""
    return literal(variable.element_type, "undef")
