"""Has launches run by a vendor's runtime, in a process that a faulty kernel may take down."""

import contextlib
import os
import subprocess
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from typing import Any

from clscope.system.processes import how_it_ended, module_command
from clscope.toolchain.tools import scratch_folder
from clscope.tools.compare.options import Peer
from clscope.tools.compare.replay import NotComparable, Outputs, Replay
from clscope.tools.compare.scratch import Scratch
from clscope.vendors import loader

_BUILD_SECONDS = 1800


class Failed(Exception):
    """The launch gave no outputs. The text is a predicate, such as "does not end in 60 s"."""


class PeerRunner:
    def __init__(self, peer: Peer, scratch: Scratch) -> None:
        self._scratch = scratch
        self.name = peer.name
        self._peer = peer
        self._started: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._cleanup = contextlib.ExitStack()
        self._unbuildable: dict[tuple[str, str], str] = {}

    def run(self, replay: Replay, seconds: float, options: str = "") -> Outputs:
        """`options` are added to the program's. May raise `Failed` or `NotComparable`."""
        if reason := self._unbuildable.get((replay.program, options)):
            raise NotComparable(reason)
        targets = {at: self._scratch.reserve(len(replay.content(at))) for at in replay.written}
        try:
            request = replace(replay, regions=()), targets, options
            outcome, value = self._exchange(request, _BUILD_SECONDS)
        except Failed as failure:
            outcome, value = "refused", f"cannot build its program: the runtime {failure}"
        if outcome != "built":
            reason = self._unbuildable[replay.program, options] = f"{self.name} {value}"
            raise NotComparable(reason)
        outcome, value = self._exchange(None, seconds)
        if outcome == "refused":
            raise NotComparable(f"{self.name} {value}")
        if outcome == "failed":
            self.stop()
            raise Failed(value)
        return {position: self._scratch.view(span) for position, span in targets.items()}

    def _exchange(self, request: object, seconds: float) -> tuple[str, Any]:
        process, connection = self._started or self._start()
        try:
            if request:
                connection.send(request)
            if connection.poll(seconds):
                answer: tuple[str, Any] = connection.recv()
                return answer
            problem = f"does not end in {seconds:.0f} s"
        except (EOFError, OSError):
            problem = how_it_ended(process.wait())
        self.stop()
        raise Failed(problem)

    def _start(self) -> "tuple[subprocess.Popen[bytes], Connection]":
        peer, folder = self._peer, self._cleanup.enter_context(scratch_folder())
        loader.register(peer.library, folder)
        ours, theirs = Pipe()
        with theirs:
            files = theirs.fileno(), self._scratch.descriptor
            words = *files, peer.platform_index, peer.index
            process = subprocess.Popen(
                module_command("clscope.tools.compare.worker", *words),
                env=loader.environment(folder, os.environ),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # The program has had its own printf already.
                stderr=subprocess.DEVNULL,
                pass_fds=files,
            )
        for undo in ours.close, process.wait, process.kill:
            self._cleanup.callback(undo)
        self._started = process, ours
        return self._started

    def stop(self) -> None:
        """The next launch gets a new process."""
        self._started = None
        self._cleanup.close()
