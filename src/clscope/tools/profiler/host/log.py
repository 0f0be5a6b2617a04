"""A process's log of its OpenCL calls. Our device keeps one, and so does the spy on a vendor's."""

import ctypes
from collections.abc import Callable, Hashable
from ctypes import c_uint32, c_uint64
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from clscope.results.findings import Stack


class EntryKind(IntEnum):
    """None is 0, which marks the end of a log."""

    LAUNCH = 1
    TRANSFER = 2
    BUILD = 3
    WAIT = 4
    OWN_WORK = 5
    """The profiler's second run of a launch."""


class EntryFlag(IntEnum):
    BLOCKS = 1
    """The call returns only when the device has done something."""
    UNTIMED = 2
    """It is a command, and the runtime has not given its times."""
    UNCHANGED = 4
    """By a sample of its bytes, the transfer moves what is there already."""
    CONFIRMED = 8
    """All its bytes say so too."""
    REFUTED = 16
    ESTIMATED = 32
    """A tiny launch that was left untimed on purpose. Its times are those of its like."""


class Entry(ctypes.Structure):
    """Times are in nanoseconds: the first two on the monotonic clock, and the next four on the
    device's. Those four are 0 for a call that gives the device no work."""

    _fields_ = (
        *((name, c_uint64) for name in ("called", "returned")),
        *((name, c_uint64) for name in ("queued", "submitted", "started", "ended")),
        ("bytes", c_uint64),
        *((name, c_uint32) for name in ("kind", "flags", "call", "site", "subject", "queue")),
    )


class Launched(NamedTuple):
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    """Empty if the runtime chose it."""
    owner: Hashable
    """Tells apart kernels of one name."""


class Built(NamedTuple):
    name: str
    options: str
    source: Hashable = None
    """The same for the same source; None if there is none."""


@dataclass
class Names:
    """What the numbers in entries stand for."""

    calls: dict[int, str] = field(default_factory=dict)
    sites: dict[int, Callable[[], Stack]] = field(default_factory=dict)
    launches: dict[int, Launched] = field(default_factory=dict)
    builds: dict[int, Built] = field(default_factory=dict)
