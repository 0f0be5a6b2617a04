"""Runs a program to its end on a server's devices, passing signals on to it."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from clscope.errors import ClscopeError
from clscope.launcher.listener import Started, Stop, Waiting
from clscope.launcher.server import DevicePool
from clscope.results.messages import Failure

Stream = IO[Any] | int | None

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PASSED_SIGNALS = (*_ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
_GROUP_SIGNAL_SECONDS = 0.1
_WAITING_NOTICE_SECONDS = 3
_STRANDED_SECONDS = 5
_INTERRUPTED_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class HostCommand:
    """What is left as None is inherited."""

    command: Sequence[str]
    directory: str | None = None
    environment: Mapping[str, str] | None = None
    stdin: Stream = None
    stdout: Stream = None
    stderr: Stream = None
    shown: Sequence[str] = ()
    """What the user typed, if that is not `command`: a session and what picks from it."""

    def require_runnable(self) -> None:
        """Finds the commonest mistakes before any output file is touched."""
        name = self.command[0]
        if subprocess.PIPE in (self.stdin, self.stdout, self.stderr):
            raise ClscopeError("nothing would read or write a pipe to the program", "pass a file")
        if self.directory is not None and not os.path.isdir(self.directory):
            raise ClscopeError(f"cannot run in {self.directory}: no such folder")
        here = os.path.join(self.directory or "", name)
        folders = [""] if "/" in name else os.get_exec_path(self.environment)
        paths = [os.path.join(self.directory or "", folder, name) for folder in folders]
        if any(os.path.isfile(path) and os.access(path, os.X_OK) for path in paths):
            return
        if name.endswith(".cl"):
            hint = "name the host program that launches it, or a session made by `clscope new`"
            raise ClscopeError(f"cannot run {name}: it is a kernel, not a program", hint)
        if os.path.isdir(here):
            raise ClscopeError(f"cannot run {name}: it is a folder")
        if not os.path.exists(here):
            raise ClscopeError(f"cannot run {name}: no such program")
        if os.access(here, os.X_OK):
            raise ClscopeError(f"cannot run {name}: it is not on PATH", f"write it as ./{name}")
        hint = f"write it as: python {name}" if name.endswith(".py") else f"try: chmod +x {name}"
        raise ClscopeError(f"cannot run {name}: it is not executable", hint)

    def start(self, server: DevicePool) -> subprocess.Popen[bytes]:
        base = os.environ if self.environment is None else self.environment
        try:
            return subprocess.Popen(
                self.command,
                cwd=self.directory,
                env=server.environment(base),
                stdin=self.stdin,
                stdout=self.stdout,
                stderr=self.stderr,
                close_fds=False,  # MPICH's ranks and make's jobs inherit descriptors.
            )
        except OSError as error:
            hint = "if it is a script, its first line must name an installed interpreter, after #!"
            raise ClscopeError(f"cannot run {self.command[0]}: {error.strerror}", hint) from None


@dataclass(frozen=True)
class Ending:
    how: str
    """"exited", "signalled", or "stopped": by the listener, or because its device had died."""
    status: int = 0
    """As a shell gives it: 128+N after signal N."""


def _in_foreground() -> bool:
    """Whether a Ctrl-C that reached us has reached the program too."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextlib.contextmanager
def caught_signals() -> Iterator[list[int]]:
    """Keeps Ctrl-C and the like from ending this process, and lists them for `run` instead."""
    caught: list[int] = []
    with contextlib.ExitStack() as restore:
        for number in _PASSED_SIGNALS:
            # One that is ignored, as under nohup, stays so for the program too.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                old = signal.signal(number, lambda received, _: caught.append(received))
                restore.callback(signal.signal, number, old)
        yield caught


class _Run:
    def __init__(self, server: DevicePool, signals: list[int]) -> None:
        self._server = server
        self._signals = signals
        self._interrupted = False
        self._abandoned = False
        self._exited = threading.Event()

    def run(self, program: HostCommand) -> Ending:
        if self._signals:
            return Ending("signalled", 128 + self._signals[0])
        self._process = program.start(self._server)
        try:
            with self._watching_exit():
                self._server.listener.receive(self._process.pid, Started())
                while not self._exited.is_set():
                    self._server.poll()
                    self._handle_signals()
                    self._stop_if_stranded()
            self._wait_for_devices()
        except BaseException as error:
            self._kill()
            if not isinstance(error, Stop):
                raise
            return Ending("stopped")
        status = self._process.wait()
        return Ending("signalled", 128 - status) if status < 0 else Ending("exited", status)

    @contextlib.contextmanager
    def _watching_exit(self) -> Iterator[None]:
        """A thread wakes the server. A pidfd would do, but clusters' kernels are too old for it."""
        reader, writer = os.pipe()

        def wait() -> None:
            self._process.wait()
            self._exited.set()
            os.close(writer)

        threading.Thread(target=wait, daemon=True).start()
        self._server.watch(reader, lambda: None)
        try:
            yield
        finally:
            self._server.unwatch(reader)
            os.close(reader)

    def _handle_signals(self) -> None:
        while self._signals:
            number = self._signals.pop(0)
            if not (number in (signal.SIGINT, signal.SIGQUIT) and _in_foreground()):
                # If it was sent to the whole process group, the program is already on its way out.
                self._exited.wait(_GROUP_SIGNAL_SECONDS)
                self._process.send_signal(number)
            if number in _ENDING_SIGNALS:
                self._abandoned = self._interrupted and self._exited.is_set()
                self._interrupted = True
                self._server.interrupt()

    def _stop_if_stranded(self) -> None:
        """A process that only polls mapped memory never learns that its device has died."""
        for pid, since in list(self._server.stranded.items()):
            if not os.path.exists(f"/proc/{pid}"):
                del self._server.stranded[pid]
            elif time.monotonic() - since > _STRANDED_SECONDS:
                raise Stop

    def _wait_for_devices(self) -> None:
        """They may have findings still to send, or serve processes that the program left behind."""
        server, since, announced = self._server, time.monotonic(), False
        while server.poll(0) or server.devices:
            if server.devices:
                server.poll()
            self._handle_signals()
            waited = time.monotonic() - since
            if self._abandoned or (self._interrupted and waited > _INTERRUPTED_PATIENCE_SECONDS):
                for device in server.devices:
                    message = f"the run was interrupted before process {device.client} was checked"
                    server.listener.receive(device.client, Failure(f"{message} to its end"))
                return
            if waited > _WAITING_NOTICE_SECONDS and not announced:
                announced = True
                for device in server.devices:
                    if device.client != self._process.pid:
                        server.listener.receive(device.client, Waiting())

    def _kill(self) -> None:
        self._process.kill()
        for pid in (*(device.client for device in self._server.devices), *self._server.stranded):
            if pid > 0 and pid != self._process.pid:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
        self._process.wait()


def run(program: HostCommand, server: DevicePool, signals: list[int] | None = None) -> Ending:
    """Returns when the program and its devices have ended. An exception kills the program.

    `signals` comes from `caught_signals`: they go to the program, and interrupt running launches.
    """
    return _Run(server, [] if signals is None else signals).run(program)
