"""Runs a program on the real runtime, then on ours, and reports on both."""

import contextlib
import os
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TextIO

from clscope.errors import ClscopeError
from clscope.files import write_atomically
from clscope.launcher.checking import Check, check_program
from clscope.launcher.program import HostCommand
from clscope.launcher.signals import caught_signals
from clscope.launcher.sources import with_sources
from clscope.results.run import Results
from clscope.toolchain.tools import scratch_folder
from clscope.tools.crash import view
from clscope.tools.crash.diagnosis import diagnose, is_in_kernel
from clscope.tools.crash.results import Crash, DeviceFault
from clscope.tools.crash.tracer import Trace, trace
from clscope.tools.crash.verdict import cause_of, judge
from clscope.tools.crash.watching import Spy
from clscope.vendors import devices
from clscope.vendors.devices import InstalledDevice
from clscope.vendors.imitating import real_device
from clscope.views.report import StyledLine
from clscope.views.terminal import Terminal

_CRASH_STATUS = 1


@dataclass(frozen=True)
class VendorRun:
    trace: Trace
    crash: Crash | None
    saw_launches: bool
    fault: DeviceFault | None

    @property
    def status(self) -> int:
        return self.trace.status or (_CRASH_STATUS if self.crash or self.fault else 0)


def run_on_runtime(
    program: HostCommand,
    device: str | None,
    source_paths: Sequence[str],
    *,
    debug_info: bool = True,
    with_listing: bool = False,
) -> VendorRun:
    """With no `device`, the program chooses among the runtimes that it would have had anyway."""
    program.require_runnable()
    environment = dict(os.environ if program.environment is None else program.environment)
    offered = _offered(device)
    if device:
        environment["PYOPENCL_CTX"] = offered[0].pyopencl_choice
    with scratch_folder() as folder:
        watch = Spy(folder, offered, debug_info=debug_info)
        with caught_signals() as signals:
            traced = trace(program.command, watch.environment(environment), signals)
        # Virtual machines fault and carry on as a matter of course, but never in a kernel.
        in_kernels = (
            each
            for each in traced.handled
            if each.fault.signal != signal.SIGFPE and is_in_kernel(each, watch)
        )
        snapshot = next(iter(traced.fatal), None) or next(in_kernels, None)
        crash = None
        if snapshot:
            crash = diagnose(snapshot, watch, source_paths, with_listing=with_listing)
        return VendorRun(traced, crash, watch.saw_launches(), watch.device_fault())


def _offered(name: str | None) -> list[InstalledDevice]:
    survey = devices.survey()
    if name is not None:
        return [devices.find(name, survey)]
    if not survey.devices:
        reasons = "".join(f"; {each.library}: {reason}" for each, reason in survey.unusable)
        raise ClscopeError(
            f"no OpenCL runtime works here{reasons}",
            "install the one that crashes; `clscope check` needs none",
        )
    return [each for each in survey.devices if each.runtime.is_registered] or list(survey.devices)


@dataclass(frozen=True)
class Investigation:
    program: HostCommand
    check: Check
    device: str | None = None
    debug_info: bool = True
    runs_again: bool = True
    repeat: int = 1
    """The most runs on the real runtime. The first that fails is the last."""
    html: str | None = None
    """Where to save the page."""

    def run(self, screen: TextIO) -> int:
        """Returns the exit status."""
        terminal, program = Terminal(screen), self.program
        source_paths = with_sources(self.check.settings, program.command, None).source_paths
        input_position = _input_position()
        for runs in range(1, self.repeat + 1):
            _rewind_input(input_position)
            run = run_on_runtime(
                program,
                self.device,
                source_paths,
                debug_info=self.debug_info,
                with_listing=bool(self.html),
            )
            status = run.status
            if run.trace.was_interrupted:
                return status
            if status or runs == self.repeat:
                terminal.write(view.repetition_lines(runs, self.repeat, bool(status)))
                break
        shown = program.shown or program.command
        report = view.fault_lines(run.fault) if run.fault else []
        if run.crash:
            report += view.crash_lines(run.crash)
        elif not run.fault:
            report += view.survival_lines(status, run.trace.signal, run.saw_launches, shown)
        terminal.write(report)
        results: Results | None = None
        verdict: list[StyledLine] = []
        if self.runs_again and (run.crash or (status and run.saw_launches)):
            _rewind_input(input_position)
            terminal.write(view.second_run_lines())
            results = check_program(program, self._check_after(run), screen=screen)
            if run.fault:
                verdict = view.fault_verdict_lines(cause_of(run.fault, results))
            elif run.crash:
                verdict = view.verdict_lines(run.crash, judge(run.crash, results))
            terminal.write(verdict)
        if self.html:
            from clscope.tools.crash import page  # Its libraries take a while to import.

            write_atomically(self.html, page.render(shown, run.crash, report, results, verdict))
        return status

    def _check_after(self, run: VendorRun) -> Check:
        check = self.check
        if run.fault and self.device and not check.settings.imitate:
            # A program that is sized for a GPU may need one to reach its fault.
            return replace(check, settings=check.settings.on(real_device(self.device)))
        return check


def _rewind_input(position: int | None) -> None:
    if position is not None:
        os.lseek(0, position, os.SEEK_SET)


def _input_position() -> int | None:
    """Where standard input stands, if it is a file that a later run can read again."""
    with contextlib.suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR)
    return None
