"""What gdb runs. Its arguments are one of:

FOLDER PROGRAM [ARGS...]    be the device of a program, as `clscope.tools.debugger.inferior` is
--sim FOLDER FILE           run a `.sim` file
-g FOLDER FILE              the same, and then dump global memory
"""

import os
import signal
import socket
import sys
from pathlib import Path

from clscope.tools.debugger.inferior import Inferior
from clscope.tools.debugger.plan import Plan
from clscope.tools.oclgrind import commands
from clscope.tools.oclgrind.diagnostics import Diagnostics
from clscope.tools.oclgrind.flags import KERNEL, PROGRAM, Invocation


class _Device(Inferior):
    module = "clscope.tools.oclgrind.interactive.inferior"

    def host(self, folder: Path, words: list[str], device: socket.socket) -> None:
        from clscope.tools.debugger.launcher import run_host
        from clscope.tools.oclgrind.program import Reports

        diagnostics = Diagnostics(Invocation(PROGRAM, tuple(words), dict(os.environ)))
        diagnostics.stream.flush()
        run_host(Plan.load(folder), words, device, Reports(diagnostics))

    def attach(self, folder: Path, launcher: socket.socket) -> None:
        from clscope.tools.oclgrind.interactive.launches import PromptLaunches
        from clscope.tools.oclgrind.log import executor

        # The device makes its executor by this name, at the first launch.
        executor.LoggingExecutor = PromptLaunches(folder).executor  # type: ignore[assignment,misc]


def _simulate(mode: str, folder: str, file: str) -> int:
    from clscope.tools.oclgrind import simulation
    from clscope.tools.oclgrind.interactive.launches import PromptLaunches

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # gdb sees it all the same.
    invocation = Invocation(KERNEL, (file,), dict(os.environ), dumps_memory=mode == "-g")
    return commands.status_of(lambda: simulation.run(invocation, PromptLaunches(Path(folder))))


if __name__ == "__main__":
    if sys.argv[1] in ("--sim", "-g"):
        sys.exit(_simulate(*sys.argv[1:4]))
    _Device().main(sys.argv[1:])
