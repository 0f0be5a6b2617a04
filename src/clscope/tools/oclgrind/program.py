"""`oclgrind`: runs a program on our device, and ends as the program did."""

import os
import resource
import signal
import sys

from clscope.errors import ClscopeError
from clscope.launcher import running
from clscope.launcher.program import HostCommand
from clscope.results import messages
from clscope.sessions.sim.errors import Refusal
from clscope.system.processes import SIGNALLED
from clscope.tools.oclgrind import counts
from clscope.tools.oclgrind.diagnostics import Diagnostics
from clscope.tools.oclgrind.flags import Invocation


class Reports:
    """A listener that prints the devices' messages as Oclgrind does."""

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


def program_of(invocation: Invocation) -> HostCommand:
    program = HostCommand(invocation.operands, environment=invocation.environment)
    try:
        program.require_runnable()
    except ClscopeError as error:
        reason = "; ".join(filter(None, (error.message, error.hint)))
        raise Refusal(f"[Oclgrind] Failed to launch target application\n{reason}") from None
    return program


def run(invocation: Invocation) -> int:
    settings, listener = invocation.settings(), Reports(Diagnostics(invocation))
    ended = running.run(program_of(invocation), settings, [listener])
    if ended.how == "signalled":
        _die_by(ended.status - SIGNALLED)
    return 1 if ended.how == "stopped" else ended.status


def _die_by(number: int) -> None:
    """Ends this process by a signal. Oclgrind execs the program, so its caller sees the signal."""
    sys.stdout.flush()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
