"""Runs a program to its end on our device. Every command that does so comes through here."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence

from clscope.launcher.listener import Ended, Listener, Started, Stop, Waiting
from clscope.launcher.pool import DevicePool
from clscope.launcher.program import HostCommand
from clscope.launcher.signals import ENDING_SIGNALS, came_from_terminal, caught_signals
from clscope.results.messages import Failure
from clscope.settings import Settings
from clscope.system.processes import SIGNALLED, shell_status

_GROUP_SIGNAL_SECONDS = 0.1
_WAITING_NOTICE_SECONDS = 3
_STRANDED_SECONDS = 5
_INTERRUPTED_TIMEOUT_SECONDS = 10


def run(
    program: HostCommand,
    settings: Settings,
    listeners: Sequence[Listener],
    *,
    pass_signals: bool = True,
) -> Ended:
    """Each listener, in order, hears every message of the run.

    With `pass_signals`, Ctrl-C and the like go to the program and interrupt its launches. They
    cannot end this process before the listeners have heard `Ended`, and so saved their results.
    """
    return run_on(DevicePool(settings, listeners), program, pass_signals=pass_signals)


def run_on(pool: DevicePool, program: HostCommand, *, pass_signals: bool) -> Ended:
    """`run`, for a caller that sets the pool up itself. An exception kills the program."""
    with caught_signals() if pass_signals else contextlib.nullcontext() as signals:
        with pool:
            ended = _Supervisor(pool, [] if signals is None else signals).run(program)
        pool.announce(0, ended)
    return ended


class _Supervisor:
    """Starts the program, then polls the pool and passes signals on until all have ended."""

    def __init__(self, pool: DevicePool, signals: list[int]) -> None:
        self._pool = pool
        self._signals = signals
        """Those that have been caught and not yet handled. The signal handler appends to it."""
        self._interrupted = False
        self._abandoned = False
        """A second interrupt came after the program had ended: wait for the devices no longer."""
        self._exited = threading.Event()

    def run(self, program: HostCommand) -> Ended:
        if self._signals:
            return Ended("signalled", SIGNALLED + self._signals[0])
        self._process = program.start(self._pool.environment(program.base_environment))
        try:
            with self._watching_exit():
                self._pool.announce(self._process.pid, Started())
                while not self._exited.is_set():
                    self._pool.poll()
                    self._handle_signals()
                    self._stop_if_stranded()
            self._wait_for_devices()
        except BaseException as error:
            self._kill()
            if not isinstance(error, Stop):
                raise
            return Ended("stopped")
        returncode = self._process.wait()
        return Ended("signalled" if returncode < 0 else "exited", shell_status(returncode))

    @contextlib.contextmanager
    def _watching_exit(self) -> Iterator[None]:
        """A thread wakes the pool. A pidfd would do, but clusters' kernels are too old for it."""
        reader, writer = os.pipe()

        def wait() -> None:
            self._process.wait()
            self._exited.set()
            os.close(writer)

        threading.Thread(target=wait, daemon=True).start()
        self._pool.watch(reader, lambda: None)
        try:
            yield
        finally:
            self._pool.unwatch(reader)
            os.close(reader)

    def _handle_signals(self) -> None:
        while self._signals:
            number = self._signals.pop(0)
            if not came_from_terminal(number):
                # If it was sent to the whole process group, the program is already on its way out.
                self._exited.wait(_GROUP_SIGNAL_SECONDS)
                self._process.send_signal(number)
            if number in ENDING_SIGNALS:
                self._abandoned = self._interrupted and self._exited.is_set()
                self._interrupted = True
                self._pool.interrupt()

    def _stop_if_stranded(self) -> None:
        """A process that only polls mapped memory never learns that its device has died."""
        for pid, since in list(self._pool.stranded.items()):
            if not os.path.exists(f"/proc/{pid}"):
                del self._pool.stranded[pid]
            elif time.monotonic() - since > _STRANDED_SECONDS:
                raise Stop

    def _wait_for_devices(self) -> None:
        """They may have findings still to send, or serve processes that the program left behind."""
        pool, since, announced = self._pool, time.monotonic(), False
        while pool.poll(0) or pool.devices:
            if pool.devices:
                pool.poll()
            self._handle_signals()
            waited = time.monotonic() - since
            if self._abandoned or (self._interrupted and waited > _INTERRUPTED_TIMEOUT_SECONDS):
                for device in pool.devices:
                    message = f"the run was interrupted before process {device.client} was checked"
                    pool.announce(device.client, Failure(f"{message} to its end"))
                return
            if waited > _WAITING_NOTICE_SECONDS and not announced:
                announced = True
                for device in pool.devices:
                    if device.client != self._process.pid:
                        pool.announce(device.client, Waiting())

    def _kill(self) -> None:
        """Kills the program, and every other process that has used a device."""
        self._process.kill()
        for pid in (*(device.client for device in self._pool.devices), *self._pool.stranded):
            if pid > 0 and pid != self._process.pid:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
        self._process.wait()
