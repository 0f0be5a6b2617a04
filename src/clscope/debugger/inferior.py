"""What gdb runs: `python -m clscope.debugger.inferior FOLDER PROGRAM [ARGS...]`.

It is the device of the program's processes, one after another, and ends with the program's status.
"""

import os
import signal
import socket
import sys
from pathlib import Path
from typing import NoReturn

from clscope.debugger import link
from clscope.debugger.plan import Plan

_AGAIN = "--again"


def _start_launcher(folder: Path, words: list[str]) -> socket.socket:
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        ours.close()
        from clscope.debugger.host import run_host

        run_host(Plan.load(folder), words, theirs)
        os._exit(0)
    theirs.close()
    return ours


def _next_control(launcher: socket.socket) -> int:
    """The control socket for the next process to serve. If there is none, this process ends."""
    request, descriptors, _, _ = socket.recv_fds(launcher, 1, 1)
    if request == link.SERVE:
        return descriptors[0]
    os._exit(launcher.recv(1)[0] if request == link.EXIT else 1)


def _serve(folder: Path, launcher: socket.socket, control: int) -> NoReturn:
    from clscope.debugger.launches import Launches
    from clscope.device.__main__ import main as serve
    from clscope.executor import debugging

    debugging.attached = Launches(Plan.load(folder), folder, launcher)
    # The device's threads go on reading the socket, so it is only shut, and the launcher sees that.
    with socket.socket(fileno=os.dup(control)) as twin:
        if status := serve(control):
            os._exit(status)
        twin.shutdown(socket.SHUT_WR)
    descriptors = launcher.fileno(), _next_control(launcher)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    again = ["-P", "-m", "clscope.debugger.inferior", _AGAIN, str(folder), *map(str, descriptors)]
    os.execv(sys.executable, [sys.executable, *again])


def main(arguments: list[str]) -> NoReturn:
    # gdb sees a signal even if it is ignored. Ctrl-C must end neither the program nor a compiler.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if arguments[0] == _AGAIN:
        launcher = socket.socket(fileno=int(arguments[2]))
        launcher.set_inheritable(False)
        _serve(Path(arguments[1]), launcher, int(arguments[3]))
    folder = Path(arguments[0])
    launcher = _start_launcher(folder, arguments[1:])
    _serve(folder, launcher, _next_control(launcher))


if __name__ == "__main__":
    main(sys.argv[1:])
