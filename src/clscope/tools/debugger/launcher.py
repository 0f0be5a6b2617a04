"""The launcher of a run under gdb. It starts the program, and is not itself debugged."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Hashable, Sequence
from dataclasses import replace

from clscope.errors import ClscopeError
from clscope.launcher.collector import Collector
from clscope.launcher.listener import Disconnected, Ended, Listener, Started, Stop
from clscope.launcher.live_report import LiveReport
from clscope.launcher.program import with_device
from clscope.launcher.running import run_on
from clscope.launcher.sources import with_sources
from clscope.results import messages
from clscope.results.findings import Finding
from clscope.results.reports import Causes
from clscope.results.run import FAILURE_STATUS, Problem
from clscope.sessions.target import program_for
from clscope.settings import Settings
from clscope.tools.debugger import link
from clscope.tools.debugger.plan import DebugPlan
from clscope.tools.debugger.pool import DebuggerPool
from clscope.tools.debugger.terminal import TerminalGuard
from clscope.views import report, wording
from clscope.views.terminal import Terminal


class _DebugListener:
    """Prints what gdb has not shown, and ends the run if gdb kills the device."""

    def __init__(
        self,
        plan: DebugPlan,
        settings: Settings,
        collector: Collector,
        device: socket.socket,
        reports: Listener | None,
    ) -> None:
        self.pool = DebuggerPool(settings, [self], device, plan.process)
        self.pool.watch(device.fileno(), self._read_device)
        self._device_was_killed = False
        self._plan = plan
        self._reports = reports
        self._collector = collector
        self._device = device
        self._screen = Terminal(sys.stderr)
        self._reporter = LiveReport(collector, self._screen, self._screen)
        self._guard = TerminalGuard(os.getppid())
        self._shown: set[Hashable] = set()
        """The causes of the findings at which gdb has stopped, and which it has printed."""
        self._causes = Causes()
        self._printed_counts: dict[Hashable, int] = {}
        self._partial = b""

    def receive(self, pid: int, message: messages.Message) -> None:
        if isinstance(message, Ended):
            if not (self._device_was_killed or self._reports):
                self._summarise(message)
            return
        self._read_device()
        is_new = self._collector.add(message)
        match message:
            case Started():
                self.pool.program = pid
                self._guard.step_aside()
            case messages.Connected():
                self._connected(pid)
            case Disconnected():
                pass
            case _ if self._reports:
                self._reports.receive(pid, message)
            case messages.Found(finding):
                if is_new:
                    self._show(finding)
            case messages.BuildFailed() | messages.Failure():
                self._reporter.show(pid, message, is_new)

    def _show(self, finding: Finding) -> None:
        """Prints the first finding of each report, unless gdb has."""
        cause = self._causes.key(finding)
        if cause not in self._printed_counts:
            self._printed_counts[cause] = finding.count
            if cause not in self._shown:
                self._screen.write(report.finding_lines(finding))

    def tick(self) -> None:
        self._guard.tick()

    def _read_device(self) -> None:
        """Notes which findings gdb has shown. The socket closes only if the device is killed."""
        try:
            while data := self._device.recv(1 << 20, socket.MSG_DONTWAIT):
                *lines, self._partial = (self._partial + data).split(b"\n")
                for message in map(messages.decode, lines):
                    assert isinstance(message, messages.Found)
                    self._shown.add(self._causes.key(message.finding))
        except BlockingIOError:
            return
        except ConnectionError:
            pass
        self._device_was_killed = True
        self._guard.kill_program()
        raise Stop

    def _summarise(self, ended: Ended) -> None:
        results = self._collector.results(ended.how, ended.status)
        problems = [] if results.problems else wording.problems(results)
        wanted, processes = self._plan.process, self.pool.processes
        if 0 < processes < wanted.number:
            text = f"--process {wanted} was not reached: {processes} used OpenCL"
            problems.append(Problem(text, None))
        lines = [line for problem in problems for line in report.problem_lines(problem)]
        printed_count = sum(self._printed_counts.values())
        self._screen.write(lines + report.summary_lines(results, printed_count))

    def _connected(self, pid: int) -> None:
        is_debugged = any(device.client == pid for device in self.pool.debugged)
        if not (is_debugged or self._plan.process.number):
            notice = f"clscope: process {pid} is checked but not debugged; see --process"
            self._screen.write([[(notice, "")]])


def _run(
    plan: DebugPlan, words: Sequence[str], device: socket.socket, reports: Listener | None
) -> tuple[int, DebuggerPool]:
    if not words[0]:
        raise ClscopeError("no program is named", "name it with gdb's `file PROGRAM`")
    with program_for(words, plan.settings) as program:
        program.require_runnable()
        own = {n: v for n, v in os.environ.items() if not n.startswith("CLSCOPE_GDB_")}
        program = replace(program, environment=own)
        settings = with_sources(with_device(plan.settings, program.device), program.command)
        collector = plan.check.collector(program.shown or words)
        pool = _DebugListener(plan, settings, collector, device, reports).pool
        return run_on(pool, program, pass_signals=False).status, pool


def run_launcher(
    plan: DebugPlan, words: Sequence[str], device: socket.socket, reports: Listener | None = None
) -> None:
    """`reports` takes the devices' messages, in place of our own reports and summary."""
    # Blocked as well as ignored, for the programs that install a handler of their own.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    # When gdb dies the terminal may hang up, and there is still the program to kill.
    signal.signal(signal.SIGHUP, lambda *_: None)
    try:
        status, _pool = _run(plan, words, device, reports)  # It holds the control sockets open.
    except ClscopeError as error:
        Terminal(sys.stderr).write(report.problem_lines(Problem(error.message, error.hint)))
        status = FAILURE_STATUS
    with contextlib.suppress(OSError):
        device.sendall(link.EXIT + bytes([status & 0xFF]))
        while device.recv(1 << 16):
            pass
