"""Where a debugger plugs into the executor."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from clscope.executor.jobs import Job
    from clscope.executor.launch import Launch


class Debugger(Protocol):
    def run(self, launch: "Launch", job: "Job", stop_reason: Callable[[], str]) -> int:
        """Stands in for `cs_run` in the launches that were compiled for debugging."""

    def library_to_load(self, path: Path) -> Path:
        """This compiled kernel, or a copy that the debugger will leave alone."""

    def running_seconds(self, elapsed: float) -> float:
        """How long the launch has run, less the time for which the debugger held it."""


attached: Debugger | None = None
"""Set, before the first launch, in the process that gdb runs."""
