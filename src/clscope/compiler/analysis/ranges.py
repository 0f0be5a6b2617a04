"""Value range analysis: the values that each integer can take.

It is an abstract interpretation over strided intervals, with widening and narrowing at loop
headers. It uses the sizes of the launch, and the conditions of the branches that lead to a use. In
place of an interval, None stands for no value at all: the code cannot be reached.
"""

from collections.abc import Callable, Mapping
from functools import reduce

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.counting import CountedLoops, builtin_name, start_and_next
from clscope.compiler.analysis.intervals import Interval, between, everything, exactly
from clscope.compiler.analysis.tracing import bit_length, greatest, least
from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import Id
from clscope.compiler.ir.types import IntegerType
from clscope.compiler.variant import LaunchShape
from clscope.native.layout import Limit

Conditions = Mapping[Value, tuple[tuple[str, Value], ...]]
"""For each value, the comparisons with others that are known to hold. The branch at the top of a
loop is a key too, where it has let the iteration go ahead."""

INTEGER_CASTS = frozenset({"sext", "zext", "trunc"})
_REFINEMENT_DEPTH = 4
"""At a use, more conditions may hold than at the definition. The value is then evaluated again,
through this many levels of operands."""
_MOST_CONDITIONS = 64
"""Once this many values have conditions, the next branch forgets them, to bound the cost."""
_MOST_ROUNDS = 24
"""If there is no fixed point after this many, every integer is taken to be unknown."""
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


def _divide(a: Interval, b: Interval) -> Interval | None:
    return between(a.low // b.high, a.high // b.low) if a.low >= 0 and b.low > 0 else None


def _remainder(a: Interval, b: Interval) -> Interval | None:
    if b.low <= 0 or a.low < 0:
        return None
    return a if a.high < b.low else between(0, b.high - 1)


def _mask(a: Interval, b: Interval) -> Interval | None:
    if not a.step and not b.step:
        return exactly(a.low & b.low)
    highs = [each.high for each in (a, b) if each.low >= 0]
    return between(0, least(highs[0], highs[-1])) if highs else None


def _mix_bits(a: Interval, b: Interval) -> Interval | None:
    if a.low < 0 or b.low < 0:
        return None
    return between(0, (1 << bit_length(greatest(a.high, b.high))) - 1)


def _power(b: Interval) -> Interval | None:
    return between(1 << b.low, 1 << b.high) if b.low >= 0 and b.high < 64 else None


_BINARY: dict[str, Callable[[Interval, Interval], Interval | None]] = {
    "add": iv.add,
    "sub": lambda a, b: iv.add(a, iv.negate(b)),
    "mul": iv.multiply,
    "shl": lambda a, b: (power := _power(b)) and iv.multiply(a, power),
    "lshr": lambda a, b: (power := _power(b)) and _divide(a, power),
    "ashr": lambda a, b: (power := _power(b)) and _divide(a, power),
    "sdiv": _divide,
    "udiv": _divide,
    "srem": _remainder,
    "urem": lambda a, b: _remainder(a, b) or (between(0, b.high - 1) if b.low > 0 else None),
    "and": _mask,
    "or": _mix_bits,
    "xor": _mix_bits,
}
"""The result of each operation without wrapping, or None if nothing is known of it."""
_BUILTINS: dict[str, Callable[..., Interval]] = {
    "min": iv.least,
    "max": iv.greatest,
    # With the limits the wrong way round the result is one of them.
    "clamp": lambda x, low, high: iv.join(
        iv.least(iv.greatest(x, low), high), iv.greatest(iv.least(x, high), low)
    ),
    "mul24": iv.multiply,
    "mad24": lambda a, b, c: iv.add(iv.multiply(a, b), c),
}


def id_range(field: str, dimension: int, shape: LaunchShape | None) -> Interval:
    """The values that a work-item function can return; in any launch, if `shape` is None."""
    if field == "work_dim":
        return between(1, 3)
    if shape is None:
        if "local" not in field:
            return everything(64)
        return (
            between(0, Limit.GROUP_SIZE - 1)
            if field == "local_id"
            else between(1, Limit.GROUP_SIZE)
        )
    total, local = shape.global_size[dimension], shape.local_size[dimension]
    offset = shape.global_offset[dimension]
    return {
        "local_id": between(0, local - 1),
        "group_id": between(0, total // local - 1),
        "global_id": between(offset, offset + total - 1),
        "global_size": exactly(total),
        "global_offset": exactly(offset),
        "num_groups": exactly(total // local),
    }.get(field, exactly(local))


class Ranges:
    """The ranges in one function. `given` has the parameters whose values are known."""

    def __init__(
        self, flow: ControlFlow, shape: LaunchShape | None, given: Mapping[Value, int]
    ) -> None:
        self.flow = flow
        self.shape = shape
        self.known: dict[Value, Interval | None] = {v: exactly(n) for v, n in given.items()}
        self.conditions: dict[Block, Conditions] = {}
        self._of_phis: dict[tuple[Instruction, bool], Conditions] = {}
        for block in flow.order:
            sources = flow.predecessors[block]
            inherited = self.conditions.get(flow.dominator[block], {})
            self.conditions[block] = (
                self._on_edge(sources[0], block) if len(sources) == 1 else inherited
            )
        self._work = [
            (block, instruction)
            for block in flow.order
            for instruction in block.instructions
            if _is_number(instruction)
        ]
        self._conditions_at_definition: dict[Value, Conditions] = {
            i: self.conditions[b] for b, i in self._work
        }
        self.known.update(dict.fromkeys(self._conditions_at_definition))
        self._is_sound = False
        """Whether `known` has reached its fixed point, so that loops' trips can be told from it."""
        self.loops = CountedLoops(flow, self._plain)
        self._solve()

    def at(self, value: Value, block: Block) -> Interval | None:
        """The value's range where `block` uses it."""
        return self._refined(value, self.conditions[block], _REFINEMENT_DEPTH)

    def outcome(self, comparison: Instruction, block: Block) -> bool | None:
        """What an `icmp` of integers always gives, if it does."""
        if not _is_number(comparison.operands[0]):
            return None
        left, right = (self.at(operand, block) for operand in comparison.operands)
        sign, relation = comparison.predicate[:-2], comparison.predicate[-2:]
        for answer, refuting in (True, _OPPOSITE[relation]), (False, relation):
            if left and right and not _restrict(left, sign + refuting, right):
                return answer
        return None

    def without_overflow(self, instruction: Instruction, block: Block) -> Interval | None:
        """The result's range if it is proven not to wrap, so that algebra holds; or else None."""
        operands = [self.at(operand, block) for operand in instruction.operands]
        if None in operands:
            return None
        result = self._exact(instruction, [each for each in operands if each])
        return result if result and result.within(everything(instruction.type.bits)) else None

    def progress(self, phi: Instruction, block: Block) -> tuple[Value, Interval] | None:
        """For a variable of a counted loop that does not wrap: its start, and what has been added
        to that by the time that `block` uses it."""
        found = self._progress(phi, self.conditions[block], _REFINEMENT_DEPTH)
        return found and found[:2]

    def _progress(
        self, phi: Instruction, conditions: Conditions, depth: int
    ) -> tuple[Value, Interval, Interval] | None:
        """The same, and last the range of their sum."""
        found = self.loops.progress(phi, self.flow.block_of[phi].last in conditions)
        first = found and self._refined(found[0], conditions, depth)
        if found and first and (total := iv.add(first, found[1])).within(everything(phi.type.bits)):
            return *found, total
        return None

    def _counted(
        self, phi: Instruction, known: Interval, conditions: Conditions, depth: int
    ) -> Interval | None:
        """Narrows the range of a loop's variable by the loop's trips."""
        found = self._progress(phi, conditions, depth)
        return iv.clip(found[2], known.low, known.high) if found else known

    def _solve(self) -> None:
        for round in range(_MOST_ROUNDS):
            if not self._sweep(widen=round >= 2):  # Two plain rounds first find a counter's step.
                break
        else:
            self.known.update((i, everything(i.type.bits)) for _, i in self._work)
        self._is_sound = True
        if self.flow.latches:  # Narrowing wins back some of what widening gave up.
            for _ in range(2):
                self._sweep(widen=False)
                self.loops = CountedLoops(self.flow, self._plain)

    def _sweep(self, widen: bool) -> bool:
        """Evaluates every integer once more. Returns whether a loop header's phi changed."""
        changed = False
        for block, instruction in self._work:
            old = self.known[instruction]
            if instruction.op == "phi":
                new = self._merge(instruction, block)
                if block in self.flow.latches:
                    if widen and old:
                        new = iv.widen(old, new, instruction.type.bits) if new else old
                    elif new and self._is_sound:
                        conditions = self.conditions[block]
                        new = self._counted(instruction, new, conditions, _REFINEMENT_DEPTH)
                    changed |= not self._is_sound and new != old
            else:
                new = self._evaluate(instruction, self.conditions[block], _REFINEMENT_DEPTH)
            self.known[instruction] = new
        return changed

    def _merge(self, phi: Instruction, block: Block) -> Interval | None:
        pairs = zip(phi.operands, phi.targets, strict=True)
        each = [
            self._refined(v, self._on_edge(source, block), _REFINEMENT_DEPTH) for v, source in pairs
        ]
        return reduce(iv.join, found) if (found := [one for one in each if one]) else None

    def _on_edge(self, source: Block, target: Block) -> Conditions:
        """The conditions that hold when `source` branches to `target`."""
        known, branch = self.conditions[source], source.last
        if branch.op != "br" or not branch.operands or branch.targets[0] is branch.targets[1]:
            return known
        more = dict(known) if len(known) < _MOST_CONDITIONS else {}
        _assume(branch.operands[0], target is branch.targets[0], more, self._behind_phi)
        body = self.flow.loops.get(source, ())
        if target in body and not set(branch.targets).issubset(body):
            more[branch] = ()
            # To get here at all, the first iteration has passed the same test.
            for phi in source.phis():
                if phi in more and (ends := start_and_next(phi, self.flow)):
                    more[ends[0]] = (*more.get(ends[0], ()), *more[phi])
        return more

    def _behind_phi(self, phi: Instruction, holds: bool) -> Conditions:
        """What is known if a boolean phi is true, or false: that is how `&&` and `||` end.

        A loop's variable tells only of values from before the loop: the others have changed since.
        """
        if (phi, holds) not in self._of_phis:
            self._of_phis[phi, holds] = {}  # For the case that it depends on itself.
            ways = []
            for value, source in zip(phi.operands, phi.targets, strict=True):
                if isinstance(value, Integer) and bool(value.value) != holds:
                    continue
                known = dict(self.conditions.get(source, {}))
                _assume(value, holds, known, self._behind_phi)
                ways.append(known)
            self._of_phis[phi, holds] = {
                value: tuple(fact for fact in facts if all(fact in w.get(value, ()) for w in ways))
                for value, facts in (ways[0].items() if ways else ())
                if self._comes_before(value, self.flow.block_of[phi])
            }
        return {value: facts for value, facts in self._of_phis[phi, holds].items() if facts}

    def _comes_before(self, value: Value, block: Block) -> bool:
        home = self.flow.block_of.get(value) if isinstance(value, Instruction) else None
        return home is None or (home is not block and self.flow.dominates(home, block))

    def _plain(self, value: Value) -> Interval | None:
        if isinstance(value, Integer):
            return exactly(value.value)
        return self.known.get(value, everything(value.type.bits))

    def _refined(self, value: Value, conditions: Conditions, depth: int) -> Interval | None:
        """The value's range, narrowed by `conditions`."""
        result = self._plain(value)
        if not result or not result.step or self._conditions_at_definition.get(value) is conditions:
            return result
        if depth and isinstance(value, Instruction):
            if value.op in _BINARY or value.op in INTEGER_CASTS or builtin_name(value) == "mad24":
                again = self._evaluate(value, conditions, depth - 1)
                result = again and iv.clip(again, result.low, result.high)
            elif value.op == "phi" and self._is_sound:
                result = self._counted(value, result, conditions, depth - 1)
        for predicate, other in conditions.get(value, ()):
            bound = self._plain(other)
            result = result and bound and _restrict(result, predicate, bound)
        return result

    def _evaluate(
        self, instruction: Instruction, conditions: Conditions, depth: int
    ) -> Interval | None:
        op, full = instruction.op, everything(instruction.type.bits)
        if op == "id":
            return id_range(*instruction.detail_as(Id), self.shape)
        inputs = instruction.operands[1:] if op == "select" else instruction.operands
        if op == "zext" and inputs[0].type.bits == 1:
            return between(0, 1)
        if op in ("load", "atomic", "collective") or not all(map(_is_number, inputs)):
            return full
        operands = [self._refined(value, conditions, depth) for value in inputs]
        if None in operands:
            return None
        result = self._exact(instruction, [each for each in operands if each])
        if result and result.within(full):
            return result
        return between(0, (1 << inputs[0].type.bits) - 1) if op == "zext" else full

    def _takes_off_a_part(self, difference: Instruction) -> bool:
        """Whether it is `x - (x & mask)` or `2 * x - x % n`, with an `x` that is not negative."""
        whole, part = difference.operands
        if not isinstance(part, Instruction) or part.op not in ("and", "urem", "srem"):
            return False
        if not (found := self._plain(x := part.operands[0])) or found.low < 0:
            return False
        if isinstance(whole, Instruction) and whole.op in ("mul", "shl"):
            left, right = whole.operands
            factor = right if left is x else left if right is x and whole.op == "mul" else None
            is_doubled = isinstance(factor, Integer) and factor.value == 2 - (whole.op == "shl")
            return is_doubled and 2 * found.high <= everything(x.type.bits).high
        return whole is x

    def _exact(self, instruction: Instruction, operands: list[Interval]) -> Interval | None:
        """The result in unbounded integers, or None if nothing is known of it."""
        op = instruction.op
        if op == "sub" and self._takes_off_a_part(instruction):
            return iv.clip(iv.add(operands[0], iv.negate(operands[1])), 0, operands[0].high)
        if op in _BINARY:
            return _BINARY[op](*operands)
        if op in INTEGER_CASTS:
            return None if op == "zext" and operands[0].low < 0 else operands[0]
        if op == "select":
            return iv.join(*operands[-2:])
        overload = demangle(instruction.callee.name) if op == "call" else None
        if overload and overload.name in _BUILTINS and not instruction.callee.defined:
            unsigned = str(overload.parameters[0]).startswith("u")
            if not unsigned or all(each.low >= 0 for each in operands):
                return _BUILTINS[overload.name](*operands)
            if overload.name == "min":
                return _mask(*operands) if operands[0].step or operands[1].step else None
        return None


def _is_number(value: Value) -> bool:
    return isinstance(value.type, IntegerType) and value.type.bits > 1


def _is_boolean(value: Value, depth: int = 4) -> bool:
    """Whether it is sure to be 0 or 1."""
    if isinstance(value, Integer):
        return value.value in (0, 1)
    if isinstance(value.type, IntegerType) and value.type.bits == 1:
        return True
    if not depth or not isinstance(value, Instruction) or value.op not in ("zext", "trunc", "phi"):
        return False
    return all(_is_boolean(each, depth - 1) for each in value.operands)


def _is_flag_test(comparison: Instruction) -> bool:
    flag, other = comparison.operands
    return isinstance(other, Integer) and not other.value and _is_boolean(flag)


def _assume(
    test: Value,
    holds: bool,
    into: dict[Value, tuple[tuple[str, Value], ...]],
    behind_phi: Callable[[Instruction, bool], Conditions],
) -> None:
    """Adds the comparisons that follow from `test` being true, or false, to `into`.

    `test` may also be a `bool` variable, which is an integer that is 0 or 1.
    """
    if not isinstance(test, Instruction):
        return
    if test.op == ("and" if holds else "or") and test.type.bits == 1:
        for operand in test.operands:
            _assume(operand, holds, into, behind_phi)
    elif test.op == "phi" and _is_boolean(test):
        for value, facts in behind_phi(test, holds).items():
            into[value] = tuple(dict.fromkeys((*into.get(value, ()), *facts)))
    elif (test.op in ("zext", "trunc") and _is_boolean(test.operands[0])) or (
        test.op == "icmp" and test.predicate == "ne" and _is_flag_test(test)
    ):
        _assume(test.operands[0], holds, into, behind_phi)
    elif test.op == "icmp" and _is_number(test.operands[0]):
        sign, relation = test.predicate[:-2], test.predicate[-2:]
        relation = relation if holds else _OPPOSITE[relation]
        left, right = test.operands
        for value, how, other in ((left, relation, right), (right, _MIRRORED[relation], left)):
            if not isinstance(value, Integer):
                into[value] = (*into.get(value, ()), (sign + how, other))
            # Sign extension keeps the value, so the same holds of what was extended.
            if (
                isinstance(value, Instruction)
                and value.op == "sext"
                and _is_number(value.operands[0])
            ):
                into[value.operands[0]] = (*into.get(value.operands[0], ()), (sign + how, other))


def _restrict(value: Interval, predicate: str, bound: Interval) -> Interval | None:
    """The part of `value` that can satisfy the comparison with some member of `bound`."""
    relation, low, high = predicate[-2:], value.low, value.high
    if predicate[0] == "u":
        if bound.low < 0 or (relation[0] == "g" and low < 0):
            return value
        low = greatest(low, 0)
    if relation == "ne":
        if bound == exactly(low):
            low += 1
        if bound == exactly(high):
            high -= 1
    if relation in ("lt", "le", "eq"):
        high = least(high, bound.high - 1 if relation == "lt" else bound.high)
    if relation in ("gt", "ge", "eq"):
        low = greatest(low, bound.low + 1 if relation == "gt" else bound.low)
    return iv.clip(value, low, high)
