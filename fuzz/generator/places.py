"""Places in memory that a work-item may read or write without a race."""

from fuzz.generator import datatypes, integers
from fuzz.generator.scope import Cells, Role, Scope
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import Array, Pointer, Record, Scalar, Type, Vector


def new_buffer(scope: Scope, element: Type | None = None, is_set: bool = True) -> Cells:
    """Adds a buffer in which each work-item has elements of its own."""
    plan = scope.plan
    element = element or datatypes.element(plan)
    width = plan.pick({1: 5, 2: 3, 3: 1, 4: 1} if isinstance(element, Scalar) else {1: 8, 2: 1})
    pointer = scope.parameter(Role.DATA if is_set else Role.OUTPUT, Pointer(element, "global"))
    if width > 1 and plan.chance(0.2):
        cells = Cells(pointer, width, scope.ids.item, scope.ids.items, is_set)
    else:
        cells = Cells(pointer, width, integers.slot(scope), None, is_set)
    scope.cells.append(cells)
    return cells


def element_of(scope: Scope, cells: Cells, position: s.Expression | int | None = None) -> s.Place:
    if position is None:
        position = _position(scope, cells.width)
    if cells.slot is None:
        return s.subscript(cells.base, position)
    if cells.width == 1:
        return s.subscript(cells.base, cells.slot)
    if cells.pitch:
        step = s.binary(cells.pitch, "*", position)
        return s.subscript(cells.base, s.binary(cells.slot, "+", step))
    start = s.binary(cells.slot, "*", cells.width)
    return s.subscript(cells.base, s.binary(start, "+", position))


def _position(scope: Scope, length: int) -> s.Expression | int:
    plan = scope.plan
    if length > 1 and plan.chance(0.5 if scope.bounded else plan.by_style(0, 0.2, 0.5)):
        return integers.bounded(scope, length)
    return plan.random.randrange(length)


def number_in(scope: Scope, place: s.Place) -> s.Place:
    """A scalar or a vector somewhere inside the place."""
    plan = scope.plan
    match place.type:
        case Array(_, length):
            return number_in(scope, s.subscript(place, _position(scope, length)))
        case Record(_, fields):
            return number_in(scope, s.member(place, plan.random.randrange(len(fields))))
        case Vector(scalar, lanes) if plan.chance(0.4):
            chosen = plan.random.sample(range(lanes), plan.random.randint(1, min(lanes, 4)))
            return s.Lanes(types.with_lanes(scalar, len(chosen)), place.space, place, tuple(chosen))
        case Scalar(kind="i" | "u") if plan.chance(plan.by_style(0.02, 0.08, 0.08)):
            part = plan.random.choice([t for t in types.INTEGERS if t.size <= place.type.size])
            pointer = s.pun(s.address(place), part)
            return s.subscript(pointer, _position(scope, place.type.size // part.size))
    return place


def _whole_row(scope: Scope, cells: Cells) -> s.Place | None:
    """All the cells at once, as a vector or as a wider integer, if they can be reached so."""
    plan, first = scope.plan, element_of(scope, cells, 0)
    if not isinstance(first.type, Scalar) or cells.pitch or cells.width not in (2, 3, 4, 8):
        return None
    vector, zero = Vector(first.type, cells.width), s.literal(types.INT, 0)
    if not isinstance(cells.base, s.Expression) or cells.slot is None:
        return s.Packed(vector, first.space, s.address(first), zero)
    if cells.width == 3 or first.space != "global" or plan.chance(0.5):
        return s.Packed(vector, first.space, cells.base, cells.slot)
    is_wide = first.type.kind != "f" and vector.size <= 8
    target = types.integer("u", vector.size) if is_wide else vector
    return s.subscript(s.pun(cells.base, target), cells.slot)


def own_number(scope: Scope, cells: Cells) -> s.Place:
    plan = scope.plan
    row = _whole_row(scope, cells) if plan.chance(plan.by_style(0, 0.15, 0.3)) else None
    return row or number_in(scope, element_of(scope, cells))


def to_write(scope: Scope) -> tuple[s.Place, bool]:
    """A number of this work-item's own, and whether it is set."""
    plan = scope.plan
    if scope.written and plan.chance(0.15):
        return plan.random.choice(scope.written), True
    if plan.chance(0.45 ** len(scope.cells)):
        cells = new_buffer(scope, is_set=plan.chance(0.7 if scope.cells else 0.9))
    else:
        cells = plan.random.choice(scope.cells)
    return own_number(scope, cells), cells.is_set


def to_read(scope: Scope) -> s.Place:
    plan = scope.plan
    readable = [cells for cells in scope.cells if cells.is_set]
    match plan.pick({"back": 5 if scope.written else 0, "own": 3 if readable else 0, "table": 2}):
        case "back":
            return plan.random.choice(scope.written[-4:])
        case "own":
            return own_number(scope, plan.random.choice(readable))
    if plan.chance(0.3 ** len(scope.tables)):
        pointer = Pointer(datatypes.element(plan), "global", is_const=True)
        scope.tables.append(scope.parameter(Role.DATA, pointer))
    table, index = plan.random.choice(scope.tables), integers.table_index(scope)
    element = types.pointer(table.type).target
    if isinstance(element, Scalar) and plan.chance(plan.by_style(0, 0.05, 0.25)):
        return s.Packed(Vector(element, plan.random.choice((2, 3, 4))), "global", table, index)
    return number_in(scope, s.subscript(table, index))
