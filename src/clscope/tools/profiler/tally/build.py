"""Compiles a tallying form of a kernel, or finds it in the cache."""

import json
from functools import cached_property
from pathlib import Path

from clscope import records
from clscope.compiler import backend, tables
from clscope.compiler.program import Program
from clscope.compiler.variant import Variant
from clscope.toolchain import cache, tools
from clscope.tools.profiler.tally.tables import COUNTS, Share, Site

_MEANINGS = "tally.json"


class TallyCode(backend.Code):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._meanings = json.loads((self.folder / _MEANINGS).read_text())
        self.length = len(self._meanings)
        """How many counters, or sites, it has."""

    @cached_property
    def counters(self) -> list[list[Share]]:
        return [[Share(*share) for share in counter] for counter in self._meanings]

    @cached_property
    def sites(self) -> list[Site]:
        return [records.from_data(Site, site) for site in self._meanings]


def compile_tally(program: Program, kernel: str, variant: Variant, kind: str) -> TallyCode:
    """`kind` is COUNTS or WARPS."""
    key = cache.key("tally", kind, program.key, kernel, repr(variant), tools.host_cpu())
    return TallyCode(
        cache.entry(key, lambda folder: _build(program, kernel, variant, kind, folder))
    )


def _build(program: Program, kernel: str, variant: Variant, kind: str, folder: Path) -> None:
    from clscope.compiler.analysis.pointers import Pointers
    from clscope.compiler.checks.facts import Facts
    from clscope.compiler.checks.kernel import instrument
    from clscope.compiler.ir.printer import render
    from clscope.compiler.prepare import prepare
    from clscope.compiler.targets.cpu import codegen, finishing
    from clscope.tools.profiler.tally import counters, lowering, marks, slicing, warps

    unit = prepare(program, kernel, debug=False, mark=marks.Marker(program.sources))
    pointers = Pointers(unit, variant.offset_pointers)
    meanings = (counters.add_counters if kind == COUNTS else warps.add_notes)(unit, pointers)
    slicing.cut_down(unit, pointers, variant.aliases)
    manifest, explanations = instrument(Facts(unit, variant, None))
    lowering.lower_probes(unit)
    finishing.retarget(unit)
    codegen.build_library(render(unit.module, host=True), folder / backend.LIBRARY, optimise=True)
    (folder / backend.MANIFEST).write_text(tables.dump(manifest))
    (folder / backend.EXPLANATIONS).write_text(tables.dump(explanations))
    (folder / _MEANINGS).write_text(json.dumps(meanings, default=vars))
