"""Planted bugs. Most are harmless while the trigger argument is 0 or the wild ones are small, so
they show only in a later launch. The model says in which, and on what lines.

A value that a bug makes unpredictable goes only to a buffer of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from fuzz.case import Bug
from fuzz.generator import data, datatypes, expressions, groups, integers
from fuzz.generator.scope import LARGEST_GROUP, Role, Scope
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import INT, UINT, Array, Pointer, Record

_BOUNDS = ("out-of-bounds-read", "out-of-bounds-write")


@dataclass
class Planted:
    bug: Bug
    pieces: list[s.Block]
    goes_last: bool = False

    def mixed_into(self, others: list[s.Block], random: Random) -> list[s.Block]:
        """Spreads the pieces among the others, keeping the order of both."""
        turns = [iter(others)] * len(others) + [iter(self.pieces)] * len(self.pieces)
        if not self.goes_last:
            random.shuffle(turns)
        return [next(turn) for turn in turns]


def _planted(name: str, kinds: tuple[str, ...], *pieces: s.Block) -> Planted:
    statements = [node for node in s.walk(pieces) if isinstance(node, s.Statement)]
    return Planted(Bug(name, kinds, tuple(statements)), list(pieces))


def _trigger(scope: Scope) -> s.Expression:
    return scope.argument(Role.TRIGGER)


def _short_buffer(scope: Scope) -> Planted:
    """The kernel is correct: the launches cut one of its buffers short."""
    return Planted(Bug("short buffer", _BOUNDS, None), [])


def _array(scope: Scope, length: int) -> tuple[s.Block, s.Place]:
    """An array with bounds of its own, whose elements are set and are this work-item's."""
    plan = scope.plan
    array = Array(datatypes.scalar(plan), length)
    match plan.pick({"private": 3, "row": 1, "constant": 2, "field": 2 if length <= 8 else 0}):
        case "private":
            private = s.Object(array, "private", plan.name("a"))
            return (s.Declare(private, ()),), private
        case "row":
            rows = s.Object(Array(array, 2), "private", plan.name("a"))
            return (s.Declare(rows, ()),), s.subscript(rows, plan.random.randrange(2))
        case "constant":
            table = data.constant_array(scope, length)
            return (table,), table.object
    records = scope.parameter(Role.DATA, Pointer(Record(plan.name("S"), (array, INT)), "global"))
    return (), s.member(s.subscript(records, scope.ids.item), 0)


def _access(scope: Scope, array: s.Place, index: s.Expression) -> s.Block:
    element = s.subscript(array, index)
    if array.space == "constant" or scope.plan.chance(0.5):
        return data.keep(scope, s.load(element))
    store = s.Store(element, s.cast(element.type, scope.ids.item))
    return store, *data.keep(scope, s.load(s.subscript(array, 1)))


def _off_by_one(scope: Scope) -> Planted:
    plan = scope.plan
    length = plan.random.choice((2, 3, 4, 7, 8, 15, 64))
    setup, array = _array(scope, length)
    match plan.random.randrange(4):
        case 0:
            use = _access(scope, array, integers.bounded(scope, length + 1))
        case 1:
            index = s.binary(s.cast(INT, integers.bounded(scope, length)), "+", _trigger(scope))
            use = _access(scope, array, index)
        case 2:
            value = scope.let(
                s.cast(plan.random.choice(types.INTEGERS), integers.any_integer(scope))
            )
            test = integers.within(scope, value.variable, length + 1)
            if plan.chance(0.4):  # It forgets that the index may be negative.
                test = s.compare(value.variable, "<", length)
            use = value, s.If(test, _access(scope, array, value.variable))
        case _:
            counter = s.Variable(INT, plan.name("j"))
            end = s.binary(s.literal(INT, length), "+", _trigger(scope))
            header = s.literal(INT, 0), s.compare(counter, "<", end), s.binary(counter, "+", 1)
            use = (s.For(counter, *header, _access(scope, array, counter)),)
    return _planted("off by one", _BOUNDS, setup, use)


def _wrapping_index(scope: Scope) -> Planted:
    """The index is made for an array twice as long, from an integer that grows or wraps."""
    plan = scope.plan
    length = plan.random.choice((4, 8, 32, 128))
    setup, array = _array(scope, length)
    source = data.wrapped_integer(scope)
    if plan.chance(0.25):
        index = s.cast(types.CHAR, scope.values[-1])
    else:
        index = integers.bounded(scope, 2 * length, scope.values[-1])
    return _planted("wrapping index", _BOUNDS, setup + source, _access(scope, array, index))


def _outgrown_buffer(scope: Scope) -> Planted:
    plan = scope.plan
    buffer = scope.parameter(Role.SHORT, Pointer(datatypes.number(plan), "global"))
    if plan.chance(0.5):
        index = s.binary(s.cast(INT, integers.table_index(scope)), "+", _trigger(scope))
        use = data.keep(scope, s.load(s.subscript(buffer, index)))
    else:
        element = s.subscript(
            buffer, s.binary(s.cast(INT, integers.slot(scope)), "+", _trigger(scope))
        )
        use = (s.Store(element, expressions.value(scope, element.type)),)
    return _planted("outgrown buffer", _BOUNDS, use)


def _colliding(scope: Scope, index: s.Expression, count: s.Expression) -> s.Expression:
    """A number that is the same for some work-items, most often only with the trigger."""
    index, on = s.cast(INT, index), s.binary(_trigger(scope), "&", 1)
    match scope.plan.random.randrange(7):
        case 0:
            return s.binary(index, ">>", on)
        case 1:
            return s.binary(index, "*", s.binary(on, "^", 1))
        case 2:
            return s.builtin("max", index, on)
        case 3:
            return s.binary(index, "%", s.binary(s.cast(INT, count), "-", on))
        case 4:  # Rows that overlap.
            row = s.binary(s.binary(index, "/", 8), "*", s.binary(s.literal(INT, 8), "-", on))
            return s.binary(row, "+", s.binary(index, "%", 8))
        case 5:
            return s.cast(INT, s.cast(types.UCHAR, s.binary(index, "<<", on)))
    return s.cast(INT, s.work_item(scope.plan.random.choice(("local_id", "global_id"))))


def _write_race(scope: Scope) -> Planted:
    """Each work-item stores another value, since stores of the same one are not reported."""
    plan, ids = scope.plan, scope.ids
    type = plan.random.choice((INT, types.USHORT, types.LONG, types.FLOAT))
    if plan.chance(0.35):
        tile = scope.local_array(type, LARGEST_GROUP)
        element = s.subscript(tile, _colliding(scope, ids.local, ids.group_size))
    else:
        buffer = scope.parameter(Role.OUTPUT, Pointer(type, "global"))
        element = s.subscript(buffer, _colliding(scope, ids.item, ids.items))
    store = s.Store(element, s.cast(type, s.binary(ids.item, "+", 1)))
    return _planted("write-write race", ("data-race",), (store,))


def _read_race(scope: Scope) -> Planted:
    """A neighbour's element is read, through the same pointer or through another argument."""
    plan, item = scope.plan, s.cast(INT, scope.ids.item)
    pointer = Pointer(datatypes.scalar(plan), "global")
    written = read = scope.parameter(Role.DATA, pointer)
    distance = s.binary(s.binary(_trigger(scope), "&", 1), "*", plan.random.choice((1, 2, 16, 64)))
    if plan.chance(0.4):
        read, distance = scope.parameter(Role.TWIN, pointer), s.literal(INT, 1)
    store = s.Store(s.subscript(written, item), s.cast(pointer.target, item))
    use = data.keep(scope, s.load(s.subscript(read, s.binary(item, "+", distance))))
    return _planted("read-write race", ("data-race",), (store,), use)


def _missing_barrier(scope: Scope) -> Planted:
    plan, ids = scope.plan, scope.ids
    type = datatypes.scalar(plan)
    tile = scope.local_array(type, LARGEST_GROUP)
    own = s.subscript(tile, ids.local)
    setup = s.Store(own, s.literal(type, 0)), groups.fence(scope, "local")
    store = s.Store(own, s.cast(type, s.binary(ids.item, "|", 1)))
    theirs = s.subscript(tile, integers.permuted(scope, ids.local, ids.group_size))
    use = data.keep(scope, s.load(theirs))
    sometimes = s.If(s.compare(_trigger(scope), "==", 0), (groups.fence(scope, "local"),))
    between = plan.random.choice(((), (s.Barrier(("global",)),), (sometimes,), (sometimes,)))
    return _planted("missing barrier", ("data-race",), setup, (store, *between, *use))


def _unset_value(scope: Scope) -> Planted:
    plan, ids = scope.plan, scope.ids
    type = plan.random.choice((UINT, types.ULONG))
    # With the trigger, one work-item leaves the value unset.
    left_out = s.binary(s.binary(_trigger(scope), "*", plan.random.randint(1, 7)), "-", 1)
    is_set, given = s.compare(s.cast(INT, ids.local), "!=", left_out), s.cast(type, ids.item)
    setup: s.Block
    match plan.pick({"variable": 2, "array": 2, "field": 1, "local": 2, "global": 2}):
        case "variable":
            variable = s.Variable(type, plan.name("x"), is_data=True)
            value: s.Expression = variable
            setup = s.Let(variable, None), s.If(is_set, (s.Assign(variable, given),))
        case "array":
            array = s.Object(Array(type, 4), "private", plan.name("a"))
            count = s.binary(s.literal(INT, 4), "-", s.binary(_trigger(scope), "&", 1))
            setup = s.Declare(array), data.fill(scope, array, count)
            value = s.load(s.subscript(array, integers.bounded(scope, 4)))
        case where:
            setup = ()
            if where == "field":
                record = s.Object(Record(plan.name("S"), (INT, type)), "private", plan.name("a"))
                setup, place = (s.Declare(record),), s.member(record, 1)
            elif where == "local":
                place = s.subscript(scope.local_array(type, LARGEST_GROUP), ids.local)
            else:
                place = s.subscript(scope.parameter(Role.UNSET, Pointer(type, "global")), ids.item)
            setup, value = (*setup, s.If(is_set, (s.Store(place, given),))), s.load(place)
    copy = scope.let(s.binary(value, plan.random.choice("+^"), given))
    use = data.keep(scope, copy.variable)
    if plan.chance(0.4):
        use = (s.If(s.compare(copy.variable, ">", 5), data.keep(scope, given)),)
    return _planted("unset value", ("uninitialized",), setup, (copy,), use)


def _divergence(scope: Scope) -> Planted:
    """It comes last: which other barriers a report names depends on the order of work-items."""
    plan, ids = scope.plan, scope.ids
    barrier, local = groups.fence(scope, "local"), s.cast(INT, ids.local)
    block: s.Block
    match plan.random.randrange(3):
        case 0:
            block = (s.If(s.compare(local, ">=", _trigger(scope)), (barrier,)),)
        case 1:
            beyond = s.compare(ids.item, ">=", scope.argument(Role.COUNT))
            block = s.If(beyond, (s.Jump("return"),)), barrier
        case _:
            counter = s.Variable(INT, plan.name("j"))
            end = s.binary(s.binary(s.binary(local, "&", _trigger(scope)), "&", 1), "+", 1)
            header = s.literal(INT, 0), s.compare(counter, "<", end), s.binary(counter, "+", 1)
            block = (s.For(counter, *header, (barrier,)),)
    return Planted(Bug("divergence", ("barrier-divergence",), (barrier,)), [block], goes_last=True)


def _division_by_zero(scope: Scope) -> Planted:
    plan = scope.plan
    type = plan.random.choice((INT, UINT, types.LONG, types.ULONG, types.Vector(UINT, 2)))
    match plan.random.randrange(3):
        case 0:
            divisor = s.binary(s.cast(INT, integers.bounded(scope, 8)), "+", 1)
            divisor = s.binary(divisor, "-", _trigger(scope))
        case 1:
            divisor = s.cast(types.UCHAR, integers.wrapping(scope))
        case _:
            divisor = s.binary(s.cast(INT, scope.argument(Role.COUNT)), "-", scope.ids.item)
    quotient = s.binary(s.cast(type, scope.ids.item), plan.random.choice("/%"), divisor)
    return _planted("division by zero", ("division-by-zero",), data.keep(scope, quotient))


PLANTS: tuple[Callable[[Scope], Planted], ...] = (
    _short_buffer,
    _short_buffer,
    _off_by_one,
    _off_by_one,
    _wrapping_index,
    _wrapping_index,
    _outgrown_buffer,
    _write_race,
    _write_race,
    _read_race,
    _missing_barrier,
    _unset_value,
    _unset_value,
    _divergence,
    _division_by_zero,
)
"""Those that are listed twice are planted twice as often."""
