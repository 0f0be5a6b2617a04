"""When two findings are the same one, and how runs add up."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from clscope.results.findings import Finding, Stack
from clscope.results.run import Fallback, RankedFinding, Results

T = TypeVar("T")

_IDENTIFYING_DETAILS = ("cause", "call", "code")


def _places(stack: Stack) -> tuple[tuple[str, str, int, int], ...]:
    """Offsets are left out: they change with each build, and baselines go by these places too."""
    return tuple((frame.function, frame.file, frame.line, frame.column) for frame in stack)


def signature(finding: Finding) -> Hashable:
    """The part of a finding's identity that does not depend on its place in the source."""
    details = tuple(finding.details.get(name) for name in _IDENTIFYING_DETAILS)
    wording = "" if finding.stack else finding.message
    return finding.kind, finding.severity, finding.kernel, details, wording


def identity(finding: Finding) -> Hashable:
    """Equal for every occurrence of one fault, whichever of its two call stacks is the first."""
    return signature(finding), frozenset((_places(finding.stack), _places(finding.other_stack)))


def _occurrence_order(finding: Finding) -> tuple[tuple[int, int], tuple[int, ...]]:
    launch, item = finding.launch, finding.work_item
    when = (launch.process, launch.number) if launch else (0, 0)
    return when, item.global_id[::-1] if item else ()


def ranks_of(finding: Finding) -> tuple[int, ...]:
    return finding.ranks if isinstance(finding, RankedFinding) else ()


def with_ranks(finding: Finding, ranks: Iterable[int]) -> Finding:
    """The finding, with `ranks` added to those of the cluster job in which it was seen."""
    ranks = tuple(sorted({*ranks, *ranks_of(finding)}))
    return replace(RankedFinding(**vars(finding)), ranks=ranks) if ranks else finding


def combine(first: Finding, second: Finding) -> Finding:
    """Adds the counts, and keeps the lowest work-item of the earliest process and launch."""
    kept = replace(min(first, second, key=_occurrence_order), count=first.count + second.count)
    return with_ranks(kept, ranks_of(first) + ranks_of(second))


def _union(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def sum_fallbacks(fallbacks: Iterable[Fallback]) -> tuple[Fallback, ...]:
    """One for each kernel and reason."""
    counts: Counter[tuple[str, str]] = Counter()
    for each in fallbacks:
        counts[each.kernel, each.reason] += each.launches
    return tuple(Fallback(*key, count) for key, count in counts.items())


def merge(runs: Sequence[Results]) -> Results:
    """The results of all the runs, with each finding once."""
    runs = sorted(runs, key=lambda run: run.ranks)
    findings: dict[Hashable, Finding] = {}
    for run in runs:
        for finding in run.findings:
            key = identity(finding)
            findings[key] = combine(findings[key], finding) if key in findings else finding
    worst = max(runs, key=lambda run: (run.ending == "unfinished", run.program_status != 0))
    same_command = len({run.debug_arguments for run in runs}) == 1
    omitted_errors = max(run.omitted_errors for run in runs)
    omitted_warnings = max(run.omitted_warnings for run in runs)
    error_reports = max(run.omitted_errors - run.omitted_error_variants for run in runs)
    warning_reports = max(run.omitted_warnings - run.omitted_warning_variants for run in runs)
    return replace(
        worst,
        launches=sum(run.launches for run in runs),
        findings=tuple(findings.values()),
        checks=tuple(c for c in runs[0].checks if all(c in run.checks for run in runs)),
        kernels=_union(run.kernels for run in runs),
        unchecked_launches=sum(run.unchecked_launches for run in runs),
        omitted_errors=omitted_errors,
        omitted_warnings=omitted_warnings,
        omitted_error_variants=omitted_errors - error_reports,
        omitted_warning_variants=omitted_warnings - warning_reports,
        suppressed=sum(run.suppressed for run in runs),
        unused_suppressions=tuple(
            entry
            for entry in runs[0].unused_suppressions
            if all(entry in run.unused_suppressions for run in runs)
        ),
        build_failures=_union(run.build_failures for run in runs),
        problems=_union(run.problems for run in runs),
        not_checked=_union(run.not_checked for run in runs),
        device=", ".join(_union([run.device] for run in runs if run.device)),
        compared_on=", ".join(_union([run.compared_on] for run in runs if run.compared_on)),
        compared_launches=sum(run.compared_launches for run in runs),
        fallback_launches=sum(run.fallback_launches for run in runs),
        fallbacks=sum_fallbacks(each for run in runs for each in run.fallbacks),
        require_launch=any(run.require_launch for run in runs),
        reached_device=any(run.reached_device for run in runs),
        debug_arguments=worst.debug_arguments if same_command else (),
        ranks=_union(run.ranks for run in runs),
    )
