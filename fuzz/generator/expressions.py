"""Random values and conditions. They have no side effects."""

from fuzz.generator import datatypes, integers, places
from fuzz.generator.scope import Role, Scope
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import INT, UINT, Number, Scalar, Type, Vector
from fuzz.model.arithmetic import COMPARISONS

_INTEGER_BUILTINS = ("min", "max", "min", "max", "rotate", "hadd", "mul_hi", "add_sat", "sub_sat")


def value(scope: Scope, wanted: Type, depth: int | None = None) -> s.Expression:
    plan, type = scope.plan, types.number(wanted)
    if depth is None:
        depth = plan.random.randint(0, plan.by_style(1, 1, 2))
    if depth == 0:
        return converted(scope, type, _leaf(scope, type))
    if isinstance(type, Scalar) and plan.chance(0.12):
        choices = value(scope, type, depth - 1), value(scope, type, depth - 1)
        return s.cast(type, s.Conditional(type, condition(scope), *choices))
    if isinstance(type, Vector) and type.lanes <= 4 and plan.chance(0.2):
        return s.VectorLiteral(type, tuple(value(scope, type.scalar, 0) for _ in range(type.lanes)))
    if plan.chance(0.12):
        return converted(scope, type, value(scope, datatypes.number(plan), depth))
    if type.scalar.kind == "f":
        return _floating(scope, type, depth - 1)
    return s.cast(type, _integer(scope, type, depth - 1))


def converted(scope: Scope, type: Number, source: s.Expression) -> s.Expression:
    """`source` as a value of another type, of which it may fill all lanes or give only some."""
    random = scope.plan.random
    if isinstance(source.type, Vector) and source.type.lanes != type.lanes:
        source = s.swizzle(source, tuple(random.choices(range(source.type.lanes), k=type.lanes)))
    return s.cast(type, source)


def _leaf(scope: Scope, type: Number) -> s.Expression:
    plan, is_real = scope.plan, type.scalar.kind == "f"
    loads, variables = plan.by_style(30, 9, 9), 5 if scope.values else 0
    match plan.pick(
        {"load": loads, "variable": variables, "wrapped": 2, "plain": 1, "constant": 1}
    ):
        case "load":
            return s.load(places.to_read(scope))
        case "variable":
            return plan.random.choice(scope.values[-4:])
        case "wrapped":
            return integers.top_bits_matter(scope, integers.wrapping(scope))
        case "plain" if is_real:
            return scope.argument(Role.REAL, types.FLOAT)
        case "plain":
            return integers.any_integer(scope)
    constant = plan.random.randint(-9, 40)
    return s.literal(type, constant / 4 if is_real else constant)


def _floating(scope: Scope, type: Number, depth: int) -> s.Expression:
    """Only operations that OpenCL rounds correctly."""
    plan, left = scope.plan, value(scope, type, depth)
    if plan.chance(0.1):
        return s.builtin(plan.random.choice(("fabs", "floor")), left)
    return s.binary(left, plan.random.choice("++-*"), value(scope, type, depth))


def _integer(scope: Scope, type: Number, depth: int) -> s.Expression:
    plan, left = scope.plan, value(scope, type, depth)
    # Signed overflow is undefined, so what may wrap is computed without a sign.
    size = max(type.size, 4) if isinstance(type, Scalar) else type.scalar.size
    unsigned = types.with_lanes(types.integer("u", size), type.lanes)
    wraps = plan.by_style(25, 8, 8)
    match plan.pick({"wrap": wraps, "bits": 3, "shift": 2, "divide": 1, "builtin": 2, "ones": 0.5}):
        case "wrap":
            operator = plan.random.choice(("+", "+", "-", "*", "*", "<<"))
            return s.binary(s.cast(unsigned, left), operator, value(scope, type, depth))
        case "bits":
            return s.binary(left, plan.random.choice("&|^^"), value(scope, type, depth))
        case "shift":
            return s.binary(left, ">>", value(scope, type, 0))
        case "divide":
            divisor = s.binary(s.binary(value(scope, type, 0), "&", 63), "+", 1)
            if plan.chance(0.5):
                divisor = scope.argument(Role.POSITIVE)
            return s.binary(left, plan.random.choice("/%"), divisor)
        case "builtin":
            return s.builtin(plan.random.choice(_INTEGER_BUILTINS), left, value(scope, type, depth))
    return s.builtin("popcount", left)


def operator_and_operand(scope: Scope, wanted: Type) -> tuple[str, s.Expression]:
    """For a compound assignment that is unlikely to overflow a signed type."""
    plan, type = scope.plan, types.number(wanted)
    operand = value(scope, type)
    if type.scalar.kind == "f":
        return plan.random.choice("+++-*"), operand
    if type.scalar.kind == "u" or type in types.NARROW:
        return plan.random.choice("+++-^|"), operand
    if isinstance(type, Vector) or plan.chance(0.3):
        return "^", operand
    return plan.random.choice("++-"), s.cast(type, s.cast(types.SHORT, operand))


def condition(scope: Scope) -> s.Expression:
    plan = scope.plan
    operator = plan.random.choice(list(COMPARISONS))
    match plan.pick({"data": 3, "id": 3, "uniform": 1, "both": 1}):
        case "data":
            type = datatypes.scalar(plan)
            return s.compare(value(scope, type, 0), operator, value(scope, type, 0))
        case "id":
            return s.compare(integers.bounded(scope, 8), operator, plan.random.randrange(8))
        case "uniform":
            return uniform_condition(scope)
    return s.Logical(INT, plan.random.choice(("&&", "||")), condition(scope), condition(scope))


def uniform_condition(scope: Scope) -> s.Expression:
    """The same for all work-items of a group."""
    plan = scope.plan
    if plan.chance(0.3):
        return s.compare(s.cast(UINT, integers.wild(scope)), "<", 1000)
    left = scope.ids.group if plan.chance(0.5) else s.literal(INT, plan.random.randint(1, 3))
    return s.compare(left, plan.random.choice(("<", "!=", ">=")), scope.argument(Role.SMALL))
