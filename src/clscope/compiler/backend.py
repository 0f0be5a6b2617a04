"""Compiles one form of one kernel to a shared library, or finds it in the cache.

The compiler proper is imported only when something has to be compiled.
"""

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from clscope import records
from clscope.compiler.extension import Extension
from clscope.compiler.program import Program
from clscope.compiler.tables import Explanations
from clscope.compiler.targets.cpu.manifest import Manifest
from clscope.compiler.variant import LaunchShape, Variant
from clscope.system.machine import processor_identity
from clscope.toolchain import cache

if TYPE_CHECKING:
    from clscope.compiler.compilation import Compilation

_LIBRARY = "kernel.so"
_MANIFEST = "manifest.json"
_EXPLANATIONS = "explanations.json"
_PROOFS = "proofs.json"
LARGEST_OPTIMISED = 150_000
"""The most instructions, checks included, that LLVM is asked to optimise. Beyond it, that takes
many minutes."""


class CompiledKernel:
    """A kernel's shared library and its tables, in their folder in the cache."""

    def __init__(self, folder: Path, build_of: "Callable[[Program], KernelBuild]") -> None:
        self.folder = folder
        self.build_of = build_of
        """Begins to compile the same form of this kernel from any program that has it."""
        self.library = folder / _LIBRARY
        self.manifest = records.from_data(Manifest, json.loads((folder / _MANIFEST).read_bytes()))
        self._explanations = (folder / _EXPLANATIONS).read_bytes()

    @cached_property
    def explanations(self) -> Explanations:
        return records.from_data(Explanations, json.loads(self._explanations))


class KernelBuild:
    """Compiles one form of one kernel for the CPU. The passes run when a result is asked for."""

    def __init__(
        self,
        program: Program,
        kernel: str,
        variant: Variant,
        shape: LaunchShape | None = None,
        extensions: Sequence[Extension] = (),
    ) -> None:
        from clscope.compiler.pipeline import Pipeline
        from clscope.compiler.targets.cpu.target import CpuTarget

        self._target = CpuTarget()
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
        return self._target.manifest

    def write(self, folder: Path) -> None:
        """Fills a folder with the files that `CompiledKernel` reads."""
        from clscope.compiler.targets.cpu import codegen

        compilation = self.run()
        variant = compilation.variant
        instruction_count = self.ir.count("\n  ")
        is_unoptimised = variant.debug or variant.draft or instruction_count > LARGEST_OPTIMISED
        codegen.build_library(self.ir, folder / _LIBRARY, optimise=not is_unoptimised)
        for name, table in (_MANIFEST, self.manifest), (_EXPLANATIONS, compilation.explanations):
            (folder / name).write_text(json.dumps(records.to_data(table, defaults=False)))
        for name, text in compilation.files.items():
            (folder / name).write_text(text)


def compile_kernel(
    program: Program, kernel: str, variant: Variant, extensions: Sequence[Extension] = ()
) -> CompiledKernel:
    """Code for any launch that fits the variant."""
    build_of = partial(KernelBuild, kernel=kernel, variant=variant, extensions=extensions)
    key = _key(program, kernel, variant, extensions, "")
    return CompiledKernel(cache.entry(key, lambda new: build_of(program).write(new)), build_of)


def specialise(
    program: Program,
    kernel: str,
    variant: Variant,
    shape: LaunchShape,
    extensions: Sequence[Extension] = (),
) -> tuple[CompiledKernel, LaunchShape]:
    """Code without the checks that this shape is proven to pass, and the shape that it is for.

    That shape is all that the analyses were told about the launch, so the code is right for every
    launch that matches it. It leaves out the integers that are not worth knowing. Launches with
    the same proofs share their code.
    """
    begun: list[KernelBuild] = []  # The build that made the proofs, if they were not cached.

    def write_proofs(folder: Path) -> None:
        begun.append(KernelBuild(program, kernel, variant, shape, extensions))
        facts = begun[-1].run(through="analyse").facts
        assert facts.shape
        summary = [facts.proven.digest(facts.unit), facts.shape.known_positions]
        (folder / _PROOFS).write_text(json.dumps(summary))

    key = cache.key("proofs", program.key, kernel, repr((variant, shape, *extensions)))
    digest, known_positions = json.loads((cache.entry(key, write_proofs) / _PROOFS).read_bytes())
    assumed = shape.knowing_only(known_positions)
    build_of = partial(
        KernelBuild, kernel=kernel, variant=variant, shape=assumed, extensions=extensions
    )

    def write(folder: Path) -> None:
        (begun.pop() if begun else build_of(program)).write(folder)

    folder = cache.entry(_key(program, kernel, variant, extensions, digest), write)
    return CompiledKernel(folder, build_of), assumed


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
