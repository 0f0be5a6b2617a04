"""Passes launches to the executor, and their findings and progress to the launcher."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from clscope.compiler.program import Program
from clscope.device.commands.command import CommandAction
from clscope.device.commands.observers import LaunchActivity, Observer, observed
from clscope.device.commands.scheduler import CommandFailed
from clscope.device.link.channel import Channel
from clscope.device.link.reporter import Uplink
from clscope.executor.launch import Launch, Outcome
from clscope.native import protocol
from clscope.results.findings import Finding
from clscope.results.messages import Found, Progress
from clscope.settings import Settings

if TYPE_CHECKING:
    from clscope.device.commands.offloading import Offloading
    from clscope.executor.binding import Binding
    from clscope.executor.engine import Executor
    from clscope.executor.hooks import ExecutorHooks
    from clscope.executor.job_cache import JobCache, StartedJob
    from clscope.executor.jobs import Job
    from clscope.executor.libraries import ProgramVariables

    MakeHooks = Callable[[Settings, Callable[[Finding], None]], ExecutorHooks | None]


class LaunchRunner:
    def __init__(
        self,
        settings: Settings,
        make_hooks: "MakeHooks",
        reporter: Uplink,
        observers: Sequence[Observer],
    ) -> None:
        self._settings = settings
        self._make_hooks = make_hooks
        self._checks_all = not (settings.kernels or settings.launches)
        self._reporter = reporter
        self._observers = observers
        self._executor: Executor | None = None
        self._lock = threading.Lock()
        self._unwanted: list[Program] = []
        self._showing_progress = False
        self._abandoned = False
        self.offloading: Offloading | None = None
        if settings.device:
            from clscope.device.commands import offloading

            self.offloading = offloading.Offloading(
                settings, reporter, self._report, self._check_aliases
            )

    @property
    def is_stopping(self) -> bool:
        return bool(self._executor and self._executor.is_stopping)

    @property
    def running_seconds(self) -> float:
        return self._executor.running_seconds if self._executor else 0.0

    def jobs_for(self, launch: Launch, is_checked: bool) -> "JobCache | None":
        return self._executor.jobs_for(launch, is_checked) if self._executor else None

    def adopt(self, launch: Launch, begun: "StartedJob") -> CommandAction:
        """The action that concludes a launch which has begun. No other runs until it has."""
        self._lock.acquire()
        return partial(self.run, launch, begun=begun)

    def run(self, launch: Launch, channel: Channel, begun: "StartedJob | None" = None) -> None:
        if not begun:
            self._lock.acquire()
        try:
            outcome = self._run(launch, begun)
        finally:
            self._lock.release()
        if outcome.printed:
            channel.tell(protocol.DO_PRINT, payload=outcome.printed)
            channel.wait()
        if not outcome.completed:
            raise CommandFailed

    @contextmanager
    def if_idle(self) -> Iterator[bool]:
        """Gives whether no launch is running. If none is, none begins meanwhile."""
        is_idle = self._lock.acquire(blocking=False)
        try:
            yield is_idle
        finally:
            if is_idle:
                self._lock.release()

    @property
    def executor(self) -> "Executor":
        """Use it only within `if_idle`."""
        return self._executor or self._create_executor()

    def forget(self, program: Program) -> None:
        """Has the program's code freed before the next launch, so as never to wait for a kernel."""
        if self._executor or self.offloading:
            self._unwanted.append(program)

    @property
    def has_queued_launches(self) -> bool:
        """Whether a real device may still be running launches that count as complete."""
        return bool(self.offloading and self.offloading.executor.is_busy)

    def interrupt(self) -> None:
        if self.offloading:
            self.offloading.executor.interrupt()
        if self._executor:
            self._executor.interrupt()

    def abandon(self) -> None:
        """Stops a launch that the program did not wait for, which is no fault of the kernel."""
        self._abandoned = True
        self.interrupt()

    def _run(self, launch: Launch, begun: "StartedJob | None") -> Outcome:
        while self._unwanted:
            program = self._unwanted.pop()
            for each in self._executor, self.offloading and self.offloading.executor:
                if each:
                    each.forget(program)
        checked = self._checks_all or self._settings.picks(launch.kernel.name, launch.number)
        self._reporter.count_launch(launch.kernel.name, checked)
        try:
            if not self._observers:
                return self._execute(launch, begun)
            activity = LaunchActivity(launch)
            with observed(self._observers, activity):
                activity.outcome = self._execute(launch, None)
            return activity.outcome
        finally:
            if self._showing_progress:
                self._show_progress(launch, 1.0)

    def _execute(self, launch: Launch, begun: "StartedJob | None") -> Outcome:
        def on_cpu() -> Outcome:
            return self.executor.run(launch, self._ready if self._observers else None, begun)

        if self.offloading:
            return self.offloading.run(launch, on_cpu, waits=bool(self._observers))
        return on_cpu()

    def _check_aliases(self, launch: Launch, binding: "Binding", count: int) -> None:
        self.executor.check_aliases(launch, binding, count)

    def _ready(self, launch: Launch, job: "Job", variables: "ProgramVariables") -> None:
        for observer in self._observers:
            observer.ready(launch, job, variables)

    def _create_executor(self) -> "Executor":
        from clscope.executor.engine import Executor

        hooks = self._make_hooks(self._settings, self._report)
        self._executor = Executor(self._settings, self._report, self._show_progress, hooks)
        return self._executor

    def _report(self, finding: Finding) -> None:
        if self._abandoned and finding.kind == "timeout":
            finding = replace(
                finding,
                severity="warning",
                message=f"the program exited while `{finding.kernel}` was still running",
                help="call clFinish before exiting, so that the whole launch is checked",
            )
        for observer in self._observers:
            observer.found(finding)
        self._reporter.send(Found(finding))

    def _show_progress(self, launch: Launch, fraction: float) -> None:
        self._showing_progress = fraction < 1
        self._reporter.send(Progress(launch.kernel.name, launch.number, fraction))


@dataclass(slots=True)
class LaunchAction:
    """The action of a launch that needs no work before or after it."""

    runner: LaunchRunner
    launch: Launch

    def __call__(self, channel: Channel) -> None:
        self.runner.run(self.launch, channel)
