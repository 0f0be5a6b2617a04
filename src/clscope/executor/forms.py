"""The specialised forms of a kernel, each with the launches that it is right for."""

from collections.abc import Callable
from typing import NamedTuple

from clscope.compiler import backend
from clscope.compiler.variant import LaunchShape, RaceMode, Variant
from clscope.executor.libraries import LoadedKernel


class RaceCheck(NamedTuple):
    """The fields of a `Variant` that say how races in global memory are looked for."""

    race_mode: RaceMode = "exact"
    uses_tags: bool = False
    marks_chunks: bool = False


class SpecialisedForm:
    """One set of proofs. Its code is compiled for each race mode when that is first needed."""

    def __init__(
        self, proved: backend.Proved, compile: Callable[[backend.Proved, Variant], LoadedKernel]
    ) -> None:
        self.proved = proved
        self._compile = compile
        self._code: dict[RaceCheck, LoadedKernel] = {}

    def code(self, check: RaceCheck) -> LoadedKernel:
        if check not in self._code:
            variant: Variant = self.proved.variant._replace(**check._asdict())
            if check.race_mode != "exact":  # An audit tests the filter's verdict by an exact run.
                variant = variant._replace(audit=False)
            self._code[check] = self._compile(self.proved, variant)
        return self._code[check]


class Choice(NamedTuple):
    """The code that a launch runs first."""

    code: LoadedKernel
    shape: LaunchShape | None = None
    """If the code is specialised: all that it takes for granted about this launch."""
    form: SpecialisedForm | None = None
