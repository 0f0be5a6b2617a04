"""Goes through a job's tasks, and logs what becomes of each."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from clscope.errors import ClscopeError
from clscope.sessions.host.job import HostLogEntry, Task, Times
from clscope.sessions.host.memory import call_at, cl
from clscope.sessions.host.runner import TaskRunner, describe, find_device

_ROUNDS = 4


class Driver:
    def __init__(
        self, device: str, folder: Path, log: Callable[[HostLogEntry], None], *, timed: bool
    ) -> None:
        self._device, self._folder, self._log, self._timed = device, folder, log, timed
        self._runner: TaskRunner | None = None

    def run(self, tasks: dict[int, Task], keep: bool) -> bool:
        """Runs each task once, and returns whether all succeeded. `keep` saves their outputs."""
        succeeded = True
        for index, task in tasks.items():
            entry = self._attempt(index, task, keep)
            self._log(entry)
            succeeded &= not entry.error
        return succeeded

    def time(self, tasks: dict[int, Task]) -> bool:
        """Times the tasks in interleaved rounds, so that drift in the machine favours none.

        It stops at the first failure, after which a GPU's context refuses everything.
        """
        rounds = _ROUNDS if len(tasks) > 1 else 1
        times = dict.fromkeys(tasks, Times())
        for round_number in range(1, rounds + 1):
            for index, task in tasks.items():
                old = times[index]
                done, due = len(old.steps), -(-task.iterations * round_number // rounds)
                if due == done:
                    continue
                warm_up = min(task.warm_up, 1) if done else task.warm_up
                share = replace(task, iterations=due - done, warm_up=warm_up)
                span = (done / task.iterations, due / task.iterations)
                entry = self._attempt(index, share, due == task.iterations, span)
                if entry.error:
                    self._log(entry)
                    return False
                new = entry.times
                times[index] = Times(
                    new.build, old.steps + new.steps, old.writes + new.writes, old.reads + new.reads
                )
                if due == task.iterations:
                    self._log(replace(entry, times=times[index]))
        return True

    def _attempt(
        self, index: int, task: Task, keep: bool, span: tuple[float, float] = (0, 1)
    ) -> HostLogEntry:
        """Runs a task, or the part of its iterations that `span` gives as fractions."""

        def progress(doing: str, fraction: float) -> None:
            self._log(HostLogEntry(index, doing, span[0] + fraction * (span[1] - span[0])))

        site = task.build.site
        try:
            if self._runner is None:
                progress("starting", 0)
                device = call_at(site, find_device, self._device)
                self._log(HostLogEntry(index, "starting", device=call_at(site, describe, device)))
                self._runner = call_at(site, TaskRunner, device, self._folder, timed=self._timed)
            assert self._runner
            outputs, times = self._runner.run(task, progress, keep)
        except (ClscopeError, cl.Error, OSError, MemoryError) as error:
            return HostLogEntry(index, error=str(error).strip() or "out of memory")
        return HostLogEntry(index, outputs=outputs, times=times)
