"""What a launcher tells the command that uses it."""

from dataclasses import dataclass
from typing import Protocol

from clscope.results.messages import Message


@dataclass(frozen=True)
class Started(Message):
    """From the launcher: the program has begun."""


@dataclass(frozen=True)
class Disconnected(Message):
    """From the launcher: the device of this process has ended, and will send no more."""


@dataclass(frozen=True)
class Waiting(Message):
    """From the launcher: the program has ended, but this process still uses its device."""


class Stop(Exception):
    """A listener raises this to have the program killed."""


class Listener(Protocol):
    def receive(self, pid: int, message: Message) -> None:
        """`pid` is the process of the user's program that the message is about."""

    def tick(self) -> None:
        """Called after each batch of messages, and at least ten times a second."""
