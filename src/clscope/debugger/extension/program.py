"""Pauses the user's program while gdb holds its device.

A program that was waiting for input would take what is typed at gdb's prompt, one that draws its
progress would draw over it, and one whose device gdb kills would complain of that.
"""

from __future__ import annotations

import contextlib
import os
import signal


def processes(device: int) -> list[int]:
    """Those in the process group that the device leads, but for itself and its children, of
    which the launcher is one."""
    found = []
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if pid != device and os.getpgid(pid) == device:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    parent = int(file.read().rpartition(b")")[2].split()[1])
                found += [pid] if parent != device else []
    return found


def pause(pids: list[int]) -> None:
    _signal(pids, signal.SIGSTOP)


def resume(pids: list[int]) -> None:
    """Never the whole group: a SIGCONT would cancel the stops that gdb sends to the device."""
    _signal(pids, signal.SIGCONT)


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
