"""Evaluates expressions and makes accesses, for a set of work-items at once.

`items` is always the sorted, non-empty array of the active work-items' numbers, which count
through one group after another. Results have one row for each of them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.launch import Fault, Launch, Range
from fuzz.model import Mask, Unpredictable, Values, arithmetic
from fuzz.model.memory import Layout, Memory, layout_of

_FARTHEST_INDEX = 1 << 40


class Location(NamedTuple):
    pointers: Values
    layout: Layout
    in_rows: Mask
    """Whether each index that the access names is within its own array."""


class Evaluator:
    def __init__(self, launch: Launch, lines: Mapping[s.Statement, int]) -> None:
        self.range = launch.range
        self.memory = Memory(launch.range, launch.buffers)
        self.lines = lines
        self.line = 0
        self.faults: set[Fault] = set()
        self.objects: dict[str, int] = {}
        self._ids = _work_item_table(launch.range)
        self._values: dict[str, Values] = {}
        self._unset: dict[str, Mask] = {}
        self._unset_reads: list[Values] = []
        """For each read of an unset value in this statement, the work-items that made it."""

    def call(self, function: s.Function, items: Values) -> Values:
        """Runs a function whose parameters have been assigned."""
        raise NotImplementedError

    def assign(self, variable: s.Variable, items: Values, values: Values, unset: Mask) -> None:
        if variable.name not in self._values:
            self._values[variable.name] = np.zeros(
                (self.range.items, values.shape[1]), values.dtype
            )
            self._unset[variable.name] = np.zeros(self.range.items, bool)
        self._values[variable.name][items] = values
        self._unset[variable.name][items] = unset

    def take_unset(self, items: Values) -> Mask:
        """Which of the work-items have read an unset value since the last call."""
        reads, self._unset_reads = self._unset_reads, []
        return np.isin(items, np.concatenate(reads)) if reads else np.zeros(len(items), bool)

    def report(self, kind: str, cause: s.Node) -> None:
        """`cause` gave the bad address or divisor."""
        fault = Fault(kind, self.line)
        if self.faults - {fault} and s.depends_on_memory(cause):
            raise Unpredictable("a fault may follow from another, and so be left out")
        self.faults.add(fault)

    def evaluate(self, expression: s.Expression, items: Values) -> Values:
        before = len(self._unset_reads)
        values = self._evaluate(expression, items)
        if len(self._unset_reads) > before and not _keeps_unset(expression):
            raise Unpredictable("only some bits of a result may be unset")
        return values

    def _evaluate(self, expression: s.Expression, items: Values) -> Values:
        match expression:
            case s.Variable(_, name):
                self._note_unset(items[self._unset[name][items]])
                return self._values[name][items]
            case s.Literal(type, value):
                return np.full((len(items), 1), value, type.dtype)
            case s.Binary(_, operator, left, right):
                return self.operate(operator, self.evaluate(left, items), right, items)
            case s.Cast(types.Pointer(), operand):
                return self.evaluate(operand, items)
            case s.Cast(target, operand):
                return arithmetic.convert(types.number(target), self.evaluate(operand, items))
            case s.Load(_, place):
                return self.load(place, items)
            case s.WorkItem(_, function, dimension):
                return self._ids[function][items, dimension : dimension + 1]
            case s.Comparison(_, operator, left, right):
                operands = self.evaluate(left, items), self.evaluate(right, items)
                return np.asarray(arithmetic.COMPARISONS[operator](*operands), "i4")
            case s.Logical(_, "&&", left, right):
                return self._choose(left, right, s.literal(types.INT, 0), items)
            case s.Logical(_, "||", left, right):
                return self._choose(left, s.literal(types.INT, 1), right, items)
            case s.Conditional(_, condition, chosen, otherwise):
                return self._choose(condition, chosen, otherwise, items)
            case s.Builtin(target, name, arguments):
                result = arithmetic.BUILTINS[name](*(self.evaluate(a, items) for a in arguments))
                return result.astype(types.number(target).scalar.dtype)
            case s.Swizzle(type, s.Swizzle(_, operand, inner), lanes):
                return self._evaluate(
                    s.Swizzle(type, operand, tuple(inner[n] for n in lanes)), items
                )
            case s.Swizzle(type, s.Load(_, place), lanes) if not isinstance(place, s.Packed):
                # `(p[i]).x` is `p[i].x`: only that lane is read.
                return self.load(s.Lanes(type, place.space, place, lanes), items)
            case s.Swizzle(_, operand, lanes):
                return self.evaluate(operand, items)[:, lanes]
            case s.VectorLiteral(_, parts):
                return np.hstack([self.evaluate(part, items) for part in parts])
            case s.Address(_, place):
                location = self.locate(place, items)
                if not location.in_rows.all():
                    raise Unpredictable("the address of an element outside its array")
                return location.pointers
            case s.Misalignment():
                return np.zeros((len(items), 1), "u8")
            case s.Call(_, function, arguments):
                given = [self._evaluate_set(argument, items) for argument in arguments]
                for parameter, values in zip(function.parameters, given, strict=True):
                    self.assign(parameter, items, values, np.zeros(len(items), bool))
                line, result = self.line, self.call(function, items)
                self.line = line
                return result
        raise NotImplementedError(expression)

    def operate(self, operator: str, left: Values, right: s.Expression, items: Values) -> Values:
        values = self.evaluate(right, items)
        if operator in ("/", "%") and not values.all():
            self.report("division-by-zero", right)
        return arithmetic.binary(operator, types.number(right.type), left, values)

    def _choose(
        self, condition: s.Expression, chosen: s.Expression, otherwise: s.Expression, items: Values
    ) -> Values:
        holds = self.evaluate(condition, items)[:, 0] != 0
        if holds.all() or not holds.any():
            return self.evaluate(chosen if holds[0] else otherwise, items)
        first = self.evaluate(chosen, items[holds])
        result = np.empty((len(items), first.shape[1]), first.dtype)
        result[holds], result[~holds] = first, self.evaluate(otherwise, items[~holds])
        return result

    def _evaluate_set(self, expression: s.Expression, items: Values) -> Values:
        before = len(self._unset_reads)
        values = self.evaluate(expression, items)
        if len(self._unset_reads) > before:
            raise Unpredictable("an unset index or argument")
        return values

    def _note_unset(self, items: Values) -> None:
        if len(items):
            self._unset_reads.append(items)

    def locate(self, place: s.Place, items: Values) -> Location:
        in_rows, layout = np.ones(len(items), bool), layout_of(place.type)
        match place:
            case s.Object(_, _, name):
                pointers = np.tile([self.objects[name], 0], (len(items), 1))
            case s.Subscript(type, _, pointer, index):
                pointers = self._evaluate_set(pointer, items)
                pointers[:, 1] += self._index(index, items) * type.size
            case s.Packed(vector, _, pointer, index):
                pointers, layout = self._evaluate_set(pointer, items), layout._replace(padding=())
                pointers[:, 1] += self._index(index, items) * vector.lanes * vector.scalar.size
            case s.Element(type, _, array, index):
                pointers, _, in_rows = self.locate(array, items)
                offsets = self._index(index, items) * type.size
                pointers[:, 1] += offsets
                in_rows &= (offsets >= 0) & (offsets < array.type.size)
            case s.Member(_, _, s.Place(types.Record() as record) as whole, position):
                pointers, _, in_rows = self.locate(whole, items)
                pointers[:, 1] += record.offsets[position]
            case s.Lanes(_, _, whole, lanes):
                pointers, layout, in_rows = self.locate(whole, items)
                layout = Layout(layout.dtype, tuple(layout.offsets[lane] for lane in lanes))
            case _:
                raise NotImplementedError(place)
        return Location(pointers, layout, in_rows)

    def _index(self, index: s.Expression, items: Values) -> Values:
        values = self._evaluate_set(index, items)[:, 0].astype("i8")
        if values.max() > _FARTHEST_INDEX or values.min() < -_FARTHEST_INDEX:
            raise Unpredictable("an address that may wrap")
        return values

    def check(self, place: s.Place, items: Values, action: str) -> tuple[Mask, Values, Layout]:
        """Reports an access out of bounds. Returns who is in bounds, and their pointers."""
        pointers, layout, in_rows = self.locate(place, items)
        inside = in_rows & self.memory.in_bounds(pointers, layout)
        if not inside.all():
            self.report(f"out-of-bounds-{action}", place)
        return inside, pointers[inside], layout

    def load(self, place: s.Place, items: Values) -> Values:
        """As in clscope, a read out of bounds gives zero."""
        inside, pointers, layout = self.check(place, items, "read")
        values = np.zeros((len(items), len(layout.offsets)), layout.dtype)
        if inside.any():
            values[inside], unset = self.memory.read(self.line, items[inside], pointers, layout)
            self._note_unset(items[inside][unset])
        return values


def _keeps_unset(expression: s.Expression) -> bool:
    """Whether the result is surely unset, all through, if an operand is."""
    match expression:
        case s.Variable() | s.Load():
            return isinstance(expression.type, types.Scalar)
        case s.Binary(_, operator) | s.Comparison(_, operator):
            return operator in ("+", "^", ">")
    return False


def _work_item_table(grid: Range) -> dict[str, Values]:
    """What each work-item function returns, with a column for each dimension."""
    total, local = np.array(grid.global_size), np.array(grid.local_size)
    groups, items = np.divmod(np.arange(grid.items), grid.group_items)
    local_id = np.stack(np.unravel_index(items, grid.local_size, order="F"), axis=1)
    group_id = np.stack(np.unravel_index(groups, tuple(total // local), order="F"), axis=1)
    table = {
        "local_id": local_id,
        "group_id": group_id,
        "global_id": group_id * local + local_id + grid.offset,
        "local_size": local,
        "global_size": total,
        "num_groups": total // local,
        "global_offset": np.array(grid.offset),
    }
    return {name: np.broadcast_to(v.astype("u8"), local_id.shape) for name, v in table.items()}
