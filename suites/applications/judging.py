"""What is asked of an application's run: right results, from the device, and a short report."""

import re

import clscope
from clscope.results.reports import report_counts
from suites.applications.comparison import comparisons_in
from suites.model import Job, Verdicts

MOST_REPORTS = 15
_DIAGNOSTIC = re.compile(r"error: (.*)")


def judge_steps(job: Job, output: str, status: int) -> Verdicts:
    steps = comparisons_in(output)
    verdicts = _verdicts(job, {step.step: step.agrees for step in steps})
    return verdicts if steps and not status else verdicts | {job.name: "crash"}


def judge_results(
    job: Job, output: str, results: clscope.Results, *, may_have_errors: bool
) -> Verdicts:
    errors, warnings = report_counts(results)
    conditions = {
        "launches a kernel": results.launches > 0,
        f"shows at most {MOST_REPORTS} reports": errors + warnings <= MOST_REPORTS,
    }
    if not may_have_errors:
        conditions["has no error"] = errors == 0
    for step in comparisons_in(output):
        if step.kernel not in results.kernels:
            conditions[f"{step.step} launches {step.kernel}"] = False
    for log in results.build_failures:
        diagnostic = _DIAGNOSTIC.search(log)
        conditions[f"build: {diagnostic[1] if diagnostic else log}"] = False
    return _verdicts(job, conditions)


def _verdicts(job: Job, conditions: dict[str, bool]) -> Verdicts:
    return {f"{job.name} {name}": "pass" if met else "fail" for name, met in conditions.items()}
