"""A process that calls functions for us, so that a crash or a hang costs only that call."""

import gc
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

T = TypeVar("T")


class CallFailed(Exception):
    """The function raised an exception, crashed its process, or did not return in time."""


class Child:
    """It starts at the first call, and again after it has died."""

    def __init__(self, environment: Mapping[str, str], seconds: float) -> None:
        self._environment = environment
        self._seconds = seconds
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        process, connection = self._running = self._running or self._start()
        try:
            connection.send((function, arguments))
            if not connection.poll(self._seconds):
                self.close()
                raise CallFailed(f"hang: no answer in {self._seconds:g} s")
            result: T
            result, error = connection.recv()
        except (EOFError, ConnectionError):
            process.join(self._seconds)
            status = process.exitcode or 0
            self.close()
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise CallFailed(f"crash: {cause}") from None
        if error:
            raise CallFailed(f"exception: {error}")
        return result

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            process.kill()
            process.join()
            connection.close()

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._environment), daemon=True)
        process.start()
        theirs.close()
        return process, ours


def _serve(connection: Connection, environment: Mapping[str, str]) -> None:
    os.setsid()  # Ctrl-C is then for the parent alone, and does not look like a crash.
    os.environ.update(environment)
    gc.set_threshold(50_000)  # As in clscope's device: a compiler makes many objects that live on.
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(*arguments), None))
        except Exception as error:
            connection.send((None, f"{type(error).__name__}: {error}\n{traceback.format_exc()}"))
