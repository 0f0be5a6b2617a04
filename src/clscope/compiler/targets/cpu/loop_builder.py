"""The builder that `work_item_loops` and `live_values` share in the pass `wrap-in-loops`."""

from clscope.compiler.compilation import Compilation
from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.model import Instruction, Value, number
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.tables import Claim, Site, SiteKind
from clscope.compiler.targets.cpu import convention
from clscope.native import functions as runtime


class LoopBuilder(BlockBuilder):
    def __init__(self, compilation: Compilation, prologue: Builder) -> None:
        super().__init__(compilation.unit.module)
        self.facts = compilation.facts
        self.function = compilation.unit.entry
        self.worker = convention.worker_of(self.function)
        self.prologue = prologue
        """Writes what runs once for the group, ahead of all loops."""
        self.access_group = self.module.metadata.add("distinct !{}")
        self._sites = compilation.explanations.sites

    def independent(self, access: Instruction) -> Instruction:
        """Promises LLVM that no other work-item of the region depends on this load or store."""
        return access.attach("!llvm.access.group", self.access_group)

    def site(self, kind: SiteKind, proven: tuple[Claim, ...] = ()) -> Value:
        places = tuple(debuginfo.places(self.module.metadata, self.location))
        return number(I64, self._sites.add(self.function.name, Site(kind, places, proven=proven)))

    def audit_uniform(self, value: Value, place: Value, item: Value) -> None:
        """In an audit, tests that a value is the same in the whole group. `place` holds the
        previous work-item's, unless this `item` is the first."""
        is_aggregate = isinstance(value.type, types.StructType | types.ArrayType)
        if is_aggregate or not self.facts.variant.audit:
            return
        bits = types.integer(value.type.bits * value.type.lanes)
        with self.when(self.compare("ne", item, 0)):
            previous = self.reinterpret(self.load(value.type, place), bits)
            self.refute_uniform(self.compare("ne", self.reinterpret(value, bits), previous), item)

    def refute_uniform(self, differs: Value, item: Value) -> None:
        """Fails the audit if this work-item `differs` from the rest of its group."""
        with self.when(differs):
            site = self.site("claim", ("uniform",))
            convention.call_runtime(
                self, runtime.REFUTED, self.worker, self.resize(item, I32), site
            )
