"""Runs trials unchecked, in processes that may crash or hang at the cost of one trial each."""

import contextlib
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from clscope.launcher.checking import Check
from clscope.launcher.server import DevicePool
from clscope.sessions.host.job import Entry
from clscope.sessions.running import HostLog, is_last
from clscope.sessions.target import host_command
from clscope.settings import Settings
from clscope.vendors import devices

OUR_DEVICE = "clscope"
DEFAULT_TIMEOUT = 60.0

_POLL_SECONDS = 0.05
_LEAST_PATIENCE = 60.0
"""For starting and building, however short the limit on a launch is."""
_EXIT_SECONDS = 5
_LAST_WORDS = 2000


def chosen_devices(names: Sequence[str]) -> list[devices.InstalledDevice | None]:
    """None is ours. With no names: every real device, or ours if there is none."""
    if names and all(name.lower() == OUR_DEVICE for name in names):
        return [None]
    survey = devices.survey()
    if not names:
        return [each for each in survey.devices if each.family != "fpga"] or [None]
    found = (None if name.lower() == OUR_DEVICE else devices.find(name, survey) for name in names)
    return list(dict.fromkeys(found))


@dataclass
class Worker:
    job_file: Path
    device: devices.InstalledDevice | None
    timed: bool
    timeout: float = DEFAULT_TIMEOUT
    """For one iteration."""
    progress: Callable[[Entry], None] = lambda entry: None
    facts: dict[str, str] = field(default_factory=dict)
    """What the device says of itself."""

    @property
    def name(self) -> str:
        return self.device.name if self.device else OUR_DEVICE

    def run(self, tasks: Sequence[int]) -> dict[int, Entry]:
        """The last entry of each task, made up if the host did not live to write it."""
        endings: dict[int, Entry] = {}
        while remaining := [task for task in tasks if task not in endings]:
            with self._environment() as (environment, wait, problems):
                ended = self._attempt(remaining, environment, wait)
                for entry in ended:
                    reason = entry.error and "; ".join(problems())
                    endings[entry.task] = Entry(entry.task, error=reason) if reason else entry
        return endings

    @contextlib.contextmanager
    def _environment(
        self,
    ) -> Iterator[tuple[Mapping[str, str], Callable[[float], object], Callable[[], list[str]]]]:
        if self.device:
            with devices.offering_only(self.device) as environment:
                yield environment, time.sleep, list
            return
        check = Check(Settings(checks=()))
        collector = check.collector()

        def problems() -> list[str]:
            server.poll(_POLL_SECONDS)
            results = collector.results()
            return [each.message for each in results.problems or results.findings]

        with DevicePool(check.settings, collector) as server:
            yield server.environment(), server.poll, problems

    def _attempt(
        self, tasks: list[int], environment: Mapping[str, str], wait: Callable[[float], object]
    ) -> list[Entry]:
        log = HostLog(self.job_file.parent)
        options = ["--log", log.path, *["--time"] * self.timed, "--tasks", *tasks]
        with (
            tempfile.TemporaryFile(dir=self.job_file.parent) as errors,
            subprocess.Popen(
                host_command(self.job_file, *options),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if self.timed else None,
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
    ) -> list[Entry]:
        ended: list[Entry] = []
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
            if len(ended) == len(tasks) or (ended and ended[-1].error and self.timed):
                if status is not None or self.timed or silence > _EXIT_SECONDS:
                    return ended
            elif status is not None:
                cause = f"{_death(status)} while {doing}{_last_words(errors)}"
                return [*ended, Entry(current, error=cause)]
            elif silence > (limit := max(self.timeout, _LEAST_PATIENCE * (doing != "running"))):
                cause = f"timed out: still {doing} after {limit:g} s (see --timeout)"
                return [*ended, Entry(current, error=cause)]
            wait(_POLL_SECONDS)


def _death(status: int) -> str:
    if status >= 0:
        return f"the driver's process exited with status {status}"
    try:
        return f"the driver crashed with {signal.Signals(-status).name}"
    except ValueError:
        return f"the driver crashed with signal {-status}"


def _last_words(errors: IO[bytes]) -> str:
    errors.seek(max(errors.seek(0, 2) - _LAST_WORDS, 0))
    lines = re.findall(r"\S.*", errors.read().decode(errors="replace"))
    return f": {lines[-1]}" if lines else ""
