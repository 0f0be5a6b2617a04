"""Compiles one variant of one kernel to a shared library, or finds it in the cache.

The compiler proper is imported only when something has to be compiled.
"""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from clscope.compiler import tables
from clscope.compiler.program import Program
from clscope.compiler.variant import Shape, Variant
from clscope.toolchain import cache, tools

if TYPE_CHECKING:
    from clscope.compiler.checks.facts import Facts

LIBRARY = "kernel.so"
MANIFEST = "manifest.json"
EXPLANATIONS = "explanations.json"
LARGEST_OPTIMISED = 150_000
"""In instructions, with the checks. Beyond it, LLVM's optimiser takes many minutes."""


@dataclass
class Code:
    folder: Path

    def __post_init__(self) -> None:
        self.library = self.folder / LIBRARY
        self.manifest = tables.load_manifest((self.folder / MANIFEST).read_text())
        self._explanations = (self.folder / EXPLANATIONS).read_text()

    @cached_property
    def explanations(self) -> tables.Explanations:
        return tables.load_explanations(self._explanations)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The IR is many small objects that all stay alive: searching them takes 40% of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def analyse(program: Program, kernel: str, variant: Variant, shape: Shape | None) -> "Facts":
    from clscope.compiler.checks.facts import Facts
    from clscope.compiler.prepare import prepare

    with _collector_paused():
        return Facts(prepare(program, kernel, variant.debug), variant, shape)


def compile_kernel(program: Program, kernel: str, variant: Variant) -> Code:
    """Code for any launch that fits the variant."""
    return _code(program, kernel, variant, None, "", None)


def specialise(program: Program, kernel: str, variant: Variant, shape: Shape) -> tuple[Code, Shape]:
    """Code without the checks that this shape is proven to pass, and the shape that it is for.

    That shape is all that the analyses were told about the launch, so the code is right for every
    launch that matches it. It leaves out the integers that are not worth knowing. Launches with
    the same proofs share their code.
    """
    facts = None

    def summarise(folder: Path) -> None:
        nonlocal facts
        facts = analyse(program, kernel, variant, shape)
        assert facts.shape
        summary = [facts.proven.digest(facts.unit), facts.shape.known_positions]
        (folder / "proofs.json").write_text(json.dumps(summary))

    folder = cache.entry(
        cache.key("proofs", program.key, kernel, repr((variant, shape))), summarise
    )
    digest, known_positions = json.loads((folder / "proofs.json").read_text())
    assumed = shape.knowing_only(known_positions)
    return _code(program, kernel, variant, assumed, digest, facts), assumed


def _code(
    program: Program,
    kernel: str,
    variant: Variant,
    shape: Shape | None,
    digest: str,
    facts: "Facts | None",
) -> Code:
    unused = [facts] if facts else []

    def build(folder: Path) -> None:
        from clscope.compiler.targets.cpu import codegen

        ready = unused.pop() if unused else analyse(program, kernel, variant, shape)
        with _collector_paused():
            ir, manifest, explanations = codegen.host_ir(ready)
        plain = variant.debug or variant.draft or ir.count("\n  ") > LARGEST_OPTIMISED
        codegen.build_library(ir, folder / LIBRARY, optimise=not plain)
        (folder / MANIFEST).write_text(tables.dump(manifest))
        (folder / EXPLANATIONS).write_text(tables.dump(explanations))

    key = cache.key("kernel", program.key, kernel, repr(variant), digest, tools.host_cpu())
    return Code(cache.entry(key, build))


def compile_variables(program: Program) -> tuple[Path, list[str]]:
    """A library with the program-scope variables, and the symbols whose addresses it exports."""

    def build(folder: Path) -> None:
        from clscope.compiler.targets.cpu import codegen

        ir, symbols = codegen.variables_ir(program)
        codegen.build_library(ir, folder / LIBRARY, optimise=False)
        (folder / MANIFEST).write_text(json.dumps(symbols))

    folder = cache.entry(cache.key("variables", program.key), build)
    return folder / LIBRARY, json.loads((folder / MANIFEST).read_text())
