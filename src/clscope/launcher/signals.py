"""Catches the signals that are meant for the user's program, so that they can be passed on."""

import contextlib
import os
import signal
from collections.abc import Iterator

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

_PASSED_SIGNALS = (*ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)


@contextlib.contextmanager
def caught_signals() -> Iterator[list[int]]:
    """Keeps Ctrl-C and the like from ending this process, and appends them to a list instead."""
    caught: list[int] = []
    with contextlib.ExitStack() as restore:
        for number in _PASSED_SIGNALS:
            # One that is ignored, as under nohup, stays so for the program too.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                old = signal.signal(number, lambda received, _: caught.append(received))
                restore.callback(signal.signal, number, old)
        yield caught


def came_from_terminal(number: int) -> bool:
    """Whether a key may have sent this signal. If so, the program has received it as well."""
    if number not in (signal.SIGINT, signal.SIGQUIT):
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
