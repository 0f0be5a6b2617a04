"""Lets the program go on after it has used the terminal while gdb had it."""

import contextlib
import os
import signal

from clscope.debugger.extension import program


class TerminalGuard:
    """The terminal stops the whole process group, and gdb resumes only the device."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._stopped = False
        try:
            self._terminal = os.open("/dev/tty", os.O_RDONLY)
        except OSError:
            return
        for number in (signal.SIGTTIN, signal.SIGTTOU, signal.SIGTSTP):
            signal.signal(number, self._note_stop)

    def tick(self) -> None:
        with contextlib.suppress(OSError):
            if self._stopped and os.tcgetpgrp(self._terminal) == self._device:
                self._stopped = False
                program.resume(program.processes(self._device))

    def _note_stop(self, number: int, frame: object) -> None:
        self._stopped = True
