"""The failures and findings that have been explained, each from the program's source.

`explanations/SUITE.toml` has a `[[test]]` for each test that does not pass and a `[[finding]]` for
each fault of a program. Their keys are the fields of `KnownTest` and `KnownFinding`.
"""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import clscope

FOLDER = Path(__file__).with_name("explanations")


@dataclass(frozen=True)
class KnownTest:
    names: Sequence[str]
    """Shell patterns."""
    reason: str


@dataclass(frozen=True)
class KnownFinding:
    """`kind`, `names`, `kernels` and `severity` are shell patterns."""

    kind: str
    reason: str
    names: Sequence[str] = ("*",)
    """Of the programs that have the finding."""
    kernels: Sequence[str] = ("*",)
    severity: str = "*"
    lines: Sequence[str] = ()
    """If given, the faulty line or the other party's must contain one of these texts.

    Line numbers would not do: they shift with the #defines that a host puts before its source.
    """
    functions: Sequence[str] = ("*",)
    """Shell patterns for the innermost function, for a host's call that has no source."""
    required: bool = False
    """Whether this is a bug that clscope must go on finding."""

    def covers(self, job: str, finding: clscope.Finding) -> bool:
        faulty = [frame.text or "" for frame in (*finding.stack[:1], *finding.other_stack[:1])]
        return (
            _matches(job, self.names)
            and fnmatchcase(finding.kind, self.kind)
            and fnmatchcase(finding.severity, self.severity)
            and _matches(finding.kernel, self.kernels)
            and _matches(finding.stack[0].function if finding.stack else "", self.functions)
            and (not self.lines or any(part in line for part in self.lines for line in faulty))
        )


class Known:
    """The explanations of one suite. A suite that has no file has none."""

    def __init__(self, suite: str) -> None:
        path = FOLDER / f"{suite}.toml"
        tables = tomllib.loads(path.read_text()) if path.exists() else {}
        self.tests = [KnownTest(**entry) for entry in tables.get("test", ())]
        self.findings = [KnownFinding(**entry) for entry in tables.get("finding", ())]

    def why_not_passed(self, test: str) -> str | None:
        return next((entry.reason for entry in self.tests if _matches(test, entry.names)), None)

    def why_found(self, job: str, finding: clscope.Finding) -> str | None:
        return next((entry.reason for entry in self.findings if entry.covers(job, finding)), None)

    def missed(self, job: str, findings: Iterable[clscope.Finding]) -> list[KnownFinding]:
        """The job's required findings that are not among these as errors."""
        errors = [finding for finding in findings if finding.severity == "error"]
        return [
            entry
            for entry in self.findings
            if entry.required
            and _matches(job, entry.names)
            and not any(entry.covers(job, error) for error in errors)
        ]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
