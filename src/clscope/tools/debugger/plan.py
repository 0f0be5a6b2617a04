"""What `clscope debug` leaves in its private folder for each run."""

import json
from dataclasses import dataclass
from pathlib import Path

from clscope import records
from clscope.launcher.checking import Check
from clscope.settings import Settings

PLAN = "plan.json"
SOURCES = "sources"
"""A folder for the kernel source that is in no file."""


@dataclass(frozen=True)
class ProcessChoice:
    """Which of the processes that use OpenCL is debugged."""

    number: int = 0
    """From 1. With 0, each that finds the debugged device free."""
    is_child: bool = False
    """Whether the program's own process is left out of the count."""

    def __str__(self) -> str:
        return f"child:{self.number}" if self.is_child else str(self.number)


ANY_PROCESS = ProcessChoice()


@dataclass(frozen=True)
class DebugPlan:
    settings: Settings
    suppression_files: tuple[str, ...] = ()
    process: ProcessChoice = ANY_PROCESS
    colour: bool = False
    each_call_stack: bool = False
    """Whether every finding stops, and not only the first of each report."""

    @property
    def check(self) -> Check:
        return Check(self.settings, self.suppression_files, max_findings=0)

    def save(self, folder: Path) -> None:
        (folder / PLAN).write_text(json.dumps(records.to_data(self)))

    @classmethod
    def load(cls, folder: Path) -> "DebugPlan":
        return records.from_data(cls, json.loads((folder / PLAN).read_text()), PLAN)
