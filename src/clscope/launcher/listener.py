"""How a command hears of a run: the devices' messages, and those that the launcher adds."""

from dataclasses import dataclass
from typing import Protocol

from clscope.results.messages import Message


@dataclass(frozen=True)
class Started(Message):
    """The program has begun."""


@dataclass(frozen=True)
class Disconnected(Message):
    """The device of this process has ended, and will send no more."""


@dataclass(frozen=True)
class Waiting(Message):
    """The program has ended, but this process, which it started, still uses its device."""


@dataclass(frozen=True)
class Ended(Message):
    """The program and all its devices have ended. It is the last message of a run."""

    how: str
    """"exited", "signalled", or "stopped": by a listener, or because its device had died."""
    status: int = 0
    """As a shell gives it: 128+N after signal N."""


class Stop(Exception):
    """A listener raises this to have the program killed."""


class Listener(Protocol):
    def receive(self, pid: int, message: Message) -> None:
        """`pid` is the process of the user's program that the message is about."""

    def tick(self) -> None:
        """Called after each batch of messages, and at least ten times a second."""
