"""Where reports go, and how many."""

import contextlib
import sys
from collections import Counter
from functools import cached_property
from typing import TextIO

from clscope.results.findings import Finding
from clscope.tools.oclgrind import wording
from clscope.tools.oclgrind.flags import Invocation


def write(stream: TextIO, text: str) -> None:
    """A stream that is full or closed must not stop the program that is being checked."""
    with contextlib.suppress(OSError):
        stream.write(text)
        stream.flush()


class Diagnostics:
    def __init__(self, invocation: Invocation) -> None:
        self._path = invocation.text("LOG")
        self._limit = invocation.max_errors
        self._counts: Counter[int] = Counter()

    @cached_property
    def stream(self) -> TextIO:
        """A log file is emptied when this is first used."""
        if self._path:
            try:
                return open(self._path, "w", errors="backslashreplace")
            except OSError:
                write(sys.stderr, f"Oclgrind: Unable to open log file '{self._path}'\n")
        return sys.stderr

    def finding(self, finding: Finding, process: int = 0) -> None:
        if finding.kind == "api-error":
            write(sys.stderr, finding.message + "\n")
            return
        if finding.kind in ("crash", "timeout"):
            write(self.stream, wording.report(finding))
            return
        self._counts[process] += 1
        if self._counts[process] <= self._limit:
            write(self.stream, wording.report(finding))
        elif self._counts[process] == self._limit + 1:
            notice = f"\nOclgrind: {self._limit} errors generated - suppressing further errors\n\n"
            write(self.stream, notice)

    def failure(self, message: str, hint: str | None) -> None:
        """Says that clscope could not go on, whatever `--max-errors` is."""
        write(self.stream, wording.fatal(message, [hint] if hint else []))
