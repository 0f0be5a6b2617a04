"""A session as its file states it. What needs the kernels' signatures is left to `planning`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clscope.errors import ClscopeError
from clscope.settings import Settings

FORMAT = 2
"""It added `Session.device`. A session without one is written in format 1, for older releases."""
DEFAULT_ITERATIONS = 20
DEFAULT_WARM_UP = 3

Number = int | float
Size = int | str
"""A number, or a formula over the defines such as "N / TILE"."""
Sizes = tuple[Size, ...]
Defines = dict[str, tuple[str, ...]]
"""Each macro's values. More than one make a sweep."""


@dataclass(frozen=True)
class SessionPlace:
    """Where something is written: for errors, and as the host's line in reports."""

    file: str
    line: int = 0
    key: str = ""
    lines: dict[str, int] = field(default_factory=dict, compare=False, repr=False)
    """The line of each key in the file, for `at`."""

    def at(self, name: str) -> "SessionPlace":
        """The place of the key `name` inside this one."""
        key = f"{self.key}.{name}" if self.key else name
        return SessionPlace(self.file, self.lines.get(_plain(key), self.line), key, self.lines)

    def error(self, problem: str, hint: str | None = None) -> ClscopeError:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return ClscopeError(": ".join(filter(None, (where, self.key, problem))), hint)


def _plain(key: str) -> str:
    return key.lower().replace("_", "-")


@dataclass(frozen=True)
class Fill:
    """Every element is this: a number, a list for a vector, or a table for a struct."""

    value: object = 0


@dataclass(frozen=True)
class Range:
    start: int | float = 0
    step: int | float = 1


@dataclass(frozen=True)
class Random:
    """Without a seed, the variable's name is the seed."""

    low: int | float | None = None
    high: int | float | None = None
    seed: int | None = None


@dataclass(frozen=True)
class LiteralValues:
    """Numbers in the order of memory, or an entry for each element."""

    items: tuple[object, ...]


@dataclass(frozen=True)
class LiteralBytes:
    data: bytes


@dataclass(frozen=True, eq=False)
class GivenArray:
    """A numpy array, from the Python API."""

    array: Any


@dataclass(frozen=True)
class File:
    path: Path
    column: str | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Uninitialized:
    pass


@dataclass(frozen=True)
class Null:
    pass


@dataclass(frozen=True)
class PartOf:
    """A sub-buffer, a pointer into SVM, or an image that lies in a buffer."""

    parent: str
    offset: int = 0


Content = (
    Fill
    | Range
    | Random
    | LiteralValues
    | LiteralBytes
    | GivenArray
    | File
    | Uninitialized
    | Null
    | PartOf
)

ByteRanges = tuple[tuple[int, int], ...] | Path
"""Pairs of start and end, or an .npy file of them."""


@dataclass(frozen=True)
class SamplerSettings:
    normalized: bool = False
    addressing: str = "clamp-to-edge"
    filter: str = "nearest"


@dataclass(frozen=True)
class SessionVariable:
    """A variable of a session. It becomes a buffer, a value, local memory or an image according to
    the parameter that it is passed for.
    """

    name: str
    place: SessionPlace
    content: Content | None = None
    """None gives zeros."""
    type: str | None = None
    """The type of its elements, if not the parameter's."""
    reinterpret: bool = False
    """Whether `type` may disagree with the parameter's."""
    shape: Sizes = ()
    """In elements, slowest first. Its content or `size` may say it instead."""
    size: Size | None = None
    """In bytes."""
    access: str = "read-write"
    """What kernels may do: "read-write", "read-only" or "write-only"."""
    unset: ByteRanges = ()
    """The bytes that start uninitialized."""
    released: bool = False
    """Whether the host releases it before the launch, to reproduce a use after release."""
    svm: bool = False
    channels: str | None = None
    channel_type: str | None = None
    sampler: SamplerSettings | None = None


@dataclass(frozen=True)
class Expected:
    """What a variable should hold after the last launch.

    If both tolerances are None, the defaults for its type apply.
    """

    variable: str
    place: SessionPlace
    content: Content
    relative: float | None = None
    absolute: float | None = None
    ignored: ByteRanges = ()


@dataclass(frozen=True)
class SessionLaunch:
    kernel: str
    place: SessionPlace
    global_size: Sizes
    local_sizes: tuple[Sizes, ...] = ()
    """More than one make a sweep. With none, the device chooses."""
    auto: bool = False
    """Whether an analysis tries the likely local sizes."""
    offset: Sizes = ()
    arguments: dict[str, str | SessionVariable] = field(default_factory=dict)
    """By parameter: a variable's name, a formula, or a variable of this launch alone.

    A parameter that is left out takes the session's variable of its own name.
    """


@dataclass(frozen=True)
class Configuration:
    name: str
    place: SessionPlace
    launches: tuple[SessionLaunch, ...]
    defines: Defines = field(default_factory=dict)
    options: str = ""
    iterations: int = DEFAULT_ITERATIONS
    warm_up: int = DEFAULT_WARM_UP
    expected: tuple[Expected, ...] = ()


@dataclass(frozen=True)
class Session:
    path: Path
    """The session's file. Folders in build options are relative to the folder that it is in."""
    place: SessionPlace
    source: Path
    variables: dict[str, SessionVariable]
    configurations: tuple[Configuration, ...]
    options: str = ""
    defines: Defines = field(default_factory=dict)
    text: str | None = None
    """The source itself, if `source` is only a name for it."""
    device: Settings | None = None
    """What clscope's device should be for it. Only `imitate`, `warp` and `device_limits` count."""
