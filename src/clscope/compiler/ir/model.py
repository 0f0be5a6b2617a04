"""Modules, functions, blocks and values.

Values keep no lists of their uses. A pass collects replacements and applies them in one sweep.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from clscope.compiler.ir import types
from clscope.compiler.ir.metadata import Location, MetadataTable
from clscope.compiler.ir.types import VOID, StructType, Type


class Value:
    __slots__ = ("name", "type")

    def __init__(self, type: Type, name: str = "") -> None:
        self.type = type
        self.name = name


class Constant(Value):
    """A constant that is kept as written, in `name`: a float, `null`, `undef`, a string."""

    __slots__ = ()


class Integer(Constant):
    __slots__ = ("value",)

    def __init__(self, type: Type, value: int) -> None:
        super().__init__(type, str(value) if type.bits > 1 else "true" if value else "false")
        self.value = value
        """Read as signed, except that `true` is 1."""


class Aggregate(Constant):
    """A constant vector, array or struct."""

    __slots__ = ("elements",)

    def __init__(self, type: Type, elements: Sequence[Value]) -> None:
        super().__init__(type)
        self.elements = elements


@cache
def literal(type: Type, text: str) -> Constant:
    return Constant(type, text)


@cache
def _interned(type: Type, value: int) -> Integer:
    return Integer(type, value)


def number(type: Type, value: int) -> Constant:
    """An integer, wrapped to fit, or a vector full of it."""
    if isinstance(type, types.VectorType):
        return Aggregate(type, [number(type.scalar, value)] * type.lanes)
    half = 1 << type.bits - 1
    return _interned(type, value & 1 if half == 1 else (value + half) % (2 * half) - half)


def zero(type: Type) -> Constant:
    if isinstance(type, types.IntegerType):
        return number(type, 0)
    return literal(type, "null" if type.host == "ptr" else "zeroinitializer")


class Argument(Value):
    __slots__ = ("attributes", "by_value")

    def __init__(self, type: Type, name: str = "", attributes: tuple[str, ...] = ()) -> None:
        super().__init__(type, name)
        self.attributes = attributes
        self.by_value: Type | None = None
        """For a `byval` pointer, the type that is passed."""


class Instruction(Value):
    """An instruction, or a constant expression if it stands in no block.

    `targets` are a branch's destinations (a switch's default first) or a phi's predecessors.
    `detail` depends on `op`: the type of an alloca or the source type of a getelementptr, the
    function of a call, the predicate of a comparison, the indices of an extractvalue.
    """

    __slots__ = ("align", "detail", "flags", "location", "metadata", "op", "operands", "targets")

    def __init__(
        self,
        op: str,
        type: Type = VOID,
        operands: Sequence[Value] = (),
        detail: Any = None,
        location: Location | None = None,
        targets: "Sequence[Block]" = (),
    ) -> None:
        self.type = type
        self.name = ""
        self.op = op
        self.operands = list(operands)
        self.detail = detail
        self.location = location
        self.targets = list(targets)
        self.flags: tuple[str, ...] = ()
        self.align = 0
        self.metadata: Mapping[str, Any] = _NOTHING
        """Attachments by name (`!tbaa`). A key with no `!` is a note among passes."""

    def copy(self) -> "Instruction":
        twin = Instruction(
            self.op, self.type, self.operands, self.detail, self.location, self.targets
        )
        twin.name, twin.flags, twin.align = self.name, self.flags, self.align
        twin.metadata = self.metadata
        return twin

    def attach(self, key: str, value: Any) -> "Instruction":
        self.metadata = {**self.metadata, key: value}
        return self


class Expression(Instruction):
    """A constant expression."""

    __slots__ = ()


_NOTHING: Mapping[str, Any] = {}


class Block:
    __slots__ = ("instructions", "name")

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.instructions: list[Instruction] = []

    @property
    def last(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> "list[Block]":
        return self.instructions[-1].targets

    def phis(self) -> Iterator[Instruction]:
        for instruction in self.instructions:
            if instruction.op != "phi":
                break
            yield instruction


class Global(Value):
    def __init__(self, name: str, content: Type, space: int = 0) -> None:
        super().__init__(types.pointer(space), name)
        self.content = content
        self.space = space
        self.linkage: tuple[str, ...] = ()
        self.constant = False
        self.initializer: Value | None = None
        self.align = 0
        self.metadata: dict[str, str] = {}


class Function(Value):
    """A definition or a declaration. The body is parsed when it is first asked for."""

    def __init__(self, name: str, result: Type, parameters: Sequence[Argument]) -> None:
        super().__init__(types.PTR, name)
        self.result = result
        self.parameters = list(parameters)
        self.variadic = False
        self.prefix: tuple[str, ...] = ()
        """The words before the result type: linkage, calling convention, result attributes."""
        self.attributes: tuple[str, ...] = ()
        self.metadata: dict[str, str] = {}
        self.read_body: Callable[[], list[Block]] | None = None
        self._blocks: list[Block] = []

    @property
    def defined(self) -> bool:
        return bool(self.read_body or self._blocks)

    @property
    def is_kernel(self) -> bool:
        return "spir_kernel" in self.prefix

    @property
    def blocks(self) -> list[Block]:
        if self.read_body:
            self._blocks, self.read_body = self.read_body(), None
        return self._blocks

    @blocks.setter
    def blocks(self, blocks: list[Block]) -> None:
        self._blocks, self.read_body = blocks, None

    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block.instructions]

    def callees(self) -> "list[Function]":
        return list({i.detail: None for i in self.instructions() if i.op == "call"})

    def replace(self, replacements: Mapping[Value, Value]) -> None:
        """Changes every use of each key. Chains of replacements are followed."""
        if not replacements:
            return
        for block in self.blocks:
            for instruction in block.instructions:
                operands = instruction.operands
                for position, operand in enumerate(operands):
                    while operand in replacements:
                        operand = operands[position] = replacements[operand]


class Module:
    def __init__(self) -> None:
        self.header: list[str] = []
        self.structs: dict[str, StructType] = {}
        self.globals: dict[str, Global] = {}
        self.functions: dict[str, Function] = {}
        self.metadata = MetadataTable()

    def declare(
        self, name: str, result: Type, parameters: Sequence[Type], attributes: tuple[str, ...] = ()
    ) -> Function:
        if name not in self.functions:
            self.functions[name] = Function(name, result, [Argument(type) for type in parameters])
            self.functions[name].attributes = attributes
        return self.functions[name]
