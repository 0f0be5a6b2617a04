"""Proves that two accesses never touch the same byte from different work-items.

This is a dependence test on affine offsets. An offset is written as a sum of ids times constant
factors, plus other terms that are only known to lie in a range. If each factor is larger than all
that the terms with smaller factors can add up to, the terms are like the digits of a mixed-radix
number, and different ids cannot give the same offset.
"""

from typing import NamedTuple

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.ranges import INTEGER_CASTS, Ranges, id_range
from clscope.compiler.ir.model import Block, Instruction, Value
from clscope.compiler.ir.operations import Id, IdField, address_steps
from clscope.compiler.variant import LaunchShape

_MAX_DEPTH = 24
_MAX_VISITED = 200
"""Limits on the expression of one offset: its depth, and the values in it. What lies beyond them
is known only by its range."""
_DIVIDING = ("sdiv", "udiv", "srem", "urem", "lshr", "ashr", "and")
_IDENTIFYING_FIELDS: tuple[IdField, ...] = ("local_id", "group_id", "global_id")


class IdPart(NamedTuple):
    """The quotient or the remainder of an id, as when a row and a column are made of one."""

    id: Id
    divisor: int
    is_remainder: bool


class Digit(NamedTuple):
    """One term of the difference between two offsets: `factor` times a number that varies."""

    factor: int
    extent: int
    """The most by which that number can differ between the two accesses."""
    identifies_item: bool
    """Whether the number is an id, or a part of one."""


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
    header = ranges.flow.block_of[phi]
    if header not in ranges.flow.loops or len(phi.operands) != 2:
        return None
    start, following = phi.operands
    if phi.targets[0] in ranges.flow.loops[header]:
        start, following = following, start
    following = _without_lossless_casts(following, ranges)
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

    def __init__(self, ranges: Ranges, block: Block, id_values: list[Instruction]) -> None:
        self.ranges = ranges
        self.block = block
        self.ids: dict[Id, int] = {}
        self.id_ranges: dict[Id, Interval] = {}
        self.parts: dict[IdPart, int] = {}
        self.others: dict[int, Interval] = {}
        self.constant = 0
        self.budget = _MAX_VISITED
        for value in id_values:  # `if (lid == 0)` says who is here even if the offset does not.
            source, found = _id_behind(value, ranges), ranges.at(value, block)
            if source and found and ranges.flow.dominates(ranges.flow.block_of[value], block):
                known = self.id_ranges.get(source, found)
                self.id_ranges[source] = iv.clip(known, found.low, found.high) or known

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
        if not (source and dividend and by) or by.step or min(dividend.low, by.low) < 0:
            return None
        if value.op == "and":
            is_low_bits = by.low & (by.low + 1) == 0  # A remainder by a power of two.
            return IdPart(source, by.low + 1, True) if is_low_bits else None
        divisor = 1 << min(by.low, 64) if "shr" in value.op else by.low
        return IdPart(source, divisor, "rem" in value.op) if divisor else None

    def _split(self, value: Instruction, factor: int, depth: int) -> bool:
        """Adds the value by way of its operands, if it is linear in them. Returns whether it is."""
        op, operands = value.op, value.operands
        if part := self._part(value):
            self.parts[part] = self.parts.get(part, 0) + factor
            return True
        if op == "phi":
            counter, found = induction_step(value, self.ranges), self.ranges.at(value, self.block)
            first = counter and self.ranges.at(counter[0], self.block)
            if not (counter and found and first):
                return False
            start, step = counter
            travel = found.high - first.low if step > 0 else first.high - found.low
            self.add(start, factor, depth)
            self._add_other(between(0, max(travel, 0) // abs(step)), factor * step)
            return True
        if op not in (*INTEGER_CASTS, "add", "sub", "mul", "shl") or operands[0].type.bits == 1:
            return False
        if not self.ranges.without_overflow(value, self.block):
            return False
        if op in ("mul", "shl"):
            orders = [operands, operands[::-1]] if op == "mul" else [operands]
            for varying, fixed in orders:
                scale = self.ranges.at(fixed, self.block)
                if scale and not scale.step and not _id_behind(fixed, self.ranges):
                    self.add(
                        varying, factor * (scale.low if op == "mul" else 1 << scale.low), depth
                    )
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
        return found if found.field in _IDENTIFYING_FIELDS else None
    return None


def compared_ids(ranges: Ranges) -> list[Instruction]:
    """The values that are ids, and that a branch compares with something."""
    compared = {v: None for conditions in ranges.conditions.values() for v in conditions}
    return [v for v in compared if isinstance(v, Instruction) and _id_behind(v, ranges)]


def _identifying_digits(
    a: Footprint, b: Footprint, shape: LaunchShape, in_group: bool
) -> list[Digit] | None:
    """The digits that together identify a work-item, so that two differ in one at least.

    None if the footprints use parts of an id that do not fit together as one quotient and
    remainder.
    """
    factors, parts = dict(a.ids), dict(a.parts)

    def span(key: Id) -> Interval:
        whole = id_range(*key, shape)
        return iv.join(dict(a.id_ranges).get(key, whole), dict(b.id_ranges).get(key, whole))

    identifiers: list[tuple[Id, int]] = []
    for d in range(3):
        local, group, whole = (factors.get(Id(field, d), 0) for field in _IDENTIFYING_FIELDS)
        is_global = (
            whole
            or not span(Id("global_id", d)).step
            or any(p.id == Id("global_id", d) for p in parts)
        )
        if is_global and not (in_group or local or group):
            identifiers.append((Id("global_id", d), whole))
            continue
        identifiers.append((Id("local_id", d), local + whole))
        if not in_group:
            identifiers.append((Id("group_id", d), group + whole * shape.local_size[d]))

    digits = []
    for key, factor in identifiers:
        low, high, _ = span(key)
        divisor = next((part.divisor for part in parts if part.id == key), 0)
        if not divisor:
            digits.append(Digit(abs(factor), high - low, True))
            continue
        rows = factor * divisor + parts.pop(IdPart(key, divisor, False), 0)
        columns = factor + parts.pop(IdPart(key, divisor, True), 0)
        extent = high // divisor - low // divisor
        digits.append(Digit(abs(rows), extent, True))
        digits.append(Digit(abs(columns), divisor - 1 if extent else high - low, True))
    return None if parts else digits


def are_disjoint(a: Footprint, b: Footprint, shape: LaunchShape, in_group: bool) -> bool:
    """Whether two different work-items are proven never to share a byte through `a` and `b`.

    With `in_group`, only work-items of one group are considered.
    """
    if (a.ids, a.parts) != (b.ids, b.parts):
        return False
    digits = _identifying_digits(a, b, shape, in_group)
    if digits is None:
        return False
    if not any(digit.extent for digit in digits):  # Only one work-item gets here.
        return True

    first, second = dict(a.others), dict(b.others)
    for factor in first.keys() | second.keys():
        gap = iv.add(first.get(factor, exactly(0)), iv.negate(second.get(factor, exactly(0))))
        digits.append(Digit(factor, max(-gap.low, gap.high), False))
    if a.constant != b.constant:
        digits.append(Digit(abs(a.constant - b.constant), 1, False))
    # `reach` is the distance that the smaller digits, and the size of an access, can make up for.
    # From the smallest identifying digit on, each factor must be greater than that.
    reach, has_seen_id = max(a.size, b.size) - 1, False
    for factor, extent, identifies_item in sorted(digit for digit in digits if digit.extent):
        has_seen_id |= identifies_item
        if has_seen_id and factor <= reach:
            return False
        reach += factor * extent
    return True
