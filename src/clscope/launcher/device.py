"""A device process, as the launcher sees it."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable

from clscope.errors import ClscopeError

DeviceStarter = Callable[[int], subprocess.Popen[bytes]]
"""Starts a device, passing it this descriptor as its control socket."""

_EXIT_PATIENCE_SECONDS = 30


def device_command(control: int) -> list[str]:
    # -P: a module in the user's folder must not stand in for one of ours.
    return [sys.executable, "-P", "-m", "clscope.device", str(control)]


def start_device(control: int) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C does not reach it and its findings survive."""
    return subprocess.Popen(
        device_command(control),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[control],
        start_new_session=True,
    )


class DeviceProcess:
    """Idle until `serve` hands it the connection of one process."""

    def __init__(self, starter: DeviceStarter) -> None:
        self.control, theirs = socket.socketpair()
        try:
            self.process = starter(theirs.fileno())
        except OSError as error:
            self.control.close()
            raise ClscopeError(f"cannot start a device: {error.strerror}") from None
        finally:
            theirs.close()
        self.client = 0
        """The process that it serves."""
        self._partial = bytearray()

    def serve(self, connection: socket.socket, client: int, settings: str) -> None:
        self.client = client
        line = f"{settings}\n".encode()
        with contextlib.suppress(OSError):  # If it has died, `read` says so.
            sent = socket.send_fds(self.control, [line], [connection.fileno()])
            self.control.sendall(line[sent:])

    def send(self, request: bytes) -> None:
        with contextlib.suppress(OSError):
            self.control.send(request, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def read(self) -> list[bytes] | None:
        """The lines that have arrived whole, or None once it has closed its socket."""
        try:
            data = self.control.recv(1 << 20)
        except ConnectionError:
            data = b""
        if not data:
            return None
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, rest = bytes(self._partial).split(b"\n")
        self._partial[:] = rest
        return lines

    def wait(self) -> int:
        """Its exit status, or minus the signal that ended it."""
        self.control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_PATIENCE_SECONDS)
        if self.process.returncode != 0:
            self.kill()
        return self.process.wait()

    def kill(self) -> None:
        """Ends it, and any compiler that it has started."""
        with contextlib.suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self.control.close()


_started_ahead: list[DeviceProcess] = []


def start_ahead() -> None:
    """Starts the first server's spare now, so that it loads while the rest of clscope does."""
    _started_ahead.append(DeviceProcess(start_device))
    atexit.register(_kill_unused)


def _kill_unused() -> None:
    while _started_ahead:
        _started_ahead.pop().kill()


def spare_device(starter: DeviceStarter) -> DeviceProcess:
    return (
        _started_ahead.pop()
        if _started_ahead and starter is start_device
        else DeviceProcess(starter)
    )
