"""Areas: the arrays of C that the IR's pointers lead into.

OpenCL C 1.2 has no pointer that fits every address space, so a pointer is kept as a number. If it
can lead into one area only, that is its offset there. Otherwise it is an address. A buffer has the
address that it has in the host's memory, so pointers that are stored in it mean the same on the
CPU. Every other area has a range of its own above all of those.
"""

from dataclasses import dataclass
from functools import cache, partial

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import types
from clscope.compiler.ir.model import (
    Aggregate,
    Argument,
    Constant,
    Expression,
    Global,
    Instruction,
    Integer,
    Value,
)
from clscope.compiler.ir.operations import address_steps
from clscope.compiler.ir.strings import unescape
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.interface import Interface
from clscope.compiler.targets.opencl.manifest import Unsupported

_RANGE_BITS = 48
_MOST_AREAS = (1 << 64 - _RANGE_BITS) - 1
WIDEST_ACCESS = 16
"""In bytes. Every area is aligned to it."""


@dataclass(eq=False)
class Area:
    number: int
    space: str
    """Its address space, as C spells it."""
    start: str
    """A pointer to its first byte. Empty for the shadow that says that all is initialized."""
    owner: Value | None = None
    """The root of the object whose bytes, shadow or taints it holds."""
    address: str = ""
    test: str = ""
    """Whether the address `{}` is in it."""
    presence: str = ""
    """For a buffer's shadow that only some launches have: whether this one has."""
    is_guarded: bool = True
    """Whether a misaligned access never gets to it."""
    is_volatile: bool = False

    def __post_init__(self) -> None:
        self.address = self.address or parts.integer(self.fixed_address)
        self.test = self.test or f"{{}} >> {_RANGE_BITS} == {self.number}"

    @property
    def fixed_address(self) -> int:
        return self.number << _RANGE_BITS | 1 << _RANGE_BITS - 1


class Areas:
    """Makes each area when it is first asked for, and collects their declarations."""

    def __init__(self, facts: Facts, interface: Interface) -> None:
        self.facts, self.interface = facts, interface
        self.constants: list[str] = []
        self.locals: list[str] = []
        self.contents: dict[Area, bytes] = {}
        """Those of the constants."""
        self.privates: dict[Value, str] = {}
        """The declaration of each."""
        self._count = 0
        self._data: dict[Value, Area] = {}
        self.initialized = self._new("", "")
        self.shadow, self.taints = cache(self._shadow), cache(self._taints)

    def _new(self, space: str, start: str, owner: Value | None = None) -> Area:
        self._count += 1
        if self._count > _MOST_AREAS:
            raise Unsupported(f"it has more than {_MOST_AREAS} variables in memory")
        return Area(self._count, space, start.format(self._count), owner)

    def data(self, root: Value) -> Area:
        if root not in self._data:
            if isinstance(root, Instruction):
                self._private(root, root.element_type.size)
            elif isinstance(root, Argument):
                self._parameter(root)
            else:
                assert isinstance(root, Global)
                self._variable(root)
        return self._data[root]

    def _array(self, area: Area, size: int, element: str = "uint") -> str:
        count = -(-max(size, 1) // (4 if element == "uint" else 8))
        name, area.start = area.start, f"(({area.space} uchar *){area.start})"
        return f"{area.space} {element} {name}[{count}] __attribute__((aligned({WIDEST_ACCESS})))"

    def _private(self, root: Value, size: int, words: list[str] | None = None) -> None:
        area = self._data[root] = self._new("__private", "private{}", root)
        area.is_guarded = False
        if isinstance(root, Instruction) and root.notes.objects:  # A shadow, or taints.
            (area.owner,) = root.notes.objects
        values = f" = {{{', '.join(words)}}}" if words else ""
        self.privates[root] = f"{self._array(area, size, 'ulong' if words else 'uint')}{values};"

    def _parameter(self, root: Argument) -> None:
        variable, interface = self.facts.unit.objects[root], self.interface
        number = partial(interface.number, object=variable.id)
        if root.by_value:
            size = root.by_value.size
            self._private(root, size, [number("value", index=n) for n in range(-(-size // 8))])
        elif variable.space == types.LOCAL:
            start = f"((__local uchar *){interface.pointer('local', variable.id)})"
            self._data[root] = self._new("__local", start, root)
        else:
            space = "CS_CONSTANT" if variable.space == types.CONSTANT else "__global"
            parent = interface.pointer("data", variable.id, space)
            area = self._data[root] = self._new(space, f"({parent} + {number('start')})", root)
            # Inline assembly may be given an address as an integer, so that must be the real one.
            is_real = root in self.facts.pointers.exposed
            area.address = f"((ulong){area.start})" if is_real else number("address")
            area.test = f"{{}} - {area.address} + {number('start')} < {number('parent_size')}"

    def _variable(self, root: Global) -> None:
        described = self.facts.unit.objects.get(root)
        if described and described.kind == "program":
            raise Unsupported("it uses a program-scope variable")
        if root.space == types.LOCAL:
            area = self._data[root] = self._new("__local", "local_variable{}", root)
            self.locals.append(f"{self._array(area, root.content.size)};")
            return
        area = self._data[root] = self._new("__constant", "constant{}", root)
        assert root.initializer
        data = self.contents[area] = self._bytes_of(root.initializer)
        words = (int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4))
        listed = ", ".join(map(hex, words)) or "0"
        self.constants.append(f"{self._array(area, len(data))} = {{{listed}}};")

    def _bytes_of(self, value: Value) -> bytes:
        type, data = value.type, b""
        if isinstance(value, Aggregate) and isinstance(type, types.StructType):
            for element, start in zip(value.elements, type.offsets, strict=True):
                data = data.ljust(start, b"\0") + self._bytes_of(element)
        elif isinstance(value, Aggregate):
            data = b"".join(map(self._bytes_of, value.elements))
        elif isinstance(value, Constant) and value.name.startswith('c"'):
            data = unescape(value.name)
        elif not (isinstance(value, Constant) and parts.is_zero(value)):
            data = (self._number_of(value) % (1 << 8 * type.size)).to_bytes(type.size, "little")
        return data.ljust(type.size, b"\0")

    def _number_of(self, value: Value) -> int:
        if isinstance(value, Global):
            return self.data(value).fixed_address
        if isinstance(value, Integer):
            return value.value
        if isinstance(value, Constant):
            return 0 if parts.is_zero(value) else parts.real_bits(value)
        assert isinstance(value, Expression)
        if value.op == "getelementptr":
            fields, steps, _ = address_steps(value)
            distance = fields + sum(self._number_of(step.value) * step.stride for step in steps)
            return self._number_of(value.operands[0]) + distance
        if value.op not in ("addrspacecast", "ptrtoint", "inttoptr"):
            raise Unsupported(f"a constant of it is computed from an address, by `{value.op}`")
        return self._number_of(value.operands[0])

    def _shadow(self, root: Value) -> Area:
        """For an object outside private memory."""
        facts, interface, variable = self.facts, self.interface, self.facts.unit.objects[root]
        if not facts.uninitialized.in_object(root) or variable.kind == "indirect":
            return self.initialized
        if variable.space == types.LOCAL:
            start = interface.in_group_shadows(interface.number("first_shadow", variable.id))
            return self._new("CS_SHADOWS", start, root)
        parent = interface.pointer("shadow", variable.id)
        area = self._new("__global", f"({parent} + {interface.number('start', variable.id)})", root)
        if root not in facts.surely_shadowed | facts.uninitialized.buffers_given_uninitialized:
            area.presence = interface.number("has_shadow", variable.id)
        # A GPU's caches are not coherent, and a value that is polled for must find its new shadow.
        area.is_volatile = bool(facts.polling_reads)
        return area

    def _taints(self, root: Value) -> Area | None:
        if not self.facts.taints.in_object(root):
            return None
        start = self.interface.number("first_taint", self.facts.unit.objects[root].id)
        area = self._new("CS_SHADOWS", self.interface.in_group_shadows(start), root)
        area.is_guarded = False
        return area
