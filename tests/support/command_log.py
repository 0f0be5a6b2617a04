"""A plug-in that tells the launcher of each command, as the device describes it."""

from dataclasses import dataclass

from clscope.device.commands.observers import Observer
from clscope.device.plugin import Plugin
from clscope.results.messages import Message


@dataclass(frozen=True)
class Enqueued(Message):
    call: str
    kind: int
    line: int
    uses: tuple[str, ...]


class _Logger(Observer):
    def __init__(self, send):
        self._send = send
        self._names = {None: "host"}

    def enqueued(self, command):
        uses = tuple(map(self._describe, command.uses))
        self._send(Enqueued(command.call, command.kind, command.site()[0].line, uses))

    def _describe(self, use):
        """Such as "rw A 0+16 32+16". Storages are lettered in the order of their first use."""
        name = self._names.setdefault(use.storage, chr(ord("A") + len(self._names) - 1))
        mode = {(1, 0): "r", (0, 1): "w", (1, 1): "rw"}[use.reads, use.writes]
        box = use.box if use.storage else use.box.moved(-use.box.start)
        return " ".join([mode, name, *(f"{start}+{size}" for start, size in box.runs())])


@dataclass(frozen=True)
class CommandLog(Plugin):
    def observers(self, settings, send):
        return [_Logger(send)]
