"""Offers our device to the calling process itself, as the pytest plugin needs.

The launcher runs in a helper process. In a thread it would deadlock, since OpenCL calls may be
made with the GIL held.
"""

import contextlib
import json
import os
import signal
import sys
from dataclasses import dataclass, replace
from typing import Any

from clscope import records
from clscope.errors import ClscopeError
from clscope.launcher.checking import Check
from clscope.launcher.device import DeviceProcess
from clscope.launcher.pool import DevicePool
from clscope.launcher.sources import with_sources
from clscope.results import messages, saved
from clscope.results.merging import merge
from clscope.results.run import Results
from clscope.system.processes import module_command


@dataclass(frozen=True)
class _Greeting:
    """The helper's first answer."""

    environment: dict[str, str]
    error: messages.Failure | None = None


class Relay:
    """This process and its children use our device once they have `environment`.

    It cannot be closed: OpenCL objects need their device for as long as the process lasts.
    """

    def __init__(self, check: Check) -> None:
        requests, self._requests = os.pipe()
        answers, their_answers = os.pipe()
        os.posix_spawn(
            sys.executable,
            module_command(__name__),
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, requests, 0),
                (os.POSIX_SPAWN_DUP2, their_answers, 1),
            ],
            setsid=True,
        )
        os.close(requests)
        os.close(their_answers)
        self._answers = open(answers, "rb", closefd=False)  # noqa: SIM115
        self._unanswered = 0
        self.children: list[int] = []
        """The `LaunchInfo.process` of each other process that used the device before the latest
        `collect`, and after the one before."""
        greeting = records.from_data(_Greeting, self._ask(json.dumps(records.to_data(check)))[0])
        if greeting.error:
            raise ClscopeError(greeting.error.message, greeting.error.hint)
        self.environment = greeting.environment

    def collect(self) -> Results:
        """Waits for the work enqueued so far, and gives the results since the last call."""
        answers = self._ask("")
        self.children = sorted({number for answer in answers for number in answer["children"]})
        return merge([saved.from_data(each["results"], "the helper's answer") for each in answers])

    def _ask(self, line: str) -> list[Any]:
        """The answer, after those to any earlier questions that were interrupted."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._requests, f"{line}\n".encode())
        self._unanswered += 1
        answers = []
        while self._unanswered:
            if not (answer := self._answers.readline()):
                raise ClscopeError("the process that serves clscope's devices has died")
            answers.append(json.loads(answer))
            self._unanswered -= 1
        return answers


class _Pool(DevicePool):
    """Remembers the devices that have served since `served` was last set."""

    served: tuple[DeviceProcess, ...] = ()

    def take_device(self, client: int) -> DeviceProcess:
        self.served += (super().take_device(client),)
        return self.served[-1]


class _Helper:
    """The other process. It answers each byte on its standard input with the latest results."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._collector = check.collector()
        self._reached = False

    def serve(self) -> None:
        parent = os.getppid()
        settings = with_sources(self._check.settings)
        self._pool = _Pool(settings, [self._collector], spare=False)
        with self._pool:
            _answer(records.to_data(_Greeting(self._pool.environment())))
            requests: list[bytes] = []
            self._pool.watch(0, lambda: requests.append(os.read(0, 1)))
            # A child that the parent forked may keep the pipe open after the parent has gone.
            while b"" not in requests and os.getppid() == parent:
                self._pool.poll()
                if requests and requests[0]:
                    requests.pop(0)
                    self._collect()

    def _collect(self) -> None:
        self._pool.synchronise()
        results = self._collector.results()
        self._reached |= results.reached_device
        self._collector = self._check.collector()
        self._pool.listeners = [self._collector]
        children = [d.process_number for d in self._pool.served if d.client != os.getppid()]
        self._pool.served = tuple(self._pool.devices)
        data = json.loads(saved.to_json(replace(results, reached_device=self._reached)))
        _answer({"results": data, "children": children})


def _answer(data: object) -> None:
    with contextlib.suppress(BrokenPipeError), open(1, "w", closefd=False) as pipe:
        print(json.dumps(data), file=pipe)


def _main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _Helper(records.from_data(Check, json.loads(sys.stdin.readline()))).serve()
    except ClscopeError as error:
        _answer(records.to_data(_Greeting({}, messages.Failure(error.message, error.hint))))


if __name__ == "__main__":
    _main()
