"""The launcher's part in sharing a terminal among gdb, the device and the program."""

import contextlib
import os
import signal

from clscope.tools.debugger.extension import program


class TerminalGuard:
    def __init__(self, device: int) -> None:
        self._device = device
        try:
            self._terminal = os.open("/dev/tty", os.O_RDONLY)
        except OSError:
            self._terminal = -1

    def step_aside(self) -> None:
        """Leaves the device's process group to the program, which has just started in it.

        With its parent outside, the group is not orphaned when gdb kills the device. If it were,
        Linux would wake the paused program, which would report its device lost.
        """
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.setpgid(0, 0)

    def kill_program(self) -> None:
        """Kills the program and all that it has started, which may be paused and never end."""
        if os.getpgrp() != self._device:
            with contextlib.suppress(OSError):
                os.killpg(self._device, signal.SIGKILL)

    def tick(self) -> None:
        """Resumes a program that job control stopped for using the terminal while gdb had it."""
        with contextlib.suppress(OSError):
            if os.tcgetpgrp(self._terminal) == self._device:
                stopped = [p for p in program.processes(self._device) if program.state(p) == "T"]
                if program.state(self._device) != "t":
                    program.resume(stopped)
