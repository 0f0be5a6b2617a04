"""What a device tells the launcher about the kernels that it has profiled or counted."""

from dataclasses import dataclass, field

from clscope.profiles.kernels import (
    Builds,
    Idle,
    LaunchTimes,
    LineCounts,
    TimelineEvent,
    Transfers,
    Waits,
    Warps,
)
from clscope.profiles.model import Note, ProfiledFunction
from clscope.results.messages import Message


@dataclass(frozen=True)
class SampledCode:
    """One compiled form of a kernel."""

    library: str
    """Its ELF file in base 64, since the cache may drop the file."""
    samples: tuple[tuple[int, int], ...]
    """Pairs of an address and its count."""
    elsewhere: int
    """The samples outside its functions and all that they called, as in the scheduler."""


@dataclass(frozen=True)
class KernelProfiled(Message):
    """All about one kernel in one process. It is sent when the program has gone."""

    name: str
    file: str
    line: int
    launches: tuple[LaunchTimes, ...]
    codes: tuple[SampledCode, ...] = ()
    counted_launches: int = 0
    lines: tuple[LineCounts, ...] = ()
    """Instructions without a source line are counted under line 0."""
    warps: Warps | None = None
    functions: tuple[ProfiledFunction, ...] = ()
    """For a vendor's code, in place of `codes`."""


@dataclass(frozen=True)
class HostProfiled(Message):
    """The last message about a process. Its events start on the monotonic clock."""

    other_launches: tuple[LaunchTimes, ...]
    """The launches that --kernel and --launch left out."""
    transfers: tuple[Transfers, ...]
    builds: tuple[Builds, ...]
    waits: tuple[Waits, ...]
    idle: tuple[Idle, ...]
    counting_seconds: float
    timeline: tuple[TimelineEvent, ...]
    omitted_events: int
    sources: dict[str, str]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class InstructionsCounted(Message):
    """After each launch that ran to its end, if instructions are counted."""

    kernel: str
    launch: int
    counts: dict[str, int] = field(default_factory=dict)
    """By LLVM's opcode, `call SYMBOL()`, `load SPACE` or `store SPACE`. The largest is first."""
    bytes: dict[str, int] = field(default_factory=dict)
    """For the loads and stores among them."""
