"""Runs launches, one at a time."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from clscope.compiler.backend import CompiledKernel
from clscope.compiler.program import Program
from clscope.errors import ClscopeError
from clscope.executor import runtime
from clscope.executor.binding import Binding
from clscope.executor.hooks import ExecutorHooks
from clscope.executor.job_cache import JobCache, StartedJob
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch, Outcome
from clscope.executor.libraries import LoadedKernel, ProgramVariables
from clscope.executor.memory import Storage
from clscope.executor.monitor import Monitor
from clscope.executor.selection import KernelForms, base_variant
from clscope.executor.snapshot import Snapshot
from clscope.native.events import ABOUT_VALUES
from clscope.native.layout import Limit, Status
from clscope.results.findings import Finding
from clscope.settings import Settings

if TYPE_CHECKING:
    from clscope.executor.explain.explainer import Explainer
    from clscope.executor.footprints import Footprint
    from clscope.executor.probe import Probed

Ready = Callable[[Launch, Job, ProgramVariables], None]
"""Called when a launch has its code and is about to run."""

_CLEAN = Outcome()
_REPORT_SECONDS = 2.0
_PROGRESS_SECONDS = 0.5
_ALIAS_ROUNDS = 4
_ALIAS_SECONDS = 2.0
_SUSPECT = "suspect"
"""The reason for stopping a trial that need not go on."""


class _LoadedProgram:
    def __init__(self, program: Program) -> None:
        self.variables = ProgramVariables(program)
        self.kernels: dict[tuple[str, bool], JobCache] = {}
        """By name, and by whether the launch is picked to be checked."""
        self.probes: dict[str, KernelForms[LoadedKernel]] = {}


class Executor:
    """Runs launches, and turns their events into findings.

    `report` gets each finding when its launch ends, or earlier while a long one runs. A finding may
    come several times, and its count is then the occurrences since the last time. `progress` gets
    the fraction of a long launch that is done.
    """

    def __init__(
        self,
        settings: Settings,
        report: Callable[[Finding], None],
        progress: Callable[[Launch, float], None] | None = None,
        hooks: ExecutorHooks | None = None,
    ) -> None:
        self._settings = settings
        self._report = report
        self._progress = progress
        self._hooks = hooks or ExecutorHooks()
        self._picks_all = not (settings.kernels or settings.launches)
        self._threads = settings.threads or len(os.sched_getaffinity(0))
        self._runtime = runtime.runtime()
        self._programs: dict[Program, _LoadedProgram] = {}
        self._lock = threading.Lock()
        self._monitor = Monitor(self._poll)
        self._running: tuple[Launch, Job] | None = None
        self._explainer: Explainer | None = None
        self._stop_reason = ""
        self._next_report = _REPORT_SECONDS
        self._last_progress = 0.0
        self._snapshot = Snapshot()

    def run(
        self, launch: Launch, ready: Ready | None = None, begun: StartedJob | None = None
    ) -> Outcome:
        """With `begun`, the launch's job has been started elsewhere, and is seen to its end."""
        with self._lock:
            if self._stop_reason and not begun:
                self._stop_reason = ""
                self._runtime.cs_reset()
            given, launch = launch, self._hooks.before(launch)
            picked = self._picks_all or self._settings.picks(launch.kernel.name, launch.number)
            kernel = self._kernel(launch, picked)
            # An observer is shown the one job that does the work.
            may_speculate = not (ready or launch.is_watched_by_host)
            job = begun.job if begun else kernel.first_for(launch, may_speculate)
            given.effects, started = job.manifest.effects, time.monotonic()
            if given.on_ready:
                given.on_ready(bool(begun))
            if job.has_aliases and picked and not begun and "values" in self._settings.checks:
                job.alias_checks += 1
                self._check_aliases(given, job, job.alias_checks)
            try:
                if job.is_trial:
                    return self._run_trial(kernel, launch, job, ready)
                return self._finish(self._execute(kernel, launch, job, ready, begun), launch, job)
            finally:
                self._running = self._explainer = None
                given.seconds = time.monotonic() - started
                if not picked:  # Unchecked code keeps no shadows, so assume that it wrote all.
                    for buffer in job.written():
                        buffer.storage.mark_initialized(buffer.offset, buffer.size)

    def _execute(
        self,
        kernel: JobCache,
        launch: Launch,
        job: Job,
        ready: Ready | None = None,
        begun: StartedJob | None = None,
    ) -> int:
        """Runs the job to its end, and returns its `layout.Status`."""
        hooks, monitor = self._hooks, self._monitor
        if not begun:
            job.prepare(launch)
        if 16 * job.native.cell_count >= Limit.SPARE_SHADOW:
            self._snapshot.release_if_large()
        hooks.prepare(job)
        if ready:
            ready(launch, job, self._programs[launch.program].variables)
        self._running, self._next_report, self._last_progress = (launch, job), _REPORT_SECONDS, 0.0
        started = monitor.started = begun.since if begun else time.monotonic()
        status = begun.join() if begun else hooks.run(launch, job, self._why_stopped)
        seconds = job.last_seconds = time.monotonic() - started
        kernel.forms.note_runs(seconds, seconds, job.items, not job.shape)
        with monitor.lock:
            monitor.started = None
        return status

    def _finish(self, status: int, launch: Launch, job: Job) -> Outcome:
        for storage in job.shadowed:
            storage.release_shadow()
        self._hooks.after(launch, job)
        return self._conclude(status, launch, job) if status else _CLEAN

    def _run_trial(
        self, kernel: JobCache, launch: Launch, trial: Job, ready: Ready | None
    ) -> Outcome:
        """Runs the trial, and then whatever its verdict calls for."""
        speculates, audits = trial.speculates, self._settings.audit
        is_untested = trial.manifest.is_tentative and trial.manifest.uses_fibers
        if is_untested or (speculates and not self._snapshot.take(trial)):
            if is_untested:  # Fibers test no assumption.
                kernel.stop_assuming()
            else:
                kernel.stop_trials()
            job = kernel.after_failure(trial, launch)
            return self._finish(self._execute(kernel, launch, job, ready), launch, job)
        status = self._execute(kernel, launch, trial)
        reason = self._stop_reason
        # An inspector that has not ended vouches for nothing.
        is_clean = status in (Status.CLEAN, Status.HAS_OUTPUT) and reason != _SUSPECT
        is_clean = is_clean and (speculates or not reason)
        if reason == "interrupted" or (speculates and is_clean and not audits):
            return self._finish(status, launch, trial)
        if speculates:
            self._snapshot.restore()
        if status or reason:
            self._withdraw_stop()
        if is_clean:
            job = kernel.after(trial, launch, "exact" if audits else "trust")
        else:
            job = kernel.after_failure(trial, launch)
        verdict, status = status, self._execute(kernel, launch, job, ready)
        if not is_clean:
            self._learn_from_failure(kernel, trial, verdict, was_stopped=bool(reason))
        elif audits and not reason:
            self._audit_filter(launch, job, speculates)
        return self._finish(status, launch, job)

    def _learn_from_failure(
        self, kernel: JobCache, trial: Job, verdict: int, *, was_stopped: bool
    ) -> None:
        """Call it when the run that took the trial's place has ended."""
        has_faults = any(each.kind not in ABOUT_VALUES for each in runtime.read_events()[0])
        if was_stopped or has_faults:
            kernel.stop_trials()
        elif verdict == Status.PARTED or trial.manifest.race_mode == "exact":
            kernel.stop_assuming()
        else:
            kernel.distrust_filter()

    def _withdraw_stop(self) -> None:
        """Drops a trial's events and output. An interrupt that comes meanwhile stands."""
        if self._stop_reason != "interrupted":
            self._stop_reason = ""
        self._runtime.cs_reset()
        if self._stop_reason:
            self._runtime.cs_request_stop()

    def _audit_filter(self, launch: Launch, job: Job, in_local: bool) -> None:
        from clscope.executor.explain import audit
        from clscope.executor.explain.context import LaunchContext

        events, _ = runtime.read_events()
        if error := audit.missed_race(LaunchContext(launch, job), events, in_local):
            self._runtime.cs_reset()
            raise error

    def probe(
        self,
        launch: Launch,
        storage: Storage,
        contents: Mapping[Storage, bytes | memoryview],
        seconds: float,
        *,
        is_brief: bool,
    ) -> "Probed":
        """See `probe.probe`."""
        from clscope.executor.probe import probe

        for buffer in launch.buffers():
            buffer.storage.fetch(0, buffer.storage.size)
        with self._lock:
            self._withdraw_stop()
            return probe(launch, storage, contents, self._probe_job, seconds, is_brief=is_brief)

    def check_aliases(self, launch: Launch, binding: Binding, count: int) -> None:
        """For a launch that runs elsewhere, and is the `count`th with such arguments."""
        with self._lock:
            self._withdraw_stop()
            self._check_aliases(launch, binding, count)

    def _check_aliases(self, launch: Launch, job: Binding, count: int) -> None:
        """A probe costs more than its launch, so ever fewer launches get one."""
        from clscope.executor import aliasing
        from clscope.executor.probe import probe

        if (count > _ALIAS_ROUNDS and count.bit_count() > 1) or not any(aliasing.suspects(launch)):
            return
        deciding = {each.storage for _, each, own in launch.buffers_with_effects() if own.decides}
        contents = {each: each.view(0, each.size) for each in deciding}

        def touched(storage: Storage) -> "dict[int, Footprint]":
            return probe(
                launch, storage, contents, self._probe_job, _ALIAS_SECONDS, is_brief=False
            ).footprints

        for finding in aliasing.findings(launch, job, touched):
            self._report(finding)

    def _probe_job(self, launch: Launch) -> Job:
        """General code guards every access, and with only that check it needs no shadows."""
        loaded, name = self._loaded(launch.program), launch.kernel.name
        if name not in loaded.probes:
            base = base_variant(self._settings, False)._replace(checks=("memory",))
            forms = KernelForms(launch.program, launch.kernel, base, "never", (), self._load)
            loaded.probes[name] = forms
        return self._new_job(launch, loaded.probes[name].general(launch))

    def jobs_for(self, launch: Launch, picked: bool) -> JobCache | None:
        """The jobs that have been made for the launch's kernel."""
        loaded = self._programs.get(launch.program)
        return loaded.kernels.get((launch.kernel.name, picked)) if loaded else None

    @property
    def is_stopping(self) -> bool:
        """Whether the runtime holds a request to stop, which the next `run` withdraws."""
        return bool(self._stop_reason)

    @property
    def running_seconds(self) -> float:
        """For how long the present kernel has run; 0 if none is running."""
        started = self._monitor.started
        return time.monotonic() - started if started else 0.0

    def interrupt(self) -> None:
        """Stops the running launch, which then reports where it was. Call it from any thread."""
        self._stop("interrupted")

    def forget(self, program: Program) -> None:
        """Frees the program's code and its variables."""
        with self._lock:
            if loaded := self._programs.pop(program, None):
                loaded.variables.close()
                for kernel in loaded.kernels.values():
                    kernel.forms.close()
                for forms in loaded.probes.values():
                    forms.close()

    def variable_address(self, program: Program, symbol: str) -> int | None:
        """The address of a program-scope variable, once a kernel of the program has run."""
        loaded = self._programs.get(program)
        return loaded.variables.addresses.get(symbol) if loaded else None

    def _loaded(self, program: Program) -> _LoadedProgram:
        if program not in self._programs:
            self._programs[program] = _LoadedProgram(program)
        return self._programs[program]

    def _load(self, compiled: CompiledKernel) -> LoadedKernel:
        return LoadedKernel(compiled, self._hooks.library_to_load(compiled))

    def _kernel(self, launch: Launch, picked: bool) -> JobCache:
        loaded = self._loaded(launch.program)
        kernel = loaded.kernels.get((launch.kernel.name, picked))
        if kernel is None:
            settings, hooks = self._settings, self._hooks
            base = base_variant(settings, picked)
            extensions = hooks.extensions(base.debug) if picked else ()
            forms = KernelForms(
                launch.program,
                launch.kernel,
                base,
                settings.specialise,
                extensions,
                self._load,
                has_filter=type(hooks) is ExecutorHooks,
            )
            kernel = loaded.kernels[launch.kernel.name, picked] = JobCache(forms, self._new_job)
        return kernel

    def _new_job(self, launch: Launch, code: LoadedKernel) -> Job:
        # gdb shows `__local` variables only where there is one copy of them.
        threads = 1 if code.manifest.is_debug else self._threads
        job = Job(launch, code, self._programs[launch.program].variables, threads)
        job.native.uniform_writes = self._settings.uniform_writes
        job.native.strict_races = self._settings.strict_races
        return job

    def _why_stopped(self) -> str:
        return self._stop_reason

    def _stop(self, reason: str) -> None:
        if reason == "interrupted" and self._stop_reason == _SUSPECT:
            self._stop_reason = reason
        self._stop_reason = self._stop_reason or reason
        self._runtime.cs_request_stop()

    def _poll(self, seconds: float) -> None:
        """Called by the monitor's thread during a launch: for the timeout, progress and
        findings."""
        seconds = self._hooks.running_seconds(seconds)
        limit = self._settings.kernel_timeout
        if limit is not None and seconds >= limit:
            self._stop("timeout")
        if self._running and self._progress and seconds >= _PROGRESS_SECONDS:
            self._progress(self._running[0], self._runtime.cs_progress())
        if self._running and seconds >= self._next_report and not self._stop_reason:
            self._next_report = seconds + _REPORT_SECONDS
            if self._running[1].is_trial:
                self._poll_trial(self._running[1])
            else:
                self._hooks.during(*self._running)
                self._send_findings(*self._running)

    def _poll_trial(self, trial: Job) -> None:
        """Gives a long trial up as soon as the exact checks would have something to report. An
        inspector that is stuck may be so for a fault that it does not look for."""
        before, self._last_progress = self._last_progress, self._runtime.cs_progress()
        is_stuck = trial.manifest.race_mode == "inspect" and self._last_progress == before
        if is_stuck or self._runtime.cs_is_suspect():
            self._stop(_SUSPECT)

    def _send_findings(self, launch: Launch, job: Job) -> "Explainer | None":
        events, lost = runtime.read_events()
        if events:
            from clscope.executor.explain.explainer import Explainer

            self._explainer = self._explainer or Explainer(launch, job, self._settings)
            for finding in self._explainer.update(events, lost, self._stop_reason):
                self._report(self._hooks.revise(finding))
        return self._explainer

    def _conclude(self, status: int, launch: Launch, job: Job) -> Outcome:
        """Collects the findings and printed text of a launch whose status is not `CLEAN`."""
        if status == Status.NO_MEMORY:
            raise ClscopeError(
                f"there is not enough memory for the shadows of `{launch.kernel.name}`",
                "leave out the race check with `--checks all,-races`, or raise `ulimit -v`",
            )
        try:
            explainer = self._send_findings(launch, job)
            records, lost = runtime.read_printed()
        finally:
            self._runtime.cs_reset()
        if explainer:
            explainer.close()
        text = b""
        if records or lost:
            from clscope.executor.output import lost_calls, printed_text

            text = printed_text(records, job, job.string_at) + lost_calls(lost, Limit.PRINTED)
        return Outcome(text, completed=not (explainer and explainer.ended_early))
