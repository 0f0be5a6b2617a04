"""What a suite gives the runner: programs to start, and a way to read their output."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import clscope

Verdicts = dict[str, str]
"""For each test: "pass", "skip", "fail", "crash" or "timeout"."""

GOOD = ("pass", "skip")


class SuiteError(Exception):
    """A suite cannot be run here. The message says what to install."""


@dataclass(frozen=True)
class Job:
    """One process, which runs one test or many."""

    name: str
    command: tuple[str, ...]
    directory: Path
    seconds: int
    judge: Callable[["Job", str, int], Verdicts]
    """From the job, its standard output and its exit status."""
    narrow: "Callable[[Job, list[str]], Job] | None" = None
    """Gives a job for just these tests, if the program can choose among its own."""
    options: tuple[str, ...] = ()
    """For `clscope check`."""
    judge_results: "Callable[[Job, str, clscope.Results], Verdicts] | None" = None
    """Gives further verdicts on clscope's device, from the output and what clscope saw."""
