"""Plans the race filter: the mark that each watched access leaves beside global memory.

The filter only answers "no race" or "suspect". Each buffer has a few planes, with a byte for each
of its elements, and an access stores the launch's number in the plane of its kind.

A write *claims* its elements: it marks them in the owners' plane, and counts them. So does a read
of what the same work-item may write. Other reads, atomics, and the stores of one fixed value have a
plane each. Afterwards the runtime counts the marks in the owners' plane. If there are as many as
were claimed, no element has two owners. If no element is marked in two planes either, there was no
race. Marks are plain stores of one value, so neither threads nor vector lanes can lose one.

A work-item that claims an element twice looks like two. For such kernels the owners' plane holds
32-bit *tags* that name the work-item, and only a claim that changes the tag is counted.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from math import gcd
from typing import NamedTuple

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.analysis.idioms.used_bytes import runs
from clscope.compiler.analysis.pointers import Pointers, Targets
from clscope.compiler.analysis.proofs import AccessKey
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Instruction, Integer, Value
from clscope.compiler.ir.operations import READ, WRITE, memory_accesses
from clscope.compiler.tables import MarkLayout, Variable
from clscope.native.layout import Limit

OWNERS = -1
"""In place of the number of a plane."""
_LARGEST_ACCESS = 256
_LARGEST_ELEMENT = 128
"""In bytes."""


class Mark(NamedTuple):
    plane: int
    bytes: int
    """A mask of the access's bytes that are marked. The others are claimed already, or unused."""
    writes: bool


@dataclass
class Marks:
    of_access: dict[AccessKey, Mark] = field(default_factory=dict)
    layouts: dict[Value, MarkLayout] = field(default_factory=dict)
    """For each buffer. Those of a family have the same."""


class _Access(NamedTuple):
    key: AccessKey
    action: int
    base: Hashable
    """Equal for addresses that differ only by their `constant`."""
    constant: int
    bytes: int
    alignment: int
    flow: ControlFlow

    def bytes_from(self, other: "_Access") -> int:
        """Its bytes as a mask that starts at the other's address, if they have one base."""
        shift = self.constant - other.constant
        if self.base != other.base or abs(shift) > _LARGEST_ACCESS:
            return 0
        return self.bytes << shift if shift >= 0 else self.bytes >> -shift


class MarkPlanner:
    def __init__(
        self, pointers: Pointers, used_bytes: dict[Instruction, int], fixed_stores: set[Instruction]
    ) -> None:
        """`fixed_stores` store the same value in every work-item."""
        self.pointers = pointers
        self.used_bytes = used_bytes
        self.fixed_stores = fixed_stores
        self.accesses: list[tuple[Targets, _Access]] = []
        """Each with the buffers that it may be to."""
        self.marks = Marks()

    def add(self, key: AccessKey, flow: ControlFlow, addresses: Addresses) -> bool:
        """Returns whether such an access can be marked. Call it in the order of `flow`."""
        instruction, position = key
        pointer, size, action = memory_accesses(instruction)[position]
        roots, unit = self.pointers.targets(pointer), self.pointers.unit
        if not isinstance(size, Integer) or not 0 < size.value <= _LARGEST_ACCESS:
            return False
        if not all(_is_buffer(unit.variable(root)) for root in roots):
            return False
        used = (position == 0 and self.used_bytes.get(instruction)) or (1 << size.value) - 1
        base, constant = addresses.split(pointer)
        # An access that is not aligned as it should be fails its guard.
        alignment = max(self.pointers.alignment(pointer), instruction.align)
        access = _Access(key, action, (flow, base), constant, used, alignment, flow)
        self.accesses.append((roots, access))
        return True

    def plan(self, family: set[Value], starts: Iterable[int]) -> bool:
        """For buffers that overlap and start at these offsets, or that one access may choose among.
        Returns whether it is possible."""
        accesses = [access for roots, access in self.accesses if not roots.isdisjoint(family)]
        by_base: dict[Hashable, list[_Access]] = {}
        for access in accesses:
            by_base.setdefault(access.base, []).append(access)
        planes: dict[Hashable, int] = {}
        element, has_owners = gcd(_LARGEST_ELEMENT, *starts), False
        for related in by_base.values():
            claims: list[_Access] = []
            for access in related:
                kind, bytes = self._kind(access, related), access.bytes
                if kind is None:
                    for earlier in claims:
                        if _precedes(earlier, access):
                            bytes &= ~earlier.bytes_from(access)
                    if bytes:
                        claims.append(access)
                plane = OWNERS if kind is None else planes.setdefault(kind, len(planes))
                self.marks.of_access[access.key] = Mark(plane, bytes, access.action != READ)
                ends = (end for run in runs(bytes) for end in (run.start, run.stop))
                element = gcd(element, access.alignment, *ends)
            has_owners |= bool(claims)
        layout = MarkLayout(element, len(planes), has_owners)
        self.marks.layouts |= dict.fromkeys(family, layout)
        return len(planes) <= Limit.SHARED_PLANES

    def _kind(self, access: _Access, related: list[_Access]) -> Hashable:
        """What names the plane of an access that others of its kind may share; None for a claim."""
        instruction = access.key[0]
        if access.action not in (READ, WRITE):
            return "atomic"
        opposite = WRITE if access.action == READ else READ
        if any(e.action == opposite and e.bytes_from(access) & access.bytes for e in related):
            return None
        if access.action == READ:
            return "read"
        return instruction.operands[0] if instruction in self.fixed_stores else None


def _is_buffer(variable: Variable) -> bool:
    return variable.kind == "parameter" and variable.space != types.LOCAL


def _precedes(first: _Access, second: _Access) -> bool:
    """Whether `second` never runs without `first`, which comes before it in the order of `flow`."""
    homes = first.flow.block_of
    return first.flow.dominates(homes[first.key[0]], homes[second.key[0]])
