"""The passes of the OpenCL C target, and what they leave for each other."""

from clscope.compiler.analysis import waiting
from clscope.compiler.compilation import Compilation, Pass
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Value
from clscope.compiler.ir.types import I64
from clscope.compiler.passes.inline import LARGEST_WHOLE_KERNEL
from clscope.compiler.tables import FIRST_PRIVATE, Site
from clscope.compiler.targets.opencl import copies, origins
from clscope.compiler.targets.opencl.builtins import link_helpers
from clscope.compiler.targets.opencl.groups import needs_meeting_place
from clscope.compiler.targets.opencl.kernel import KernelPrinter
from clscope.compiler.targets.opencl.manifest import Cells, PrintedKernel, Unsupported
from clscope.compiler.targets.opencl.races import plan_cells
from clscope.native import functions as runtime
from clscope.native.opencl_layout import MOST_OBJECTS, MOST_SITES


class OpenClTarget:
    inlines_all = True
    manifest: PrintedKernel
    """Set by the pass `print`."""

    def __init__(self) -> None:
        self._cells: dict[Value, Cells] = {}
        self._converted: set[Value] = set()
        self._needs_long_origins = False

    def passes_before_checks(self) -> list[Pass]:
        return [Pass("plan", self._plan), Pass("add-polls", _add_polls)]

    def passes_after_checks(self) -> list[Pass]:
        return [
            Pass("expand-copies", lambda compilation: copies.expand_copies(compilation.facts)),
            Pass("shorten-origins", self._shorten_origins),
            Pass("print", self._print),
        ]

    def _plan(self, compilation: Compilation) -> None:
        unit, facts = compilation.unit, compilation.facts
        if len(unit.functions) > 1:
            raise Unsupported(
                f"it has over {LARGEST_WHOLE_KERNEL} instructions, with all its calls"
            )
        if facts.stepped:
            raise Unsupported("`--warp` needs its work-items to run in step")
        if not needs_meeting_place(facts):
            facts.uniform_values = set()
        self._cells = plan_cells(facts)
        copies.note_alignments(facts)
        self._needs_long_origins = origins.may_lie_in_buffers(facts)
        for each in unit.entry.instructions():
            if each.op in ("ptrtoint", "derive") and isinstance(
                each.operands[-1].type, types.PointerType
            ):
                self._converted |= facts.pointers.targets(each.operands[-1])
        if any(
            unit.variable(root).space != types.GLOBAL
            for root in facts.pointers.exposed & self._converted
        ):
            raise Unsupported("its inline assembly may get the address of local or private memory")

    def _shorten_origins(self, compilation: Compilation) -> None:
        if not self._needs_long_origins:
            origins.shorten_origins(compilation.facts, len(compilation.explanations.privates))

    def _print(self, compilation: Compilation) -> None:
        sites, privates = compilation.explanations.sites, compilation.explanations.privates
        if sites.count(sites.entry) > MOST_SITES or FIRST_PRIVATE + len(privates) > MOST_OBJECTS:
            raise Unsupported(f"it has more than {MOST_SITES} checks, or too many variables")
        helpers = link_helpers(compilation.unit)
        self.manifest = KernelPrinter(compilation, helpers, self._cells, self._converted).run()


def _add_polls(compilation: Compilation) -> None:
    """On this target `cs_stop` ends the work-item only if the launch is to stop."""
    unit = compilation.unit
    for header in waiting.long_loops(ControlFlow(unit.entry), compilation.facts.proofs.trips):
        builder = Builder(unit.module, list(header.phis()))
        rest = header.instructions[len(builder.out) :]
        builder.location = next((i.location for i in (rest[-1], *rest) if i.location), None)
        builder.runtime(runtime.STOP, builder.emit("site", I64, (), Site("loop")))
        header.instructions = builder.out + rest
