"""Compiles a tallying form of a kernel, or finds it in the cache."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from clscope import records
from clscope.compiler import backend
from clscope.compiler.extension import Extension
from clscope.compiler.program import Program
from clscope.compiler.variant import Variant
from clscope.tools.profiler.tally.tables import MEANINGS, Share, WarpSite

if TYPE_CHECKING:
    from clscope.compiler.compilation import PassList


class TallyCode:
    """A compiled tallying form, with the table that says what its counters or sites stand for."""

    def __init__(self, kernel: backend.CompiledKernel) -> None:
        self.kernel = kernel
        self._meanings = json.loads((kernel.folder / MEANINGS).read_bytes())
        self.length = len(self._meanings)
        """How many counters, or sites, it has."""

    @cached_property
    def counters(self) -> list[list[Share]]:
        return [[Share(*share) for share in counter] for counter in self._meanings]

    @cached_property
    def sites(self) -> list[WarpSite]:
        return [records.from_data(WarpSite, site) for site in self._meanings]


@dataclass(frozen=True)
class Tally(Extension):
    """Adds the profiler's passes to the compiler's."""

    kind: str
    """COUNTS or WARPS."""

    def edit(self, passes: "PassList") -> None:
        from clscope.tools.profiler.tally.passes import add_tally_passes

        add_tally_passes(passes, self.kind)


def compile_tally(program: Program, kernel: str, variant: Variant, kind: str) -> TallyCode:
    return TallyCode(backend.compile_kernel(program, kernel, variant, [Tally(kind)]))
