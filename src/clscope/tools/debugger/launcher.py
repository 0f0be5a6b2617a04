"""The launcher of a run under gdb. It starts the program, and is not itself debugged."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import cast

from clscope.errors import ClscopeError
from clscope.launcher.collector import Collector
from clscope.launcher.device import start_device
from clscope.launcher.listener import Disconnected, Listener, Started, Stop
from clscope.launcher.program import run
from clscope.launcher.reporter import LiveReport
from clscope.launcher.server import DevicePool
from clscope.launcher.sources import with_sources
from clscope.results import messages
from clscope.results.merging import identity
from clscope.results.run import Problem
from clscope.sessions.target import program_for
from clscope.settings import Settings
from clscope.tools.debugger import link
from clscope.tools.debugger.plan import DebugPlan
from clscope.tools.debugger.terminal import TerminalGuard
from clscope.views import report, wording
from clscope.views.terminal import Terminal

_FAILURE_STATUS = 2


class _Debugged:
    """Stands for the device's process, which gdb has started and gdb will end."""

    returncode = 0

    def __init__(self) -> None:
        self.pid = os.getppid()

    def wait(self, timeout: float | None = None) -> int:
        return 0

    def kill(self) -> None:
        pass


class _Host:
    """The listener of the run, and the starter of its devices."""

    def __init__(
        self,
        plan: DebugPlan,
        settings: Settings,
        collector: Collector,
        device: socket.socket,
        reports: Listener | None,
    ) -> None:
        self.server = DevicePool(settings, self, starter=self._start_device, spare=False)
        self.abandoned = False
        """gdb has killed the device."""
        self._plan = plan
        self._reports = reports
        self._settings = settings
        self._collector = collector
        self._device = device
        self._screen = Terminal(sys.stderr)
        self._reporter = LiveReport(collector, self._screen, self._screen)
        self._guard = TerminalGuard(os.getppid())
        self._processes = 0
        self._busy = False
        self._served = 0
        self._controls: list[socket.socket] = []
        self._shown: set[Hashable] = set()
        self._partial = b""

    def receive(self, pid: int, message: messages.Message) -> None:
        self.read_device()
        is_new = self._collector.add(message)
        match message:
            case Started():
                self._guard.step_aside()
            case messages.Connected():
                self._connected(pid)
            case Disconnected() if pid == self._served:
                self._busy = False
            case _ if self._reports:
                self._reports.receive(pid, message)
            case messages.Found(finding):
                if is_new and identity(finding) not in self._shown:
                    self._screen.write(report.finding_lines(finding))
            case messages.BuildFailed() | messages.Failure():
                self._reporter.show(pid, message, is_new)

    def tick(self) -> None:
        self._guard.tick()

    def read_device(self) -> None:
        try:
            while data := self._device.recv(1 << 20, socket.MSG_DONTWAIT):
                *lines, self._partial = (self._partial + data).split(b"\n")
                for message in map(messages.decode, lines):
                    assert isinstance(message, messages.Found)
                    self._shown.add(identity(message.finding))
        except BlockingIOError:
            return
        except ConnectionError:
            pass
        self.abandoned = True
        self._guard.kill_program()
        raise Stop

    def summarise(self, how: str, status: int) -> None:
        results = self._collector.results(how, status)
        problems = [] if results.problems else wording.problems(results)
        if 0 < self._processes < self._plan.process:
            text = f"--process {self._plan.process} was not reached: {self._processes} used OpenCL"
            problems.append(Problem(text, None))
        lines = [line for problem in problems for line in report.problem_lines(problem)]
        self._screen.write(lines + report.summary_lines(results))

    def _start_device(self, control: int) -> subprocess.Popen[bytes]:
        self._processes += 1
        is_debugged = not self._busy and self._plan.process in (0, self._processes)
        self.server.settings = replace(self._settings, debug=is_debugged)
        if not is_debugged:
            return start_device(control)
        self._busy = True
        socket.send_fds(self._device, [link.SERVE], [control])
        return cast("subprocess.Popen[bytes]", _Debugged())

    def _connected(self, pid: int) -> None:
        for device in self.server.devices:
            if device.client == pid and isinstance(device.process, _Debugged):
                # A device exits when its control socket is closed, and this one has more to do.
                self._controls.append(device.control.dup())
                self._served = pid
            elif device.client == pid and not self._plan.process:
                notice = f"clscope: process {pid} is checked but not debugged; see --process"
                self._screen.write([[(notice, "")]])


def _run(
    plan: DebugPlan, words: Sequence[str], device: socket.socket, reports: Listener | None
) -> tuple[int, _Host]:
    if not words[0]:
        raise ClscopeError("no program is named", "name it with gdb's `file PROGRAM`")
    with program_for(words, plan.settings) as program:
        program.require_runnable()
        own = {n: v for n, v in os.environ.items() if not n.startswith("CLSCOPE_GDB_")}
        program = replace(program, environment=own)
        settings = with_sources(plan.settings, program.command)
        host = _Host(plan, settings, plan.check.collector(program.shown or words), device, reports)
        with host.server as server:
            server.watch(device.fileno(), host.read_device)
            ending = run(program, server)
    if not (host.abandoned or reports):
        host.summarise(ending.how, ending.status)
    return ending.status, host


def run_host(
    plan: DebugPlan, words: Sequence[str], device: socket.socket, reports: Listener | None = None
) -> None:
    """`reports` takes the devices' messages, in place of our own reports and summary."""
    # Blocked as well as ignored, for the programs that install a handler of their own.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    # When gdb dies the terminal may hang up, and there is still the program to kill.
    signal.signal(signal.SIGHUP, lambda *_: None)
    try:
        status, _host = _run(plan, words, device, reports)  # It holds the control sockets open.
    except ClscopeError as error:
        Terminal(sys.stderr).write(report.problem_lines(Problem(error.message, error.hint)))
        status = _FAILURE_STATUS
    with contextlib.suppress(OSError):
        device.sendall(link.EXIT + bytes([status & 0xFF]))
        while device.recv(1 << 16):
            pass
