"""The passes of the CPU target, and what they leave for each other."""

from clscope.compiler.compilation import Compilation, Pass, function_pass, unit_pass
from clscope.compiler.ir.editing import sink
from clscope.compiler.ir.model import Function, Instruction, Module
from clscope.compiler.ir.opcodes import LLVM_OPS
from clscope.compiler.targets.cpu import finishing
from clscope.compiler.targets.cpu.collectives import split_at_collectives
from clscope.compiler.targets.cpu.counters import Counters
from clscope.compiler.targets.cpu.deferring import DeferredReports, defer_reports
from clscope.compiler.targets.cpu.idle_atomics import skip_idle_atomics
from clscope.compiler.targets.cpu.lock_step import add_steps
from clscope.compiler.targets.cpu.lowering import Lowering
from clscope.compiler.targets.cpu.manifest import Manifest, NeedsRealDevice
from clscope.compiler.targets.cpu.narrow_indices import hide_narrow_indices
from clscope.compiler.targets.cpu.regions import Regions, plan_regions
from clscope.compiler.targets.cpu.scheduling import add_scheduling_points
from clscope.compiler.targets.cpu.vectoriser.loops import vectorise
from clscope.compiler.targets.cpu.work_item_loops import ItemLoop, wrap_in_loops

_MOST_LOADED_AHEAD = 64
"""More arguments than this are loaded where they are used. The time that LLVM takes to allocate
registers grows with the values that live through a kernel, times its blocks."""
_STACK_MARGIN = 16 << 10
"""Bytes of stack for the frames of the runtime and libm."""
_STACK_FOR_AN_INSTRUCTION = 24
"""The least bytes of stack that are allowed for spilling one instruction's result."""


class CpuTarget:
    inlines_all = False
    manifest: Manifest
    """Set by the pass `describe`."""

    def __init__(self) -> None:
        self._regions: Regions | None = None
        """None if the kernel runs on fibers."""
        self._barriers = 0
        self._has_fence = False
        self._argument_offsets: list[int] = []
        self._scalar_arguments: list[Instruction] = []
        self._saved_bytes = 0
        self._loops: list[ItemLoop] = []
        self._counters: dict[Function, Counters] = {}
        self._deferred: DeferredReports | None = None

    def passes_before_checks(self) -> list[Pass]:
        return [
            Pass("plan-regions", self._plan),
            Pass("add-steps", lambda compilation: add_steps(compilation.facts)),
            Pass("add-scheduling-points", self._schedule),
        ]

    def passes_after_checks(self) -> list[Pass]:
        return [
            Pass("split-at-collectives", self._split),
            Pass("defer-reports", self._defer),
            Pass("lower", self._lower),
            Pass("wrap-in-loops", self._wrap),
            function_pass("flush-counters", self._flush),
            Pass("describe", self._describe),
            Pass("hide-narrow-indices", _hide_narrow_indices),
            unit_pass("finish", finishing.finish),
            Pass("vectorise", self._vectorise),
            Pass("skip-idle-atomics", _skip_idle_atomics),
        ]

    def _plan(self, compilation: Compilation) -> None:
        ops = [i.op for function in compilation.unit.functions for i in function.instructions()]
        if "assembly" in ops:
            name = compilation.unit.signature.name
            raise NeedsRealDevice(f"`{name}` has inline assembly, which cannot run on the CPU")
        self._barriers, self._has_fence = ops.count("barrier"), "mem_fence" in ops
        self._regions = plan_regions(compilation.facts)
        if self._regions:
            compilation.facts.uniform_values = self._regions.uniform_values

    def _schedule(self, compilation: Compilation) -> None:
        for function in compilation.unit.functions:
            add_scheduling_points(compilation.facts, function, self._regions)

    def _split(self, compilation: Compilation) -> None:
        if self._regions:
            split_at_collectives(compilation.facts, self._regions)

    def _defer(self, compilation: Compilation) -> None:
        if self._regions:
            self._deferred = defer_reports(compilation.facts, self._regions.are_vectorisable)

    def _lower(self, compilation: Compilation) -> None:
        unit = compilation.unit
        for function in unit.functions:
            lowering = Lowering(compilation.facts, function, self._regions)
            lowering.run()
            self._counters[function] = lowering.counters
            if function is unit.entry:
                self._argument_offsets = lowering.argument_offsets
                self._scalar_arguments = lowering.scalar_arguments
        unit.module.is_flat = True
        compilation.allowed_ops = LLVM_OPS

    def _wrap(self, compilation: Compilation) -> None:
        if self._regions:
            self._loops, self._saved_bytes = wrap_in_loops(compilation, self._regions)
        if len(self._scalar_arguments) > _MOST_LOADED_AHEAD and not compilation.variant.debug:
            sink(compilation.unit.entry, self._scalar_arguments)

    def _flush(self, module: Module, function: Function) -> None:
        if function in self._counters:
            self._counters[function].add_flushes(module, function)
        if self._deferred:
            self._deferred.add_replays(module, function)

    def _vectorise(self, compilation: Compilation) -> None:
        unit, variant = compilation.unit, compilation.variant
        self.manifest.loops = vectorise(unit, self._loops, variant)
        if self.manifest.loops:
            self.manifest.stack_bytes = _stack_bytes(unit.functions)

    def _describe(self, compilation: Compilation) -> None:
        unit, facts, sites = compilation.unit, compilation.facts, compilation.explanations.sites
        layouts = facts.filter_in_use.marks.layouts if facts.filter_in_use else {}
        self.manifest = Manifest(
            **vars(compilation.base_manifest(self._barriers)),
            watched=unit.ids(facts.proofs.watched_objects),
            race_mode=facts.variant.race_mode,
            marked=[(unit.objects[root].id, layout) for root, layout in layouts.items()],
            is_tentative=facts.variant.is_tentative,
            uses_tags=facts.variant.uses_tags,
            marks_chunks=facts.variant.marks_chunks,
            argument_offsets=self._argument_offsets,
            saved_bytes=self._saved_bytes,
            stack_bytes=_stack_bytes(unit.functions),
            site_count=sites.count(sites.entry),
            is_debug=unit.debug,
            uses_fibers=self._regions is None,
            may_yield=bool(facts.spin_loops or facts.work_claims),
            claims_work=bool(facts.work_claims),
            overlaps_groups=facts.overlaps_groups,
            advances_clocks=(
                self._has_fence
                or facts.orders_by_atomics
                or unit.entry in facts.convergent | facts.stepped
            ),
        )


def _hide_narrow_indices(compilation: Compilation) -> None:
    if not (compilation.variant.debug or compilation.variant.draft):
        for function in compilation.unit.functions:
            hide_narrow_indices(compilation.facts, function)


def _skip_idle_atomics(compilation: Compilation) -> None:
    module = compilation.unit.module
    for function in () if compilation.variant.debug else module.functions.values():
        if function.defined:
            skip_idle_atomics(module, function)


def _stack_bytes(functions: list[Function]) -> int:
    """A generous bound: every variable, and room for each instruction's result to be spilled."""
    deepest: dict[Function, int] = {}
    for function in functions:
        own = sum(
            i.element_type.size + i.align
            if i.op == "alloca"
            else max(2 * i.type.size, _STACK_FOR_AN_INSTRUCTION)
            for i in function.instructions()
        )
        # Callees that LLVM inlines may each keep their variables in this frame.
        deepest[function] = own + sum(deepest.get(callee, 0) for callee in function.callees())
    return deepest[functions[-1]] + _STACK_MARGIN
