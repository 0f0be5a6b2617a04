"""What has been proven about a kernel. A check is left out only where it is proven to pass."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from clscope.compiler.ir.model import Block, Instruction, Value
from clscope.compiler.ir.operations import DIVISIONS, is_pure, memory_accesses
from clscope.compiler.unit import INDIRECT, WILD, Unit
from clscope.compiler.variant import Touched, Variant

AccessKey = tuple[Instruction, int]
"""An instruction, and which of its `memory_accesses`."""

MANY_TRIPS = 1 << 17
"""As a bound on a loop's iterations, it stands for this many or more."""


@dataclass
class Proofs:
    """What has been proven about the accesses, arithmetic and loops of a kernel."""

    in_bounds: set[AccessKey] = field(default_factory=set)
    aligned: set[AccessKey] = field(default_factory=set)
    watched: set[AccessKey] = field(default_factory=set)
    """The accesses that may race, and so need a race check."""
    conflicting: set[AccessKey] = field(default_factory=set)
    """The accesses that may race, whether or not that is checked. They are looked for only for the
    race check and for lock step."""
    sequential: set[AccessKey] = field(default_factory=set)
    """The accesses that vectorise well: neighbouring work-items touch neighbouring bytes, or the
    object is small."""
    safe: set[Instruction] = field(default_factory=set)
    """Subscripts and divisions that cannot fail, and arithmetic that cannot wrap."""
    trips: dict[Block, int] = field(default_factory=dict)
    """For a loop's header, a bound on its trip count, rounded up to a power of two."""
    watched_objects: set[Value] = field(default_factory=set)
    """The objects on which a race is possible."""
    written: set[Value] = field(default_factory=set)
    """The objects outside private memory that the kernel may write."""
    fixed_stores: set[Instruction] = field(default_factory=set)
    """The aligned stores of a value that is the same in all work-items."""
    initialized: set[Value] = field(default_factory=set)
    """Local and private objects of which no byte is read before it is written."""
    touched: dict[int, Touched] = field(default_factory=dict)
    """By the id of a buffer that may hold uninitialized bytes: all that may be accessed of it. No
    code depends on this."""
    shared: set[AccessKey] = field(default_factory=set)
    """Every access to an object that is written, or that overlaps one that is. An audit watches all
    of these."""
    shared_objects: set[Value] = field(default_factory=set)
    """The objects that the `shared` accesses are to."""

    def needs_memory_check(self, instruction: Instruction) -> bool:
        """Whether it still needs a check of bounds, alignment, a subscript or a divisor."""
        if instruction.op == "subscript" or (
            instruction.op in DIVISIONS and not is_pure(instruction)
        ):
            return instruction not in self.safe
        keys = [(instruction, position) for position in range(len(memory_accesses(instruction)))]
        return any(key not in self.in_bounds or key not in self.aligned for key in keys)

    def is_invariant(self, unit: Unit, variant: Variant, roots: Iterable[Value]) -> bool:
        """Whether none of the objects is written during the launch."""
        aliased = {number for family in variant.aliases for number in family}
        return not any(
            isinstance(root, Instruction)
            or root in (WILD, INDIRECT)
            or root in self.written
            or unit.objects[root].id in aliased
            or unit.objects[root].kind == "local"
            for root in roots
        )

    def can_be_undone(self, unit: Unit) -> bool:
        """Whether a copy of the kernel's arguments holds all that outlives a run of it."""
        return all(unit.objects[root].kind in ("parameter", "local") for root in self.written)

    def unproven(self) -> "Proofs":
        """What remains if no proof is relied on, as in an audit."""
        return Proofs(
            watched=self.shared, watched_objects=self.shared_objects, written=self.written
        )

    def digest(self, unit: Unit) -> str:
        """A hash of all that code depends on. Launches with one digest can share their code."""
        blocks = [block for function in unit.functions for block in function.blocks]
        everything = [*unit.objects, *blocks, *(i for block in blocks for i in block.instructions)]
        numbers: dict[object, int] = {thing: n for n, thing in enumerate(everything)}

        def numbered(entry: object) -> tuple[int, ...]:
            return (numbers[entry[0]], entry[1]) if isinstance(entry, tuple) else (numbers[entry],)

        parts = [
            sorted(map(numbered, part.items() if isinstance(part, dict) else part))
            for part in vars(self).values()
            if part is not self.touched
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()
