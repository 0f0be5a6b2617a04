"""What the user asked of a run. The launcher sends it to each device."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from clscope import records
from clscope.errors import ClscopeError

ALL_CHECKS = ("memory", "races", "uninitialized", "barriers", "api")
WARP_SIZES = (2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class Settings:
    checks: tuple[str, ...] = ALL_CHECKS
    kernels: tuple[str, ...] = ()
    """Globs that pick the kernels to check; empty picks all."""
    launches: tuple[int, ...] = ()
    """The numbers of the launches to check, counted from 1; empty picks all."""
    uniform_writes: bool = False
    strict_races: bool = False
    """Whether the races that cannot change a result are errors too."""
    warp: int = 0
    """How many neighbouring work-items run in lock step; 0 if none do."""
    sub_group_size: int = 32
    """The width of the device's sub-groups, a power of two. A warp takes its place."""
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
    keep_source_layout: bool = False
    """Match only the files whose lines the string has as they are, so that no column moves."""
    debug: bool = False
    """Compile the picked launches without optimising, and with their variables in memory."""
    specialise: str = "auto"
    """When a kernel is compiled for the shape of its launch: "auto", "always" or "never". With
    "draft" it is not, and is not optimised either."""
    audit: bool = field(
        default_factory=lambda: os.environ.get("CLSCOPE_AUDIT", "") not in ("", "0")
    )
    """Test the compiler's proofs as the kernel runs, and fail the launch if one is wrong."""
    plugin: records.Extensible | None = None
    """A tool's `device.plugin.Plugin`, with its options."""

    def picks(self, kernel: str, launch_number: int) -> bool:
        return is_picked(self.kernels, self.launches, kernel, launch_number)

    def to_json(self) -> str:
        """One line, without its newline."""
        return json.dumps(records.to_data(self))

    @classmethod
    def from_json(cls, line: str | bytes) -> "Settings":
        return records.from_data(cls, json.loads(line), "settings")


def is_picked(
    kernels: Sequence[str], launches: Sequence[int], kernel: str, launch_number: int
) -> bool:
    """Whether `--kernel` and `--launch`, given as the first two, pick this launch."""
    if launches and launch_number not in launches:
        return False
    return not kernels or any(fnmatchcase(kernel, pattern) for pattern in kernels)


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
