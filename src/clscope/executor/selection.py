"""Chooses the code that runs a launch, as the tiers of a just-in-time compiler do.

A small launch runs general code. For a large one, or for many of middling size, it pays to
specialise: to prove checks needless from the launch's sizes and integer arguments, and compile the
kernel without them. A small launch of a huge program runs a draft, which is not optimised, until
that has cost as much as optimising would. All forms find the same faults.
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Generic

from clscope.compiler import backend
from clscope.compiler.extension import Extension
from clscope.compiler.program import Program
from clscope.compiler.signature import KernelSignature
from clscope.compiler.variant import KERNEL_CHECKS, LaunchShape, Touched, Variant
from clscope.executor.arguments import (
    accessible_bytes,
    buffers_of,
    overlapping,
    triple,
    with_images_of,
)
from clscope.executor.forms import C, Checks, Specialisation, SpecialisedForm
from clscope.executor.launch import Launch
from clscope.settings import Settings

MANY_ITEMS = 1 << 16
MANY_BYTES = 1 << 20
LONG_SECONDS = 0.005
_MIDDLING_SECONDS = 100e-6
_MUCH_SECONDS = 0.1
"""Launches of middling length are specialised once the kernel has run for this long in all."""
_FREE_ATTEMPTS = 12
"""After these, proving may take no longer in all than the kernel has run."""
_MOST_PREDICATES = 24
_MOST_LIBRARIES = 16
"""With so many for a variant, or for the kernel, the integers that change are taken as unknown."""
_BYTES_COPIED_IN_A_SECOND = 4e9
_COST_OF_FIBERS = 32
"""About how many times longer a kernel with barriers takes on them."""
_BYTES_FOR_SPARSE = 128
"""With more bytes of buffer than this for each work-item, a launch may touch few of them."""
FILTER_IS_OFF = 2
FEW_ITEMS = 1024
HUGE_PROGRAM = 20_000
"""In instructions."""
_SECONDS_TO_OPTIMISE_AN_INSTRUCTION = 2e-4


class KernelForms(Generic[C]):
    """The compiled forms of one kernel, with or without checks."""

    def __init__(
        self,
        program: Program,
        kernel: KernelSignature,
        base: Variant,
        policy: str,
        extensions: Sequence[Extension],
        load: Callable[[backend.CompiledKernel], C],
        has_filter: bool = False,
    ) -> None:
        """`base` is the variant that all forms start from. `policy` is `Settings.specialise`."""
        self.program = program
        self.kernel = kernel
        self.policy = "never" if base.debug else policy
        self._base = base
        self._extensions = extensions
        self._make_code = load
        self.total_seconds = 0.0
        self._seconds_for_an_item = 0.0
        """In the last launch that ran general code; if there has been none, in the last of all."""
        self._general: dict[Variant, C] = {}
        self._specialised: dict[Variant, list[SpecialisedForm[C]]] = {}
        """The last used comes first."""
        self._loaded: dict[object, C] = {}
        self._attempts = 0
        self._proving_seconds = 0.0
        self._useful_positions = set(range(len(kernel.parameters)))
        """The parameters on whose values proofs may rest."""
        self._changing: set[int] = set()
        """The positions among a shape's `numbers` that have differed between launches."""
        self.false_suspicions = 0 if has_filter else FILTER_IS_OFF
        """After one the race filter uses tags, and from `FILTER_IS_OFF` on it is not used."""
        self.may_assume_convergence = has_filter
        self._gains_by_assuming = False

    def note_runs(self, seconds: float, last: float, items: int, is_general: bool) -> None:
        """The kernel has run for `seconds`, of which the `last` were for a launch of `items`."""
        self.total_seconds += seconds
        if is_general or not self._general:
            self._seconds_for_an_item = last / items

    @cached_property
    def _draft_seconds(self) -> float:
        """For how long the kernel may run as a draft; 0 unless its program is huge."""
        instructions = self.program.ir().count("\n  ")  # Only instructions are indented.
        is_huge = instructions >= HUGE_PROGRAM and self._base.target == "cpu"
        return instructions * _SECONDS_TO_OPTIMISE_AN_INSTRUCTION if is_huge else 0.0

    def _wants_draft(self, launch: Launch) -> bool:
        if self.policy == "draft":
            return True
        is_small = math.prod(launch.global_size) <= FEW_ITEMS and not _has_much_data(launch)
        return self.policy == "auto" and is_small and self.total_seconds < self._draft_seconds

    def is_worth_specialising(self, items: int) -> bool:
        """Whether a launch of so many work-items repays compiling a form for it."""
        if self.policy == "auto" and items <= FEW_ITEMS and self._draft_seconds:
            return self.total_seconds >= self._draft_seconds
        if self.policy != "auto":
            return self.policy == "always"
        least = _MIDDLING_SECONDS if self.total_seconds >= _MUCH_SECONDS else LONG_SECONDS
        return items >= MANY_ITEMS or items * self._seconds_for_an_item >= least

    def _expects_long_launch(self, launch: Launch) -> bool:
        """Before the first launch there is no time to go by, so much data counts as a sign too."""
        if self.policy == "auto" and not self._loaded and _has_much_data(launch):
            return True
        return self.is_worth_specialising(math.prod(launch.global_size))

    def specialise(
        self, launch: Launch, may_speculate: bool, last: Specialisation[C] | None
    ) -> Specialisation[C] | None:
        """None if the launch is to run general code.

        `last` is that of an earlier launch with the same buffers in the same state. It only spares
        the work of looking at them again.
        """
        is_long = self._expects_long_launch(launch)
        if not (is_long or (self._specialised and not self._general)):
            return None
        if not has_regular_groups(launch):
            return None
        local_size = triple(launch.local_size, 1)
        if last and last.shape.local_size == local_size and not last.form.proved.variant.samplers:
            variant, shape = last.form.proved.variant, self._reshaped(last.shape, launch)
        else:
            variant = with_images_of(launch, variant_for(launch, self._base))
            variant, shape = variant._replace(local_size=local_size), self._shape(launch)
        may_assume = may_speculate and self.may_assume_convergence
        assumes = may_assume and self._gains_by_assuming
        assumes = assumes and not self._is_dear_to_copy(launch, _COST_OF_FIBERS)
        variant = variant._replace(assumes_convergence=assumes)
        found = self._find(variant, shape)
        if not found and is_long and self._prove(variant, shape):
            shape = self._reshaped(shape, launch)
            found = self._find(variant, shape)
        if not found:
            return None
        form, touched = found
        if may_assume and form.proved.gains_by_assuming and not self._gains_by_assuming:
            self._gains_by_assuming = True
            return self.specialise(launch, may_speculate, last)
        unset, is_set = variant.uninitialized, _set_where_touched(launch, touched)
        if is_set and not variant.audit:
            unset = tuple(number for number in unset if number not in is_set)
        checks = self._with_filter(Checks(unset), launch, form, may_speculate)
        checks = checks._replace(is_tentative=variant.assumes_convergence)
        return Specialisation(form, shape, checks, is_set if variant.audit else (), bool(touched))

    def carried_over(self, last: Specialisation[C], launch: Launch) -> Specialisation[C] | None:
        """`last` for a launch with the same buffers in the same state, if it is right for that."""
        proved, shape = last.form.proved, self._reshaped(last.shape, launch)
        fits = has_regular_groups(launch) and shape.local_size == triple(launch.local_size, 1)
        if not fits or proved.variant.samplers or proved.touched_by(shape) is None:
            return None
        return last._replace(shape=shape)

    def general(self, launch: Launch) -> C:
        variant = variant_for(launch, self._base)
        variant = variant._replace(draft=self._wants_draft(launch))
        for known, loaded in self._general.items():
            if _serves(known, variant):
                return loaded
        # Each form allows for the uninitialized buffers of those before it, so that a few serve
        # all launches.
        buffers = {number for each in (variant, *self._general) for number in each.uninitialized}
        variant = variant._replace(uninitialized=tuple(sorted(buffers)))
        compiled = backend.compile_kernel(self.program, self.kernel.name, variant, self._extensions)
        loaded = self._general[variant] = self._load(compiled)
        return loaded

    def close(self) -> None:
        for code in self._loaded.values():
            code.close()

    def _load(self, compiled: backend.CompiledKernel) -> C:
        if compiled.folder not in self._loaded:
            self._loaded[compiled.folder] = self._make_code(compiled)
        return self._loaded[compiled.folder]

    def _find(
        self, variant: Variant, shape: LaunchShape
    ) -> tuple[SpecialisedForm[C], dict[int, Touched]] | None:
        forms = self._specialised.get(variant, [])
        for position, form in enumerate(forms):
            if (touched := form.proved.touched_by(shape)) is not None:
                forms.insert(0, forms.pop(position))
                return form, touched
        return None

    def _prove(self, variant: Variant, shape: LaunchShape) -> bool:
        """Makes the proofs for a shape, unless that would not pay. Returns whether it did.

        The numbers that have been seen to change are symbolic in them, so they serve later launches
        with other values too.
        """
        affordable = self._attempts < _FREE_ATTEMPTS or self._proving_seconds <= self.total_seconds
        if not (affordable or self.policy == "always"):
            return False
        start, forms = time.monotonic(), self._specialised.setdefault(variant, [])
        if forms:
            pairs = zip(forms[0].proved.shape.numbers(), shape.numbers(), strict=True)
            self._changing.update(n for n, (old, new) in enumerate(pairs) if old != new)
        if len(forms) >= _MOST_PREDICATES or len(self._loaded) >= _MOST_LIBRARIES:
            known = forms[0].proved.shape.integers if forms else shape.integers
            same = [n for n, value in enumerate(shape.integers) if value == known[n]]
            shape = shape.knowing_only(same)
            del forms[_MOST_PREDICATES // 2 :]
        symbolic = sorted(n for n in self._changing if n < len(shape.numbers()))
        proved = backend.Proved(
            self.program, self.kernel.name, variant, shape, self._extensions, symbolic
        )
        self._useful_positions = set(proved.shape.known_positions)
        self._attempts += 1
        forms.insert(0, SpecialisedForm(proved, self._compile))
        self._proving_seconds += time.monotonic() - start
        return True

    def _compile(self, proved: backend.Proved, variant: Variant) -> C:
        return self._load(proved.compile(variant))

    def _with_filter(
        self, checks: Checks, launch: Launch, form: SpecialisedForm[C], may_speculate: bool
    ) -> Checks:
        uses_tags = self.false_suspicions > 0
        mode = form.proved.trial_mode(uses_tags)
        if mode == "exact" or self.false_suspicions >= FILTER_IS_OFF:
            return checks
        is_dear = self._is_dear_to_copy(launch, 1) and not form.proved.variant.assumes_convergence
        if mode == "speculate" and (is_dear or not may_speculate):
            return checks
        return Checks(checks.uninitialized, mode, uses_tags, _is_sparse(launch))

    def _is_dear_to_copy(self, launch: Launch, gain: int) -> bool:
        """Whether a copy of its buffers may cost more than `gain` runs of the launch."""
        if self.policy != "auto" or not _is_sparse(launch):
            return False
        expected = launch.items * self._seconds_for_an_item
        return 0 < gain * expected < _largest_buffer(launch) / _BYTES_COPIED_IN_A_SECOND

    def _integers(self, launch: Launch) -> tuple[int | None, ...]:
        useful = self._useful_positions
        return tuple(
            int.from_bytes(value, "little", signed=True)
            if position in useful and isinstance(value, bytes) and len(value) <= 8
            else None
            for position, value in enumerate(launch.arguments)
        )

    def _reshaped(self, shape: LaunchShape, launch: Launch) -> LaunchShape:
        """For a launch with the same buffers and local size."""
        _, local_size, _, readable, writable, _, starts = shape
        size, offset = triple(launch.global_size, 1), triple(launch.global_offset, 0)
        integers = self._integers(launch)
        return LaunchShape(size, local_size, offset, readable, writable, integers, starts)

    def _shape(self, launch: Launch) -> LaunchShape:
        accessible = [accessible_bytes(argument) for argument in launch.arguments]
        readable = tuple(size for size, _ in accessible)
        writable = tuple(size for _, size in accessible)
        sizes = (
            triple(launch.global_size, 1),
            triple(launch.local_size, 1),
            triple(launch.global_offset, 0),
        )
        starts = [
            (number, buffer.offset - members[0][1].offset)
            for members in overlapping(buffers_of(launch))
            for number, buffer in members
            if len(members) > 1
        ]
        return LaunchShape(*sizes, readable, writable, self._integers(launch), tuple(starts))


def base_variant(settings: Settings, is_checked: bool) -> Variant:
    """The one that all forms of a kernel start from."""
    warp = settings.warp
    plain = Variant(
        vector_bits=settings.vector_bits,
        always_vectorises=bool(settings.vector_bits),
        sub_group_size=warp or settings.sub_group_size,
        in_lock_step=bool(warp),
    )
    if not is_checked:
        return plain
    return plain._replace(
        checks=tuple(check for check in KERNEL_CHECKS if check in settings.checks),
        debug=settings.debug,
        audit=settings.audit,
        strict_races=settings.strict_races,
        uniform_writes=settings.uniform_writes,
    )


def variant_for(launch: Launch, base: Variant) -> Variant:
    """`base`, plus the launch's uninitialized buffers, its aliases and its offset pointers."""
    buffers = buffers_of(launch)
    uninitialized: set[int] = set()
    if "uninitialized" in base.checks:
        uninitialized = {number for number, buffer in buffers if not buffer.storage.initialized}
    alias_sets = ({number for number, _ in members} for members in overlapping(buffers))
    return base._replace(
        uninitialized=tuple(sorted(uninitialized)),
        aliases=tuple(sorted(tuple(sorted(each)) for each in alias_sets if len(each) > 1)),
        offset_pointers=any(buffer.pointer_offset for _, buffer in buffers),
    )


def _set_where_touched(launch: Launch, touched: dict[int, Touched]) -> tuple[int, ...]:
    """The ids of the buffers whose uninitialized bytes all lie outside what is touched.

    The padding of an image's rows, or the spare end of a pooled buffer, is often never written.
    """
    return tuple(
        number
        for number, buffer in (buffers_of(launch) if touched else ())
        if number in touched and buffer.storage.has_set(touched[number], buffer.offset)
    )


def _serves(known: Variant, wanted: Variant) -> bool:
    """Whether code that was compiled for `known` can run a launch that wants `wanted`.

    Optimised code can stand in for a draft, and code that allows for more uninitialized buffers for
    code that allows for fewer.
    """
    return (
        known._replace(draft=wanted.draft, uninitialized=wanted.uninitialized) == wanted
        and (wanted.draft or not known.draft)
        and set(wanted.uninitialized) <= set(known.uninitialized)
    )


def _largest_buffer(launch: Launch) -> int:
    return max((buffer.size for _, buffer in buffers_of(launch)), default=0)


def _is_sparse(launch: Launch) -> bool:
    return _largest_buffer(launch) > _BYTES_FOR_SPARSE * launch.items


def _has_much_data(launch: Launch) -> bool:
    return sum(buffer.size for _, buffer in buffers_of(launch)) >= MANY_BYTES


def has_regular_groups(launch: Launch) -> bool:
    """Whether all work-groups have one size, and all global ids are below 2**31."""
    sizes = zip(launch.global_size, launch.local_size, launch.global_offset, strict=True)
    return all(total % local == 0 and offset + total <= 2**31 for total, local, offset in sizes)
