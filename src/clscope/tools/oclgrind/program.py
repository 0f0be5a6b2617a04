"""`oclgrind`: runs a program on our device, and ends as the program did."""

import os
import resource
import signal
import sys

from clscope.errors import ClscopeError
from clscope.launcher import program as launcher
from clscope.launcher.server import DevicePool
from clscope.results import messages
from clscope.sessions.sim.errors import Refusal
from clscope.tools.oclgrind import counts
from clscope.tools.oclgrind.diagnostics import Diagnostics
from clscope.tools.oclgrind.flags import Invocation


class Reports:
    """The listener of a run."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics

    def receive(self, pid: int, message: messages.Message) -> None:
        match message:
            case messages.Connected():
                self._diagnostics.stream.flush()
            case messages.Found(finding):
                self._diagnostics.finding(finding, pid)
            case messages.Failure(text, hint):
                self._diagnostics.failure(text, hint)
            case _:
                counts.show(message)

    def tick(self) -> None:
        pass


def program_of(invocation: Invocation) -> launcher.HostCommand:
    program = launcher.HostCommand(invocation.operands, environment=invocation.environment)
    try:
        program.require_runnable()
    except ClscopeError as error:
        reason = "; ".join(filter(None, (error.message, error.hint)))
        raise Refusal(f"[Oclgrind] Failed to launch target application\n{reason}") from None
    return program


def run(invocation: Invocation) -> int:
    settings, listener = invocation.settings(), Reports(Diagnostics(invocation))
    program = program_of(invocation)
    with launcher.caught_signals() as signals, DevicePool(settings, listener) as server:
        ending = launcher.run(program, server, signals)
    if ending.how == "signalled":
        _die_by(ending.status - 128)
    return 1 if ending.how == "stopped" else ending.status


def _die_by(number: int) -> None:
    """Oclgrind becomes the program, so its caller sees the signal itself."""
    sys.stdout.flush()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
