"""Compiles one form of one kernel for its target, or finds it in the cache.

The compiler proper is imported only when something has to be compiled.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from clscope import records
from clscope.compiler import predicates
from clscope.compiler.extension import Extension
from clscope.compiler.program import Program
from clscope.compiler.tables import Explanations
from clscope.compiler.targets.cpu.manifest import Manifest
from clscope.compiler.targets.opencl.manifest import PrintedKernel
from clscope.compiler.variant import LaunchShape, RaceMode, Touched, Variant
from clscope.system.machine import processor_identity
from clscope.toolchain import cache

if TYPE_CHECKING:
    from clscope.compiler.compilation import Compilation
    from clscope.compiler.targets.cpu.target import CpuTarget
    from clscope.compiler.targets.opencl.target import OpenClTarget

_LIBRARY = "kernel.so"
_MANIFEST = "manifest.json"
_EXPLANATIONS = "explanations.json"
_PROOFS = "proofs.json"
LARGEST_OPTIMISED = 150_000
"""The most instructions, checks included, that LLVM is asked to optimise. Beyond it, that takes
many minutes."""


class CompiledKernel:
    """A kernel's code and its tables, in their folder in the cache."""

    def __init__(self, folder: Path, build_of: "Callable[[Program], KernelBuild]") -> None:
        self.folder = folder
        self.build_of = build_of
        """Begins to compile the same form of this kernel from any program that has it."""
        self.library = folder / _LIBRARY
        self._manifest = json.loads((folder / _MANIFEST).read_bytes())
        self._explanations = (folder / _EXPLANATIONS).read_bytes()

    @cached_property
    def manifest(self) -> Manifest:
        """For the target "cpu"."""
        return records.from_data(Manifest, self._manifest)

    @cached_property
    def printed(self) -> PrintedKernel:
        """For the target "opencl"."""
        return records.from_data(PrintedKernel, self._manifest)

    @cached_property
    def explanations(self) -> Explanations:
        return records.from_data(Explanations, json.loads(self._explanations))


def _new_target(variant: Variant) -> "CpuTarget | OpenClTarget":
    """Imports only the one that is needed."""
    if variant.target == "cpu":
        from clscope.compiler.targets.cpu.target import CpuTarget

        return CpuTarget()
    from clscope.compiler.targets.opencl.target import OpenClTarget

    return OpenClTarget()


class KernelBuild:
    """Compiles one form of one kernel. The passes run when a result is asked for."""

    def __init__(
        self,
        program: Program,
        kernel: str,
        variant: Variant,
        shape: LaunchShape | None = None,
        extensions: Sequence[Extension] = (),
    ) -> None:
        from clscope.compiler.pipeline import Pipeline

        self._target = _new_target(variant)
        self._pipeline = Pipeline(program, kernel, variant, shape, self._target, extensions)

    def run(self, through: str | None = None) -> "Compilation":
        return self._pipeline.run(through)

    @cached_property
    def ir(self) -> str:
        """The text of the module after all passes, which LLVM then optimises and compiles."""
        from clscope.compiler.ir.printer import render
        from clscope.compiler.pipeline import garbage_collection_paused

        with garbage_collection_paused():
            return render(self.run().unit.module)

    @property
    def manifest(self) -> Manifest:
        self.run()
        assert isinstance(self._target.manifest, Manifest)
        return self._target.manifest

    @property
    def printed(self) -> PrintedKernel:
        self.run()
        assert isinstance(self._target.manifest, PrintedKernel)
        return self._target.manifest

    def write(self, folder: Path) -> None:
        """Fills a folder with the files that `CompiledKernel` reads."""
        compilation = self.run()
        if compilation.variant.target == "cpu":
            self._build_library(compilation.variant, folder / _LIBRARY)
        tables = {_MANIFEST: self._target.manifest, _EXPLANATIONS: compilation.explanations}
        for name, table in tables.items():
            (folder / name).write_text(json.dumps(records.to_data(table, defaults=False)))
        for name, text in compilation.files.items():
            (folder / name).write_text(text)

    def _build_library(self, variant: Variant, library: Path) -> None:
        from clscope.compiler.targets.cpu import codegen

        instruction_count = self.ir.count("\n  ")
        is_unoptimised = variant.debug or variant.draft or instruction_count > LARGEST_OPTIMISED
        codegen.build_library(self.ir, library, optimise=not is_unoptimised)


def compile_kernel(
    program: Program, kernel: str, variant: Variant, extensions: Sequence[Extension] = ()
) -> CompiledKernel:
    """Code for any launch that fits the variant."""
    build_of = partial(KernelBuild, kernel=kernel, variant=variant, extensions=extensions)
    key = _key(program, kernel, variant, extensions, "")
    return CompiledKernel(cache.entry(key, lambda new: build_of(program).write(new)), build_of)


@dataclass
class _Summary:
    """What the analyses found for one shape, as it is kept in the cache."""

    digest: str
    known_positions: list[int]
    steps: list[tuple[str, int | str, int | str]]
    touched: list[tuple[int, list[int | str]]]
    """`Proofs.touched`, as the operands of a predicate."""
    filter_mode: RaceMode = "exact"
    filter_fits: list[bool] = field(default_factory=list)
    gains_by_assuming: bool = False


class Proved:
    """The proofs for a shape, from which code without the proven checks can be compiled.

    `shape` is all that the analyses were told. It leaves out the integers that are not worth
    knowing. The code is right for every launch whose shape, without those, `touched_by` accepts.
    Launches with the same proofs share their code.
    """

    def __init__(
        self,
        program: Program,
        kernel: str,
        variant: Variant,
        shape: LaunchShape,
        extensions: Sequence[Extension] = (),
        symbolic: Sequence[int] = (),
    ) -> None:
        """`symbolic` are the positions among the shape's `numbers` that may differ in others."""
        self._program, self._kernel, self._extensions = program, kernel, extensions
        self.variant = variant
        self._begun: KernelBuild | None = None
        """The build that made the proofs, if they were not cached and it can be carried on."""
        key = cache.key(
            "proofs", program.key, kernel, repr((variant, shape, symbolic, *extensions))
        )
        folder = cache.entry(key, lambda new: self._analyse(new, shape, symbolic))
        self._summary = records.from_data(_Summary, json.loads((folder / _PROOFS).read_bytes()))
        self.shape = shape.knowing_only(self._summary.known_positions)
        self.steps = self._summary.steps
        """Of its predicate."""
        results = [each for _, rectangle in self._summary.touched for each in rectangle]
        self._holds = predicates.predicate(self.steps, self.shape.numbers(), results)

    def touched_by(self, shape: LaunchShape) -> dict[int, Touched] | None:
        """None if the proofs do not hold for the shape. If they do, its `Proofs.touched`."""
        if (results := self._holds(shape.numbers())) is None:
            return None
        rest = iter(results)
        return {n: Touched(*islice(rest, len(parts))) for n, parts in self._summary.touched}

    def trial_mode(self, with_tags: bool) -> RaceMode:
        """The mode in which the race filter can serve the kernel; "exact" if there is none."""
        summary = self._summary
        fits = summary.filter_fits and summary.filter_fits[with_tags]
        return summary.filter_mode if fits else "exact"

    @property
    def gains_by_assuming(self) -> bool:
        """Whether `Variant.assumes_convergence` may keep the kernel off fibers."""
        return self._summary.gains_by_assuming

    def compile(self, variant: Variant) -> CompiledKernel:
        """`variant` may differ from the one that was analysed only in how it looks for races, and
        in which buffers may be uninitialized."""
        program, kernel, extensions = self._program, self._kernel, self._extensions
        begun, self._begun = self._begun if variant == self.variant else None, None
        build_of = partial(
            KernelBuild, kernel=kernel, variant=variant, shape=self.shape, extensions=extensions
        )
        key = _key(program, kernel, variant, extensions, self._summary.digest)
        folder = cache.entry(key, lambda new: (begun or build_of(program)).write(new))
        return CompiledKernel(folder, build_of)

    def _analyse(self, folder: Path, shape: LaunchShape, symbolic: Sequence[int]) -> None:
        from clscope.compiler.analysis.tracing import Trace, operand

        trace, numbers = Trace(), list(shape.numbers())
        for position in symbolic:
            if (number := numbers[position]) is not None:
                numbers[position] = trace.input(position, number)
        traced = shape.with_numbers(numbers)
        build = KernelBuild(self._program, self._kernel, self.variant, traced, self._extensions)
        facts = build.run(through="analyse").facts
        assert facts.shape
        touched = [(n, [*map(operand, each)]) for n, each in facts.proven.touched.items()]
        digest = facts.proven.digest(facts.unit)
        summary = _Summary(digest, facts.shape.known_positions, trace.steps, touched)
        if found := facts.race_filter:
            summary.filter_mode = found.mode
            summary.filter_fits = [found.fits(with_tags) for with_tags in (False, True)]
            summary.digest += found.digest(facts.unit)
        if self.variant.target == "cpu" and not self.variant.assumes_convergence:
            from clscope.compiler.targets.cpu.regions import gains_by_assuming_convergence

            summary.gains_by_assuming = gains_by_assuming_convergence(facts)
        (folder / _PROOFS).write_text(json.dumps(records.to_data(summary)))
        self._begun = None if symbolic else build


def _key(
    program: Program, kernel: str, variant: Variant, extensions: Sequence[Extension], proofs: str
) -> str:
    form = repr((variant, *extensions))
    return cache.key("kernel", program.key, kernel, form, proofs, processor_identity())


def compile_variables(program: Program) -> tuple[Path, list[str]]:
    """A library with the program-scope variables, and the symbols whose addresses it exports."""

    def write(folder: Path) -> None:
        from clscope.compiler.targets.cpu import codegen

        ir, symbols = codegen.variables_ir(program)
        codegen.build_library(ir, folder / _LIBRARY, optimise=False)
        (folder / _MANIFEST).write_text(json.dumps(symbols))

    folder = cache.entry(cache.key("variables", program.key), write)
    return folder / _LIBRARY, json.loads((folder / _MANIFEST).read_bytes())
