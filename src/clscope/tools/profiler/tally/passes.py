"""Where the passes of a tallying form go among the compiler's own."""

import json
from functools import partial

from clscope import records
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.compilation import Compilation, Pass, PassList, unit_pass
from clscope.compiler.passes.inline import inline_calls
from clscope.tools.profiler.tally import counters, lowering, marks, slicing, warps
from clscope.tools.profiler.tally.tables import COUNTS, MEANINGS


def add_tally_passes(passes: PassList, kind: str) -> None:
    passes.insert_after("normalize", Pass("mark-blocks", _mark_blocks))
    # With every builtin inlined, all accesses have lines.
    passes.replace(unit_pass("inline", lambda unit: inline_calls(unit, always=unit.builtins)))
    passes.insert_before("analyse", Pass("add-probes", partial(_add_probes, kind=kind)))
    passes.insert_before("finish", unit_pass("lower-counters", lowering.lower_counters))


def _mark_blocks(compilation: Compilation) -> None:
    unit, marker = compilation.unit, marks.Marker(compilation.program.sources)
    for function in unit.functions:
        if function not in unit.builtins:
            marker.mark(unit.module, function)


def _add_probes(compilation: Compilation, kind: str) -> None:
    unit, variant = compilation.unit, compilation.variant
    pointers = Pointers(unit, variant.offset_pointers)
    instrument = counters.add_counters if kind == COUNTS else warps.add_warp_probes
    meanings = instrument(unit, pointers)
    compilation.files[MEANINGS] = json.dumps(records.to_data(meanings))
    slicing.slice_kernel(unit, pointers, variant.aliases)
