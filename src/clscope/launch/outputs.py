"""The files that results are written to."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TextIO

from clscope.errors import ClscopeError
from clscope.files import write_atomically
from clscope.launch import cluster
from clscope.results import documents, saved, suppressions
from clscope.results.baseline import Changes
from clscope.results.run import Results

_PROBE_BYTES = 4096


def _is_file(path: str) -> bool:
    """False for a pipe or a device, which cannot take back what it was given."""
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


def _require_writable(path: str) -> None:
    if os.path.isdir(path) or path.endswith("/") or not path:
        raise ClscopeError(f"cannot write `{path}`: it names a folder, not a file")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ClscopeError(f"cannot write {path}: Permission denied")
    if not _is_file(path):
        return
    probe = os.path.join(os.path.dirname(os.path.realpath(path)), f".clscope-{os.urandom(6).hex()}")
    try:
        with open(probe, "xb") as file:
            file.write(bytes(_PROBE_BYTES))
    except OSError as error:
        absent = isinstance(error, FileNotFoundError)
        reason = "its folder does not exist" if absent else error.strerror
        raise ClscopeError(f"cannot write {path}: {reason}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(probe)


def open_log(path: str) -> TextIO:
    try:
        # Opening /dev/stdout anew would give it a position of its own, and lose the program's text.
        if descriptor := {"/dev/stdout": 1, "/dev/stderr": 2}.get(path):
            return open(descriptor, "w", encoding="utf-8", closefd=False)
        return open(path, "w" if _is_file(path) else "a", encoding="utf-8")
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
        taken = {os.path.realpath(path): "the command reads it" for path in inputs}
        for name, path in self.paths().items():
            _require_writable(path)
            real = os.path.realpath(path)
            if real in taken and _is_file(path):
                raise ClscopeError(f"will not write the {name} output to {path}: {taken[real]}")
            taken[real] = f"the {name} output goes there"
        if self.suppressions:
            suppressions.parse(self._old_suppressions(self.suppressions), self.suppressions)

    def checkpoint(self, results: Results) -> None:
        """Saves what is known so far, in case clscope itself is killed."""
        if self.json and _is_file(self.json):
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
        return documents.read_text(path) if os.path.exists(path) and _is_file(path) else ""
