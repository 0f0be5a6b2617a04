"""Adds up the devices' messages into the results of a run."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from clscope.results import messages
from clscope.results.findings import Finding
from clscope.results.merging import combine, identity, sum_fallbacks, with_ranks
from clscope.results.reports import Causes
from clscope.results.run import Fallback, Problem, Results
from clscope.results.suppressions import Suppression, ignored_in_source

DEFAULT_MAX_FINDINGS = 100
MOST_VARIANTS = 500
"""The findings kept for one report, unless the limit on reports is higher."""

_MOST_LOGS = 100


class _Quota:
    """Decides which findings of one severity are kept, and counts the rest."""

    def __init__(self, max_reports: int) -> None:
        self.omitted: set[Hashable] = set()
        """The identities of the findings that are not kept."""
        self._kept: Counter[Hashable] = Counter()
        """How many findings each report has, by its cause."""
        self._omitted_causes: set[Hashable] = set()
        self._max_reports = max_reports or math.inf
        self._max_variants = max(self._max_reports, MOST_VARIANTS)

    @property
    def omitted_variants(self) -> int:
        return len(self.omitted) - len(self._omitted_causes)

    def admit(self, key: Hashable, cause: Hashable) -> bool:
        if cause not in self._kept and len(self._kept) >= self._max_reports:
            self._omitted_causes.add(cause)
        elif self._kept[cause] < self._max_variants:
            self._kept[cause] += 1
            return True
        self.omitted.add(key)
        return False


class Collector:
    """A listener that merges and suppresses findings. `base` says what is being run.

    Errors and warnings each have the limit of `max_findings` reports, so that warnings never crowd
    out an error. 0 sets no limit.
    """

    def __init__(
        self,
        base: Results,
        suppressions: Sequence[Suppression] = (),
        max_findings: int = DEFAULT_MAX_FINDINGS,
    ) -> None:
        self.findings: dict[Hashable, Finding] = {}
        """By their identity, in the order that they came."""
        self._base = base
        self._suppressions = suppressions
        self._used: set[Suppression] = set()
        self._suppressed: set[Hashable] = set()
        self._causes = Causes()
        self._errors, self._warnings = _Quota(max_findings), _Quota(max_findings)
        self._checked = self._unchecked = self._compared = 0
        self._kernels: set[str] = set()
        self._logs: list[str] = []
        self._problems: list[Problem] = []
        self._not_checked: dict[str, None] = {}
        self._fallbacks: tuple[Fallback, ...] = ()
        self._reached = False

    def receive(self, pid: int, message: messages.Message) -> None:
        self.add(message)

    def tick(self) -> None:
        pass

    def add(self, message: messages.Message) -> bool:
        """Says whether it brought a finding, build failure or problem that is new, and is kept."""
        match message:
            case messages.Connected():
                self._reached = True
            case messages.Launched(checked, unchecked):
                self._checked += sum(checked.values())
                self._unchecked += sum(unchecked.values())
                self._kernels.update(name for name, count in checked.items() if count)
            case messages.Found(finding):
                return self._add_finding(with_ranks(finding, self._base.ranks))
            case messages.BuildFailed(log):
                if log not in self._logs and len(self._logs) < _MOST_LOGS:
                    self._logs.append(log)
                    return True
            case messages.NotChecked(what):
                self._not_checked[what] = None
            case messages.Compared():
                self._compared += 1
            case messages.FellBack(fallback):
                self._fallbacks = sum_fallbacks((*self._fallbacks, fallback))
            case messages.Failure(text, hint):
                self._reached = True
                if Problem(text, hint) not in self._problems and len(self._problems) < _MOST_LOGS:
                    self._problems.append(Problem(text, hint))
                    return True
        return False

    def _add_finding(self, finding: Finding) -> bool:
        key = identity(finding)
        if key in self.findings:
            self.findings[key] = combine(self.findings[key], finding)
            return False
        quota = self._errors if finding.severity == "error" else self._warnings
        if key in self._suppressed or key in quota.omitted:
            return False
        matching = [entry for entry in self._suppressions if entry.matches(finding)]
        if matching or ignored_in_source(finding):
            self._used.update(matching)
            self._suppressed.add(key)
            return False
        if quota.admit(key, self._causes.key(finding)):
            self.findings[key] = finding
        return key in self.findings

    def results(self, ending: str = "exited", program_status: int = 0) -> Results:
        unused = (entry for entry in self._suppressions if entry not in self._used)
        return replace(
            self._base,
            launches=self._checked + self._unchecked,
            findings=tuple(self.findings.values()),
            kernels=tuple(sorted(self._kernels)),
            unchecked_launches=self._unchecked,
            omitted_errors=len(self._errors.omitted),
            omitted_warnings=len(self._warnings.omitted),
            omitted_error_variants=self._errors.omitted_variants,
            omitted_warning_variants=self._warnings.omitted_variants,
            suppressed=len(self._suppressed),
            unused_suppressions=tuple(map(str, unused)),
            build_failures=tuple(self._logs),
            problems=tuple(self._problems),
            not_checked=tuple(self._not_checked),
            fallback_launches=sum(each.launches for each in self._fallbacks),
            fallbacks=self._fallbacks,
            compared_launches=self._compared,
            reached_device=self._reached,
            program_status=program_status,
            ending=ending,
        )
