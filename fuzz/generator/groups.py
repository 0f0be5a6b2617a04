"""Statements in which the work-items of a group share data across barriers."""

from fuzz.generator import datatypes, expressions, integers
from fuzz.generator.scope import LARGEST_GROUP, Cells, Role, Scope
from fuzz.language import syntax as s
from fuzz.language.types import INT, UINT, Pointer
from fuzz.model.arithmetic import ATOMICS


def fence(scope: Scope, space: str) -> s.Statement:
    return s.Barrier((space,) if scope.plan.chance(0.8) else ("local", "global"))


def barrier(scope: Scope) -> s.Block:
    return (fence(scope, scope.plan.random.choice(("local", "global"))),)


def exchange(scope: Scope) -> s.Block:
    """Each work-item stores a value, and reads that of another one in its group."""
    plan, ids = scope.plan, scope.ids
    type, mine = datatypes.number(plan), ids.local
    theirs = integers.permuted(scope, mine, ids.group_size)
    shared: s.Expression | s.Place
    if plan.chance(0.25):
        shared = scope.parameter(Role.OUTPUT, Pointer(type, "global"))
        start = s.binary(ids.group, "*", ids.group_size)
        mine, theirs = s.binary(start, "+", mine), s.binary(start, "+", theirs)
    else:
        shared = scope.local_array(type, LARGEST_GROUP)
    own = s.subscript(shared, mine)
    block = (
        s.Store(own, expressions.value(scope, type)),
        fence(scope, own.space),
        scope.let(s.load(s.subscript(shared, theirs))),
    )
    if not scope.depth and plan.chance(0.5):
        return block
    scope.cells.append(Cells(shared, 1, mine))
    return *block, fence(scope, own.space)


def reduction(scope: Scope) -> s.Block:
    """A tree of sums, with a barrier in its loop."""
    plan, ids = scope.plan, scope.ids
    type = datatypes.number(plan)
    tile = scope.local_array(type, LARGEST_GROUP)
    step, own = s.Variable(ids.local.type, plan.name("j")), s.subscript(tile, ids.local)
    other = s.load(s.subscript(tile, s.binary(ids.local, "+", step)))
    add = s.Store(own, other, "^" if type.scalar.kind == "i" else "+")
    body = s.If(s.compare(ids.local, "<", step), (add,)), fence(scope, "local")
    half, test = s.binary(ids.group_size, "/", 2), s.compare(step, ">", 0)
    return (
        s.Store(own, expressions.value(scope, type)),
        fence(scope, "local"),
        s.For(step, half, test, s.binary(step, ">>", 1), body),
        scope.let(s.load(s.subscript(tile, 0))),
        fence(scope, "local"),
    )


def histogram(scope: Scope) -> s.Block:
    """The group clears some bins in local memory, and fills them with atomics."""
    plan, ids = scope.plan, scope.ids
    type, length = plan.random.choice((INT, UINT)), plan.random.choice((1, 4, 20))
    bins, counter = scope.local_array(type, length), s.Variable(ids.local.type, plan.name("j"))
    clear = s.Store(s.subscript(bins, counter), s.literal(type, plan.random.choice((0, -1, 99))))
    test, following = s.compare(counter, "<", length), s.binary(counter, "+", ids.group_size)
    chosen = s.subscript(bins, integers.bounded(scope, length))
    return (
        s.For(counter, ids.local, test, following, (clear,)),
        fence(scope, "local"),
        s.Atomic(plan.random.choice(list(ATOMICS)), chosen, expressions.value(scope, type)),
        fence(scope, "local"),
        scope.let(s.load(s.subscript(bins, integers.bounded(scope, length)))),
        fence(scope, "local"),
    )
