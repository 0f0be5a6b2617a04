"""A kernel's specialised forms, and what a launch is given to run."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from clscope.compiler import backend
from clscope.compiler.variant import LaunchShape, RaceMode, Variant
from clscope.executor.binding import Code

C = TypeVar("C", bound=Code)


class Checks(NamedTuple):
    """The fields of a `Variant` that may differ between launches with the same proofs."""

    uninitialized: tuple[int, ...]
    race_mode: RaceMode = "exact"
    uses_tags: bool = False
    marks_chunks: bool = False
    is_tentative: bool = False


class SpecialisedForm(Generic[C]):
    """One set of proofs. Its code is compiled for each set of checks that comes to be needed."""

    def __init__(
        self, proved: backend.Proved, compile: Callable[[backend.Proved, Variant], C]
    ) -> None:
        self.proved = proved
        self._compile = compile
        self._code: dict[Checks, C] = {}

    def code(self, checks: Checks) -> C:
        if checks not in self._code:
            variant = self.proved.variant._replace(**checks._asdict())
            # An audit tests a trial's verdict by an exact run.
            if checks.race_mode != "exact" or checks.is_tentative:
                variant = variant._replace(audit=False)
            if checks.race_mode == "inspect":
                variant = variant._replace(uninitialized=())
            self._code[checks] = self._compile(self.proved, variant)
        return self._code[checks]


class Specialisation(NamedTuple, Generic[C]):
    """What specialised code takes for granted about one launch."""

    form: SpecialisedForm[C]
    shape: LaunchShape
    checks: Checks
    audited_buffers: tuple[int, ...]
    """In an audit: those that are proven initialized where the launch touches them."""
    looks_at_shadows: bool
    """Whether the choice of checks depends on which bytes of a buffer are initialized."""
