"""The failures and findings that have been read and explained, in known.toml."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import clscope

_FILE = Path(__file__).with_name("known.toml")


@dataclass(frozen=True)
class Entry:
    """`names`, `kind` and `kernels` are shell patterns. A finding's name is that of its job."""

    suite: str
    names: list[str]
    reason: str
    kind: str = ""
    kernels: list[str] | None = None

    def covers(self, suite: str, name: str) -> bool:
        return suite == self.suite and _matches(name, self.names)


class Known:
    def __init__(self, path: Path = _FILE) -> None:
        tables = tomllib.loads(path.read_text())
        self._tests = [Entry(**entry) for entry in tables.get("test", ())]
        self._findings = [Entry(**entry) for entry in tables.get("finding", ())]

    def why_not_passed(self, suite: str, test: str) -> str | None:
        return next((entry.reason for entry in self._tests if entry.covers(suite, test)), None)

    def why_found(self, suite: str, job: str, finding: clscope.Finding) -> str | None:
        for entry in self._findings:
            if (
                entry.covers(suite, job)
                and fnmatchcase(finding.kind, entry.kind)
                and _matches(finding.kernel, entry.kernels or ["*"])
            ):
                return entry.reason
        return None


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
