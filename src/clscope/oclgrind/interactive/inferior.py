"""What gdb runs. Its arguments are one of:

FOLDER PROGRAM [ARGS...]    be the device of a program, as `clscope.debugger.inferior` is
--sim FOLDER FILE           run a `.sim` file
-g FOLDER FILE              the same, and then dump global memory
"""

import os
import signal
import socket
import sys
from pathlib import Path

from clscope.debugger.inferior import Inferior
from clscope.debugger.plan import Plan
from clscope.oclgrind import commands
from clscope.oclgrind.diagnostics import Diagnostics
from clscope.oclgrind.flags import KERNEL, PROGRAM, Invocation


class _Device(Inferior):
    module = "clscope.oclgrind.interactive.inferior"

    def host(self, folder: Path, words: list[str], device: socket.socket) -> None:
        from clscope.debugger.host import run_host
        from clscope.oclgrind.program import Reports

        diagnostics = Diagnostics(Invocation(PROGRAM, tuple(words), dict(os.environ)))
        diagnostics.stream.flush()
        run_host(Plan.load(folder), words, device, Reports(diagnostics))

    def attach(self, folder: Path, launcher: socket.socket) -> None:
        from clscope.executor import occurrences
        from clscope.oclgrind.interactive.launches import PromptLaunches

        # The device makes its executor by this name, at the first launch.
        occurrences.LoggingExecutor = PromptLaunches(folder).executor  # type: ignore[assignment,misc]


def _simulate(mode: str, folder: str, file: str) -> int:
    from clscope.oclgrind import simulation
    from clscope.oclgrind.interactive.launches import PromptLaunches

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # gdb sees it all the same.
    invocation = Invocation(KERNEL, (file,), dict(os.environ), dumps_memory=mode == "-g")
    return commands.status_of(lambda: simulation.run(invocation, PromptLaunches(Path(folder))))


if __name__ == "__main__":
    if sys.argv[1] in ("--sim", "-g"):
        sys.exit(_simulate(*sys.argv[1:4]))
    _Device().main(sys.argv[1:])
