"""What passes are given, what a pass is, and what a target is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.effects import Effects
from clscope.compiler.ir.model import Function, Module
from clscope.compiler.ir.opcodes import ALL_OPS, Op
from clscope.compiler.manifest import BaseManifest
from clscope.compiler.program import Program
from clscope.compiler.tables import Explanations
from clscope.compiler.unit import Unit
from clscope.compiler.variant import LaunchShape, Variant


@dataclass
class Compilation:
    """The state that the passes share while they compile one form of one kernel."""

    program: Program
    unit: Unit
    variant: Variant
    shape: LaunchShape | None
    facts: Facts = field(init=False)
    effects: Effects = field(init=False)
    """These two are set by the pass `analyse`."""
    explanations: Explanations = field(init=False)
    """Set by the pass `insert-checks`."""
    allowed_ops: frozenset[Op] = ALL_OPS
    """The opcodes that may still occur, which the verifier enforces. A pass that lowers some of
    them removes them here."""
    files: dict[str, str] = field(default_factory=dict)
    """What a tool wants kept beside the compiled code, by file name."""

    def base_manifest(self, barriers: int) -> BaseManifest:
        unit, facts, uninitialized = self.unit, self.facts, self.facts.uninitialized
        return BaseManifest(
            objects=list(unit.objects.values()),
            effects=self.effects,
            written=unit.ids(facts.proofs.written),
            shadowed=unit.ids(filter(uninitialized.in_object, unit.objects)),
            always_shadowed=unit.ids(
                uninitialized.buffers_given_uninitialized | facts.surely_shadowed
            ),
            barriers=barriers,
            sub_group_size=facts.variant.sub_group_size,
            in_lock_step=bool(facts.stepped),
            orders_by_atomics=facts.orders_by_atomics,
            looks_up_objects=facts.pointers.looks_up_objects,
        )


class Pass(NamedTuple):
    name: str
    run: Callable[[Compilation], None]


def unit_pass(name: str, run: Callable[[Unit], None]) -> Pass:
    return Pass(name, lambda compilation: run(compilation.unit))


def function_pass(name: str, run: Callable[[Module, Function], None]) -> Pass:
    def run_on_each(unit: Unit) -> None:
        for function in unit.functions:
            run(unit.module, function)

    return unit_pass(name, run_on_each)


class PassList(list[Pass]):
    def position_of(self, name: str) -> int:
        return [each.name for each in self].index(name)

    def insert_after(self, name: str, new: Pass) -> None:
        self.insert(self.position_of(name) + 1, new)

    def insert_before(self, name: str, new: Pass) -> None:
        self.insert(self.position_of(name), new)

    def replace(self, new: Pass) -> None:
        """Puts `new` in place of the pass of the same name."""
        self[self.position_of(new.name)] = new


class Target(Protocol):
    """Says how a kernel runs. An instance serves one compilation, and holds its results."""

    inlines_all: bool
    """Whether the kernel is to become one function, however large that makes it."""

    def passes_before_checks(self) -> list[Pass]:
        """Passes that run between the analyses and `insert-checks`. What they add to the kernel is
        not checked, so they must add no access to memory."""

    def passes_after_checks(self) -> list[Pass]:
        """Passes that lower every neutral operation, and give the kernel its calling convention."""
