"""What the host is asked to run, down to bytes and sizes, and what it answers.

Files are named from the job's folder. A job lasts for one command, so it has no version.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

SessionLine = tuple[str, int]
"""The file and line that reports give as the host's."""
ProgressCallback = Callable[[str, float], None]
"""Is called with what is being done, and the fraction of it that is finished."""


@dataclass(frozen=True)
class BuildRequest:
    file: str
    is_binary: bool
    options: str
    include_paths: tuple[str, ...]
    directory: str
    site: SessionLine


@dataclass(frozen=True)
class ImageDescription:
    """In OpenCL's numbers."""

    kind: int
    order: int
    channel_type: int
    pixel_size: int
    extents: tuple[int, ...]
    """Width first."""


@dataclass(frozen=True)
class MemoryBlock:
    """A buffer, image or SVM allocation, or a part of `parent`, which is earlier in the task."""

    name: str
    size: int
    site: SessionLine
    file: str | None = None
    """None for zeros."""
    runs: tuple[tuple[int, int, int, int], ...] | None = None
    """The initialized bytes, or None if all are.

    Each entry is a series of equal, evenly spaced ranges: its start, length, stride and count.
    """
    access: str = "read-write"
    parent: str | None = None
    offset: int = 0
    image: ImageDescription | None = None
    svm: bool = False
    released: bool = False


@dataclass(frozen=True)
class StepArgument:
    """With nothing given, a null pointer."""

    block: str | None = None
    value: str | None = None
    """Its bytes in hexadecimal."""
    local_size: int | None = None
    sampler: tuple[bool, int, int] | None = None


@dataclass(frozen=True)
class LaunchStep:
    kernel: str
    arguments: tuple[StepArgument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    """Empty leaves it to the device."""
    offset: tuple[int, ...]
    site: SessionLine
    symbol: str = ""
    """The name that the API knows the kernel by, if that is another."""


@dataclass(frozen=True)
class Task:
    """One trial for the host to run: a build, its memory, and its launches in order."""

    build: BuildRequest
    blocks: tuple[MemoryBlock, ...]
    steps: tuple[LaunchStep, ...]
    outputs: tuple[str, ...]
    """The blocks to read back."""
    iterations: int
    warm_up: int


@dataclass(frozen=True)
class HostJob:
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class Times:
    """In seconds."""

    build: float = 0.0
    steps: tuple[tuple[float, ...], ...] = ()
    """For each iteration, the time of each step."""
    writes: tuple[float, ...] = ()
    reads: tuple[float, ...] = ()


@dataclass(frozen=True)
class HostLogEntry:
    """A line of the host's log. The last one of a task has `outputs` or `error`."""

    task: int
    doing: str = ""
    """In a line that reports progress: "starting", "building", "allocating" or "running"."""
    fraction: float = 0.0
    device: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] | None = None
    """For each output block, the file that holds its bytes."""
    times: Times = Times()
    error: str = ""
