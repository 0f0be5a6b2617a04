"""How a tool takes part in running launches."""

from collections.abc import Callable
from pathlib import Path

from clscope.compiler.backend import CompiledKernel
from clscope.compiler.extension import Extension
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.runtime import runtime
from clscope.results.findings import Finding


class ExecutorHooks:
    """The default behaviour, for a tool to override. The methods are in the order of a launch."""

    def extensions(self, is_debug: bool) -> tuple[Extension, ...]:
        """What to add to the compiler, for the launches that the settings pick to be checked."""
        return ()

    def library_to_load(self, kernel: CompiledKernel) -> Path:
        return kernel.library

    def before(self, launch: Launch) -> Launch:
        """Returns the launch to run in the place of this one."""
        return launch

    def prepare(self, job: Job) -> None:
        """May change `job.native`, before any observer sees it."""

    def run(self, launch: Launch, job: Job, stop_reason: Callable[[], str]) -> int:
        """Returns a `layout.Status`. `stop_reason` says why the launch was stopped, if it was."""
        status: int = runtime().cs_run(job.address)
        return status

    def running_seconds(self, elapsed: float) -> float:
        """How much of the time since the launch started counts towards its limit."""
        return elapsed

    def during(self, launch: Launch, job: Job) -> None:
        """Called now and then from another thread, while a long launch runs."""

    def after(self, launch: Launch, job: Job) -> None:
        """The kernel has ended. Its events are explained next."""

    def revise(self, finding: Finding) -> Finding:
        """Returns what is reported in the place of one of the executor's findings."""
        return finding
