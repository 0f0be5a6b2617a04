"""What gdb runs. Its arguments are one of:

FOLDER PROGRAM [ARGS...]    be the device of a program, as `clscope.tools.debugger.inferior` is
--sim FOLDER FILE           run a `.sim` file
-g FOLDER FILE              the same, and then dump global memory
"""

import os
import signal
import socket
import sys
from dataclasses import replace
from pathlib import Path

from clscope.device.plugin import Plugin
from clscope.tools.debugger.inferior import Inferior
from clscope.tools.debugger.plan import DebugPlan
from clscope.tools.oclgrind.diagnostics import Diagnostics
from clscope.tools.oclgrind.exit_status import status_of
from clscope.tools.oclgrind.flags import KERNEL, PROGRAM, Invocation
from clscope.tools.oclgrind.interactive import CAPITALS
from clscope.tools.oclgrind.interactive.plugin import PromptPlugin


class _Device(Inferior):
    module = "clscope.tools.oclgrind.interactive.inferior"

    def run_launcher(self, folder: Path, words: list[str], device: socket.socket) -> None:
        from clscope.tools.debugger.launcher import run_launcher
        from clscope.tools.oclgrind.program import Reports

        diagnostics = Diagnostics(Invocation(PROGRAM, tuple(words), dict(os.environ)))
        diagnostics.stream.flush()
        run_launcher(DebugPlan.load(folder), words, device, Reports(diagnostics))

    def plugin(self, folder: Path, launcher: socket.socket) -> Plugin:
        return PromptPlugin.like(DebugPlan.load(folder).settings, folder)


def _simulate(mode: str, folder_name: str, file: str) -> int:
    from clscope.tools.oclgrind import simulation

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # gdb sees it all the same.
    invocation = Invocation(KERNEL, (file,), dict(os.environ), dumps_memory=mode == "-g")
    folder = Path(folder_name)
    settings = DebugPlan.load(folder).settings
    settings = replace(settings, plugin=PromptPlugin.like(settings, folder))
    prints_capitals = (folder / CAPITALS).exists
    return status_of(lambda: simulation.run(invocation, settings, prints_capitals))


if __name__ == "__main__":
    if sys.argv[1] in ("--sim", "-g"):
        status = _simulate(*sys.argv[1:4])
        sys.stdout.flush()
        # Python's own exit ends its daemon threads with `pthread_exit`, which loads a library. gdb
        # stops a thread for that, and fails with "No such process" if the process has just ended.
        os._exit(status)
    _Device().main(sys.argv[1:])
