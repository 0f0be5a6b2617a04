"""Pauses the user's program while gdb holds its device.

A program that was waiting for input would take what is typed at gdb's prompt, one that draws its
progress would draw over it, and one whose device gdb kills would complain of that.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time

_STOP_SECONDS = 1


def processes(device: int) -> list[int]:
    """The program's processes: all but the device in the process group that the device leads."""
    found = []
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if pid != device and os.getpgid(pid) == device:
                found.append(pid)
    return found


def state(pid: int) -> str:
    """As in proc(5): "T" if it is stopped, and "t" if by a debugger."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[0].decode()


def pause(pids: list[int]) -> None:
    """Returns once they have stopped. Until a thread has taken the signal, the others run on."""
    _signal(pids, signal.SIGSTOP)
    deadline = time.monotonic() + _STOP_SECONDS
    for pid in pids:
        with contextlib.suppress(OSError):
            while state(pid) in "RS" and time.monotonic() < deadline:
                time.sleep(0.001)


def resume(pids: list[int]) -> None:
    """Signals each process, not the group: SIGCONT would cancel gdb's stops of the device."""
    _signal(pids, signal.SIGCONT)


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
