"""Runs the analyses, and holds all that is known about a kernel before its checks go in."""

from collections.abc import Iterable

from clscope.compiler.analysis import waiting
from clscope.compiler.analysis.idioms.summary import Idioms, find_idioms
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import AccessKey
from clscope.compiler.analysis.prover import prove, relevant_parameters
from clscope.compiler.analysis.race_filter import RaceFilter, plan_filter
from clscope.compiler.analysis.taints import MaybeTainted
from clscope.compiler.analysis.uninitialized import MaybeUninitialized
from clscope.compiler.analysis.update_loops import find_update_loops
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Integer, Value
from clscope.compiler.unit import INDIRECT, Unit
from clscope.compiler.variant import TRIALS, LaunchShape, Variant
from clscope.native.layout import Fence, Order


class Facts:
    """The results of all analyses of one kernel, which the checks and the target consult."""

    def __init__(self, unit: Unit, variant: Variant, shape: LaunchShape | None) -> None:
        self.unit = unit
        self.pointers = Pointers(unit, variant.offset_pointers)
        self.variant = variant = _with_object_ids(variant, unit, self.pointers.looks_up_objects)
        self.has_guards = bool(variant.checks)
        """Whether accesses are kept in bounds. Every check needs that, since shadows are indexed
        like their objects."""
        self.shape = shape and shape.knowing_only(relevant_parameters(unit))
        """All that the proofs know about the launch. The code is right wherever this holds."""
        self.proven = prove(unit, self.pointers, variant, self.shape)
        """All that was proven, whether or not the code relies on it."""
        self.idioms = Idioms() if unit.debug else self.find_idioms(self.proven.conflicting)
        """In the debug form, calls and variables hide them. The pipeline then fills this in."""
        self.race_filter: RaceFilter | None = None
        """How the race filter can serve this kernel, whether or not this variant uses it."""
        if self.shape and not unit.debug:
            self.race_filter = plan_filter(
                unit, self.pointers, self.proven, variant, self.shape, self.idioms.used_bytes
            )
        self.leaves_marks = variant.race_mode in TRIALS
        self.is_trial = self.leaves_marks or variant.is_tentative
        self.filter_in_use = self.race_filter if self.leaves_marks else None
        self.tagged = self.filter_in_use.tagged if self.filter_in_use else {}
        if variant.race_mode != "exact":
            self._leave_to_filter()
        self.proofs = self.proven.unproven() if variant.audit else self.proven
        """The proofs that the code relies on: `proven`, or in an audit none."""
        self.unaudited_uninitialized = self.find_uninitialized()
        """What `uninitialized` is outside an audit. An audit tests it against the kernel's run."""
        self.uninitialized = self.unaudited_uninitialized
        """The values and objects that get a shadow."""
        if variant.audit:
            self.uninitialized = self.find_uninitialized(trusts_filling=False)
        self.surely_shadowed: set[Value] = {
            root
            for root in unit.entry.parameters
            if shape and root in unit.objects and unit.objects[root].id in variant.uninitialized
        }
        """The buffers whose shadows specialised code reaches without a mask, so that it can be
        vectorised. General code also serves launches in which they have none."""
        self.taints = MaybeTainted(unit, self.pointers, variant.race_mode != "inspect")
        """The values and objects that may hold the result of an operation that went wrong."""
        self.checks_races = bool(self.proofs.watched)
        """Whether any access has an exact race check."""
        self.uniform_values: set[Value] | None = None
        """A target sets this if it proves that all work-items reach the same barriers, which then
        need no check. It holds the entry's values that are the same in the whole work-group."""
        self.find_waiting()

    def _leave_to_filter(self) -> None:
        """Takes the exact check off the accesses that the race filter marks."""
        assert self.race_filter
        marks, proven = self.race_filter.marks, self.proven
        if self.variant.race_mode == "inspect":  # The run that follows checks local memory.
            proven.watched, proven.watched_objects = set(), set()
        proven.watched.difference_update(marks.of_access, self.tagged)
        proven.watched_objects.difference_update(marks.layouts)
        self.idioms = self.find_idioms(proven.watched)

    def find_waiting(self) -> None:
        """Finds where work-items wait for each other. Call it again after removing code."""
        unit, variant = self.unit, self.variant
        speculates = variant.race_mode == "speculate"
        self.convergent = waiting.convergent(unit)
        self.polling_reads = waiting.polling_reads(unit)
        self.stepped: set[Value] = set()
        """In lock step: the accesses that the lanes of a warp make together, and what leads to
        them."""
        if variant.in_lock_step:
            conflicting = {instruction for instruction, _ in self.proven.conflicting}
            self.stepped = waiting.stepped(unit, conflicting, self.polling_reads)
        updates = find_update_loops(unit, self.pointers, self.is_invariant)
        polling = self.polling_reads
        if updates.contained:
            polling = waiting.polling_reads(unit, updates.contained)
        self.spin_loops = {
            header: is_idle
            for function in unit.functions
            if function in polling
            for header, is_idle in waiting.spinning_loops(function, ControlFlow(function), polling)
            if header not in updates.headers
        }
        """The header of each loop that may wait for another work-item, and whether the loop is so
        small that it does nothing but wait."""
        self.orders_by_atomics = self.checks_races and self._has_release_and_acquire()
        """Whether the race check must follow releases and acquires."""
        self.repeated_reads = waiting.repeated_reads(unit, polling, updates.headers)
        self.work_claims = [
            read
            for read in self.repeated_reads
            if (self.checks_races or speculates) and waiting.may_claim_work(read)
        ]
        """The atomics through which work-items may claim work, as from a queue. Unless they yield
        there, the first to run would take all the work, and so race with nobody."""
        self.overlaps_groups = (
            speculates or self._has_global(self.proofs.watched_objects)
        ) and any(
            self._has_global(self.pointers.targets(claim.operands[0])) for claim in self.work_claims
        )
        """Whether work-groups must yield to each other too, since they claim work from global
        memory and may race there."""

    def find_uninitialized(
        self, assumed: Iterable[Value] = (), *, trusts_filling: bool = True
    ) -> MaybeUninitialized:
        """Runs the analysis of uninitialized values. See `MaybeUninitialized` for the options."""
        variant = self.variant
        is_checked = "uninitialized" in variant.checks and variant.race_mode != "inspect"
        buffers = variant.uninitialized if is_checked else None
        return MaybeUninitialized(
            self.unit,
            self.pointers,
            buffers,
            assumed,
            variant.aliases,
            trusts_filling,
            self.proven.initialized,
        )

    def find_idioms(self, accesses: set[AccessKey]) -> Idioms:
        is_strict = self.variant.strict_races or "races" not in self.variant.checks
        return find_idioms(self.unit, self.pointers, self.is_invariant, accesses, is_strict)

    def follow_replacements(self, replacements: dict[Value, Value]) -> None:
        """A pass that replaces values calls this, to keep `uniform_values` up to date."""
        if self.uniform_values:
            self.uniform_values = {replacements.get(value, value) for value in self.uniform_values}

    def spaces_of(self, objects: Iterable[Value]) -> set[int]:
        """The address spaces of the objects. A null pointer is in none."""
        variables = map(self.unit.variable, objects)
        return {variable.space for variable in variables if variable.kind != "null"}

    def is_invariant(self, pointer: Value) -> bool:
        """Whether nothing that the pointer leads to is written during the launch."""
        return self.proven.is_invariant(self.unit, self.variant, self.pointers.targets(pointer))

    def _has_global(self, objects: Iterable[Value]) -> bool:
        return types.GLOBAL in self.spaces_of(objects)

    def _has_release_and_acquire(self) -> bool:
        everything = [i for function in self.unit.functions for i in function.instructions()]
        acquires = any(i.op == "atomic" and i in self.polling_reads for i in everything)
        return acquires and any(
            i.op == "mem_fence"
            or (i.op == "atomic" and _may_have(i.operands[1], Order.RELEASE))
            or (i.op == "barrier" and _may_have(i.operands[0], Fence.GLOBAL | Fence.IMAGE))
            for i in everything
        )


def _with_object_ids(variant: Variant, unit: Unit, reaches_svm: bool) -> Variant:
    """Puts the id of the object for all SVM allocations in place of -1.

    That joins all the sets of aliases that have it, unless the kernel cannot reach it at all.
    """

    def known(ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(unit.objects[INDIRECT].id if each < 0 else each for each in ids)

    sets = [tuple(each for each in ids if each >= 0) for ids in variant.aliases]
    if reaches_svm:
        joined = {each for ids in variant.aliases if -1 in ids for each in ids}
        sets = [known(tuple(sorted(joined))), *(ids for ids in sets if joined.isdisjoint(ids))]
    aliases = tuple(ids for ids in sets if len(ids) > 1)
    return variant._replace(uninitialized=known(variant.uninitialized), aliases=aliases)


def _may_have(bits: Value, wanted: int) -> bool:
    """Whether a value of flags may have one of the `wanted` bits when the kernel runs."""
    return not isinstance(bits, Integer) or bool(bits.value & wanted)
