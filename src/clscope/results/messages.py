"""What a device tells the launcher, one line of JSON each, and the bytes that it gets back.

To add a message, here or in a tool, define a frozen dataclass that derives from `Message`.
"""

import json
from dataclasses import dataclass, field

from clscope import records
from clscope.results.findings import Finding
from clscope.results.run import Fallback

INTERRUPT = b"I"
"""The user pressed Ctrl-C: stop the running launch, and report where it was."""
RESUME = b"R"
"""The answer to each `Found` under `Settings.pause_at_findings`."""
SYNCHRONISE = b"S"
"""Finish the commands that can run, send all that is held back, then answer `Synchronised`."""


class Message(records.Extensible):
    pass


@dataclass(frozen=True)
class Connected(Message):
    """The device has begun to serve this process."""

    pid: int


@dataclass(frozen=True)
class Found(Message):
    """The same finding may come again. Its count is an increment."""

    finding: Finding


@dataclass(frozen=True)
class Launched(Message):
    """The launches begun since the last such message, by kernel name."""

    checked: dict[str, int] = field(default_factory=dict)
    unchecked: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class FellBack(Message):
    """Its count of launches is an increment."""

    fallback: Fallback


@dataclass(frozen=True)
class Compared(Message):
    """One more launch has run on both devices of `clscope compare`."""


@dataclass(frozen=True)
class Progress(Message):
    """Sent now and then during a long launch. A fraction of 1 says that it has ended."""

    kernel: str
    launch: int
    fraction: float


@dataclass(frozen=True)
class BuildFailed(Message):
    log: str


@dataclass(frozen=True)
class Failure(Message):
    """clscope refused or could not do something, so the run must not count as a pass."""

    message: str
    hint: str | None = None


@dataclass(frozen=True)
class NotChecked(Message):
    """A part of a check could not be made, though the rest could."""

    what: str


@dataclass(frozen=True)
class Synchronised(Message):
    """The answer to `SYNCHRONISE`."""


def encode(message: Message) -> bytes:
    return json.dumps(records.to_data(message)).encode() + b"\n"


def decode(line: bytes) -> Message:
    """Raises `RecordError` for a line that `encode` did not make."""
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        raise records.RecordError(f"{line!r:.80} is not a message") from None
    return records.from_data(Message, data, "the message")
