"""Bounds the trips of a counted loop, and with them how far each of its variables can move.

Intervals alone lose what a loop such as `for (y = y0; y < min(rows, y0 + 4); y++, i += step)` says:
that there are four trips at most, whatever `y0` is, so that `i` moves by four steps at most.
"""

from collections.abc import Callable
from functools import cache

from clscope.compiler.analysis import intervals as iv
from clscope.compiler.analysis.intervals import Interval, between, everything, exactly
from clscope.compiler.analysis.tracing import gcd, greatest, least
from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Instruction, Value

RangeOf = Callable[[Value], Interval | None]
_DEPTH = 6
"""How many levels of operands are looked through."""


def builtin_name(value: Value) -> str:
    """The name of the pure builtin that gave the value; empty if none did."""
    if isinstance(value, Instruction) and value.op == "call" and not value.callee.defined:
        overload = demangle(value.callee.name)
        return overload.name if overload else ""
    return ""


def start_and_next(phi: Instruction, flow: ControlFlow) -> tuple[Value, Value] | None:
    """For a loop's variable: its value on entry, and its value for the next iteration."""
    body = flow.loops.get(flow.block_of[phi])
    if not body or len(phi.operands) != 2:
        return None
    first, second = phi.operands
    return (second, first) if phi.targets[0] in body else (first, second)


class CountedLoops:
    """Keeps its answers, so make a new one when the ranges have become narrower."""

    def __init__(self, flow: ControlFlow, range_of: RangeOf) -> None:
        self.flow = flow
        self.range_of = range_of
        self.trips = cache(self._trips)
        self.progress = cache(self._progress)

    def _trips(self, header: Block) -> int | None:
        """The most times that the body runs, if the header tests a counter that counts up."""
        branch, body = header.last, self.flow.loops.get(header, ())
        test = branch.operands[0] if branch.op == "br" and branch.operands else None
        if not isinstance(test, Instruction) or test.op != "icmp" or branch.targets[1] in body:
            return None
        counter, limit = test.operands
        if test.predicate[-2:] not in ("lt", "le") or counter not in list(header.phis()):
            return None
        assert isinstance(counter, Instruction)
        ends = start_and_next(counter, self.flow)
        step = ends and self._advance(counter, ends[1], _DEPTH)
        first, last = ends and self.range_of(ends[0]), self.range_of(limit)
        if not (ends and step and first and last) or step.low <= 0:
            return None
        if last.high + step.high > everything(counter.type.bits).high:
            return None
        if test.predicate[0] == "u" and least(first.low, last.low) < 0:
            return None
        room = self._distance(ends[0], first, limit) + (test.predicate[-2:] == "le")
        return (greatest(room, 0) + step.low - 1) // step.low

    def _progress(self, phi: Instruction, is_in_body: bool) -> tuple[Value, Interval] | None:
        """A variable's start, and what has been added to that since, modulo its width."""
        ends = start_and_next(phi, self.flow)
        step = ends and self._advance(phi, ends[1], _DEPTH)
        if not (ends and step) or (trips := self.trips(self.flow.block_of[phi])) is None:
            return None
        done = greatest(trips - is_in_body, 0)
        low, high = least(step.low * done, 0), greatest(step.high * done, 0)
        return ends[0], between(low, high, gcd(step.low, step.step))

    def _advance(self, phi: Instruction, value: Value, depth: int) -> Interval | None:
        """By how much `value` exceeds the loop's variable, if it is made by adding to that."""
        if value is phi:
            return exactly(0)
        if not depth or not isinstance(value, Instruction):
            return None
        if value.op == "phi" and self.flow.block_of[value] not in self.flow.latches:
            total = None
            for operand in value.operands:
                if not (found := self._advance(phi, operand, depth - 1)):
                    return None
                total = iv.join(total, found) if total else found
            return total
        if value.op == "phi":
            return self._advance_through_loop(phi, value, depth)
        if value.op not in ("add", "sub"):
            return None
        base, added = self._advance(phi, value.operands[0], depth - 1), value.operands[1]
        amount = base and self.range_of(added)
        return base and amount and iv.add(base, amount if value.op == "add" else iv.negate(amount))

    def _advance_through_loop(
        self, phi: Instruction, inner: Instruction, depth: int
    ) -> Interval | None:
        """The same for the variable of a loop inside that of `phi`, which carries it further."""
        outer, header = self.flow.block_of[phi], self.flow.block_of[inner]
        if header is outer or header not in self.flow.loops[outer]:
            return None
        found = self.progress(inner, False)
        base = found and self._advance(phi, found[0], depth - 1)
        return found and base and iv.add(base, found[1])

    def _distance(self, start: Value, first: Interval, limit: Value) -> int:
        """The most by which `limit` can exceed `start`, whose range is `first`."""
        last = self.range_of(limit) or first
        most = last.high - first.low
        if builtin_name(limit) == "min":
            assert isinstance(limit, Instruction)
            # Where both operands are not negative, it does not matter how they are compared.
            is_signed = limit.callee.name[-1] in "il"
            for operand in limit.operands:
                if (found := self.range_of(operand)) and (is_signed or found.low >= 0):
                    most = least(most, self._distance(start, first, operand))
            return most
        terms: dict[Value | None, int] = {}
        self._expand(limit, 1, terms, _DEPTH)
        self._expand(start, -1, terms, _DEPTH)
        gap = terms.pop(None, 0)
        fits = iv.add(first, exactly(gap)).within(everything(start.type.bits))
        return least(most, gap) if fits and not any(terms.values()) else most

    def _expand(
        self, value: Value, factor: int, terms: dict[Value | None, int], depth: int
    ) -> None:
        """Adds `factor * value` to a sum that holds modulo the width. Its constant is at None."""
        found = self.range_of(value)
        if found and not found.step:
            terms[None] = terms.get(None, 0) + factor * found.low
            return
        if depth and isinstance(value, Instruction):
            if value.op in ("add", "sub", "trunc"):
                signs = (1, -1 if value.op == "sub" else 1)
                for operand, sign in zip(value.operands, signs, strict=False):
                    self._expand(operand, sign * factor, terms, depth - 1)
                return
            orders = (value.operands, value.operands[::-1]) if value.op == "mul" else ()
            for varying, fixed in orders:
                if (scale := self.range_of(fixed)) and not scale.step:
                    self._expand(varying, factor * scale.low, terms, depth - 1)
                    return
        terms[value] = terms.get(value, 0) + factor
