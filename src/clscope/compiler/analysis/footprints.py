"""Writes an access's offset as a sum of ids times factors, and of terms that only have a range."""

from typing import NamedTuple

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.counting import builtin_name, start_and_next
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.ranges import INTEGER_CASTS, Ranges
from clscope.compiler.analysis.tracing import greatest, least
from clscope.compiler.ir.model import Block, Instruction, Value
from clscope.compiler.ir.operations import Id, IdField, address_steps

_MAX_DEPTH = 24
_MAX_VISITED = 200
"""Limits on the expression of one offset: its depth, and the values in it. What lies beyond them
is known only by its range."""
_DIVIDING = ("sdiv", "udiv", "srem", "urem", "lshr", "ashr", "and")
IDENTIFYING_FIELDS: tuple[IdField, ...] = ("local_id", "group_id", "global_id")


class IdPart(NamedTuple):
    """The quotient or the remainder of an id, as when a row and a column are made of one."""

    id: Id
    divisor: int
    is_remainder: bool


class ShiftedId(NamedTuple):
    """A value that is an id plus a constant."""

    value: Instruction
    id: Id
    shift: int


class Footprint(NamedTuple):
    """The bytes that an access touches: `size` of them, at an offset that is a sum of terms."""

    ids: frozenset[tuple[Id, int]]
    """Each id that the offset depends on, with its factor."""
    id_ranges: frozenset[tuple[Id, Interval]]
    """The values to which the branches around the access restrict an id."""
    parts: frozenset[tuple[IdPart, int]]
    """Each quotient or remainder of an id that the offset depends on, with its factor."""
    others: frozenset[tuple[int, Interval]]
    """The remaining terms: for each positive factor, the range of what it multiplies."""
    constant: int
    size: int


def index_terms(pointer: Value, root: Value) -> tuple[int, list[tuple[Value, int]]] | None:
    """The pointer's offset from `root`, as a constant and a list of indices with their strides.

    None unless the pointer comes from `root` through address arithmetic alone.
    """
    constant, terms = 0, []
    while pointer is not root:
        if not isinstance(pointer, Instruction) or pointer.op not in ("getelementptr", "subscript"):
            return None
        if pointer.op == "getelementptr":
            fields, steps, _ = address_steps(pointer)
            constant += fields
            terms += [(step.value, step.stride) for step in steps]
        pointer = pointer.operands[0]
    return constant, terms


def induction_step(phi: Instruction, ranges: Ranges) -> tuple[Value, int] | None:
    """The start and the constant step of an induction variable that never wraps, if `phi` is
    one."""
    if not (ends := start_and_next(phi, ranges.flow)):
        return None
    start, following = ends[0], _without_lossless_casts(ends[1], ranges)
    if not isinstance(following, Instruction) or following.op not in ("add", "sub"):
        return None
    block = ranges.flow.block_of[following]
    step = ranges.at(following.operands[1], block)
    if (
        _without_lossless_casts(following.operands[0], ranges) is not phi
        or not step
        or step.step
        or not step.low
    ):
        return None
    if not ranges.without_overflow(following, block):
        return None
    return start, step.low if following.op == "add" else -step.low


class OffsetSum:
    """Builds a `Footprint` from the indices of an access, using the ranges known at its block."""

    def __init__(self, ranges: Ranges, block: Block, id_values: list[ShiftedId]) -> None:
        self.ranges = ranges
        self.block = block
        self.ids: dict[Id, int] = {}
        self.id_ranges: dict[Id, Interval] = {}
        self.parts: dict[IdPart, int] = {}
        self.others: dict[int, Interval] = {}
        self.constant = 0
        self.budget = _MAX_VISITED
        for value, source, shift in id_values:
            # `if (lid == 0)` says who is here even if the offset does not.
            if ranges.flow.dominates(ranges.flow.block_of[value], block) and (
                found := ranges.at(value, block)
            ):
                low, high = found.low - shift, found.high - shift
                known = self.id_ranges.get(source) or between(low, high)
                self.id_ranges[source] = iv.clip(known, low, high) or known

    def footprint(self, size: int) -> Footprint:
        ids = frozenset(pair for pair in self.ids.items() if pair[1])
        return Footprint(
            ids,
            frozenset(self.id_ranges.items()),
            frozenset(self.parts.items()),
            frozenset(self.others.items()),
            self.constant,
            size,
        )

    def add(self, value: Value, factor: int, depth: int = _MAX_DEPTH) -> None:
        """Adds `value * factor` to the sum, split into terms as far as possible."""
        found = self.ranges.at(value, self.block) or exactly(0)
        self.budget -= 1
        source = _id_behind(value, self.ranges)
        if source:
            self.ids[source] = self.ids.get(source, 0) + factor
        elif not found.step:
            self.constant += factor * found.low
        elif not (
            isinstance(value, Instruction)
            and depth
            and self.budget > 0
            and self._split(value, factor, depth - 1)
        ):
            self._add_other(found, factor)

    def _add_other(self, found: Interval, factor: int) -> None:
        """Adds a term of which only the range is known."""
        self.constant += factor * found.low
        if unit := abs(factor) * found.step:
            steps = between(0, found.count - 1)
            steps = steps if factor > 0 else iv.negate(steps)
            self.others[unit] = iv.add(self.others.get(unit, exactly(0)), steps)

    def _part(self, value: Instruction) -> IdPart | None:
        """The value as the quotient or remainder of an id by a constant, if it is one."""
        if value.op not in _DIVIDING:
            return None
        source = _id_behind(value.operands[0], self.ranges)
        dividend, by = (self.ranges.at(operand, self.block) for operand in value.operands)
        if not (source and dividend and by) or by.step or least(dividend.low, by.low) < 0:
            return None
        if value.op == "and":
            is_low_bits = by.low & (by.low + 1) == 0  # A remainder by a power of two.
            return IdPart(source, by.low + 1, True) if is_low_bits else None
        divisor = 1 << least(by.low, 64) if "shr" in value.op else by.low
        return IdPart(source, divisor, "rem" in value.op) if divisor else None

    def _add_parity(self, value: Instruction, factor: int) -> bool:
        """Adds the value if it is the lowest bit of an id plus a constant, as on a chessboard."""
        dividend, by = (self.ranges.at(operand, self.block) for operand in value.operands)
        if by != exactly(1 if value.op == "and" else 2) or not dividend or dividend.low < 0:
            return False
        if not (shifted := _shifted_id(value.operands[0], self.ranges, self.block)):
            return False
        part, is_odd = IdPart(shifted.id, 2, True), shifted.shift % 2
        self.constant += factor * is_odd
        self.parts[part] = self.parts.get(part, 0) + factor * (1 - 2 * is_odd)
        return True

    def _split(self, value: Instruction, factor: int, depth: int) -> bool:
        """Adds the value by way of its operands, if it is linear in them. Returns whether it is."""
        op, operands = value.op, value.operands
        if part := self._part(value):
            self.parts[part] = self.parts.get(part, 0) + factor
            return True
        if op in ("and", "urem", "srem") and self._add_parity(value, factor):
            return True
        if op == "phi" and (progress := self.ranges.progress(value, self.block)):
            self.add(progress[0], factor, depth)
            self._add_other(progress[1], factor)
            return True
        if op == "phi":
            counter, found = induction_step(value, self.ranges), self.ranges.at(value, self.block)
            first = counter and self.ranges.at(counter[0], self.block)
            if not (counter and found and first):
                return False
            start, step = counter
            travel = found.high - first.low if step > 0 else first.high - found.low
            self.add(start, factor, depth)
            self._add_other(between(0, greatest(travel, 0) // abs(step)), factor * step)
            return True
        multiplies = op in ("mul", "shl") or builtin_name(value) in ("mul24", "mad24")
        if not (multiplies or op in (*INTEGER_CASTS, "add", "sub")) or operands[0].type.bits == 1:
            return False
        if not self.ranges.without_overflow(value, self.block):
            return False
        if multiplies:
            orders = [operands[:2]] if op == "shl" else [operands[:2], operands[1::-1]]
            for varying, fixed in orders:
                scale = self.ranges.at(fixed, self.block)
                if scale and not scale.step and not _id_behind(fixed, self.ranges):
                    self.add(
                        varying, factor * (1 << scale.low if op == "shl" else scale.low), depth
                    )
                    for addend in operands[2:]:
                        self.add(addend, factor, depth)
                    return True
            return False
        for operand, sign in zip(operands, (1, -1 if op == "sub" else 1), strict=False):
            self.add(operand, sign * factor, depth)
        return True


def _without_lossless_casts(value: Value, ranges: Ranges) -> Value:
    """The value behind any integer casts that are proven not to change it."""
    while isinstance(value, Instruction) and value.op in INTEGER_CASTS:
        source = value.operands[0]
        if source.type.bits == 1 or not ranges.without_overflow(value, ranges.flow.block_of[value]):
            break
        value = source
    return value


def _id_behind(value: Value, ranges: Ranges) -> Id | None:
    """The local, group or global id that the value equals, if there is one."""
    value = _without_lossless_casts(value, ranges)
    if isinstance(value, Instruction) and value.op == "id":
        found = value.detail_as(Id)
        return found if found.field in IDENTIFYING_FIELDS else None
    return None


def _shifted_id(value: Value, ranges: Ranges, block: Block) -> ShiftedId | None:
    terms = OffsetSum(ranges, block, [])
    terms.add(value, 1)
    ids = [pair for pair in terms.ids.items() if pair[1]]
    if len(ids) != 1 or ids[0][1] != 1 or terms.others or terms.parts:
        return None
    assert isinstance(value, Instruction)
    return ShiftedId(value, ids[0][0], terms.constant)


def compared_ids(ranges: Ranges) -> list[ShiftedId]:
    """Those that a branch compares with something."""
    compared = {
        v: None for conditions in ranges.conditions.values() for v, c in conditions.items() if c
    }
    found = (
        _shifted_id(value, ranges, ranges.flow.block_of[value])
        for value in compared
        if isinstance(value, Instruction)
    )
    return [each for each in found if each]
