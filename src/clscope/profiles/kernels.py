"""What a profile of kernels holds beside its samples: counts, the GPU model, the host's side.

The fields are those of the saved file: a new one needs a default.
"""

import math
from dataclasses import dataclass
from pathlib import PurePath

SPACES = ("global", "constant", "local", "private")
UNCOALESCED, BANK_CONFLICT = "uncoalesced", "bank-conflict"
DIVERGENCE, PARTIAL_WARP = "divergence", "partial-warp"
LAUNCH, TRANSFER, BUILD, OWN_WORK = "launch", "transfer", "build", "clscope"
WAIT, IDLE = "wait", "idle"


@dataclass(frozen=True)
class Traffic:
    """The accesses to one address space. An atomic is neither a load nor a store."""

    loads: int = 0
    load_bytes: int = 0
    stores: int = 0
    store_bytes: int = 0
    atomics: int = 0
    atomic_bytes: int = 0

    @property
    def bytes(self) -> int:
        return self.load_bytes + self.store_bytes + self.atomic_bytes


@dataclass(frozen=True)
class Counts:
    """Summed over all work-items."""

    flops: int
    math_calls: int
    """Results of functions such as sqrt and exp, which `flops` leaves out."""
    atomics: int
    barriers: int
    memory: dict[str, Traffic]
    """By address space, for those that are used."""

    def traffic(self, space: str) -> Traffic:
        return self.memory.get(space, Traffic())

    @property
    def device_bytes(self) -> int:
        """Moved to and from the memory that the host allocates."""
        return self.traffic("global").bytes + self.traffic("constant").bytes


@dataclass(frozen=True)
class LineCounts:
    file: str
    line: int
    function: str
    executions: int
    """How often the most executed part of the line ran."""
    counts: Counts


@dataclass(frozen=True)
class Branch:
    """How one branch diverges in the GPU model. The figures are estimates for all work-groups."""

    file: str
    line: int
    column: int
    function: str
    is_loop: bool
    steps: float
    """How often a warp executed it."""
    divergent: float
    """The steps in which the warp's work-items went different ways."""
    cost: float
    """The instruction slots that work-items spent waiting for each other because of it."""


@dataclass(frozen=True)
class WarpAccess:
    """What one memory access in the source costs in the GPU model."""

    file: str
    line: int
    column: int
    function: str
    space: str
    action: str
    variable: str
    size: int
    steps: float
    """How often a warp executed it."""
    transactions: float
    """The 32-byte segments of global memory, or the passes over the banks of local memory."""
    fewest: float
    """The transactions that an ideal layout of the same data would take."""
    words: float = 0.0
    delayed_words: float = 0.0
    """Of the local words that it touched, those that had to wait for another pass."""
    stride: int | None = None
    """The bytes between neighbouring work-items' addresses, if that is mostly the same."""

    @property
    def excess(self) -> float:
        return self.transactions / self.fewest if self.fewest else 1.0


@dataclass(frozen=True)
class Warps:
    """The GPU model of a kernel: how it would run if its work-items were grouped into warps."""

    groups: int
    modelled_groups: int
    instructions: float
    """The instructions issued, counted once for each warp."""
    lane_instructions: float
    """The same, once for each work-item that took part."""
    branches: tuple[Branch, ...] = ()
    accesses: tuple[WarpAccess, ...] = ()


@dataclass(frozen=True)
class Hint:
    kind: str
    kernel: str
    file: str
    line: int
    message: str
    help: str
    share: float
    """The part of the modelled cost of all kernels that following the hint would save."""


@dataclass(frozen=True)
class KernelProfile:
    """One kernel's totals, over those of its launches that were profiled."""

    name: str
    file: str
    line: int
    launches: int
    work_items: int
    seconds: float
    """Wall-clock time, without that of compiling or counting."""
    samples: int
    counts: Counts | None = None
    counted_launches: int = 0
    flops_per_byte: float | None = None
    lines: tuple[LineCounts, ...] = ()
    warps: Warps | None = None


@dataclass(frozen=True)
class HostLine:
    """The user's own line that led to a call. It is 0 in a program without debug information."""

    file: str
    line: int
    function: str = ""
    text: str = ""

    @property
    def brief(self) -> str:
        name = PurePath(self.file).name
        return (
            f"{name}:{self.line}"
            if self.line
            else f"{self.function} in {name}".removeprefix(" in ")
        )


@dataclass(frozen=True)
class LaunchTimes:
    """All launches of one kernel with one size, from one line."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    """Empty if a vendor's runtime chose it."""
    count: int
    seconds: float
    shortest: float
    longest: float
    called_at: HostLine | None = None
    queued_seconds: float = 0.0
    """On a real device: from the calls until the runtime submitted the commands to it."""
    submitted_seconds: float = 0.0
    """From then until they started."""

    @property
    def work_items(self) -> int:
        return math.prod(self.global_size)

    @property
    def group_size(self) -> int:
        return math.prod(self.local_size)


@dataclass(frozen=True)
class Transfers:
    command: str
    count: int
    bytes: int
    seconds: float
    called_at: HostLine | None = None
    unchanged: int = 0
    """On a real device: those that moved the same bytes as their buffer's last transfer."""
    unchanged_seconds: float = 0.0


@dataclass(frozen=True)
class Builds:
    command: str
    """An OpenCL call, or "first launch", which makes a kernel's machine code."""
    subject: str
    options: str
    count: int
    seconds: float
    called_at: HostLine | None = None
    repeats: int = 0
    """Those whose source the process had built before, with the same options."""
    repeat_seconds: float = 0.0


@dataclass(frozen=True)
class Waits:
    """The calls from one line that blocked the host until the device had done something."""

    command: str
    count: int
    seconds: float
    longest: float
    avoidable_seconds: float
    """For those in a loop: the sum of each wait, or of the gap after it if that is less."""
    called_at: HostLine | None = None


@dataclass(frozen=True)
class Idle:
    """The gaps in the device's work that were ended by the commands from one line."""

    command: str
    count: int
    seconds: float
    longest: float
    called_at: HostLine | None = None


@dataclass(frozen=True)
class HostHint:
    kind: str
    message: str
    help: str
    saving: float
    """The most seconds that following it would save."""
    called_at: HostLine | None = None


@dataclass(frozen=True)
class TimelineEvent:
    """Times are in nanoseconds, from the start of the program."""

    process: int
    category: str
    name: str
    start: int
    duration: int
    detail: str = ""
    place: str = ""
    """The host's line."""
    queued: int = 0
    """On a real device: for how long the command was queued, and then submitted, before `start`."""
    submitted: int = 0


@dataclass(frozen=True)
class Host:
    """The launches, transfers and builds that the host program asked for, with their times."""

    seconds: float
    """From the program's start to its end."""
    launches: tuple[LaunchTimes, ...] = ()
    transfers: tuple[Transfers, ...] = ()
    builds: tuple[Builds, ...] = ()
    counting_seconds: float = 0.0
    """The time added by running launches a second time, for counts and the GPU model."""
    timeline: tuple[TimelineEvent, ...] = ()
    omitted_events: int = 0
    device: str = ""
    """The real device that ran it; empty for clscope's own."""
    waits: tuple[Waits, ...] = ()
    idle: tuple[Idle, ...] = ()
    hints: tuple[HostHint, ...] = ()
