"""Run outside test suites and applications under `clscope check`, with all checks on.

Lists each test that fails and each finding. The exit status is 1 if any of them is not explained
in suites/explanations or a known bug is no longer found, and 2 if a suite is not installed.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import clscope
from clscope.results.reports import reports as grouped
from suites import piglit, programs, pyopencl_tests, running, sycl
from suites.applications.catalogue import APPLICATIONS
from suites.known import Known
from suites.model import GOOD, Job, SuiteError, Verdicts

SUITES: dict[str, Callable[[Path], list[Job]]] = {
    "clinfo": programs.clinfo,
    "piglit": piglit.jobs,
    "pyopencl": pyopencl_tests.jobs,
    "clblast": programs.clblast,
    "clpeak": programs.clpeak,
    "dpctl": sycl.jobs,
    **{application.name: application.jobs for application in APPLICATIONS},
}


class Report:
    """Of one suite. It prints as results come in."""

    def __init__(self, suite: str) -> None:
        self.suite = suite
        self.known = Known(suite)
        self.counts: Counter[str] = Counter()
        self.peer_counts: Counter[str] = Counter()
        self.findings = 0
        self.reports = 0
        self.unexplained = 0

    def add(self, job: Job, checked: running.Checked, peer: Verdicts) -> None:
        self.counts.update(checked.verdicts.values())
        self.peer_counts.update(peer.values())
        for test, verdict in checked.verdicts.items():
            if verdict not in GOOD or (verdict == "skip" and peer.get(test) == "pass"):
                beside = f" (PoCL: {peer[test]})" if test in peer else ""
                self.show(f"{verdict} {test}{beside}", self.known.why_not_passed(test))
        for problem in checked.problems:
            self.show(f"not checked {job.name}: {problem}", None)
        self.findings += len(checked.findings)
        self.reports += len(grouped(checked.findings))
        groups: dict[str | None, list[clscope.Finding]] = {}
        for finding in checked.findings:
            groups.setdefault(self.known.why_found(job.name, finding), []).append(finding)
        for finding in groups.pop(None, ()):
            self.show(f"{finding.kind} in {job.name}: {_describe(finding)}", None)
        for reason, findings in groups.items():
            self.show(f"{findings[0].kind} in {job.name} ({len(findings)})", reason)
        for bug in self.known.missed(job.name, checked.findings):
            self.show(f"no {bug.kind} error in {job.name}, which has this bug: {bug.reason}", None)

    def show(self, line: str, reason: str | None) -> None:
        self.unexplained += reason is None
        print(f"{line}\n    {reason}" if reason else f"UNEXPLAINED {line}", flush=True)

    def summary(self) -> str:
        peer = f"; on PoCL {_counts(self.peer_counts)}" if self.peer_counts else ""
        return (
            f"{self.suite}: {_counts(self.counts)}{peer}; {self.findings} findings; "
            f"{self.reports} reports; {self.unexplained} unexplained"
        )


def _counts(counts: Counter[str]) -> str:
    return f"{counts.total()} run, " + ", ".join(f"{n} {word}" for word, n in counts.most_common())


def _describe(finding: clscope.Finding) -> str:
    places = [f"{Path(frame.file).name}:{frame.line}" for frame in finding.stack[:1]]
    return " ".join(filter(None, [finding.message, finding.kernel, *places]))


def _peer_verdicts(job: Job, ours: Verdicts, folder: Path, pocl: str | None) -> Verdicts:
    if pocl == "all":
        return running.on_pocl(job, folder)
    others = [test for test, verdict in ours.items() if verdict != "pass"]
    if pocl is None or not others:
        return {}
    theirs = running.on_pocl(job.narrow(job, others) if job.narrow else job, folder)
    return {test: verdict for test, verdict in theirs.items() if ours.get(test) != "pass"}


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(prog="python -m suites", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"some of {', '.join(SUITES)}; `applications` stands for those from ffmpeg on",
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the programs with it in their name"
    )
    parser.add_argument(
        "--pocl", choices=("all", "rest"), help="also run on PoCL: all, or what did not pass"
    )
    parser.add_argument("--resume", action="store_true", help="read back the runs that ended")
    parser.add_argument(
        "--folder",
        type=Path,
        default=cache / "clscope-suites",
        help="for downloads, and each run's output and findings (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    if "applications" in options.suites:
        options.suites = [name for name in options.suites if name != "applications"]
        options.suites += [application.name for application in APPLICATIONS]
    for name in set(options.suites) - SUITES.keys():
        parser.error(f"there is no suite {name!r}; choose from {', '.join(SUITES)}")
    return options


def _run(options: argparse.Namespace) -> list[Report]:
    root, reports = options.folder.resolve(), []
    chosen = {
        name: [job for job in SUITES[name](root / "downloads") if options.only in job.name]
        for name in options.suites or SUITES
    }
    if not any(chosen.values()):
        raise SuiteError(f"no program has {options.only!r} in its name")
    for name, jobs in chosen.items():
        if not jobs:
            continue
        folder = root / name
        folder.mkdir(parents=True, exist_ok=True)
        reports.append(report := Report(name))
        for job in jobs:
            checked = running.on_clscope(job, folder, options.resume)
            report.add(job, checked, _peer_verdicts(job, checked.verdicts, folder, options.pocl))
    return reports


def main(arguments: list[str] | None = None) -> int:
    options = _parse(arguments)
    try:
        reports = _run(options)
    except (SuiteError, clscope.ClscopeError, OSError) as error:
        print(f"suites: {error}", file=sys.stderr)
        return 2
    print("", *(report.summary() for report in reports), sep="\n")
    print(f"Each program's output and report are in {options.folder}")
    return int(any(report.unexplained for report in reports))


if __name__ == "__main__":
    sys.exit(main())
