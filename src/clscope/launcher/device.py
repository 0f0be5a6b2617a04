"""A device process, as the launcher sees it."""

import abc
import atexit
import contextlib
import os
import signal
import socket
import subprocess
from typing import TYPE_CHECKING

from clscope.errors import ClscopeError
from clscope.system.processes import module_command

if TYPE_CHECKING:  # `start_ahead` is called before anything else is imported.
    from clscope.settings import Settings

_EXIT_TIMEOUT_SECONDS = 30


class DeviceProcess(abc.ABC):
    """Idle until `serve` hands it the connection of one process.

    `control` is the socket on which it takes requests and sends messages. It exits when the
    launcher closes that socket.
    """

    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.client = 0
        """The process that it serves."""
        self.process_number = 0
        """Which of the run's processes that is, as `clscope debug --process` counts them."""
        self._partial = bytearray()

    def serve(self, connection: socket.socket, client: int, settings: "Settings") -> None:
        self.client = client
        line = f"{settings.to_json()}\n".encode()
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

    @abc.abstractmethod
    def wait(self) -> int:
        """Called once `read` has given None. Gives its exit status, or minus a signal's number."""

    @abc.abstractmethod
    def kill(self) -> None:
        """Ends it, and any compiler that it has started."""


def device_command(control: int) -> list[str]:
    return module_command("clscope.device", control)


class ChildDevice(DeviceProcess):
    """A device that the launcher starts itself."""

    def __init__(self) -> None:
        control, theirs = socket.socketpair()
        super().__init__(control)
        try:
            self._process = subprocess.Popen(
                device_command(theirs.fileno()),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # So that Ctrl-C misses it, and its findings survive.
            )
        except OSError as error:
            control.close()
            raise ClscopeError(f"cannot start a device: {error.strerror}") from None
        finally:
            theirs.close()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> int:
        self.control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_SECONDS)
        if self._process.returncode != 0:
            self.kill()
        return self._process.wait()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self.control.close()


_started_ahead: list[ChildDevice] = []


def start_ahead() -> None:
    """Starts the first spare device now, so that it loads while the rest of clscope does."""
    _started_ahead.append(ChildDevice())
    atexit.register(_kill_unused)


def _kill_unused() -> None:
    while _started_ahead:
        _started_ahead.pop().kill()


def spare_device() -> ChildDevice:
    return _started_ahead.pop() if _started_ahead else ChildDevice()
