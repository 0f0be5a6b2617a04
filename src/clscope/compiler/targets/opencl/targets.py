"""Finds the areas that each pointer of an instrumented function may lead into, and the objects that
each descriptor may stand for. See `Objects.descriptor`."""

from collections.abc import Iterable

from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Argument, Function, Global, Instruction, Value
from clscope.compiler.ir.operations import PRIVATE_OBJECT_FIELDS, FieldName, ObjectField
from clscope.compiler.targets.opencl.areas import Area, Areas
from clscope.compiler.unit import NULL, WILD
from clscope.native import functions as runtime

Target = Area | Value | None
"""An area; for a descriptor, an object's root; or None for an address that is in no area."""

_NOWHERE: frozenset[Target] = frozenset({None})


class Targets:
    def __init__(self, areas: Areas, function: Function, converted: Iterable[Value]) -> None:
        """`converted` are the private objects whose address has been through an integer."""
        self.areas, self.facts, self.unit = areas, areas.facts, areas.facts.unit
        instructions = function.instructions()
        self.private_fields: dict[Value, dict[FieldName, Value]] = {
            each.operands[0]: dict(zip(PRIVATE_OBJECT_FIELDS, each.operands, strict=True))
            for each in instructions
            if each.op == "private_object"
        }
        """What the descriptor of each private object holds."""
        loose = {*self.facts.pointers.escaped, *converted}
        self._loose = [each for each in instructions if each in loose]
        self._roots = list(self.unit.objects)
        self._known: dict[Value, frozenset[Target]] = {}
        work, changed = list(filter(is_pointer, instructions)), True
        while changed:
            changed = False
            for instruction in work:
                if not (found := self._follow(instruction)) <= self._of(instruction):
                    self._known[instruction], changed = found | self._of(instruction), True

    def _of(self, value: Value) -> frozenset[Target]:
        if isinstance(value, Global | Argument):
            return frozenset({self.areas.data(value)})
        return self._known.get(value, frozenset()) if isinstance(value, Instruction) else _NOWHERE

    def only(self, pointer: Value) -> Area | None:
        """Its area, if it has only one, so that it is kept as an offset."""
        found, *others = self._of(pointer) or _NOWHERE
        return found if isinstance(found, Area) and not others else None

    def areas_of(self, pointer: Value) -> list[Area]:
        found = (each for each in self._of(pointer) if isinstance(each, Area))
        return sorted(found, key=lambda area: area.number)

    def objects_of(self, descriptor: Value) -> list[Value]:
        found = (each for each in self._of(descriptor) if isinstance(each, Value))
        return sorted(found, key=lambda root: self.unit.variable(root).id)

    def has_bytes(self, root: Value) -> bool:
        """A parameter that is a plain value is listed as an object too."""
        return isinstance(root, Instruction | Global | Argument) and is_pointer(root)

    def area_in_field(self, root: Value, name: FieldName) -> Area | None:
        """The area at whose start a pointer in the object's descriptor points."""
        if root in self.private_fields:
            return self.only(self.private_fields[root][name])
        if name == "base":
            return self.areas.data(root) if self.has_bytes(root) else None
        return self.areas.shadow(root) if name == "shadow" else self.areas.taints(root)

    def _follow(self, pointer: Instruction) -> frozenset[Target]:
        operands = pointer.operands
        match pointer.op:
            case "alloca":
                return frozenset({self.areas.data(pointer)})
            case "getelementptr" | "addrspacecast" | "freeze" | "bitcast":
                return self._of(operands[0])
            case "phi" | "select":
                return frozenset().union(*map(self._of, filter(is_pointer, operands)))
            case "object":
                return frozenset({self._roots[pointer.detail_as(int)]})
            case "private_object":
                return frozenset({operands[0]})
            case "object_field":
                name = pointer.detail_as(ObjectField).name
                found = (self.area_in_field(root, name) for root in self.objects_of(operands[0]))
                # The field of a private object may itself be still to be visited.
                return frozenset(each for each in found if each or name != "shadow")
            case "runtime" if pointer.detail is runtime.FIND_OBJECT:
                owners = {area.owner for area in self.areas_of(operands[0])}
                described = (*self._roots, *self.private_fields)
                return frozenset({NULL, WILD, *(each for each in described if each in owners)})
            case "link_objects":
                return _NOWHERE
        space = types.space_of(pointer.type)
        roots = (
            root
            for root in (*self._roots, *self._loose)
            if self.has_bytes(root) and space in (self.unit.variable(root).space, types.GENERIC)
        )
        return _NOWHERE | frozenset(map(self.areas.data, roots))
