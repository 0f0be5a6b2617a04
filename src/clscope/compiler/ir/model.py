"""Modules, functions, blocks and values.

Values keep no lists of their uses. A pass collects replacements and applies them in one sweep.
"""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple, TypeVar

from clscope.compiler.ir import types
from clscope.compiler.ir.metadata import Location, MetadataTable
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.types import VOID, StructType, Type
from clscope.compiler.tables import Hazard, Variable

T = TypeVar("T")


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
        boolean = "true" if value else "false"
        super().__init__(type, str(value) if type.bits > 1 else boolean)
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
    if type.bits == 1:
        return _interned(type, value & 1)
    half = 1 << (type.bits - 1)
    return _interned(type, (value + half) % (2 * half) - half)


def real(type: Type, value: float) -> Constant:
    """A real number that the type can hold exactly, or a vector full of it."""
    if isinstance(type, types.VectorType):
        return Aggregate(type, [real(type.scalar, value)] * type.lanes)
    prefix, code = ("0xH", ">e") if type is types.HALF else ("0x", ">d")
    return literal(type, prefix + struct.pack(code, value).hex().upper())


def zero(type: Type) -> Constant:
    if isinstance(type, types.IntegerType):
        return number(type, 0)
    return literal(type, "null" if type.flat == "ptr" else "zeroinitializer")


class Argument(Value):
    """A function's formal parameter, as in LLVM."""

    __slots__ = ("attributes", "by_value")

    def __init__(self, type: Type, name: str = "", attributes: tuple[str, ...] = ()) -> None:
        super().__init__(type, name)
        self.attributes = attributes
        self.by_value: Type | None = None
        """For a `byval` pointer, the type that is passed."""


class CallAttributes(NamedTuple):
    """The attributes of a call, as clang wrote them."""

    result: tuple[str, ...]
    arguments: tuple[tuple[str, ...], ...]
    function: tuple[str, ...]


class Notes(NamedTuple):
    """What one pass tells later ones about an instruction. Only `call_attributes` is printed."""

    builtin: str = ""
    """The name of the builtin function that the instruction came from."""
    variable: Variable | None = None
    """On an `alloca` or an `uninitialized`: the source's variable."""
    struct_fields: str = ""
    """On a `copy`: clang's `!tbaa.struct` node, which lists the struct's fields."""
    call_attributes: CallAttributes | None = None
    access_number: int = 0
    """On an access to shared memory: a number from 1 that is the same in all forms of a kernel."""
    hazards: tuple[Hazard, ...] = ()
    """The ways in which the operation can go wrong, as far as they are checked."""
    is_speculated: bool = False
    """On a load of an optimised module: whether the source may not make it."""
    alignment: int = 0
    """Set by the checks, on an access to memory or to its shadow: the alignment that the source
    asks for. A target that cannot make a misaligned access skips it, and may then rely on this."""
    objects: "frozenset[Value] | None" = None
    """Set by the checks. On an access of the user's: the objects that it may touch. On an access to
    a shadow, or the `alloca` of one: the objects that the shadow belongs to."""
    is_carried: bool = False
    """On a load: whether it gives what the work-item itself had computed before a boundary."""
    tally: Literal["", "update", "flush"] = ""
    """On a store for a count that a whole work-group keeps. An update combines the count with a
    work-item's amount, in any order. A flush hands it on, and need not be made by each."""


_NO_NOTES = Notes()
_NO_METADATA: Mapping[str, str] = {}


class Instruction(Value):
    """An instruction, or a constant expression if it stands in no block.

    `targets` are a branch's destinations (a switch's default first) or a phi's predecessors.
    `detail` holds what is not an operand, such as a callee or a predicate. `operations.DETAILS`
    gives its type for each opcode; read it through the properties below, or with `detail_as`.
    """

    __slots__ = (
        "align",
        "detail",
        "flags",
        "location",
        "metadata",
        "notes",
        "op",
        "operands",
        "targets",
    )

    def __init__(
        self,
        op: Op,
        type: Type = VOID,
        operands: Sequence[Value] = (),
        detail: object = None,
        location: Location | None = None,
        targets: "Sequence[Block]" = (),
    ) -> None:
        self.type = type
        self.name = ""
        self.op: Op = op
        self.operands = list(operands)
        self.detail = detail
        self.location = location
        self.targets = list(targets)
        self.flags: tuple[str, ...] = ()
        self.align = 0
        self.metadata = _NO_METADATA
        """LLVM's attachments, such as `{"!llvm.loop": "!7"}`."""
        self.notes = _NO_NOTES

    def detail_as(self, kind: type[T]) -> T:
        assert isinstance(self.detail, kind), f"the detail of `{self.op}` is no {kind.__name__}"
        return self.detail

    @property
    def callee(self) -> "Function":
        """The function that a `call` calls."""
        return self.detail_as(Function)

    @property
    def element_type(self) -> Type:
        """What an `alloca` holds, a `getelementptr` steps over, or an `async_copy` moves."""
        return self.detail_as(Type)

    @property
    def predicate(self) -> str:
        """The predicate of a comparison, such as `slt`."""
        return self.detail_as(str)

    @property
    def operation(self) -> str:
        """What an `atomic` does: "load", "store", "cmpxchg", or an operation of `atomicrmw`."""
        return self.detail_as(str)

    @property
    def is_compare_exchange(self) -> bool:
        return self.op == "atomic" and self.operation == "cmpxchg"

    @property
    def indices(self) -> tuple[int, ...]:
        """The constant indices of an `extractvalue` or `insertvalue`."""
        return self.detail_as(tuple)

    @property
    def record_arguments(self) -> tuple[str, ...]:
        """A debug record's arguments: its variable's node, and its expression."""
        return self.detail_as(tuple)

    @property
    def variable(self) -> Variable:
        assert self.notes.variable, f"this `{self.op}` has no variable"
        return self.notes.variable

    def copy(self) -> "Instruction":
        duplicate = Instruction(
            self.op, self.type, self.operands, self.detail, self.location, self.targets
        )
        duplicate.name, duplicate.flags, duplicate.align = self.name, self.flags, self.align
        duplicate.metadata, duplicate.notes = self.metadata, self.notes
        return duplicate

    def attach(self, key: str, reference: str) -> "Instruction":
        self.metadata = {**self.metadata, key: reference}
        return self

    def from_builtin(self, name: str) -> "Instruction":
        self.notes = self.notes._replace(builtin=name)
        return self

    def for_variable(self, variable: Variable) -> "Instruction":
        self.notes = self.notes._replace(variable=variable)
        return self

    def for_objects(self, objects: frozenset[Value]) -> "Instruction":
        self.notes = self.notes._replace(objects=objects)
        return self


class Expression(Instruction):
    """A constant expression."""

    __slots__ = ()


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
    """A variable outside any function. As a value it is the address; `content` is what it holds."""

    def __init__(self, name: str, content: Type, space: int = 0) -> None:
        super().__init__(types.pointer(space), name)
        self.content = content
        self.space = space
        self.linkage: tuple[str, ...] = ()
        self.constant = False
        self.initializer: Value | None = None
        self.section = ""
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
        return list({i.callee: None for i in self.instructions() if i.op == "call"})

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
        self.is_flat = False
        """Whether a target has put all pointers into one address space."""

    def declare(
        self, name: str, result: Type, parameters: Sequence[Type], attributes: tuple[str, ...] = ()
    ) -> Function:
        """The function of this name. It is added as a declaration if the module has none."""
        if name not in self.functions:
            self.functions[name] = Function(name, result, [Argument(type) for type in parameters])
            self.functions[name].attributes = attributes
        return self.functions[name]
