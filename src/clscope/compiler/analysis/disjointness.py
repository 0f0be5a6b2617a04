"""Proves that two accesses never touch the same byte from different work-items.

This is a dependence test on affine offsets. The difference of the two offsets is a sum of terms,
each a factor times a number with a known range. The accesses meet only if that sum can be smaller
than their sizes. A search from the largest factor down looks for such a sum. Indices are mostly
spaced like the digits of a number, so few values of each term need be tried.
"""

from collections.abc import Iterable
from typing import NamedTuple

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.extents import span_of, terms_of
from clscope.compiler.analysis.footprints import IDENTIFYING_FIELDS, Footprint, IdPart
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.tracing import gcd, greatest, least
from clscope.compiler.ir.operations import Id
from clscope.compiler.variant import LaunchShape

_MOST_TRIES = 64
"""After trying this many values, the search takes the accesses to meet."""


class _Term(NamedTuple):
    factor: int
    """It is not negative."""
    values: Interval
    identifies_item: bool = False
    """Whether the number is the difference of two ids, or of parts of them."""


def are_disjoint(a: Footprint, b: Footprint, shape: LaunchShape, in_group: bool) -> bool:
    """With `in_group`, only work-items of one group are considered."""
    has_same_ids = (a.ids, a.parts) == (b.ids, b.parts)
    identifying = _identifying_terms(a, b, shape, in_group) if has_same_ids else None
    first, second = (terms_of(f, shape) if identifying is None else f.others for f in (a, b))
    sums = _summed_by_factor([*first, *((-factor, values) for factor, values in second)])
    terms = [_Term(factor, values) for factor, values in sums.items()]
    terms += [term for term in identifying or () if term.factor and term.values.step]
    # Work-items that differ only in an id which the offsets ignore need no term to tell them apart.
    may_differ = identifying is None or any(t.values.step and not t.factor for t in identifying)
    gap = b.constant - a.constant
    return not _Search(terms).finds(0, gap - a.size + 1, gap + b.size - 1, may_differ)


def are_disjoint_across_groups(a: Footprint, b: Footprint, shape: LaunchShape) -> bool:
    """The same for work-items of different groups. Each group is taken for one work-item."""
    x, y, z = (shape.global_size[d] // shape.local_size[d] for d in range(3))
    groups = shape._replace(global_size=(x, y, z), local_size=(1, 1, 1), global_offset=(0, 0, 0))
    first, second = _of_whole_group(a, shape), _of_whole_group(b, shape)
    return bool(first and second and are_disjoint(first, second, groups, in_group=False))


def _of_whole_group(footprint: Footprint, shape: LaunchShape) -> Footprint | None:
    """One that has no id but the group's. None if it divides an id that holds the group's."""
    if any(part.id.field != "local_id" for part, _ in footprint.parts):
        return None
    factors, constant, own, groups = dict(footprint.ids), footprint.constant, {}, {}
    for d in range(3):
        local, group, whole = (factors.get(Id(field, d), 0) for field in IDENTIFYING_FIELDS)
        own[Id("local_id", d)] = local + whole
        if shape.global_size[d] > shape.local_size[d]:
            groups[Id("group_id", d)] = group + whole * shape.local_size[d]
        constant += whole * shape.global_offset[d]
    others = _summed_by_factor(terms_of(footprint._replace(ids=frozenset(own.items())), shape))
    ids = frozenset(pair for pair in groups.items() if pair[1])
    return Footprint(
        ids, frozenset(), frozenset(), frozenset(others.items()), constant, footprint.size
    )


def _summed_by_factor(terms: Iterable[tuple[int, Interval]]) -> dict[int, Interval]:
    """The same sum, with one term for each factor, and all factors positive."""
    sums: dict[int, Interval] = {}
    for factor, values in terms:
        if factor:
            signed = values if factor > 0 else iv.negate(values)
            sums[abs(factor)] = iv.add(sums.get(abs(factor), exactly(0)), signed)
    return sums


class _Search:
    def __init__(self, terms: list[_Term]) -> None:
        self.terms = sorted(terms, key=lambda term: (-term.factor, term.identifies_item))
        self.tries = 0
        self.rests = [exactly(0)]
        """For each position, all that the terms from there on can add up to."""
        for factor, values, _ in reversed(self.terms):
            rest = self.rests[0]
            low, high = rest.low + factor * values.low, rest.high + factor * values.high
            self.rests.insert(0, Interval(low, high, gcd(rest.step, factor)))

    def finds(self, position: int, low: int, high: int, items_differ: bool) -> bool:
        """Whether the terms from `position` on may add up to something from `low` to `high`, for
        two different work-items. `items_differ` says that an earlier term has made them so."""
        if not items_differ and not any(term.identifies_item for term in self.terms[position:]):
            return False
        if not iv.clip(self.rests[position], low, high):
            return False
        if position == len(self.terms):
            return True
        (factor, values, identifies_item), rest = self.terms[position], self.rests[position + 1]
        value = greatest(values.low, -((rest.high - low) // factor))
        last = least(values.high, (high - rest.low) // factor)
        while value <= last:
            self.tries += 1
            differ = items_differ or (identifies_item and value != 0)
            if self.tries > _MOST_TRIES or self.finds(
                position + 1, low - factor * value, high - factor * value, differ
            ):
                return True
            value += 1
        return False


def _identifying_terms(
    a: Footprint, b: Footprint, shape: LaunchShape, in_group: bool
) -> list[_Term] | None:
    """The terms that together identify a work-item, so that for two of them one is not 0.

    None if the footprints use parts of an id that do not fit together as one quotient and
    remainder.
    """
    factors, parts = dict(a.ids), dict(a.parts)

    def span(key: Id) -> Interval:
        return iv.join(span_of(a, key, shape), span_of(b, key, shape))

    def term(factor: int, extent: int) -> _Term:
        return _Term(abs(factor), between(-extent, extent), True)

    identifiers: list[tuple[Id, int]] = []
    for d in range(3):
        local, group, whole = (factors.get(Id(field, d), 0) for field in IDENTIFYING_FIELDS)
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

    terms = []
    for key, factor in identifiers:
        low, high, _ = span(key)
        divisor = next((part.divisor for part in parts if part.id == key), 0)
        if not divisor:
            terms.append(term(factor, high - low))
            continue
        rows = factor * divisor + parts.pop(IdPart(key, divisor, False), 0)
        columns = factor + parts.pop(IdPart(key, divisor, True), 0)
        extent = high // divisor - low // divisor
        terms += term(rows, extent), term(columns, divisor - 1 if extent else high - low)
    return None if parts else terms
