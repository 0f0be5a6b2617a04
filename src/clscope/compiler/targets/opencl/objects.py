"""The C for descriptors. A field is a choice among the objects that its descriptor may be for."""

from collections.abc import Callable

from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Argument, Instruction, Integer, Value
from clscope.compiler.ir.operations import FieldName, ObjectField
from clscope.compiler.tables import FIRST_PRIVATE
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.functions import FunctionPrinter, Rules
from clscope.compiler.targets.opencl.manifest import NumberRole
from clscope.native.layout import Fixed

_NULL_PAGE = _NEAR_BYTES = 4096
_REMEMBERED = 8
_SIZES: dict[FieldName, NumberRole] = {
    "size": "size",
    "read_size": "read_size",
    "write_size": "write_size",
}


class Objects:
    def __init__(self, printer: FunctionPrinter) -> None:
        self.body, self.memory, self.targets = printer.body, printer.memory, printer.targets
        self.unit, self.interface = printer.areas.facts.unit, printer.areas.interface
        self._copies: dict[Value, int] = {}
        self.remembers = False
        """Whether the kernel keeps the objects of pointers that it stores outside them."""

    def descriptor(self, root: Value) -> str:
        """The object's id. The copies that inlining makes of a variable have one id, so a number in
        the upper half tells them apart."""
        copy = (
            self._copies.setdefault(root, len(self._copies)) if root not in self.unit.objects else 0
        )
        return parts.integer(self.unit.variable(root).id | copy << 32)

    def rules(self) -> Rules:
        return {
            "object": self._object,
            "private_object": self._object,
            "object_field": self._object_field,
            **dict.fromkeys(("link_objects", "unlink_objects"), lambda _: None),
        }

    def declarations(self) -> list[str]:
        if not self.remembers:
            return []
        return [f"ulong cs_outside[{_REMEMBERED}][2] = {{{{0}}}};", "uint cs_outside_count = 0;"]

    def _object(self, instruction: Instruction) -> None:
        (root,) = self.targets.objects_of(instruction)
        self.body.known[instruction] = [self.descriptor(root)]

    def choice(self, descriptor: Value, value_for: Callable[[Value], str]) -> str:
        """An expression for what `value_for` gives for the descriptor's object."""
        values = {root: value_for(root) for root in self.targets.objects_of(descriptor)}
        *_, last = "0ul", *values.values()
        tests = (
            f"{self.body.one(descriptor)} == {self.descriptor(root)} ? {value} : "
            for root, value in values.items()
            if value != last
        )
        return f"({''.join(tests)}{last})"

    def for_id(self, id: Value, value_for: Callable[[Value], str], private: str) -> str:
        """The same by an object's id, with the value `private` for a private variable."""
        if isinstance(id, Integer):
            return (
                private if id.value >= FIRST_PRIVATE else value_for([*self.unit.objects][id.value])
            )
        assert isinstance(id, Instruction)
        return self.choice(
            id.operands[0], lambda root: value_for(root) if root in self.unit.objects else private
        )

    def is_buffer(self, root: Value) -> bool:
        space = self.unit.variable(root).space
        return isinstance(root, Argument) and space in (types.GLOBAL, types.CONSTANT)

    def field(self, root: Value, name: FieldName, element: int = 0) -> str:
        """For a field that is no pointer."""
        variable = self.unit.variable(root)
        if name in ("id", "space"):
            return parts.integer(getattr(variable, name), 32)
        if root in self.targets.private_fields:
            return self.body.one(self.targets.private_fields[root][name])
        if name == "shadow_mask":
            area = self.targets.areas.shadow(root)
            return f"(0 - {area.presence})" if area.presence else parts.integer(-bool(area.start))
        if name == "image":
            return self.interface.number("image", variable.id, element)
        if name == "write_size" and variable.space == types.CONSTANT:
            return "0ul"
        if isinstance(root, Argument) and is_pointer(root) and not variable.size:
            return self.interface.number(_SIZES[name], variable.id)
        return parts.integer(variable.size)

    def _object_field(self, query: Instruction) -> None:
        (descriptor,), (name, element) = query.operands, query.detail_as(ObjectField)

        def address(root: Value) -> str:
            area = self.targets.area_in_field(root, name)
            return area.address if area else "0ul"

        if name == "id":
            value = self.body.one(descriptor)
        elif not is_pointer(query):
            value = self.choice(descriptor, lambda root: self.field(root, name, element))
        else:
            value = "0ul" if self.targets.only(query) else self.choice(descriptor, address)
        self.body.define(query, [value])

    def find(self, call: Instruction) -> None:
        """As `cs_find_object` in runtime/checks/faults.c."""
        body = self.body
        address = body.variable("ulong", self.memory.address(call.operands[0]))
        least = body.variable("ulong", str(_NEAR_BYTES))
        body.define(call, [f"{address} < {_NULL_PAGE} ? {Fixed.NULL} : {Fixed.WILD}"])
        best = body.one(call)
        for root in self.targets.objects_of(call):
            if area := self.targets.area_in_field(root, "base"):
                known = area.address, self.field(root, "size"), self.descriptor(root)
                body.add(f"cs_prefer(&{least}, &{best}, {address}, {', '.join(known)});")
        if self.remembers:
            with body.counting(f"min(cs_outside_count, {_REMEMBERED}u)") as position:
                entry = f"cs_outside[{position}]"
                body.add(f"if ({entry}[0] == {address}) {best} = {entry}[1];")

    def remember(self, call: Instruction) -> None:
        pointer, descriptor = call.operands
        entry = f"cs_outside[cs_outside_count % {_REMEMBERED}]"
        values = self.memory.address(pointer), self.body.one(descriptor)
        self.body.assign([f"{entry}[0]", f"{entry}[1]"], values)
        self.body.add("cs_outside_count++;")
