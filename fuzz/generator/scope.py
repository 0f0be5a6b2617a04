"""What the generator knows at one point of a kernel."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from random import Random
from typing import NamedTuple, TypeVar

from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import FLOAT, INT, LONG, UINT, ULONG, Type

T = TypeVar("T")

LARGEST_GROUP = 256


class Role(Enum):
    """What a kernel parameter is for, which decides what the launches give it."""

    COUNT = auto()
    """Near the number of work-items."""
    SMALL = auto()
    POSITIVE = auto()
    WILD = auto()
    """Small at first, and then huge."""
    REAL = auto()
    TRIGGER = auto()
    """Zero at first. Any other value may set off the planted bug."""
    DATA = auto()
    OUTPUT = auto()
    """A buffer that may start unset."""
    UNSET = auto()
    SHORT = auto()
    """A buffer that is too short for some launches."""
    TWIN = auto()
    """In some launches, the same buffer as the parameter before it."""


class Style(IntEnum):
    """How elaborate a kernel is. LLVM vectorises most plain kernels, and few rich ones."""

    PLAIN = 0
    """Arithmetic on the work-item's own elements, all of one type, in a few buffers."""
    SIMPLE = 1
    """A few short statements of any kind."""
    RICH = 2


class Plan:
    """The choices that hold for a whole kernel."""

    def __init__(self, random: Random, style: Style) -> None:
        self.random = random
        self.style = style
        self.dimensions = self.pick({1: self.by_style(20, 10, 4), 2: 2, 3: 1})
        self.index_type = self.pick({INT: 6, UINT: 2, ULONG: 2, LONG: 1})
        self.subtracts_offset = self.dimensions > 1 or self.chance(0.3)
        self.main_type = self.pick({FLOAT: 3, INT: 3, UINT: 3, ULONG: 1, types.USHORT: 1})
        self.roles: dict[s.Variable, Role] = {}
        self._names: Counter[str] = Counter()

    def by_style(self, plain: T, simple: T, rich: T) -> T:
        return (plain, simple, rich)[self.style]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, weights: Mapping[T, float]) -> T:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def name(self, stem: str) -> str:
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"


class Ids(NamedTuple):
    """Counted through all dimensions, in the plan's index type."""

    item: s.Expression
    items: s.Expression
    local: s.Expression
    group_size: s.Expression
    group: s.Expression


def _ids(plan: Plan) -> Ids:
    def get(function: str, dimension: int) -> s.Expression:
        value = s.work_item(function, dimension)
        if function == "global_id" and plan.subtracts_offset:
            value = s.binary(value, "-", s.work_item("global_offset", dimension))
        return s.cast(plan.index_type, value)

    def linear(function: str, size: str) -> s.Expression:
        total = get(function, plan.dimensions - 1)
        for dimension in reversed(range(plan.dimensions - 1)):
            rows = s.binary(total, "*", get(size, dimension))
            total = s.binary(rows, "+", get(function, dimension))
        return total

    def product(size: str) -> s.Expression:
        total = get(size, 0)
        for dimension in range(1, plan.dimensions):
            total = s.binary(total, "*", get(size, dimension))
        return total

    return Ids(
        linear("global_id", "global_size"),
        product("global_size"),
        linear("local_id", "local_size"),
        product("local_size"),
        linear("group_id", "num_groups"),
    )


class Cells(NamedTuple):
    """`width` elements of an array that belong to this work-item alone."""

    base: s.Expression | s.Place
    width: int
    slot: s.Expression | None = None
    """A number that no other work-item has; None if the elements start at `base`."""
    pitch: s.Expression | None = None
    """The distance between the elements; None if they lie side by side."""
    is_set: bool = True


@dataclass
class Frame:
    """The function that is being written."""

    caller: "Scope | None" = None
    parameters: list[s.Variable] = field(default_factory=list)
    arguments: list[s.Expression] = field(default_factory=list)
    """For a helper, what its caller passes."""
    prologue: list[s.Statement] = field(default_factory=list)


@dataclass
class Scope:
    plan: Plan
    frame: Frame
    ids: Ids
    values: list[s.Expression] = field(default_factory=list)
    assignable: list[s.Variable] = field(default_factory=list)
    cells: list[Cells] = field(default_factory=list)
    written: list[s.Place] = field(default_factory=list)
    """Numbers in memory that this work-item has surely stored."""
    tables: list[s.Expression] = field(default_factory=list)
    """Pointers to buffers that are only read."""
    bounded: list[tuple[s.Expression, int]] = field(default_factory=list)
    """Integers that are known to be at least 0 and below a limit."""
    count: s.Expression | None = None
    """Known to be greater than `ids.item`."""
    depth: int = 0
    is_uniform: bool = True
    """Whether all work-items of a group come here, so that a barrier may."""

    @staticmethod
    def of_kernel(plan: Plan) -> "Scope":
        frame = Frame()
        variables = [s.Variable(plan.index_type, name) for name in ("i", "N", "l", "L", "g")]
        frame.prologue += map(s.Let, variables, _ids(plan))
        return Scope(plan, frame, Ids(*variables))

    def of_helper(self) -> "Scope":
        """For the body of a function that is called from here."""
        return Scope(
            self.plan,
            Frame(self),
            _ids(self.plan),
            depth=self.depth + 1,
            is_uniform=self.is_uniform,
        )

    def nested(self, is_uniform: bool = True) -> "Scope":
        """For an inner block, whose variables and knowledge end with it."""
        return replace(
            self,
            values=[*self.values],
            assignable=[*self.assignable],
            cells=[*self.cells],
            written=[*self.written],
            tables=[*self.tables],
            bounded=[*self.bounded],
            depth=self.depth + 1,
            is_uniform=self.is_uniform and is_uniform,
        )

    def parameter(self, role: Role, type: Type) -> s.Variable:
        """A new kernel parameter. It is handed down to the helper that is being written, if any."""
        if self.frame.caller:
            return self.receive(self.frame.caller.parameter(role, type))
        variable = s.Variable(type, self.plan.name(role.name.lower()))
        self.frame.parameters.append(variable)
        self.plan.roles[variable] = role
        return variable

    def argument(self, role: Role, type: Type = INT) -> s.Expression:
        """A scalar kernel parameter with that role: most often one that is in use already."""
        if self.frame.caller:
            return self.receive(self.frame.caller.argument(role, type))
        known = [variable for variable, its_role in self.plan.roles.items() if its_role is role]
        if known and (len(known) > 2 or self.plan.chance(0.7)):
            return self.plan.random.choice(known)
        return self.parameter(role, type)

    def receive(self, argument: s.Expression) -> s.Variable:
        """A new parameter of this helper, for a value of its caller."""
        variable = s.Variable(argument.type, self.plan.name("p"), s.depends_on_memory(argument))
        self.frame.parameters.append(variable)
        self.frame.arguments.append(argument)
        return variable

    def call(self, body: s.Block, result: s.Expression) -> s.Expression:
        """Finishes this helper, and returns the call of it."""
        block = (*self.frame.prologue, *body, s.Result(result))
        parameters = tuple(self.frame.parameters)
        function = s.Function(self.plan.name("helper"), result.type, parameters, block)
        return s.Call(result.type, function, tuple(self.frame.arguments))

    def let(self, value: s.Expression) -> s.Let:
        """A new variable that keeps its value."""
        variable = s.Variable(value.type, self.plan.name("v"), s.depends_on_memory(value))
        if isinstance(value.type, types.Number):
            self.values.append(variable)
        return s.Let(variable, value)

    def local_array(self, element: Type, length: int) -> s.Expression | s.Place:
        """A new array in local memory. As a parameter, it gets the size that each launch needs."""
        if self.frame.caller or self.plan.chance(0.4):
            return self.parameter(Role.DATA, types.Pointer(element, "local"))
        array = s.Object(types.Array(element, length), "local", self.plan.name("tile"))
        self.frame.prologue.append(s.Declare(array))
        return array
