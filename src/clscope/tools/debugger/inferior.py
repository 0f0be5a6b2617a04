"""What gdb runs: `python -m clscope.tools.debugger.inferior FOLDER PROGRAM [ARGS...]`.

It is the device of the program's processes, one after another, and ends with the program's status.
"""

import os
import signal
import socket
import sys
from pathlib import Path
from typing import NoReturn

from clscope.device.plugin import Plugin
from clscope.system.processes import module_command
from clscope.tools.debugger import link
from clscope.tools.debugger.plan import DebugPlan
from clscope.tools.debugger.plugin import DebuggerPlugin

_AGAIN = "--again"


def _next_control(launcher: socket.socket) -> int:
    """The control socket for the next process to serve. If there is none, this process ends."""
    request, descriptors, _, _ = socket.recv_fds(launcher, 1, 1)
    if request == link.SERVE:
        return descriptors[0]
    os._exit(launcher.recv(1)[0] if request == link.EXIT else 1)


class Inferior:
    """The process that gdb controls. A subclass can report in its own way."""

    module = "clscope.tools.debugger.inferior"
    """The module that calls `main`. It is executed afresh for each process that is served."""

    def run_launcher(self, folder: Path, words: list[str], device: socket.socket) -> None:
        """Runs the program, from a process that gdb does not follow."""
        from clscope.tools.debugger.launcher import run_launcher

        run_launcher(DebugPlan.load(folder), words, device)

    def plugin(self, folder: Path, launcher: socket.socket) -> Plugin:
        return DebuggerPlugin(folder, launcher)

    def main(self, arguments: list[str]) -> NoReturn:
        # gdb sees a signal even if it is ignored. Ctrl-C must not end the program or a compiler.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if arguments[0] == _AGAIN:
            launcher = socket.socket(fileno=int(arguments[2]))
            launcher.set_inheritable(False)
            self._serve(Path(arguments[1]), launcher, int(arguments[3]))
        folder = Path(arguments[0])
        launcher = self._start_launcher(folder, arguments[1:])
        self._serve(folder, launcher, _next_control(launcher))

    def _start_launcher(self, folder: Path, words: list[str]) -> socket.socket:
        ours, theirs = socket.socketpair()
        if os.fork() == 0:
            ours.close()
            self.run_launcher(folder, words, theirs)
            os._exit(0)
        theirs.close()
        return ours

    def _serve(self, folder: Path, launcher: socket.socket, control: int) -> NoReturn:
        from clscope.device.__main__ import main as serve

        # The device's threads go on reading the socket, so it is only shut. The launcher sees that.
        with socket.socket(fileno=os.dup(control)) as twin:
            if status := serve(control, self.plugin(folder, launcher)):
                os._exit(status)
            twin.shutdown(socket.SHUT_WR)
        descriptors = launcher.fileno(), _next_control(launcher)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        os.execv(sys.executable, module_command(self.module, _AGAIN, folder, *descriptors))


if __name__ == "__main__":
    Inferior().main(sys.argv[1:])
