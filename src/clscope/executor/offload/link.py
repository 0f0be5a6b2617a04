"""The connection to the process that holds the vendor's runtime: see `vendors.driver`.

A driver may crash or hang, which must not take the findings with it. Requests are posted without
waiting, and go out together.
"""

import contextlib
import itertools
import subprocess
from collections.abc import Callable
from multiprocessing.connection import Pipe
from typing import Any

from clscope.errors import ClscopeError
from clscope.executor.arenas import heap
from clscope.native import constants as cl
from clscope.settings import RealDevice
from clscope.system import memfd
from clscope.system.processes import how_it_ended, last_words, module_command

_POLL_SECONDS = 0.1
_SIDE_SECONDS = 1.0


class Refused(Exception):
    """One request has failed, and the device can go on."""


class Lost(ClscopeError):
    """The device can no longer be used, and what only it had is gone."""


class Link:
    def __init__(self, device: RealDevice, while_waiting: Callable[[], None]) -> None:
        """`while_waiting` is called now and then while an answer is slow to come."""
        self.device = device
        self.is_cpu = bool(device.imitation.number("DEVICE_TYPE", 0) & cl.DEVICE_TYPE_CPU)
        self.loss = ""
        """Why the device is lost, if it is."""
        self.has_answered = False
        self._while_waiting = while_waiting
        self._numbers = itertools.count(1)
        self._posted: list[tuple[Any, ...]] = []
        self._is_side_busy = False
        (self._main, main), (self._side, side) = Pipe(), Pipe()
        self._output = open(memfd.create("driver's output"), "rb")  # noqa: SIM115
        files = main.fileno(), side.fileno(), heap().descriptor
        with main, side:
            self._process = subprocess.Popen(
                module_command("clscope.vendors.driver", *files),
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=files,
            )
        self.post("open", device.library, device.platform_index, device.index)
        self.flush()

    def new_number(self) -> int:
        """For a buffer or a program."""
        return next(self._numbers)

    def post(self, *request: Any) -> None:
        self._posted.append(request)

    def flush(self, *, wants_answer: bool = False) -> None:
        requests, self._posted = self._posted, []
        if self.loss:
            raise self._lost()
        try:
            if requests:
                self._main.send((requests, wants_answer))
        except OSError:
            raise self._ended() from None

    def ask(self, *request: Any) -> Any:
        self.post(*request)
        self.flush(wants_answer=True)
        try:
            while not self._main.poll(_POLL_SECONDS):
                self._while_waiting()
            outcome, value = self._main.recv()
            self.has_answered = True
        except (EOFError, OSError):
            raise self._ended() from None
        if outcome == "refused":
            raise Refused(value)
        if outcome == "lost":
            raise self.give_up(f"failed: {value}")
        return value

    def require(self, *request: Any) -> Any:
        """Like `ask`, for a request that fails only if the device has."""
        try:
            return self.ask(*request)
        except Refused as refusal:
            raise self.give_up(f"failed: {refusal}") from None

    def ask_aside(self, *request: Any) -> Any:
        """While the queue is busy. Gives None if that fails, or takes long."""
        with contextlib.suppress(EOFError, OSError):
            if self._is_side_busy and self._side.poll():
                self._side.recv()
            elif self._is_side_busy:
                return None
            self._side.send(([request], True))
            self._is_side_busy = not self._side.poll(_SIDE_SECONDS)
            if not self._is_side_busy:
                outcome, value = self._side.recv()
                return value if outcome == "done" else None
        return None

    def give_up(self, reason: str) -> Lost:
        """Ends the driver. The reason goes on from "the driver"."""
        self.loss = self.loss or reason
        self._process.kill()
        return self._lost()

    def close(self) -> None:
        self.give_up("was closed")
        self._process.wait()
        for each in self._main, self._side, self._output:
            each.close()

    def _ended(self) -> Lost:
        status = self._process.wait()
        self._output.seek(0)
        return self.give_up(f"{how_it_ended(status)}{last_words(self._output.read())}")

    def _lost(self) -> Lost:
        return Lost(
            f"the driver of {self.device.name} {self.loss}",
            "the rest of the program was not checked; without `--device` it runs on the CPU",
        )
