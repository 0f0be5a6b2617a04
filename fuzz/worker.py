"""Takes seeds through the generator, clscope and Intel's runtime, each in a child process."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fuzz import adapter, intel
from fuzz.case import Case
from fuzz.child import CallFailed, Child
from fuzz.generator import generate
from fuzz.shrink import shrink
from fuzz.trials import CHECK_SETS, FORMS, Trial, mismatch, runnable, trials_for

_PATIENCE_SECONDS = 120
_KERNELS_IN_CACHE = 400


@dataclass(frozen=True)
class Options:
    forms: Sequence[str] = tuple(FORMS)
    exhaustive: bool = False
    intel: bool = True
    shrink_seconds: float = 30
    device: str = ""
    as_spirv: bool = False


@dataclass
class Verdict:
    case: Case
    trials: list[Trial]
    differences: dict[Trial, str] = field(default_factory=dict)
    """Where clscope differs from the model. Each text starts with its kind and a colon."""
    shrunk: tuple[Case, str] | None = None
    """A smaller case, and how it differs in the first of those trials."""
    compared_with_intel: int = 0
    """In launches."""
    disagreement: str | None = None
    """Where Intel's runtime differs from the model."""


class Worker:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="clscope-fuzz-")
        folder = Path(self._folder.name)
        self._clscope = Child({"CLSCOPE_CACHE": f"{folder}/cache"}, _PATIENCE_SECONDS)
        self._intel = Child(intel.environment(folder), _PATIENCE_SECONDS) if options.intel else None
        self._cached = 0

    def close(self) -> None:
        self._clscope.close()
        if self._intel:
            self._intel.close()
        self._folder.cleanup()

    def judge(self, seeds: Sequence[int]) -> Iterator[Verdict]:
        """Give it a few dozen seeds at a time, since Intel's runtime builds them as one program."""
        options = self._options
        cases = [self._clscope.call(generate, seed) for seed in seeds]
        choice = options.forms, options.exhaustive, options.device
        verdicts = [Verdict(case, trials_for(case, *choice)) for case in cases]
        self._ask_intel(verdicts)
        for verdict in verdicts:
            for trial in verdict.trials:
                if difference := self.difference(verdict.case, trial):
                    verdict.differences[trial] = difference
            if verdict.differences and options.shrink_seconds:
                verdict.shrunk = self._shrunk(verdict)
            yield verdict
        self._cached += len(seeds)
        if self._cached >= _KERNELS_IN_CACHE:
            self._clscope.call(adapter.clear_cache)
            self._cached = 0

    def difference(self, case: Case, trial: Trial) -> str | None:
        positions, trial = runnable(case, trial), trial._replace(as_spirv=self._options.as_spirv)
        launches = [case.launches[position] for position in positions]
        try:
            outcomes = self._clscope.call(adapter.run, case.source, launches, trial)
        except CallFailed as failure:
            return str(failure)
        for position, observed in zip(positions, outcomes, strict=True):
            if text := mismatch(case.expected[position], observed, CHECK_SETS[trial.checks]):
                self._clscope.close()  # Wrong code may have damaged its process.
                return f"{text}, in launch {position + 1}"
        return None

    def _shrunk(self, verdict: Verdict) -> tuple[Case, str]:
        trial, text = next(iter(verdict.differences.items()))
        kind, texts = text.partition(":")[0], [text]

        def still_differs(case: Case) -> bool:
            found = self.difference(case, trial)
            if found and found.startswith(kind):
                texts.append(found)
                return True
            return False

        return shrink(verdict.case, still_differs, self._options.shrink_seconds), texts[-1]

    def _ask_intel(self, verdicts: list[Verdict]) -> None:
        if not self._intel:
            return
        cases = [verdict.case for verdict in verdicts]
        correct = [[n for n, each in enumerate(c.expected) if not each.faults] for c in cases]
        tasks = [
            (case.kernel.name, case.source, [case.launches[n] for n in positions])
            for case, positions in zip(cases, correct, strict=True)
        ]
        try:
            results = self._intel.call(intel.run, tasks)
        except CallFailed as failure:
            if len(verdicts) == 1:
                verdicts[0].disagreement = str(failure)
            else:
                self._ask_intel(verdicts[::2])
                self._ask_intel(verdicts[1::2])
            return
        for verdict, positions, outcomes in zip(verdicts, correct, results, strict=True):
            verdict.compared_with_intel = len(positions)
            for position, observed in zip(positions, outcomes, strict=True):
                if text := mismatch(verdict.case.expected[position], observed, ()):
                    verdict.disagreement = f"{text}, in launch {position + 1}"
