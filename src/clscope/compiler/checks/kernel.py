"""Instruments a kernel with all its functions, and gives it the form that the runtime calls."""

from clscope.compiler.checks.facts import Facts
from clscope.compiler.checks.functions import Extra, FunctionInstrumenter
from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.model import Block, Function, Value
from clscope.compiler.ir.types import I64
from clscope.compiler.tables import FIRST_PRIVATE, Explanations, Manifest, Site, SiteTable, Variable
from clscope.compiler.targets.cpu.regions import plan_regions
from clscope.compiler.targets.cpu.work_item_loops import ItemLoops

ARGUMENT_ALIGNMENT = 128
_STACK_MARGIN = 16 << 10
"""For the runtime and libm."""
_STACK_FOR_AN_INSTRUCTION = 24


def instrument(facts: Facts) -> tuple[Manifest, Explanations]:
    unit = facts.unit
    privates = _number_privates(facts)
    barriers = sum(i.op == "barrier" for f in unit.functions for i in f.instructions())
    ticks = any(i.op == "mem_fence" for f in unit.functions for i in f.instructions())
    uniform = plan_regions(facts)
    sites = SiteTable(entry=unit.entry.name)
    node = unit.module.metadata[unit.entry.metadata["!dbg"]]
    sites.add(
        sites.entry,
        Site("kernel", [(node.string("name"), debuginfo.file_of(node), node.number("line"), 0)]),
    )
    extras: dict[Function, list[Extra]] = {}
    offsets: list[int] = []
    saved_bytes = 0
    for function in unit.functions:
        worker = FunctionInstrumenter(facts, function, sites, extras)
        emitter = worker.emitter
        local_ids = [Value(I64, f"local_id.{dimension}") for dimension in range(3)]
        if emitter.is_entry and uniform is not None:
            worker.services.local_ids = local_ids
        worker.run()
        if emitter.is_entry:
            offsets = _load_arguments(worker)
        if emitter.is_entry and uniform is not None:
            sizes = [worker.services.of_group("local_size", dimension) for dimension in range(3)]
            shared = {worker.replacements.get(value, value) for value in uniform}
            saved_bytes = ItemLoops(emitter, local_ids, sizes, shared).wrap()
        if unit.debug:  # gdb looks for the end of the prologue in the first block.
            function.blocks[0].instructions[:0] = emitter.group.out
        else:
            emitter.group.jump(function.blocks[0])
            function.blocks.insert(0, Block("start"))
            function.blocks[0].instructions = emitter.group.out

    def numbers(roots: set[Value]) -> list[int]:
        return sorted(unit.objects[root].id for root in roots)

    manifest = Manifest(
        objects=list(unit.objects.values()),
        written=numbers(facts.proofs.written),
        watched=numbers(facts.proofs.watched_objects),
        shadowed=numbers({root for root in unit.objects if facts.unset.inside(root)}),
        given_unset=numbers(facts.unset.buffers_given_unset),
        argument_offsets=offsets,
        saved_bytes=saved_bytes,
        stack_bytes=_stack_bytes(unit.functions),
        site_count=sites.counts[sites.entry],
        fibers=uniform is None,
        spins=bool(facts.spinning or facts.claims),
        claims_work=bool(facts.claims),
        overlaps_groups=facts.overlaps_groups,
        ticks=ticks or facts.synchronises or unit.entry in facts.meetings,
        synchronises=facts.synchronises,
        barriers=barriers,
        looks_up=facts.pointers.looks_up,
    )
    return manifest, Explanations(sites, privates)


def _number_privates(facts: Facts) -> list[Variable]:
    found: dict[Variable, None] = {}
    for function in facts.unit.functions:
        for instruction in function.instructions():
            if instruction.op in ("alloca", "unset"):
                found[instruction.metadata.get("variable") or instruction.detail] = None
    for position, variable in enumerate(found):
        variable.id = FIRST_PRIVATE + position
    return list(found)


def _load_arguments(worker: FunctionInstrumenter) -> list[int]:
    """The kernel takes its arguments from the context. Returns where each is in their block.

    A pointer is there as its distance from the start of its object.
    """
    emitter, function = worker.emitter, worker.function
    group, offsets, end = emitter.group, [], 0
    loaded: dict[Value, Value] = {}
    for parameter in function.parameters:
        type = parameter.by_value or parameter.type
        offsets.append(types.round_up(end, min(type.align, ARGUMENT_ALIGNMENT)))
        end = offsets[-1] + type.size
        place = group.offset(emitter.context("arguments"), offsets[-1])
        if not isinstance(parameter.type, types.PointerType):
            loaded[parameter] = group.load(type, place)
            continue
        loaded[parameter] = worker.objects.field_of(parameter, "base")
        if worker.facts.variant.offset_pointers and not parameter.by_value:
            loaded[parameter] = group.offset(loaded[parameter], group.load(I64, place))
    function.replace(loaded)
    function.parameters = [emitter.worker, emitter.item]
    return [*offsets, end]


def _stack_bytes(functions: list[Function]) -> int:
    """A generous bound: every variable, and room for each instruction's result to be spilled."""
    deepest: dict[Function, int] = {}
    for function in functions:
        own = sum(
            i.detail.size + i.align
            if i.op == "alloca"
            else max(2 * i.type.size, _STACK_FOR_AN_INSTRUCTION)
            for i in function.instructions()
        )
        # Callees that LLVM inlines may each keep their variables in this frame.
        deepest[function] = own + sum(deepest.get(callee, 0) for callee in function.callees())
    return min(deepest[functions[-1]], 2 * sum(deepest.values())) + _STACK_MARGIN
