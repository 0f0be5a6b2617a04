"""Prints what a run finds as it goes, and saves reproducers."""

import time
from collections import Counter
from pathlib import Path

from fuzz.trials import CHECK_SETS, FORMS
from fuzz.worker import Verdict

_PROGRESS_SECONDS = 30


class Report:
    def __init__(self, wanted: int, folder: Path) -> None:
        self.wanted = wanted
        self.folder = folder
        self.kernels = 0
        self.differing: list[int] = []
        self.disagreeing: list[int] = []
        self._launches: Counter[str] = Counter()
        self._bugs: Counter[str] = Counter()
        self._trials: Counter[tuple[str, str]] = Counter()
        self._started = self._last_progress = time.monotonic()

    def add(self, verdict: Verdict) -> None:
        case = verdict.case
        self.kernels += 1
        self._launches.update("faulty" if each.faults else "correct" for each in case.expected)
        self._launches["intel"] += verdict.compared_with_intel
        self._trials.update((trial.form, trial.checks) for trial in verdict.trials)
        if case.bug:
            self._bugs[case.bug.name] += 1
        notes = [f"DIFFERENCE ({trial}) {text}" for trial, text in verdict.differences.items()]
        if notes:
            self.differing.append(case.seed)
        if verdict.disagreement:
            self.disagreeing.append(case.seed)
            notes.append(f"ORACLES DISAGREE (Intel against the model) {verdict.disagreement}")
        if notes:
            for note in notes:
                print(f"seed {case.seed}: {note.splitlines()[0]}")
            print(f"seed {case.seed}: saved as {self._save(verdict, notes)}", flush=True)
        if time.monotonic() - self._last_progress >= _PROGRESS_SECONDS:
            self._last_progress = time.monotonic()
            print(self._progress(), flush=True)

    def summarise(self) -> None:
        print(f"\n{'trials':14}" + "".join(f"{checks:>15}" for checks in CHECK_SETS))
        for form in FORMS:
            counts = [self._trials[form, checks] for checks in CHECK_SETS]
            if any(counts):
                print(f"{form:14}" + "".join(f"{count:15}" for count in counts))
        bugs = ", ".join(f"{name} {count}" for name, count in self._bugs.most_common())
        print(f"planted bugs: {bugs or 'none'}")
        launches = self._launches
        print(
            f"launches: {launches['faulty']} faulty, {launches['correct']} correct, "
            f"of which Intel's runtime ran {launches['intel']}"
        )
        for what, seeds in (("differs", self.differing), ("oracles disagree", self.disagreeing)):
            if seeds:
                print(f"{what}: seeds {' '.join(map(str, sorted(seeds)))}")
        print(self._progress())

    def _progress(self) -> str:
        return (
            f"{self.kernels} of {self.wanted} kernels in {time.monotonic() - self._started:.0f} s: "
            f"clscope differs on {len(self.differing)}, "
            f"the oracles disagree on {len(self.disagreeing)}"
        )

    def _save(self, verdict: Verdict, notes: list[str]) -> Path:
        """The notes come last, so that lines have the numbers that the notes give."""
        files = {f"{verdict.case.seed}.cl": (verdict.case, notes)}
        if verdict.shrunk:
            case, text = verdict.shrunk
            note = f"DIFFERENCE ({next(iter(verdict.differences))}) {text}"
            files[f"{case.seed}-shrunk.cl"] = case, [note]
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, (case, texts) in files.items():
            comments = "".join(f"// {line}\n" for text in texts for line in text.splitlines())
            (self.folder / name).write_text(case.describe() + comments)
        return self.folder / name
