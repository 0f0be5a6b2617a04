"""Random types."""

from fuzz.generator.scope import Plan
from fuzz.language import types
from fuzz.language.types import Array, Number, Record, Scalar, Type, Vector

_LARGEST = 64


def scalar(plan: Plan) -> Scalar:
    if plan.chance(plan.by_style(0.95, 0.6, 0.3)):
        return plan.main_type
    return plan.random.choice((*types.INTEGERS, types.INT, types.UINT, types.FLOAT, types.DOUBLE))


def vector(plan: Plan) -> Vector:
    element = scalar(plan)
    lanes = plan.pick({2: 3, 3: 3, 4: 4, 8: 1, 16: 0.5})
    return Vector(element, min(lanes, _LARGEST // element.size))


def number(plan: Plan) -> Number:
    return vector(plan) if plan.chance(plan.by_style(0, 0.05, 0.25)) else scalar(plan)


def union(plan: Plan) -> Record:
    """Its members are integers, and all fill it, so each can be read after any other is stored."""
    size = plan.random.choice((4, 8))
    members = plan.random.sample([each for each in types.INTEGERS if each.size <= size], 3)
    fields = [each if each.size == size else Array(each, size // each.size) for each in members]
    return Record(plan.name("U"), tuple(fields), is_union=True)


def struct(plan: Plan, depth: int = 0) -> Record:
    count = plan.pick({1: 1, 2: 5, 3: 3, 4: 2, 5: 1})
    if plan.chance(plan.by_style(0.9, 0.4, 0.15)):
        return Record(plan.name("S"), (scalar(plan),) * count)
    fields = tuple(_field(plan, depth) for _ in range(count))
    while Record("", fields).size > _LARGEST:
        fields = fields[:-1] or (scalar(plan),)
    return Record(plan.name("S"), fields)


def _field(plan: Plan, depth: int) -> Type:
    match plan.pick({"number": 12, "array": 3, "rows": 1, "union": 1, "struct": 2 - depth}):
        case "array":
            return Array(number(plan), plan.random.randint(2, 5))
        case "rows":
            return Array(Array(scalar(plan), plan.random.randint(2, 3)), 2)
        case "union":
            return union(plan)
        case "struct":
            return struct(plan, depth + 1)
    return number(plan)


def element(plan: Plan) -> Type:
    """What an array or a buffer holds."""
    if plan.chance(plan.by_style(0, 0.05, 0.05)):
        return union(plan)
    return number(plan) if plan.chance(0.5) else struct(plan)
