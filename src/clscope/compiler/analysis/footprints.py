"""Proves that two accesses never touch the same byte from different work-items.

An offset is written as a sum of ids times constants, plus other terms that are only known to lie
in a range. If the constants are spaced like the digits of a number, different ids cannot give
the same offset.
"""

from typing import NamedTuple

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.ranges import INTEGER_CASTS, Ranges, id_range
from clscope.compiler.ir.model import Block, Instruction, Value
from clscope.compiler.ir.operations import Id, IdField, address_steps
from clscope.compiler.variant import LaunchShape

_DEEPEST = 24
_DIVIDING = ("sdiv", "udiv", "srem", "urem", "lshr", "ashr", "and")
_NAMING: tuple[IdField, ...] = ("local_id", "group_id", "global_id")


class IdPart(NamedTuple):
    """The quotient or the remainder of an id, as when a row and a column are made of one."""

    id: Id
    divisor: int
    is_remainder: bool


class Digit(NamedTuple):
    factor: int
    extent: int
    """By how much it can differ between the two accesses."""
    names_item: bool


class Footprint(NamedTuple):
    ids: frozenset[tuple[Id, int]]
    """Each id that the offset depends on, with its factor."""
    id_ranges: frozenset[tuple[Id, Interval]]
    parts: frozenset[tuple[IdPart, int]]
    others: frozenset[tuple[int, Interval]]
    """For each positive factor, the range of what it multiplies."""
    constant: int
    size: int


def index_terms(pointer: Value, root: Value) -> tuple[int, list[tuple[Value, int]]] | None:
    """The offset from `root` as a constant and indices with their strides, if it is that plain."""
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
    """The start and step of a loop counter that never wraps."""
    header = ranges.flow.block_of[phi]
    if header not in ranges.flow.loops or len(phi.operands) != 2:
        return None
    start, following = phi.operands[:: -1 if phi.targets[0] in ranges.flow.loops[header] else 1]
    following = _uncast(following, ranges)
    if not isinstance(following, Instruction) or following.op not in ("add", "sub"):
        return None
    block = ranges.flow.block_of[following]
    step = ranges.at(following.operands[1], block)
    if _uncast(following.operands[0], ranges) is not phi or not step or step.step or not step.low:
        return None
    if not ranges.unwrapped(following, block):
        return None
    return start, step.low if following.op == "add" else -step.low


class OffsetSum:
    """Writes an offset as a sum of terms, using what is known at one block."""

    def __init__(self, ranges: Ranges, block: Block, id_values: list[Instruction]) -> None:
        self.ranges = ranges
        self.block = block
        self.ids: dict[Id, int] = {}
        self.id_ranges: dict[Id, Interval] = {}
        self.parts: dict[IdPart, int] = {}
        self.others: dict[int, Interval] = {}
        self.constant = 0
        self.budget = 200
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

    def add(self, value: Value, factor: int, depth: int = _DEEPEST) -> None:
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
        self.constant += factor * found.low
        if unit := abs(factor) * found.step:
            steps = between(0, found.count - 1)
            steps = steps if factor > 0 else iv.negate(steps)
            self.others[unit] = iv.add(self.others.get(unit, exactly(0)), steps)

    def _part(self, value: Instruction) -> IdPart | None:
        if value.op not in _DIVIDING:
            return None
        source = _id_behind(value.operands[0], self.ranges)
        dividend, by = (self.ranges.at(operand, self.block) for operand in value.operands)
        if not (source and dividend and by) or by.step or min(dividend.low, by.low) < 0:
            return None
        if value.op == "and":
            return None if by.low & by.low + 1 else IdPart(source, by.low + 1, True)
        divisor = 1 << min(by.low, 64) if "shr" in value.op else by.low
        return IdPart(source, divisor, "rem" in value.op) if divisor else None

    def _split(self, value: Instruction, factor: int, depth: int) -> bool:
        op, operands = value.op, value.operands
        if part := self._part(value):
            self.parts[part] = self.parts.get(part, 0) + factor
            return True
        if op == "phi":
            counter, found = induction_step(value, self.ranges), self.ranges.at(value, self.block)
            first = counter and self.ranges.at(counter[0], self.block)
            if not (counter and found and first):
                return False
            travel = found.high - first.low if counter[1] > 0 else first.high - found.low
            self.add(counter[0], factor, depth)
            self._add_other(between(0, max(travel, 0) // abs(counter[1])), factor * counter[1])
            return True
        if op not in (*INTEGER_CASTS, "add", "sub", "mul", "shl") or operands[0].type.bits == 1:
            return False
        if not self.ranges.unwrapped(value, self.block):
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


def _uncast(value: Value, ranges: Ranges) -> Value:
    """The value behind any casts that keep it."""
    while isinstance(value, Instruction) and value.op in INTEGER_CASTS:
        source = value.operands[0]
        if source.type.bits == 1 or not ranges.unwrapped(value, ranges.flow.block_of[value]):
            break
        value = source
    return value


def _id_behind(value: Value, ranges: Ranges) -> Id | None:
    value = _uncast(value, ranges)
    if isinstance(value, Instruction) and value.op == "id":
        found = value.detail_as(Id)
        return found if found.field in _NAMING else None
    return None


def compared_ids(ranges: Ranges) -> list[Instruction]:
    compared = {v: None for conditions in ranges.conditions.values() for v in conditions}
    return [v for v in compared if isinstance(v, Instruction) and _id_behind(v, ranges)]


def _naming_digits(
    a: Footprint, b: Footprint, shape: LaunchShape, in_group: bool
) -> list[Digit] | None:
    """Digits of which one at least differs between two work-items; None if there are none."""
    factors, parts = dict(a.ids), dict(a.parts)

    def span(key: Id) -> Interval:
        whole = id_range(*key, shape)
        return iv.join(dict(a.id_ranges).get(key, whole), dict(b.id_ranges).get(key, whole))

    names: list[tuple[Id, int]] = []
    for d in range(3):
        local, group, whole = (factors.get(Id(field, d), 0) for field in _NAMING)
        is_global = (
            whole
            or not span(Id("global_id", d)).step
            or any(p.id == Id("global_id", d) for p in parts)
        )
        if is_global and not (in_group or local or group):
            names.append((Id("global_id", d), whole))
            continue
        names.append((Id("local_id", d), local + whole))
        if not in_group:
            names.append((Id("group_id", d), group + whole * shape.local_size[d]))

    digits = []
    for key, factor in names:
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


def are_apart(a: Footprint, b: Footprint, shape: LaunchShape, in_group: bool) -> bool:
    """With `in_group`, only work-items of one group are considered."""
    digits = _naming_digits(a, b, shape, in_group) if (a.ids, a.parts) == (b.ids, b.parts) else None
    if digits is None:
        return False
    if not any(span for _, span, _ in digits):
        return True

    first, second = dict(a.others), dict(b.others)
    for factor in first.keys() | second.keys():
        gap = iv.add(first.get(factor, exactly(0)), iv.negate(second.get(factor, exactly(0))))
        digits.append(Digit(factor, max(-gap.low, gap.high), False))
    if a.constant != b.constant:
        digits.append(Digit(abs(a.constant - b.constant), 1, False))
    reach, named = max(a.size, b.size) - 1, False
    for factor, span, naming in sorted(digit for digit in digits if digit.extent):
        named |= naming
        if named and factor <= reach:
            return False
        reach += factor * span
    return True
