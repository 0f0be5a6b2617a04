"""What the user asked of a run. The launcher sends it to each device."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from clscope import records
from clscope.errors import ClscopeError

ALL_CHECKS = ("memory", "races", "uninitialized", "barriers", "api")


@dataclass(frozen=True)
class Capture:
    """Which launches to save, and where. They are picked as in `Settings`."""

    folder: str
    kernels: tuple[str, ...] = ()
    launches: tuple[int, ...] = ()
    only_findings: bool = False
    limit: int = 100


@dataclass(frozen=True)
class Profiling:
    """What to measure in the picked launches."""

    period: float = 0.001
    """The seconds between two samples of a thread."""
    counts: bool = False
    warp: int = 0
    """The width of a warp in the GPU model; 0 for no model."""
    events: int = 10_000
    """How many events of each process the timeline keeps."""


@dataclass(frozen=True)
class Settings:
    checks: tuple[str, ...] = ALL_CHECKS
    kernels: tuple[str, ...] = ()
    """Globs that pick the kernels to check; empty picks all."""
    launches: tuple[int, ...] = ()
    """The numbers of the launches to check, counted from 1; empty picks all."""
    uniform_writes: bool = False
    strict_api: bool = False
    leaks: bool = False
    device_limits: str = ""
    """A smaller device to imitate, as `device.limits.parse` reads it."""
    pause_at_findings: bool = False
    """After each finding, the device waits for the launcher's word to go on."""
    threads: int = 0
    """0 means one for each core that the process may use."""
    kernel_timeout: float | None = None
    build_options: str = ""
    source_paths: tuple[str, ...] = ()
    """Files and folders that may hold the source that a program passes as a string."""
    debug: bool = False
    """Compile the picked launches for gdb."""
    specialise: str = "auto"
    """When a kernel is compiled for the shape of its launch: "auto", "always" or "never". With
    "draft" it is not, and is not optimised either."""
    audit: bool = field(
        default_factory=lambda: os.environ.get("CLSCOPE_AUDIT", "") not in ("", "0")
    )
    """Test the compiler's proofs as the kernel runs, and fail the launch if one is wrong."""
    capture: Capture | None = None
    profiling: Profiling | None = None
    instruction_counts: bool = False
    """After each launch, send the histogram of the instructions that it executed."""
    occurrences: int = 0
    """If not 0, faults are not merged: this many single occurrences are reported."""
    ends_only: bool = False
    """With `occurrences`, only the first and the last work-group of a launch run."""
    compute_units: int = 0
    """What the device says that it has, if not its threads."""
    failure_notice: str = ""
    """If given, the message for each call that fails, with {call}, {error} and {reason}."""
    dump_prefix: str = ""
    """How the paths start under which each program's source and IR are saved."""

    def to_json(self) -> str:
        """One line, without its newline."""
        return json.dumps(records.to_data(self))

    @classmethod
    def from_json(cls, line: str | bytes) -> "Settings":
        return records.from_data(cls, json.loads(line), "settings")


def parse_checks(names: str | Iterable[str]) -> tuple[str, ...]:
    """Reads a list such as "memory,races", "all", "none" or "all,-races"."""
    words = (names if isinstance(names, str) else ",".join(names)).lower().replace(",", " ").split()
    groups = {"all": ALL_CHECKS, "none": (), "uninitialised": ("uninitialized",)}
    hint = f"choose from: {', '.join(ALL_CHECKS)}, all, none; `all,-races` leaves one out"
    if not words:
        raise ClscopeError("the list of checks is empty", hint)
    chosen = set(ALL_CHECKS if words[0].startswith("-") else ())
    for word in words:
        name = word.removeprefix("-")
        if name not in groups and name not in ALL_CHECKS:
            raise ClscopeError(f"`{name}` is not a check", hint)
        members = set(groups.get(name, (name,)))
        chosen = chosen | members if name == word else chosen - members
    return tuple(check for check in ALL_CHECKS if check in chosen)
