"""Chooses the code that runs a launch, as the tiers of a just-in-time compiler do.

A small launch runs general code. For a large one it pays to specialise: to prove checks needless
from the launch's sizes and integer arguments, and compile the kernel without them. A small launch
of a huge program runs a draft, which is not optimised, until that has cost as much as optimising
would. All forms find the same faults.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from clscope.compiler import backend
from clscope.compiler.extension import Extension
from clscope.compiler.program import Program
from clscope.compiler.signature import KernelSignature
from clscope.compiler.variant import LaunchShape, Variant
from clscope.executor.arguments import (
    accessible_bytes,
    buffers_of,
    overlapping,
    triple,
    with_images_of,
)
from clscope.executor.hooks import ExecutorHooks
from clscope.executor.launch import Launch
from clscope.executor.libraries import LoadedKernel

MANY_ITEMS = 1 << 16
MANY_BYTES = 1 << 20
LONG_SECONDS = 0.005
_FREE_ATTEMPTS = 2
"""After these, specialising may take no longer in all than the kernel has run."""
_MOST_SHAPES = 1024
FEW_ITEMS = 1024
HUGE_PROGRAM = 20_000
"""In instructions."""
_SECONDS_TO_OPTIMISE_AN_INSTRUCTION = 2e-4


class KernelForms:
    """The compiled forms of one kernel, with or without checks."""

    def __init__(
        self,
        program: Program,
        kernel: KernelSignature,
        base: Variant,
        policy: str,
        extensions: Sequence[Extension],
        hooks: ExecutorHooks,
    ) -> None:
        """`base` is the variant that all forms start from. `policy` is `Settings.specialise`."""
        self.program = program
        self.kernel = kernel
        self.policy = "never" if base.debug else policy
        self._base = base
        self._extensions = extensions
        self._hooks = hooks
        self.last_seconds = 0.0
        self.total_seconds = 0.0
        self._general: dict[Variant, LoadedKernel] = {}
        self._specialised: dict[tuple[Variant, LaunchShape], LoadedKernel] = {}
        self._loaded: dict[object, LoadedKernel] = {}
        self._attempts = 0
        self._specialising_seconds = 0.0
        self._stable_positions = list(range(len(kernel.parameters)))
        """The parameters to whose values the next form may be specialised."""

    @cached_property
    def _draft_seconds(self) -> float:
        """For how long the kernel may run as a draft; 0 unless its program is huge."""
        instructions = self.program.ir().count("\n  ")  # Only instructions are indented.
        is_huge = instructions >= HUGE_PROGRAM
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
        return self.policy == "always" or (
            self.policy == "auto" and (items >= MANY_ITEMS or self.last_seconds >= LONG_SECONDS)
        )

    def _expects_long_launch(self, launch: Launch) -> bool:
        """Before the first launch there is no time to go by, so much data counts as a sign too."""
        if self.policy == "auto" and not self._loaded and _has_much_data(launch):
            return True
        return self.is_worth_specialising(math.prod(launch.global_size))

    def choose(self, launch: Launch) -> tuple[LoadedKernel, LaunchShape | None]:
        """The code, and the shape that it was compiled for if it is specialised."""
        variant = variant_for(launch, self._base)
        if (self._specialised or self._expects_long_launch(launch)) and has_regular_groups(launch):
            exact = with_images_of(launch, variant)._replace(
                local_size=triple(launch.local_size, 1)
            )
            shape = self._shape(launch)
            if code := self._specialised.get((exact, shape)):
                return code, shape
            if made := self._specialise(launch, exact):
                return made
        variant = variant._replace(draft=self._wants_draft(launch))
        for known, loaded in self._general.items():
            if _serves(known, variant):
                return loaded, None
        # Each form allows for the uninitialized buffers of those before it, so that a few serve
        # all launches.
        buffers = {number for each in (variant, *self._general) for number in each.uninitialized}
        variant = variant._replace(uninitialized=tuple(sorted(buffers)))
        compiled = backend.compile_kernel(self.program, self.kernel.name, variant, self._extensions)
        loaded = self._general[variant] = self._load(compiled)
        return loaded, None

    def close(self) -> None:
        for code in self._loaded.values():
            code.close()

    def _load(self, compiled: backend.CompiledKernel) -> LoadedKernel:
        if compiled.folder not in self._loaded:
            path = self._hooks.library_to_load(compiled)
            self._loaded[compiled.folder] = LoadedKernel(compiled, path)
        return self._loaded[compiled.folder]

    def _specialise(
        self, launch: Launch, variant: Variant
    ) -> tuple[LoadedKernel, LaunchShape] | None:
        """Compiles a form for this launch, unless that would not pay."""
        affordable = (
            self._attempts < _FREE_ATTEMPTS or self._specialising_seconds <= self.total_seconds
        )
        if not self._expects_long_launch(launch) or not (affordable or self.policy == "always"):
            return None
        start = time.monotonic()
        self._widen_changing_integers(self._shape(launch))
        code, shape = backend.specialise(
            self.program, self.kernel.name, variant, self._shape(launch), self._extensions
        )
        self._stable_positions = shape.known_positions
        self._attempts += 1
        self._specialising_seconds += time.monotonic() - start
        if len(self._specialised) >= _MOST_SHAPES:
            self._specialised.clear()
        loaded = self._specialised[variant, shape] = self._load(code)
        return loaded, shape

    def _widen_changing_integers(self, shape: LaunchShape) -> None:
        """Stops specialising to the integers that change while the sizes do not.

        Such an argument, a step's number for example, would need new proofs for every launch. From
        then on the proofs are made for any value of it.
        """
        for _, known in self._specialised:
            if known._replace(integers=shape.integers) == shape:
                self._stable_positions = [
                    n for n in self._stable_positions if known.integers[n] == shape.integers[n]
                ]

    def _shape(self, launch: Launch) -> LaunchShape:
        integers = [
            int.from_bytes(value, "little", signed=True)
            if isinstance(value, bytes) and position in self._stable_positions and len(value) <= 8
            else None
            for position, value in enumerate(launch.arguments)
        ]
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
        return LaunchShape(*sizes, readable, writable, tuple(integers), tuple(starts))


def variant_for(launch: Launch, base: Variant) -> Variant:
    """`base`, plus the launch's uninitialized buffers, its aliases and its offset pointers."""
    buffers = buffers_of(launch)
    uninitialized: set[int] = set()
    if "uninitialized" in base.checks:
        uninitialized = {number for number, buffer in buffers if not buffer.storage.initialized}
    alias_sets: dict[int, set[int]] = defaultdict(set)
    for position, members in enumerate(overlapping(buffers)):
        if len(numbers := {number for number, _ in members}) > 1:
            # All indirect SVM allocations share the id -1, so their sets are merged.
            alias_sets[-1 if -1 in numbers else position] |= numbers
    return base._replace(
        uninitialized=tuple(sorted(uninitialized)),
        aliases=tuple(sorted(tuple(sorted(alias_set)) for alias_set in alias_sets.values())),
        offset_pointers=any(buffer.pointer_offset for _, buffer in buffers),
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


def _has_much_data(launch: Launch) -> bool:
    return sum(buffer.size for _, buffer in buffers_of(launch)) >= MANY_BYTES


def has_regular_groups(launch: Launch) -> bool:
    """Whether all work-groups have one size, and all global ids are below 2**31."""
    sizes = zip(launch.global_size, launch.local_size, launch.global_offset, strict=True)
    return all(total % local == 0 and offset + total <= 2**31 for total, local, offset in sizes)
