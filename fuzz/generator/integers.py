"""Integers made of ids and arguments alone: what clscope's range analysis reasons about."""

from fuzz.generator.scope import Role, Scope
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import INT, LONG, UINT, ULONG, Scalar

_FACTORS = (2, 3, 4, 5, 7, 16, 31, 255, 1000, 65537, 1664525, 2654435761)


def wild(scope: Scope) -> s.Expression:
    type = scope.plan.pick({UINT: 8, INT: 8, ULONG: 1, LONG: 1, types.SHORT: 1, types.UCHAR: 1})
    return scope.argument(Role.WILD, type)


def an_id(scope: Scope) -> s.Expression:
    plan, ids = scope.plan, scope.ids
    if plan.chance(0.25):
        function = plan.random.choice(("global_id", "local_id", "group_id", "num_groups"))
        return s.work_item(function, plan.random.randrange(plan.dimensions))
    return plan.pick({ids.item: 6, ids.local: 2, ids.group: 1})


def wrapping(scope: Scope, type: Scalar | None = None, depth: int = 2) -> s.Expression:
    """Unsigned arithmetic that fits its type while the arguments are small, and wraps later."""
    plan = scope.plan
    type = type or plan.pick({UINT: 5, ULONG: 1})
    left = wrapping(scope, type, depth - 1) if depth and plan.chance(0.3) else wild(scope)
    match plan.pick({"argument": 3, "id": 3, "constant": 2}):
        case "argument":
            right = wild(scope)
        case "id":
            right = an_id(scope)
        case _:
            right = s.literal(type, plan.random.choice(_FACTORS))
    operator = plan.pick({"*": 5, "+": 4, "-": 1, "<<": 0.5})
    return s.binary(s.cast(type, left), operator, right)


def top_bits_matter(scope: Scope, value: s.Expression) -> s.Expression:
    """A use of an integer that would give another result had the integer not wrapped."""
    plan, size = scope.plan, types.number(value.type).size
    signed = s.cast(types.integer("i", size), value)
    either = plan.random.choice((value, signed))
    match plan.pick({"shift": 3, "widen": 5, "divide": 2, "sign": 2, "narrow": 1, "limit": 1}):
        case "shift":
            return s.binary(either, ">>", plan.random.randrange(8 * size))
        case "widen":
            return s.binary(
                s.cast(LONG, signed if plan.chance(0.6) else either),
                ">>",
                plan.random.choice((0, 1, 8, 31)),
            )
        case "divide":
            return s.binary(either, plan.random.choice("/%"), plan.random.choice(_FACTORS[:7]))
        case "sign":
            other = s.literal(INT, 0) if plan.chance(0.5) else wild(scope)
            return s.compare(signed, plan.random.choice(("<", ">=")), other)
        case "narrow":
            return s.cast(plan.random.choice(types.NARROW), value)
    return s.builtin(plan.random.choice(("min", "max")), either, plan.random.randrange(100))


def any_integer(scope: Scope) -> s.Expression:
    plan = scope.plan
    variables = [value for value in scope.values if value.type in types.INTEGERS]
    match plan.pick({"variable": 5 if variables else 0, "id": 3, "wrapping": 3, "near": 2}):
        case "variable":
            return plan.random.choice(variables[-4:])
        case "id":
            return an_id(scope)
        case "wrapping":
            return wrapping(scope)
    role = plan.random.choice((Role.SMALL, Role.COUNT))
    return s.binary(s.cast(INT, an_id(scope)), plan.random.choice("+-"), scope.argument(role))


def bounded(scope: Scope, limit: int, source: s.Expression | None = None) -> s.Expression:
    """An integer that is at least 0 and below `limit`, for one of many reasons."""
    plan = scope.plan
    known = [value for value, its_limit in scope.bounded if its_limit <= limit]
    if known and plan.chance(0.7):
        return plan.random.choice(known)
    if limit == 1:
        return s.literal(INT, 0)
    source = source or any_integer(scope)
    unsigned = s.cast(plan.pick({UINT: 5, ULONG: 1}), source)
    signed = s.cast(plan.pick({INT: 5, LONG: 1}), source)
    bits = limit.bit_length() - 1
    match plan.random.randrange(13):
        case 0 | 1:
            return s.binary(plan.random.choice((signed, unsigned)), "&", limit - 1)
        case 2:
            return s.binary(unsigned, "%", limit)
        case 3:
            return s.builtin("min", unsigned, limit - 1)
        case 4:
            return s.builtin("clamp", signed, 0, limit - 1)
        case 5:
            return s.builtin("max", s.builtin("min", signed, limit - 1), 0)
        case 6 | 7:
            return s.binary(unsigned, ">>", 8 * unsigned.type.size - bits)
        case 8:
            return s.binary(s.binary(s.binary(signed, "%", limit), "+", limit), "%", limit)
        case 9:
            fits = s.compare(unsigned, "<", limit)
            return s.Conditional(unsigned.type, fits, unsigned, s.literal(unsigned.type, 0))
        case 10:
            narrow = plan.random.choice((types.UCHAR, types.USHORT))
            divisor = -(-(1 << narrow.bits) // limit)
            return s.binary(s.cast(INT, s.cast(narrow, source)), "/", divisor)
        case 11:
            width = plan.random.randint(1, max(limit // 2, 1))
            row = s.cast(plan.random.choice((INT, UINT)), bounded(scope, limit // width))
            return s.builtin("mad24", row, width, bounded(scope, width))
    return s.binary(s.literal(INT, limit - 1), "-", bounded(scope, limit))


def within(scope: Scope, value: s.Expression, limit: int) -> s.Expression:
    """A condition that holds if `value` is at least 0 and below `limit`."""
    plan = scope.plan
    type = types.INT if value.type in types.NARROW else types.number(value.type).scalar
    if plan.chance(0.25):
        return s.compare(s.cast(types.integer("u", type.size), value), "<", limit)
    if plan.chance(0.2):
        value = s.cast(LONG if type.kind == "i" else ULONG, value)
    below = plan.random.choice(
        (
            s.compare(value, "<", limit),
            s.compare(value, "<=", limit - 1),
            s.compare(s.literal(value.type if value.type.size > 2 else INT, limit), ">", value),
        )
    )
    if type.kind == "u":
        return below
    above = s.compare(value, ">=", 0) if plan.chance(0.7) else s.compare(value, ">", -1)
    return s.Logical(INT, "&&", above, below)


def permuted(scope: Scope, index: s.Expression, count: s.Expression) -> s.Expression:
    """Another number below `count`, which differs for each `index` below the even `count`."""
    plan = scope.plan
    match plan.random.randrange(4):
        case 0:
            return s.binary(s.binary(count, "-", 1), "-", index)
        case 1:
            return s.binary(index, "^", 1)
        case 2:
            return s.binary(s.binary(index, "+", scope.argument(Role.SMALL)), "%", count)
    half = s.binary(s.binary(index, "&", 1), "*", s.binary(count, "/", 2))
    return s.binary(half, "+", s.binary(index, ">>", 1))


def slot(scope: Scope) -> s.Expression:
    """A small number, at least 0, that differs for each work-item."""
    plan, ids = scope.plan, scope.ids
    item = ids.item
    if plan.chance(plan.by_style(0.3, 0.05, 0)):  # Consecutive, once LLVM has tested for a wrap.
        return s.binary(s.cast(UINT, item), "+", scope.argument(Role.SMALL))
    if plan.chance(plan.by_style(0.95, 0.7, 0.4)):
        return item
    match plan.random.randrange(9 if scope.count else 7):
        case 0:
            return s.binary(s.binary(ids.group, "*", ids.group_size), "+", ids.local)
        case 1:
            return s.builtin("mad24", s.cast(INT, ids.group), ids.group_size, ids.local)
        case 2:
            return s.binary(item, "+", scope.argument(Role.SMALL))
        case 3:
            return s.binary(item, "*", scope.argument(Role.POSITIVE))
        case 4:
            return s.cast(INT, s.cast(plan.random.choice((types.SHORT, types.USHORT)), item))
        case 5:  # A row and a column, in rows that are longer than they need be.
            width = plan.random.choice((s.literal(INT, 8), scope.argument(Role.POSITIVE)))
            row = s.binary(s.binary(item, "/", width), "*", s.binary(width, "+", 1))
            return s.binary(row, "+", s.binary(item, "%", width))
        case 7 if scope.count:
            return s.builtin("min", item, s.binary(scope.count, "-", 1))
        case 8 if scope.count:
            return s.binary(s.binary(s.cast(item.type, scope.count), "-", 1), "-", item)
    return permuted(scope, item, ids.items)


def cyclic(scope: Scope) -> s.Expression:
    """An index that counts up with the work-items, but wraps too soon to be consecutive."""
    plan, ids = scope.plan, scope.ids
    counter = s.cast(UINT, plan.pick({ids.local: 2, ids.item: 1}))
    period = plan.random.choice((4, 4, 8, 16))
    match plan.random.randrange(5):
        case 0:
            return s.binary(counter, "%", period)
        case 1:
            return s.binary(counter, "-", s.binary(s.binary(counter, "/", period), "*", period))
        case 2:
            return s.cast(INT, s.cast(types.UCHAR, counter))
    return s.binary(counter, "&", period - 1)


def table_index(scope: Scope) -> s.Expression:
    """A small number, at least 0, for a buffer that is only read."""
    plan, ids = scope.plan, scope.ids
    if plan.chance(plan.by_style(0.35, 0.1, 0.05)):
        return cyclic(scope)
    if plan.chance(plan.by_style(0.8, 0, 0)):
        return ids.item
    item = s.cast(INT, ids.item)
    match plan.pick({"slot": 8, "bounded": 4, "stencil": 2, "row": 2, "shared": 2, "uniform": 1}):
        case "slot":
            return slot(scope)
        case "bounded":
            return bounded(scope, plan.random.choice((4, 10, 64, 100, 256, 1024)))
        case "stencil":
            moved = s.binary(item, "+", plan.random.randint(-3, 3))
            return s.builtin("clamp", moved, 0, s.binary(ids.items, "-", 1))
        case "row":
            start = s.builtin("mul24", item, scope.argument(Role.SMALL))
            return s.binary(start, "+", bounded(scope, 8))
        case "shared":
            operator = plan.random.choice(("/", "%", ">>"))
            return s.binary(ids.item, operator, scope.argument(Role.POSITIVE))
    return scope.argument(Role.SMALL)
