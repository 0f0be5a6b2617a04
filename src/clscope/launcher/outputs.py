"""The files that results are written to."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TextIO

from clscope.charsets import open_for_writing
from clscope.errors import ClscopeError
from clscope.files import is_stream, read_text, require_safe_outputs, write_atomically
from clscope.launcher import cluster
from clscope.results import saved, suppressions
from clscope.results.baseline import Changes
from clscope.results.run import Results


def open_log(path: str) -> TextIO:
    try:
        # Opening /dev/stdout anew would give it a position of its own, and lose the program's text.
        if descriptor := {"/dev/stdout": 1, "/dev/stderr": 2}.get(path):
            return open_for_writing(descriptor)
        return open_for_writing(path, "a" if is_stream(path) else "w")
    except OSError as error:
        raise ClscopeError(f"cannot write {path}: {error.strerror}") from None


@dataclass(frozen=True)
class Outputs:
    json: str | None = None
    sarif: str | None = None
    html: str | None = None
    suppressions: str | None = None
    """Entries for the findings are added to this file."""
    log: str | None = None
    """Only checked here: reports are written to it as they come."""

    def paths(self) -> dict[str, str]:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: path for name, path in given if path is not None}

    def expanded(self, pid: int) -> "Outputs":
        return replace(self, **{k: cluster.expand(path, pid) for k, path in self.paths().items()})

    def require_writable(self, inputs: Sequence[str] = ()) -> None:
        """Fails before a long run and not after it. None may overwrite one of `inputs`."""
        if self.suppressions and not os.path.isdir(self.suppressions):
            suppressions.parse(self._old_suppressions(self.suppressions), self.suppressions)
        require_safe_outputs(self.paths(), inputs, any_content=["suppressions"])

    def checkpoint(self, results: Results) -> None:
        """Saves what is known so far, in case clscope itself is killed."""
        if self.json and not is_stream(self.json):
            with contextlib.suppress(ClscopeError):  # `write` will say so.
                write_atomically(self.json, saved.to_json(results))

    def write(self, results: Results, changes: Changes | None = None) -> None:
        """Writes all that it can before it raises for any that it cannot."""
        errors = []
        for name, path in self.paths().items():
            try:
                if name != "log":
                    write_atomically(path, self._render(name, path, results, changes))
            except ClscopeError as error:
                errors.append(error.message)
        if errors:
            raise ClscopeError("; ".join(errors))

    def _render(self, name: str, path: str, results: Results, changes: Changes | None) -> str:
        if name == "json":
            return saved.to_json(results)
        if name == "sarif":
            from clscope.views import sarif

            return sarif.render(results, changes)
        if name == "html":
            from clscope.views.html import findings

            return findings.render(results, changes)
        old = self._old_suppressions(path)
        return suppressions.extended(old, results.findings, results.directory or os.getcwd())

    @staticmethod
    def _old_suppressions(path: str) -> str:
        return read_text(path) if os.path.exists(path) and not is_stream(path) else ""
