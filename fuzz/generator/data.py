"""Statements that compute and move data."""

from fuzz.generator import datatypes, expressions, integers, places
from fuzz.generator.scope import Cells, Role, Scope
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import INT, UINT, Array, Pointer, Record
from fuzz.model.arithmetic import ATOMICS


def store(scope: Scope) -> s.Block:
    place, is_set = places.to_write(scope)
    if is_set and not isinstance(place, s.Packed) and scope.plan.chance(0.5):
        operator, operand = expressions.operator_and_operand(scope, place.type)
        statement = s.Store(place, operand, operator)
    else:
        statement = s.Store(place, expressions.value(scope, place.type))
    # An index that comes from memory may name another, unset, element the next time.
    if is_set or not s.depends_on_memory(place):
        scope.written.append(place)
    return (statement,)


def keep(scope: Scope, value: s.Expression) -> s.Block:
    """Stores the value in a buffer that nothing overwrites, so that a wrong one shows."""
    output = scope.parameter(Role.OUTPUT, Pointer(value.type, "global"))
    return (s.Store(s.subscript(output, scope.ids.item), value),)


def variable(scope: Scope) -> s.Block:
    value = expressions.value(scope, datatypes.number(scope.plan))
    declared = s.Variable(value.type, scope.plan.name("x"), is_data=True)
    scope.values.append(declared)
    scope.assignable.append(declared)
    return (s.Let(declared, value),)


def accumulate(scope: Scope) -> s.Block:
    if not scope.assignable:
        return store(scope)
    target = scope.plan.random.choice(scope.assignable)
    operator, operand = expressions.operator_and_operand(scope, target.type)
    return (s.Assign(target, s.binary(target, operator, operand)),)


def hide(scope: Scope, value: s.Expression) -> tuple[s.Block, s.Expression]:
    """Passes a value through private memory or a call, where an analysis may lose sight of it."""
    plan = scope.plan
    if plan.chance(0.25):
        helper = scope.of_helper()
        return (), helper.call((), helper.receive(value))
    if plan.chance(0.5):
        record = Record(plan.name("S"), (value.type, datatypes.scalar(plan)))
        holder = s.Object(record, "private", plan.name("a"))
        place = s.member(holder, 0)
    else:
        holder = s.Object(Array(value.type, 2), "private", plan.name("a"))
        place = s.subscript(holder, plan.random.randrange(2))
    return (s.Declare(holder), s.Store(place, value)), s.load(place)


def wrapped_integer(scope: Scope) -> s.Block:
    block: s.Block = ()
    value = integers.wrapping(scope)
    if scope.plan.chance(0.6):
        block, value = hide(scope, value)
    if scope.plan.chance(0.8):
        value = integers.top_bits_matter(scope, value)
    return (*block, scope.let(value))


def private_array(scope: Scope) -> s.Block:
    plan = scope.plan
    element = datatypes.element(plan)
    length = plan.random.randint(2, 8 if element.size <= 8 else 3)
    alignment = plan.random.choice((64, 128, 256)) if plan.chance(0.25) else 0
    array = s.Object(Array(element, length), "private", plan.name("a"), alignment)
    block: s.Block = (s.Declare(array, ()),)
    if isinstance(element, types.Scalar) and plan.chance(0.5):
        first = [expressions.value(scope, element, 0) for _ in range(min(length, 3))]
        block = (s.Declare(array, tuple(first)),)
    elif isinstance(element, types.Number):
        block = (s.Declare(array), fill(scope, array, s.literal(INT, length)))
    scope.cells.append(Cells(array, length))
    if alignment:
        scope.values.append(s.Misalignment(types.ULONG, array))
    return block


def fill(scope: Scope, array: s.Place, count: s.Expression) -> s.Statement:
    """A loop that sets the first elements of an array of numbers."""
    counter, inner = s.Variable(INT, scope.plan.name("j")), scope.nested()
    inner.values.append(counter)
    element = s.subscript(array, counter)
    body = (s.Store(element, expressions.value(inner, element.type, 0)),)
    test, following = s.compare(counter, "<", count), s.binary(counter, "+", 1)
    return s.For(counter, s.literal(INT, 0), test, following, body)


def constant_array(scope: Scope, length: int) -> s.Declare:
    plan = scope.plan
    element = datatypes.scalar(plan)
    values = [s.literal(element, plan.random.randrange(100)) for _ in range(min(length, 8))]
    return s.Declare(s.Object(Array(element, length), "constant", plan.name("c")), tuple(values))


def look_up(scope: Scope) -> s.Block:
    length = scope.plan.random.choice((3, 8, 16, 50, 64))
    table = constant_array(scope, length)
    return table, scope.let(s.load(s.subscript(table.object, integers.bounded(scope, length))))


def pointer(scope: Scope) -> s.Block:
    """A second way to some of the work-item's elements, perhaps in either of two buffers."""
    plan = scope.plan
    side_by_side = [cells for cells in scope.cells if cells.is_set and not cells.pitch]
    if not side_by_side:
        return store(scope)
    cells = plan.random.choice(side_by_side)
    first = places.element_of(scope, cells, 0)
    value, width = s.address(first), cells.width
    if first.space == "global" and plan.chance(0.4):
        other = places.new_buffer(scope, first.type)
        second = s.address(places.element_of(scope, other, 0))
        value = s.Conditional(value.type, expressions.condition(scope), value, second)
        width = 1 if other.pitch else min(width, other.width)
    declaration = scope.let(value)
    scope.cells.append(Cells(declaration.variable, width))
    return (declaration,)


def copy_struct(scope: Scope) -> s.Block:
    """Takes a struct into private memory, changes it, and stores it whole."""
    plan = scope.plan
    elements = [places.element_of(scope, cells) for cells in scope.cells if cells.is_set]
    records = [element for element in elements if isinstance(element.type, Record)]
    if not records:
        return store(scope)
    source = target = plan.random.choice(records)
    copy = s.Object(source.type, "private", plan.name("a"))
    field = places.number_in(scope, copy)
    change = s.Store(field, expressions.value(scope, field.type))
    if plan.chance(0.5):
        target = places.element_of(scope, places.new_buffer(scope, source.type, is_set=False))
    return s.Declare(copy), s.Store(copy, s.load(source)), change, s.Store(target, s.load(copy))


def atomic(scope: Scope) -> s.Block:
    """Each parameter sees one operation, and no result is used, so the order does not matter."""
    plan = scope.plan
    type = plan.random.choice((INT, UINT))
    counters = scope.parameter(Role.DATA, Pointer(type, "global"))
    place = s.subscript(counters, integers.bounded(scope, plan.random.choice((1, 4, 30))))
    return (s.Atomic(plan.random.choice(list(ATOMICS)), place, expressions.value(scope, type)),)
