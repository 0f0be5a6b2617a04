"""All that is known about a kernel before it is instrumented."""

from collections.abc import Iterable

from clscope.compiler.analysis import waiting
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import prove, relevant_parameters
from clscope.compiler.analysis.uninitialized import Unset
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import Flow
from clscope.compiler.ir.model import Instruction, Integer, Value
from clscope.compiler.unit import INDIRECT, WILD, Unit
from clscope.compiler.variant import LOGGED, Shape, Variant
from clscope.native.layout import Fence, Order


class Facts:
    def __init__(self, unit: Unit, variant: Variant, shape: Shape | None) -> None:
        self.unit = unit
        indirect = unit.objects[INDIRECT].id
        self.variant = variant = variant._replace(
            unset=tuple(indirect if n < 0 else n for n in variant.unset),
            aliases=tuple(
                tuple(indirect if n < 0 else n for n in family) for family in variant.aliases
            ),
        )
        self.guards = bool(variant.checks)
        """Shadows are indexed like their objects, so every check needs accesses kept in bounds."""
        self.pointers = Pointers(unit, variant.offset_pointers)
        self.shape = shape and shape.knowing_only(relevant_parameters(unit))
        """All that the proofs know about the launch. The code is right wherever this holds."""
        self.proven = prove(unit, self.pointers, variant, self.shape)
        self.proofs = self.proven.unproven() if variant.audit else self.proven
        """The proofs that the code relies on."""
        buffers = variant.unset if "uninitialized" in variant.checks else None
        skippable = self._skippable_loads() if LOGGED in variant.checks else ()
        self.unset = self.proven_unset = Unset(
            unit, self.pointers, buffers, skippable, variant.aliases
        )
        if variant.audit:
            self.unset = Unset(
                unit, self.pointers, buffers, skippable, variant.aliases, trusts_filling=False
            )
        self.meetings = waiting.meetings(unit)
        self.listeners = waiting.listeners(unit)
        self.spinning = {
            header: is_idle
            for function in unit.functions
            if function in self.listeners
            for header, is_idle in waiting.spinning_loops(function, Flow(function), self.listeners)
        }
        self.watches = bool(self.proofs.watched)
        self.synchronises = self.watches and self._has_release_and_acquire()
        repeated = waiting.repeated_listeners(unit, self.listeners)
        self.claims = [i for i in repeated if self.watches and waiting.may_claim_work(i)]
        """The atomics from which work-items may take work. Whoever runs first would take it all,
        and so race with nobody, unless others get a turn."""
        self.overlaps_groups = any(
            self._has_global(self.pointers.targets(claim.operands[0])) for claim in self.claims
        ) and self._has_global(self.proofs.watched_objects)
        self.gives_way_after = set(repeated if self.claims or self.spinning else ())

    def _has_global(self, roots: Iterable[Value]) -> bool:
        return any(self.unit.variable(root).space == types.GLOBAL for root in roots)

    def _has_release_and_acquire(self) -> bool:
        everything = [i for function in self.unit.functions for i in function.instructions()]
        acquires = any(i.op == "atomic" and i in self.listeners for i in everything)
        return acquires and any(
            i.op == "mem_fence"
            or (i.op == "atomic" and _may_have(i.operands[1], Order.RELEASE))
            or (i.op == "barrier" and _may_have(i.operands[0], Fence.GLOBAL | Fence.IMAGE))
            for i in everything
        )

    def _skippable_loads(self) -> list[Instruction]:
        loads = (i for f in self.unit.functions for i in f.instructions() if i.op == "load")
        return [load for load in loads if (load, 0) not in self.proofs.in_bounds]

    def can_fail(self, instruction: Instruction) -> bool:
        """Whether it keeps a check of the memory kind."""
        return self.proofs.leave_a_check(instruction)

    def is_fixed(self, pointer: Value) -> bool:
        """Whether nothing that the pointer leads to is written during the launch."""
        aliased = {number for family in self.variant.aliases for number in family}
        return not any(
            isinstance(root, Instruction)
            or root in (WILD, INDIRECT)
            or root in self.proofs.written
            or self.unit.objects[root].id in aliased
            or self.unit.objects[root].kind == "local"
            for root in self.pointers.targets(pointer)
        )


def _may_have(bits: Value, wanted: int) -> bool:
    return not isinstance(bits, Integer) or bool(bits.value & wanted)
