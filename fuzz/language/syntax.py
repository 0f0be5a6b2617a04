"""The syntax tree of a kernel.

Every conversion is explicit, so both operands of an operator have the type of its result. Nodes
are compared by identity, and no two variables of a kernel have the same name.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import dataclass_transform

from fuzz.language import types
from fuzz.language.types import Array, Number, Pointer, Record, Scalar, Type, Vector


@dataclass_transform(eq_default=False, frozen_default=True)
class Node:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)


class Expression(Node):
    type: Type


class Place(Node):
    """What C calls an lvalue, in memory."""

    type: Type
    space: str


class Statement(Node):
    """Each is printed on a line of its own, so that a line names one statement."""


Block = tuple[Statement, ...]


class Literal(Expression):
    type: Scalar
    value: int | float


class Variable(Expression):
    """A number or a pointer whose address is never taken."""

    name: str
    is_data: bool = False
    """Whether its value may have come from memory."""


class WorkItem(Expression):
    function: str
    """Such as "global_id"."""
    dimension: int


class Cast(Expression):
    """From floating point to an integer, it saturates. From a scalar to a vector, it repeats."""

    operand: Expression


class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


class Comparison(Expression):
    operator: str
    left: Expression
    right: Expression


class Logical(Expression):
    operator: str
    left: Expression
    right: Expression


class Conditional(Expression):
    condition: Expression
    chosen: Expression
    otherwise: Expression


class Builtin(Expression):
    name: str
    arguments: tuple[Expression, ...]


class Swizzle(Expression):
    operand: Expression
    lanes: tuple[int, ...]


class VectorLiteral(Expression):
    type: Vector
    parts: tuple[Expression, ...]


class Load(Expression):
    place: Place


class Address(Expression):
    type: Pointer
    place: Place


class Misalignment(Expression):
    """An object's address modulo the alignment that it was declared with, which must be 0."""

    object: "Object"


class Call(Expression):
    function: "Function"
    arguments: tuple[Expression, ...]


class Object(Place):
    name: str
    alignment: int = 0


class Subscript(Place):
    pointer: Expression
    index: Expression


class Element(Place):
    array: Place
    index: Expression


class Member(Place):
    record: Place
    position: int


class Lanes(Place):
    vector: Place
    lanes: tuple[int, ...]


class Packed(Place):
    """What `vloadn` and `vstoren` reach."""

    type: Vector
    pointer: Expression
    index: Expression


class Let(Statement):
    variable: Variable
    value: Expression | None


class Assign(Statement):
    variable: Variable
    value: Expression


class Declare(Statement):
    object: Object
    values: tuple[Expression, ...] | None = None
    """The first elements of an array; all else is then zero. None leaves the object unset."""


class Store(Statement):
    place: Place
    value: Expression
    operator: str = ""
    """For a compound assignment."""


class Atomic(Statement):
    operation: str
    place: Place
    value: Expression


class If(Statement):
    condition: Expression
    body: Block
    otherwise: Block = ()


class For(Statement):
    counter: Variable
    start: Expression
    condition: Expression
    following: Expression
    body: Block


class Jump(Statement):
    keyword: str
    """"return", "break" or "continue"."""


class Barrier(Statement):
    spaces: tuple[str, ...]


class Result(Statement):
    """The last statement of a helper function."""

    value: Expression


class Function(Node):
    name: str
    type: Type
    parameters: tuple[Variable, ...]
    body: Block


class Kernel(Node):
    name: str
    parameters: tuple[Variable, ...]
    body: Block


def walk(root: object) -> Iterator[Node]:
    """Every node under a node or a tuple of nodes, children first, called functions included."""
    if isinstance(root, tuple):
        for each in root:
            yield from walk(each)
    elif isinstance(root, Node):
        for child in vars(root).values():
            if isinstance(child, Node | tuple):
                yield from walk(child)
        yield root


def depends_on_memory(root: Node) -> bool:
    return any(
        isinstance(node, Load | Call) or (isinstance(node, Variable) and node.is_data)
        for node in walk(root)
    )


# The functions below make nodes, and work out their types.


def literal(type: Type, value: int | float) -> Expression:
    scalar = types.number(type).scalar
    return cast(type, Literal(scalar, value if scalar.kind == "f" else scalar.wrap(int(value))))


def cast(type: Type, operand: Expression | int) -> Expression:
    if isinstance(operand, int):
        return literal(type, operand)
    if isinstance(type, Vector) and isinstance(operand.type, Scalar):
        operand = cast(type.scalar, operand)
    return operand if operand.type == type else Cast(type, operand)


def binary(left: Expression, operator: str, right: Expression | int) -> Expression:
    """`right` is converted to the type of `left`. Narrow scalars are computed as int, as in C."""
    type = types.INT if left.type in types.NARROW else left.type
    return cast(left.type, Binary(type, operator, cast(type, left), cast(type, right)))


def compare(left: Expression, operator: str, right: Expression | int) -> Expression:
    type = types.INT if left.type in types.NARROW else left.type
    return Comparison(types.INT, operator, cast(type, left), cast(type, right))


def builtin(name: str, first: Expression, *others: Expression | int) -> Expression:
    return Builtin(first.type, name, (first, *(cast(first.type, other) for other in others)))


def work_item(function: str, dimension: int = 0) -> Expression:
    return WorkItem(types.ULONG, function, dimension)


def swizzle(operand: Expression, lanes: tuple[int, ...]) -> Expression:
    return Swizzle(types.with_lanes(types.number(operand.type).scalar, len(lanes)), operand, lanes)


def load(place: Place) -> Expression:
    return Load(place.type, place)


def address(place: Place) -> Expression:
    return Address(Pointer(place.type, place.space), place)


def subscript(base: Expression | Place, index: Expression | int) -> Place:
    """`base[index]`, for a pointer or an array."""
    index = literal(types.INT, index) if isinstance(index, int) else index
    if isinstance(base, Place):
        assert isinstance(base.type, Array)
        return Element(base.type.element, base.space, base, index)
    pointer = types.pointer(base.type)
    return Subscript(pointer.target, pointer.space, base, index)


def member(record: Place, position: int) -> Place:
    assert isinstance(record.type, Record)
    return Member(record.type.fields[position], record.space, record, position)


def pun(pointer: Expression, target: Number) -> Expression:
    return Cast(Pointer(target, types.pointer(pointer.type).space, may_alias=True), pointer)
