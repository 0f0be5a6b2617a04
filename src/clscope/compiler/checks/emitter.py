"""Writes the instrumented form of one function: its blocks, and its sites."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from clscope.compiler.analysis.causes import NO_CONSEQUENCE_BIT, Causes
from clscope.compiler.analysis.facts import Facts
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.builder import BlockBuilder, Builder, Operand
from clscope.compiler.ir.metadata import Location
from clscope.compiler.ir.model import Argument, Function, Instruction, Value, number, zero
from clscope.compiler.ir.types import I64, Type
from clscope.compiler.tables import Site, SiteTable, SourcePlace
from clscope.native.layout import SiteBits


class Emitter(BlockBuilder):
    """The builder that all checks of one function share. It also numbers their sites."""

    def __init__(self, facts: Facts, function: Function, sites: SiteTable, causes: Causes) -> None:
        super().__init__(facts.unit.module)
        self.facts = facts
        self.function = function
        self.sites = sites
        self.is_entry = function is facts.unit.entry
        self.first_site: Value = zero(I64) if self.is_entry else Argument(I64, "site")
        """The number of this call's first site, which the caller passes: see `SiteTable`."""
        self.outer_iteration: Value = zero(I64) if self.is_entry else Argument(I64, "iteration")
        """A word from the caller that identifies the iteration of each loop around the call."""
        self.iteration: Value = self.outer_iteration
        """The same word for the convergent operation that is being instrumented. Work-items that
        reach the operation together have equal words."""
        self.prologue = Builder(self.module, [])
        """Emits the allocas, and the values that are the same in the whole work-group."""
        self.item_start = Builder(self.module, [])
        """Emits what each work-item runs at the start of the function."""
        self.causes = causes
        self.alignment = 0
        """That of the access that is being instrumented: see `Notes.alignment`."""
        self._hoisted: dict[Hashable, Value] = {}
        self._places: dict[Location | None, tuple[SourcePlace, ...]] = {}

    def load(self, type: Type, pointer: Value, align: int = 1) -> Instruction:
        return self._aligned(super().load(type, pointer, align))

    def store(self, value: Value, pointer: Value, align: int = 1) -> Instruction:
        return self._aligned(super().store(value, pointer, align))

    def copy_bytes(self, to: Value, source: Value, size: Value) -> Instruction:
        return self._aligned(super().copy_bytes(to, source, size))

    def fill_bytes(self, to: Value, byte: Operand, size: Value) -> Instruction:
        return self._aligned(super().fill_bytes(to, byte, size))

    def _aligned(self, access: Instruction) -> Instruction:
        access.notes = access.notes._replace(alignment=self.alignment)
        return access

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value for `key`. Only the first time is `make` called, so it must emit the value
        where that dominates all uses, as in the prologue."""
        if key not in self._hoisted:
            self._hoisted[key] = make()
        return self._hoisted[key]

    def scratch(self, type: Type) -> Value:
        """Memory for passing a value to the runtime."""
        return self.once(("scratch", type), lambda: self.prologue.alloca(type))

    def add_site(self, site: Site, own_bit: int = NO_CONSEQUENCE_BIT, causes: int = 0) -> int:
        """Adds a site at the current location. Returns the constant part of its site word.

        `own_bit` is the bit that a failure here sets, and `causes` the mask of the earlier failures
        that silence it: see `analysis.causes`.
        """
        if self.location not in self._places:
            places = debuginfo.places(self.module.metadata, self.location)
            self._places[self.location] = tuple(places)
        start = self.sites.add(
            self.function.name, replace(site, places=self._places[self.location])
        )
        other_causes = causes & ~(1 << own_bit)
        return start | own_bit << SiteBits.OWN | other_causes << SiteBits.CAUSES

    def site_word(self, constant: int) -> Value:
        return self.binary("add", self.first_site, number(I64, constant))

    def site(self, site: Site, own_bit: int = NO_CONSEQUENCE_BIT, causes: int = 0) -> Value:
        """The site word of a new site."""
        return self.site_word(self.add_site(site, own_bit, causes))
