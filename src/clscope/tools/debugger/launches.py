"""The device's side of a debugged launch: it tells gdb what runs, and what the checks find."""

import abc
import contextlib
import ctypes
import io
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from clscope.compiler.backend import CompiledKernel
from clscope.compiler.extension import Extension
from clscope.executor import runtime
from clscope.executor.explain.explainer import Explainer
from clscope.executor.hooks import ExecutorHooks
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.files import write_atomically
from clscope.results import messages
from clscope.results.findings import Finding
from clscope.results.reports import Causes
from clscope.settings import Settings
from clscope.tools.debugger.describe import describe_launch
from clscope.tools.debugger.library import DebugState, library
from clscope.tools.debugger.plan import SOURCES, DebugPlan
from clscope.views import report
from clscope.views.terminal import Terminal

if TYPE_CHECKING:
    from clscope.compiler.compilation import PassList

_RACE_NOTE = "gdb stops before the later of the two accesses; the earlier one has been made"


class _Screen(io.StringIO):
    """Collects what gdb will print."""

    def __init__(self, colour: bool) -> None:
        super().__init__()
        self._colour = colour

    def isatty(self) -> bool:
        return self._colour


@dataclass(frozen=True)
class DebugPoints(Extension):
    def edit(self, passes: "PassList") -> None:
        from clscope.compiler.compilation import unit_pass
        from clscope.tools.debugger.debug_points import add_debug_points
        from clscope.tools.debugger.library_frames import hide_library_frames

        passes.insert_before("finish", unit_pass("hide-library-frames", hide_library_frames))
        passes.insert_before("finish", unit_pass("add-debug-points", add_debug_points))


class DebugHooks(ExecutorHooks, abc.ABC):
    """Runs the launches that were compiled for debugging. A subclass explains their events."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: set[str] = set()
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_bool)(self.explain)
        self._state = DebugState.in_dll(library(), "cs_debug")
        self._state.explain = ctypes.cast(self._callback, ctypes.c_void_p).value
        self._texts: dict[str, ctypes.Array[ctypes.c_char]] = {}
        self._clock: tuple[int, float] | None = None
        self._ended = 0.0

    @abc.abstractmethod
    def explain(self, has_synchronised: bool) -> int:
        """The runtime calls it at each new event, before the access. Says whether to stop.

        If a tool keeps a log, it also calls after the barrier or the group that had events, and
        then `has_synchronised` is true.
        """

    def describe(self, launch: Launch, job: Job) -> dict[str, object]:
        """What gdb is told of a launch that is about to run."""
        return describe_launch(launch, job.manifest)

    def extensions(self, is_debug: bool) -> tuple[Extension, ...]:
        return (DebugPoints(),) if is_debug else ()

    def run(self, launch: Launch, job: Job, stop_reason: Callable[[], str]) -> int:
        if not job.manifest.is_debug:
            return super().run(launch, job, stop_reason)
        if launch.program.key not in self._written:
            self._written.add(launch.program.key)
            launch.program.write_sources(self._folder / SOURCES)
            for path in (self._folder / SOURCES).rglob("*"):
                os.utime(path, (0, 0))  # Or gdb warns that it is newer than the code.
        self._publish("launch", json.dumps(self.describe(launch, job)))
        clock = time.pthread_getcpuclockid(threading.get_ident())
        self._clock = clock, time.clock_gettime(clock)
        try:
            status: int = library().cs_debug_run(job.address)
        finally:
            self._clock, self._ended = None, time.monotonic()
        return status

    def library_to_load(self, kernel: CompiledKernel) -> Path:
        """Gives an optimised form without its debug info.

        Otherwise gdb would put breakpoints in it too, and find no variables there.
        """
        from elftools.elf.elffile import ELFFile

        if kernel.manifest.is_debug:
            return kernel.library
        copy = self._folder / f"optimised-{kernel.folder.name}.so"
        if not copy.exists():
            # gdb knows debug sections by their names. Renaming them moves no byte of the file.
            data = kernel.library.read_bytes()
            elf = ELFFile(io.BytesIO(data))
            table = elf.get_section(elf["e_shstrndx"])
            start, end = table["sh_offset"], table["sh_offset"] + table["sh_size"]
            names = data[start:end].replace(b".debug_", b".aside_")
            write_atomically(copy, data[:start] + names + data[end:])
        return copy

    def running_seconds(self, elapsed: float) -> float:
        """CPU time, so that time spent at gdb's prompt does not count towards a timeout."""
        if clock := self._clock:
            return time.clock_gettime(clock[0]) - clock[1]
        return min(elapsed, time.monotonic() - self._ended)

    def _publish(self, field: str, text: str) -> None:
        """Puts text where gdb reads it: in a pointer of `DebugState`, and its size beside it."""
        data = text.encode(errors="backslashreplace")
        kept = self._texts[field] = ctypes.create_string_buffer(data)
        setattr(self._state, field, ctypes.addressof(kept))
        setattr(self._state, f"{field}_size", len(data))


class ReportingHooks(DebugHooks):
    """Has gdb print the first finding of each report, and stop there."""

    def __init__(
        self, plan: DebugPlan, settings: Settings, folder: Path, launcher: socket.socket
    ) -> None:
        super().__init__(folder)
        self._settings = settings
        self._plan = plan
        self._launcher = launcher
        self._collector = plan.check.collector()
        self._causes = Causes()
        self._stopped_at: set[Hashable] = set()

    def run(self, launch: Launch, job: Job, stop_reason: Callable[[], str]) -> int:
        self._explainer = Explainer(launch, job, self._settings)
        self._stop_reason = stop_reason
        return super().run(launch, job, stop_reason)

    def _stops(self, finding: Finding) -> bool:
        if not self._collector.add(messages.Found(finding)):
            return False
        cause = self._causes.key(finding)
        is_first = cause not in self._stopped_at
        self._stopped_at.add(cause)
        return is_first or self._plan.each_call_stack

    def explain(self, has_synchronised: bool) -> int:
        findings = self._explainer.update(*runtime.read_events(), self._stop_reason())
        new = [messages.Found(finding) for finding in findings if self._stops(finding)]
        if not new:
            return 0
        screen = _Screen(self._plan.colour)
        for found in new:
            finding = found.finding
            if finding.kind == "data-race":
                finding = replace(finding, notes=(*finding.notes, _RACE_NOTE))
            Terminal(screen).write(report.finding_lines(finding))
            with contextlib.suppress(OSError):
                self._launcher.sendall(messages.encode(found))
        self._publish("report", screen.getvalue())
        return 1
