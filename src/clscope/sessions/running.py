"""Runs a plan's trials on our device, under the checks."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from clscope import records
from clscope.launcher.checking import Check, check_program
from clscope.launcher.listener import Listener
from clscope.launcher.program import HostCommand
from clscope.results.run import Results
from clscope.sessions.data.datatypes import Bytes
from clscope.sessions.host.job import HostLogEntry
from clscope.sessions.plan.planning import Plan, Trial
from clscope.sessions.target import host_command


class HostLog:
    """A new file for the host's entries, which may be read while it grows."""

    def __init__(self, folder: Path) -> None:
        descriptor, self.path = tempfile.mkstemp(".log", dir=folder)
        os.close(descriptor)
        self._position = 0

    def new_entries(self) -> Iterator[HostLogEntry]:
        with open(self.path, "rb") as file:
            file.seek(self._position)
            lines = file.read().split(b"\n")[:-1]
        self._position += sum(len(line) + 1 for line in lines)
        return (records.from_data(HostLogEntry, json.loads(line)) for line in lines)


def is_last(entry: HostLogEntry) -> bool:
    """Whether this entry ends its task."""
    return entry.outputs is not None or bool(entry.error)


@dataclass(frozen=True)
class Ran:
    plan: Plan
    results: Results
    endings: dict[int, HostLogEntry]
    """By the index of each trial that the host saw to its end."""

    def outputs(self, trial: Trial) -> dict[str, Bytes]:
        """Every buffer and image as the trial left it; nothing if it failed."""
        files = self.endings.get(trial.index, HostLogEntry(0)).outputs
        if files is None:
            return {}
        return {name: self.plan.data(trial, name, files) for name in trial.memory}


def run_checked(
    plan: Plan,
    check: Check,
    trials: Sequence[Trial] | None = None,
    *,
    screen: TextIO | None = None,
    listener: Listener | None = None,
    picking: Sequence[str] = (),
    pass_signals: bool = False,
    quiet: bool = False,
) -> Ran:
    """`picking` is the -k and -c that name these trials. `quiet` discards what kernels print."""
    log = HostLog(plan.store.folder)
    indices = [trial.index for trial in trials or plan.trials]
    command = host_command(plan.job_file, "--log", log.path, "--tasks", *indices)
    is_file = plan.session.place.file == str(plan.session.path)
    program = HostCommand(
        command,
        stdout=subprocess.DEVNULL if quiet else None,
        shown=(plan.session.place.file, *picking),
        device=plan.session.device,
    )
    results = check_program(
        program, check, screen=screen, pass_signals=pass_signals, listener=listener
    )
    if not is_file:
        results = replace(results, command=(), debug_arguments=())
    return Ran(plan, results, {e.task: e for e in log.new_entries() if is_last(e)})
