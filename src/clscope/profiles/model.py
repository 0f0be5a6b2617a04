"""A profile: where a run spent its time, with all that a view needs to show it.

Times are counts of samples. The fields are those of the saved file: a new one needs a default, so
that files which lack it still open.
"""

from dataclasses import dataclass

from clscope.profiles.kernels import Hint, Host, KernelProfile

FUNCTION, KERNEL, OVERHEAD, OUTSIDE = "function", "kernel", "overhead", "outside"


@dataclass(frozen=True)
class ProfileFrame:
    function: str
    file: str
    line: int


@dataclass(frozen=True)
class SampledInstruction:
    address: int
    bytes: str
    text: str
    samples: int = 0
    frames: tuple[ProfileFrame, ...] = ()
    """Innermost first: each later one is the place of a call that was inlined."""
    label: str = ""
    note: str = ""
    is_doubtful: bool = False
    """The encoding means different things on different PowerPC cores, and `note` lists them."""


@dataclass(frozen=True)
class SampledLine:
    file: str
    line: int
    function: str
    """The function that the line was written in, which may have been inlined."""
    samples: int
    inlined_samples: int = 0
    """Spent in the calls that were inlined at this line."""


@dataclass(frozen=True)
class Inlined:
    """A function that was inlined into a profiled one."""

    name: str
    samples: int
    """In its own lines, not those of what it inlined in turn."""


@dataclass(frozen=True)
class RankSpread:
    """How one function's samples vary between ranks. The ranks are indexes into `Profile.ranks`."""

    least: int
    most: int
    deviation: float
    least_rank: int
    most_rank: int


@dataclass(frozen=True)
class ProfiledFunction:
    name: str
    samples: int
    """In its own code, with what was inlined there."""
    calls: int | None = None
    """How often it was called, recursion included. None if calls were not counted."""
    kind: str = FUNCTION
    """FUNCTION or KERNEL; or OVERHEAD or OUTSIDE, for samples that belong to neither."""
    symbol: str = ""
    aliases: tuple[str, ...] = ()
    kernel: str = ""
    """The kernel whose launches ran it."""
    file: str = ""
    line: int = 0
    address: int = 0
    size: int = 0
    recursive_calls: int = 0
    """The calls that it made directly to itself."""
    inherited: float = 0.0
    """An estimate: its share of its callees' samples, by the number of calls."""
    cycle: int = 0
    """The number, from 1, of the cycle of mutually recursive functions that it is in; or 0."""
    spread: RankSpread | None = None
    lines: tuple[SampledLine, ...] = ()
    inlined: tuple[Inlined, ...] = ()
    instructions: tuple[SampledInstruction, ...] = ()

    @property
    def total(self) -> float:
        return self.samples + self.inherited


@dataclass(frozen=True)
class CallArc:
    """`caller` and `callee` are indexes into `Profile.functions`."""

    caller: int
    callee: int
    count: int
    samples: float = 0.0
    """An estimate of the time that these calls took. 0 within a cycle."""


@dataclass(frozen=True)
class ProfiledSource:
    file: str
    """As the debug information has it."""
    path: str = ""
    text: str | None = None
    searched: tuple[str, ...] = ()
    """Where it was looked for, if it was not found."""


@dataclass(frozen=True)
class Rank:
    """One of the gmon files that were summed, typically from one process of a cluster job."""

    name: str
    samples: int


@dataclass(frozen=True)
class Note:
    """Something that the reader must know to trust the figures."""

    topic: str
    text: str
    is_warning: bool = True


@dataclass(frozen=True)
class Profile:
    program: str
    total_samples: int
    """The sum of the samples of `functions`."""
    functions: tuple[ProfiledFunction, ...]
    """Hottest first."""
    origin: str = "gmon"
    """"gmon" or "kernels"."""
    sample_period: float = 0.0
    """What one sample stands for, in `unit`. 0 if that is not known."""
    unit: str = "seconds"
    processor: str = ""
    calls: tuple[CallArc, ...] = ()
    ranks: tuple[Rank, ...] = ()
    sources: tuple[ProfiledSource, ...] = ()
    notes: tuple[Note, ...] = ()
    kernels: tuple[KernelProfile, ...] = ()
    """The slowest first."""
    host: Host | None = None
    warp: int = 0
    """The width of a warp in the GPU model; 0 if there is no model."""
    hints: tuple[Hint, ...] = ()


def hot_lines(profile: Profile) -> list[SampledLine]:
    """Each line that has samples of its own, once however often it was inlined. Hottest first."""
    merged: dict[tuple[str, int], SampledLine] = {}
    for function in profile.functions:
        for line in function.lines:
            if earlier := merged.get((line.file, line.line)):
                samples = earlier.samples + line.samples
                inlined = earlier.inlined_samples + line.inlined_samples
                line = SampledLine(line.file, line.line, earlier.function, samples, inlined)
            merged[line.file, line.line] = line
    return sorted((line for line in merged.values() if line.samples), key=lambda x: -x.samples)


def cycles(profile: Profile) -> dict[int, list[int]]:
    """The indexes of the members of each cycle."""
    members: dict[int, list[int]] = {}
    for index, function in enumerate(profile.functions):
        if function.cycle:
            members.setdefault(function.cycle, []).append(index)
    return dict(sorted(members.items()))
