"""Runs trials unchecked, in processes that may crash or hang at the cost of one trial each."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from clscope.launcher.checking import Check
from clscope.launcher.pool import DevicePool
from clscope.sessions.host.job import HostLogEntry
from clscope.sessions.running import HostLog, is_last
from clscope.sessions.target import host_command
from clscope.settings import OWN_DEVICE, Settings
from clscope.system.processes import how_it_ended, last_words
from clscope.vendors import devices

DEFAULT_TIMEOUT = 60.0

_POLL_SECONDS = 0.05
_LEAST_SETUP_SECONDS = 60.0
"""The time allowed for starting and for building, however short the limit on a launch is."""
_EXIT_SECONDS = 5
_TAIL_BYTES = 2000


def chosen_devices(names: Sequence[str]) -> list[devices.InstalledDevice | None]:
    """None stands for our device. With no names: every real device, or ours if there is none."""
    if names and all(name.lower() == OWN_DEVICE for name in names):
        return [None]
    survey = devices.survey()
    if not names:
        return [each for each in survey.devices if each.family != "fpga"] or [None]
    found = (None if name.lower() == OWN_DEVICE else devices.find(name, survey) for name in names)
    return list(dict.fromkeys(found))


@dataclass
class Worker:
    """Runs the tasks of a job on one device, starting the host again whenever it dies."""

    job_file: Path
    device: devices.InstalledDevice | None
    timed: bool
    timeout: float = DEFAULT_TIMEOUT
    """For one iteration."""
    progress: Callable[[HostLogEntry], None] = lambda entry: None
    facts: dict[str, str] = field(default_factory=dict)
    """What the device says of itself."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Added to the host's environment."""
    is_quiet: bool = False
    """Whether to drop what the kernels print, as a timed run always does."""

    @property
    def name(self) -> str:
        return self.device.name if self.device else OWN_DEVICE

    def run(self, tasks: Sequence[int]) -> dict[int, HostLogEntry]:
        """The last entry of each task, made up if the host did not live to write it."""
        endings: dict[int, HostLogEntry] = {}
        while remaining := [task for task in tasks if task not in endings]:
            with self._environment() as (environment, wait, problems):
                ended = self._attempt(remaining, environment, wait)
                for entry in ended:
                    reason = entry.error and "; ".join(problems())
                    endings[entry.task] = (
                        HostLogEntry(entry.task, error=reason) if reason else entry
                    )
        return endings

    @contextlib.contextmanager
    def _environment(
        self,
    ) -> Iterator[tuple[Mapping[str, str], Callable[[float], object], Callable[[], list[str]]]]:
        """The host's environment, a function to wait with, and one that says what went wrong."""
        if self.device:
            with devices.offering_only(self.device) as environment:
                yield environment, time.sleep, list
            return
        check = Check(Settings(checks=()))
        collector = check.collector()

        def problems() -> list[str]:
            pool.poll(_POLL_SECONDS)
            results = collector.results()
            return [each.message for each in results.problems or results.findings]

        with DevicePool(check.settings, [collector]) as pool:
            yield pool.environment(), pool.poll, problems

    def _attempt(
        self, tasks: list[int], environment: Mapping[str, str], wait: Callable[[float], object]
    ) -> list[HostLogEntry]:
        log = HostLog(self.job_file.parent)
        options = ["--log", log.path, "--time"] if self.timed else ["--log", log.path]
        with (
            tempfile.TemporaryFile(dir=self.job_file.parent) as errors,
            subprocess.Popen(
                host_command(self.job_file, *options, "--tasks", *tasks),
                env={**environment, **self.variables},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if self.timed or self.is_quiet else None,
                stderr=errors,
            ) as process,
        ):
            try:
                return self._watch(process, log, tasks, wait, errors)
            finally:
                process.kill()

    def _watch(
        self,
        process: subprocess.Popen[bytes],
        log: HostLog,
        tasks: list[int],
        wait: Callable[[float], object],
        errors: IO[bytes],
    ) -> list[HostLogEntry]:
        """Follows the host's log until its tasks have ended, or it has died or fallen silent."""
        ended: list[HostLogEntry] = []
        doing, heard, current = "starting", time.monotonic(), tasks[0]
        while True:
            status = process.poll()
            for entry in log.new_entries():
                doing, heard = entry.doing or "starting", time.monotonic()
                self.facts |= entry.device
                if is_last(entry):
                    ended.append(entry)
                    done = {each.task for each in ended}
                    current = next((task for task in tasks if task not in done), current)
                else:
                    current = entry.task
                    self.progress(entry)
            silence = time.monotonic() - heard
            limit = self.timeout if doing == "running" else max(self.timeout, _LEAST_SETUP_SECONDS)
            if len(ended) == len(tasks) or (ended and ended[-1].error and self.timed):
                if status is not None or self.timed or silence > _EXIT_SECONDS:
                    return ended
            elif status is not None:
                errors.seek(max(errors.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                how = f"{how_it_ended(status)} while {doing}"
                cause = f"the driver's process {how}{last_words(errors.read())}"
                return [*ended, HostLogEntry(current, error=cause)]
            elif silence > limit:
                cause = f"timed out: still {doing} after {limit:g} s (see --timeout)"
                return [*ended, HostLogEntry(current, error=cause)]
            wait(_POLL_SECONDS)
