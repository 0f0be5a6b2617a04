"""What a profile of kernels holds beside its samples: counts, the GPU model, the host's side.

The fields are those of the saved file: a new one needs a default.
"""

import math
from dataclasses import dataclass

SPACES = ("global", "constant", "local", "private")
UNCOALESCED, BANK_CONFLICT = "uncoalesced", "bank-conflict"
DIVERGENCE, PARTIAL_WARP = "divergence", "partial-warp"
LAUNCH, TRANSFER, BUILD, OWN_WORK = "launch", "transfer", "build", "clscope"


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
class LaunchTimes:
    """All launches of one kernel with one size."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    count: int
    seconds: float
    shortest: float
    longest: float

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


@dataclass(frozen=True)
class Builds:
    command: str
    """An OpenCL call, or "first launch", which makes a kernel's machine code."""
    subject: str
    options: str
    count: int
    seconds: float


@dataclass(frozen=True)
class TimelineEvent:
    """Times are in nanoseconds, from the start of the program."""

    process: int
    category: str
    name: str
    start: int
    duration: int
    detail: str = ""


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
