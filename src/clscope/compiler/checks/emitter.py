"""Writes the instrumented form of one function: its blocks, its sites, its calls of the runtime.

Every function gets four more parameters: the worker, the work-item's number in its group, the
first site number of this call, and the turn of the loops around this call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from clscope.compiler.analysis.causes import Causes
from clscope.compiler.checks.facts import Facts
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.metadata import Location
from clscope.compiler.ir.model import Argument, Block, Function, Instruction, Value, number, zero
from clscope.compiler.ir.types import I32, I64, PTR, VOID, Type
from clscope.compiler.tables import Place, Site, SiteTable
from clscope.errors import ClscopeError
from clscope.native import layout

_QUIET = ("nounwind", "nonlazybind", "willreturn")
REPORTS = ("cold", *_QUIET, "memory(inaccessiblemem: readwrite)")
"""For runtime functions that touch none of the kernel's memory."""
INSPECTS = (*_QUIET, "memory(read, inaccessiblemem: readwrite)")
"""For those that only read it."""
UPDATES = _QUIET
"""For those that may write it too, as the race check does with a value that is being stored."""
QUERIES = (*_QUIET, "memory(read)")
SWITCHES = ("nounwind", "nonlazybind")
"""For those during which other work-items run."""
LEAVES = ("cold", "noreturn", "nounwind", "nonlazybind")


class Emitter(Builder):
    def __init__(self, facts: Facts, function: Function, sites: SiteTable) -> None:
        super().__init__(facts.unit.module, [])
        self.facts = facts
        self.function = function
        self.sites = sites
        self.is_entry = function is facts.unit.entry
        self.worker, self.item = Argument(PTR, "worker"), Argument(I32, "item")
        self.first_site: Value = number(I64, 0) if self.is_entry else Argument(I64, "site")
        self.first_turn: Value = zero(I64) if self.is_entry else Argument(I64, "turn")
        self.turn: Value = self.first_turn
        self.group = Builder(self.module, [])
        """Writes what holds for the whole work-group, ahead of everything else."""
        self.start = Builder(self.module, [])
        """Writes what each work-item does first."""
        self.block = Block()
        self.blocks: list[Block] = []
        self.causes = Causes(function, facts.can_fail, 11 * len(sites.counts))
        self._hoisted: dict[object, Value] = {}
        self._places: dict[Location | None, list[Place]] = {}

    def enter(self, block: Block) -> None:
        self.block, self.out = block, block.instructions
        self.blocks.append(block)

    def hoist(self, key: object, make: Callable[[], Value]) -> Value:
        if key not in self._hoisted:
            self._hoisted[key] = make()
        return self._hoisted[key]

    def context(self, field: str, type: Type = PTR, index: int = 0) -> Value:
        offset = getattr(layout.Context, field).offset + 8 * index
        return self.hoist(
            offset, lambda: self.group.load(type, self.group.offset(self.worker, offset), 8)
        )

    def item_field(self, builder: Builder, field: str, index: int = 0) -> Value:
        """The address of a field of this work-item's `layout.Item`."""
        mine = builder.binary("mul", builder.resize(self.item, I64), layout.size_of(layout.Item))
        place = builder.binary("add", mine, getattr(layout.Item, field).offset + 4 * index)
        return builder.offset(self.context("items"), place)

    def scratch(self, type: Type) -> Value:
        """Memory for passing a value to the runtime."""
        return self.hoist(("scratch", type), lambda: self.group.alloca(type))

    def add_site(self, action: str, detail: Any = None, proven: Sequence[str] = ()) -> int:
        if self.location not in self._places:
            self._places[self.location] = debuginfo.places(self.module.metadata, self.location)
        start = self.sites.add(
            self.function.name, Site(action, self._places[self.location], detail, proven)
        )
        if self.sites.counts[self.function.name] >> layout.SiteBits.OWN:
            raise ClscopeError(
                f"`{self.facts.unit.signature.name}` has more than {1 << layout.SiteBits.OWN} "
                "checks, counting each path of calls apart"
            )
        return start

    def site(
        self,
        action: str,
        detail: Any = None,
        own: int = 0,
        causes: int = 0,
        proven: Sequence[str] = (),
    ) -> int:
        """A new site, as the constant part of its site word."""
        causes &= ~(1 << own) if action != "unset" else causes
        return (
            self.add_site(action, detail, proven)
            | own << layout.SiteBits.OWN
            | causes << layout.SiteBits.CAUSES
        )

    def site_word(self, site: int) -> Value:
        return self.binary("add", self.first_site, number(I64, site))

    def runtime(
        self,
        name: str,
        kind: tuple[str, ...],
        *arguments: Value,
        site: int | None = None,
        result: Type = VOID,
    ) -> Instruction:
        where = () if site is None else (self.site_word(site),)
        return self.external(
            f"cs_{name}", result, self.worker, self.item, *where, *arguments, attributes=kind
        )

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, after = Block(), Block()
        self.branch(condition, then, after)
        self.enter(then)
        yield
        if not self.out or self.out[-1].op != "unreachable":
            self.jump(after)
        self.enter(after)

    def poll(self, site: int, item: Value) -> None:
        flag = self.load(I32, self.offset(self.worker, layout.Context.stop.offset), 4)
        flag.flags, flag.detail = ("atomic",), "monotonic"
        with self.when(self.compare("ne", flag, 0)):
            self.external(
                "cs_stop", VOID, self.worker, item, self.site_word(site), attributes=LEAVES
            )
            self.emit("unreachable")
