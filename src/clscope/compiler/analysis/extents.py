"""Bounds the bytes that accesses touch, from their footprints."""

from collections.abc import Iterable
from typing import NamedTuple

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.footprints import Footprint, IdPart
from clscope.compiler.analysis.intervals import Interval, between, exactly
from clscope.compiler.analysis.ranges import id_range
from clscope.compiler.analysis.tracing import greatest, least
from clscope.compiler.ir.operations import Id
from clscope.compiler.variant import LaunchShape


class Rectangle(NamedTuple):
    """Bytes of a buffer: rows of one width, `pitch` apart."""

    start: int
    width: int
    pitch: int
    """0 if there is one row."""
    rows: int

    @property
    def span(self) -> int:
        return (self.rows - 1) * self.pitch + self.width


def span_of(footprint: Footprint, key: Id, shape: LaunchShape) -> Interval:
    """The values that an id can have where the access is made."""
    return dict(footprint.id_ranges).get(key) or id_range(*key, shape)


def terms_of(footprint: Footprint, shape: LaunchShape) -> list[tuple[int, Interval]]:
    """Its terms, each as a factor and a range. An id that occurs in parts is split into those."""
    factors, parts = dict(footprint.ids), dict(footprint.parts)
    terms = list(footprint.others)
    while parts:
        key, divisor, _ = next(iter(parts))
        whole, (low, high, _) = factors.pop(key, 0), span_of(footprint, key, shape)
        rows = whole * divisor + parts.pop(IdPart(key, divisor, False), 0)
        columns = whole + parts.pop(IdPart(key, divisor, True), 0)
        terms.append((rows, between(low // divisor, high // divisor)))
        terms.append((columns, between(0, least(divisor - 1, high))))
    return terms + [(factor, span_of(footprint, key, shape)) for key, factor in factors.items()]


def offsets_of(footprint: Footprint, shape: LaunchShape) -> Interval:
    total = exactly(footprint.constant)
    for factor, values in terms_of(footprint, shape):
        total = iv.add(total, iv.multiply(values, exactly(factor)))
    return total


def rectangle_around(footprints: Iterable[Footprint], shape: LaunchShape) -> Rectangle:
    """One that holds all their bytes. It has several rows if they all leave the same gaps."""
    first, *others = (_rectangle(footprint, shape) for footprint in footprints)
    for other in others:
        first = _hull(first, other)
    return first


def _rectangle(footprint: Footprint, shape: LaunchShape) -> Rectangle:
    start = offsets_of(footprint, shape).low
    found = Rectangle(start, footprint.size, 0, 1)
    terms = [(abs(factor), high - low) for factor, (low, high, _) in terms_of(footprint, shape)]
    for factor, extent in sorted(term for term in terms if term[0] and term[1]):
        if found.pitch and factor % found.pitch == 0:
            found = found._replace(rows=found.rows + factor // found.pitch * extent)
        elif factor > found.span:  # The rows so far become one.
            found = Rectangle(start, found.span, factor, extent + 1)
        else:
            found = Rectangle(start, found.span + factor * extent, 0, 1)
    return found


def _hull(a: Rectangle, b: Rectangle) -> Rectangle:
    start = least(a.start, b.start)
    if not a.pitch or a.pitch != b.pitch:
        return Rectangle(start, greatest(a.start + a.span, b.start + b.span) - start, 0, 1)
    # The second lies so many rows down from the first, and so many bytes to the right.
    down = (b.start - a.start + a.pitch // 2) // a.pitch
    right = b.start - a.start - down * a.pitch
    top, left = least(down, 0), least(right, 0)
    width, rows = greatest(a.width, right + b.width) - left, greatest(a.rows, down + b.rows) - top
    return Rectangle(a.start + top * a.pitch + left, width, a.pitch, rows)
