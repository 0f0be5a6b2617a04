"""Blocks and control flow, and how often each kind of statement is chosen."""

from collections.abc import Callable

from fuzz.generator import data, datatypes, expressions, groups, integers, places
from fuzz.generator.scope import Cells, Role, Scope
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import INT, UINT

Maker = Callable[[Scope], s.Block]


def kernel_body(scope: Scope) -> list[s.Block]:
    """In pieces, between which other statements may go."""
    plan = scope.plan
    sizes = plan.by_style((2, 5), (1, 4), (1, 6))
    pieces = [_piece(scope) for _ in range(plan.random.randint(*sizes))]
    pieces.append(data.store(scope))
    mentions = list(s.walk(tuple(pieces)))
    assigned = {each.variable for each in mentions if isinstance(each, s.Assign)}
    for value in scope.values:  # A value that nothing uses would test nothing.
        if value in assigned or mentions.count(value) <= 1:
            pieces.append(data.keep(scope, value))
    return pieces


def block(scope: Scope) -> s.Block:
    known = len(scope.values)
    pieces = [_piece(scope) for _ in range(scope.plan.random.randint(0, 2))]
    if scope.values[known:] and not scope.frame.caller:
        pieces.append(data.keep(scope, scope.values[-1]))
    else:
        pieces.append(data.accumulate(scope))
    return sum(pieces, ())


def _piece(scope: Scope) -> s.Block:
    weights = dict(_STRAIGHT)
    if scope.depth < scope.plan.by_style(1, 1, 2):
        weights |= _NESTING
    if scope.is_uniform:
        weights |= _WITH_BARRIERS
    return scope.plan.pick({maker: row[scope.plan.style] for maker, row in weights.items()})(scope)


def _guard(scope: Scope) -> s.Block:
    """`if (i < n)`."""
    inner = scope.nested(is_uniform=False)
    inner.count = scope.argument(Role.COUNT, scope.plan.random.choice((INT, UINT)))
    return (s.If(s.compare(scope.ids.item, "<", inner.count), block(inner)),)


def _range_test(scope: Scope) -> s.Block:
    """A branch that makes an integer fit to be an index."""
    plan = scope.plan
    value = s.cast(plan.random.choice((INT, *types.INTEGERS)), integers.any_integer(scope))
    declaration, limit = scope.let(value), plan.random.choice((2, 3, 4, 8, 64))
    inner = scope.nested(is_uniform=False)
    inner.bounded.append((declaration.variable, limit))
    return declaration, s.If(integers.within(scope, declaration.variable, limit), block(inner))


def _branch(scope: Scope) -> s.Block:
    is_uniform = scope.plan.chance(0.3)
    test = expressions.uniform_condition(scope) if is_uniform else expressions.condition(scope)
    otherwise = block(scope.nested(is_uniform)) if scope.plan.chance(0.4) else ()
    return (s.If(test, block(scope.nested(is_uniform)), otherwise),)


def _early_return(scope: Scope) -> s.Block:
    if scope.depth:
        return data.store(scope)
    if scope.plan.chance(0.25):
        return (s.If(expressions.uniform_condition(scope), (s.Jump("return"),)),)
    scope.is_uniform, scope.count = False, scope.argument(Role.COUNT)
    return (s.If(s.compare(scope.ids.item, ">=", scope.count), (s.Jump("return"),)),)


def _loop(scope: Scope) -> s.Block:
    plan = scope.plan
    before = data.variable(scope) if plan.chance(0.6) else ()
    type = plan.pick({INT: 8, UINT: 3, types.ULONG: 1, types.UCHAR: 1, types.SHORT: 1})
    counter, limit = s.Variable(type, plan.name("j")), plan.random.randint(2, 5)
    bound = plan.pick({"constant": 3, "argument": 4, "item": 2})
    if bound == "argument":
        end, limit = scope.argument(Role.SMALL), 8
    else:
        end = s.literal(INT, limit) if bound == "constant" else integers.bounded(scope, limit + 1)
    end, step = s.cast(type, end), plan.pick({1: 4, 2: 1})
    match plan.pick({"up": 6, "down": 2 if type.kind == "i" else 0, "wrap": 1, "unequal": 1}):
        case "up":
            header = s.literal(type, 0), s.compare(counter, "<", end), s.binary(counter, "+", step)
        case "down":
            start = s.binary(end, "-", 1)
            header = start, s.compare(counter, ">=", 0), s.binary(counter, "-", step)
        case "wrap":  # It counts down, and ends when the unsigned counter wraps.
            counter = s.Variable(types.integer("u", type.size), counter.name)
            start = s.binary(s.cast(counter.type, end), "-", 1)
            header = start, s.compare(counter, "<", limit), s.binary(counter, "-", 1)
        case _:
            header = s.literal(type, 0), s.compare(counter, "!=", end), s.binary(counter, "+", 1)
    jumps = plan.chance(plan.by_style(0, 0.05, 0.2))
    inner = scope.nested(is_uniform=bound != "item" and not jumps)
    inner.values.append(counter)
    inner.bounded.append((counter, limit))
    body: s.Block = ()
    if jumps:
        jump = s.Jump(plan.random.choice(("break", "continue")))
        body = (s.If(expressions.condition(inner), (jump,)),)
    return *before, s.For(counter, *header, body + block(inner))


def _grid_stride_loop(scope: Scope) -> s.Block:
    ids = scope.ids
    counter = s.Variable(ids.item.type, scope.plan.name("j"))
    inner = scope.nested(is_uniform=False)
    inner.ids, inner.count = ids._replace(item=counter), scope.argument(Role.COUNT)
    inner.cells = [
        cells._replace(slot=counter) if cells.slot is ids.item and not cells.pitch else cells
        for cells in scope.cells
    ]
    test = s.compare(counter, "<", inner.count)
    return (s.For(counter, ids.item, test, s.binary(counter, "+", ids.items), block(inner)),)


def _call(scope: Scope) -> s.Block:
    """A helper that gets some values, and perhaps a pointer to some of its caller's elements."""
    plan, helper = scope.plan, scope.of_helper()
    helper.values += [helper.receive(value) for value in scope.values[-2:]]
    for cells in scope.cells:
        if cells.is_set and not cells.pitch and plan.chance(0.6):
            first = s.address(places.element_of(scope, cells, 0))
            helper.cells.append(Cells(helper.receive(first), cells.width))
    body = block(helper)
    call = helper.call(body, expressions.value(helper, datatypes.number(plan)))
    if plan.chance(0.3):  # With two callers, it is less likely to be inlined.
        return scope.let(call), scope.let(call)
    return (scope.let(call),)


# The weights are for plain, simple and rich kernels.
_STRAIGHT: dict[Maker, tuple[float, float, float]] = {
    data.store: (40, 14, 10),
    data.wrapped_integer: (3, 10, 4),
    data.variable: (2, 1, 3),
    data.accumulate: (0, 0.5, 3),
    data.private_array: (0, 0.5, 3),
    data.look_up: (0, 1, 1),
    data.pointer: (1, 1, 2),
    data.copy_struct: (0, 0.5, 2),
    data.atomic: (0, 0.2, 1),
    _early_return: (0.7, 0.7, 0.7),
}
_NESTING: dict[Maker, tuple[float, float, float]] = {
    _guard: (1, 1.5, 2),
    _range_test: (0, 1, 1.5),
    _branch: (0.3, 1, 2),
    _loop: (1, 2, 4),
    _grid_stride_loop: (0, 0.5, 1.5),
    _call: (0, 0.5, 2.5),
}
_WITH_BARRIERS: dict[Maker, tuple[float, float, float]] = {
    groups.barrier: (0.5, 1, 2.5),
    groups.exchange: (0, 1.5, 4),
    groups.reduction: (0, 0.2, 1),
    groups.histogram: (0, 0, 0.7),
}
