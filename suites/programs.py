"""CLBlast's tests, clpeak and clinfo, from Debian's packages."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from suites.model import Job, SuiteError, Verdicts

_SECONDS = 7200
_ROUTINES = ("xaxpy", "xdot", "xgemv", "xgemm")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TOTALS = re.compile(r"Starting tests for the '(\w+)' routine.*?(\d+) test\(s\) failed", re.S)
_CLPEAK_ERROR = re.compile(r"\(-\d+\)|Build Log")
_CLINFO_ERROR = re.compile(r": error -?\d+>")


def clblast(downloads: Path) -> list[Job]:
    return [_job(f"clblast_test_{name}", "clblast-tests", judge_clblast) for name in _ROUTINES]


def clpeak(downloads: Path) -> list[Job]:
    return [_job("clpeak", "clpeak", judge_clpeak)]


def clinfo(downloads: Path) -> list[Job]:
    return [_job("clinfo", "clinfo", judge_clinfo)]


def judge_clblast(job: Job, output: str, status: int) -> Verdicts:
    """One verdict for each precision. The program exits with 1 if any failed."""
    totals = _TOTALS.findall(_COLOUR.sub("", output))
    verdicts = {f"{job.name} {name}": "fail" if int(count) else "pass" for name, count in totals}
    ended = verdicts and status == int("fail" in verdicts.values())
    return verdicts if ended else verdicts | {job.name: "crash"}


def judge_clpeak(job: Job, output: str, status: int) -> Verdicts:
    """It prints a failed call with its code, and goes on."""
    passed = "Kernel launch latency" in output and not _CLPEAK_ERROR.search(output)
    return {job.name: "crash" if status else "pass" if passed else "fail"}


def judge_clinfo(job: Job, output: str, status: int) -> Verdicts:
    passed = "Device Name" in output and not _CLINFO_ERROR.search(output)
    return {job.name: "crash" if status else "pass" if passed else "fail"}


def _job(program: str, package: str, judge: Callable[[Job, str, int], Verdicts]) -> Job:
    path = shutil.which(program)
    if path is None:
        raise SuiteError(f"{program} is not installed (Debian package {package})")
    return Job(program, (path,), Path(path).parent, _SECONDS, judge)
