"""What the user asked of a run. The launcher sends it to each device."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from clscope import records
from clscope.errors import ClscopeError

ALL_CHECKS = ("memory", "races", "uninitialized", "barriers", "values", "api", "host")
"""What `all` stands for."""
OPTIONAL_CHECKS = ("numerics", "readback")
"""These run only when they are named, since correct programs do such things on purpose."""
KNOWN_CHECKS = ALL_CHECKS + OPTIONAL_CHECKS
OWN_DEVICE = "clscope"
"""The name by which `--device` knows our own device."""
WARP_SIZES = (2, 4, 8, 16, 32, 64, 128)

PropertyValue = int | str | tuple[int, ...] | tuple[str, ...]


@dataclass(frozen=True)
class Property:
    """A device's answer to one query of `clGetDeviceInfo` or `clGetPlatformInfo`."""

    query: int
    type: str
    """"text", "uint", "ulong", or for a list "uints", "ulongs" or "names"."""
    value: PropertyValue
    extension: str = ""
    """The vendor's extension that defines the query, if any."""


@dataclass(frozen=True)
class Imitation:
    """The device of `--imitate`, as it describes itself. `vendors.imitating` makes one."""

    name: str
    """A value of the option that gives this device in any directory."""
    properties: dict[str, Property] = field(hash=False)
    """By the query's name, without `CL_`. For one that is absent, clscope's own answer stands."""
    limits: str = ""
    """As `--device-limits` takes them. Those among the properties win."""
    macros: tuple[str, ...] = ()
    """Those that its compiler predefines, as NAME=VALUE."""
    caveat: str = ""
    """What the user should be told about the description itself."""
    is_real: bool = False
    """Whether it is the device of `--device`, which runs the kernels."""
    is_implied: bool = False
    """Whether a tool chose it. The user is then not told what clscope cannot imitate."""

    def number(self, name: str, default: int) -> int:
        value = self.properties[name].value if name in self.properties else None
        return value if isinstance(value, int) else default

    def text(self, name: str) -> str:
        return str(self.properties[name].value) if name in self.properties else ""

    def names(self, name: str, default: tuple[str, ...] = ()) -> tuple[str, ...]:
        """A list of extensions or features, in lower case."""
        if name not in self.properties:
            return default
        value = self.properties[name].value
        words = value if isinstance(value, tuple) else str(value).split()
        return tuple(str(word).lower() for word in words)


@dataclass(frozen=True)
class RealDevice:
    """The installed device of `--device`. `vendors.imitating` makes one."""

    name: str
    """As `clscope devices` lists it."""
    model: str
    library: str
    platform_index: int
    index: int
    imitation: Imitation
    saved: str
    """Its description, as `clscope devices --json` writes it."""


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
    imitate: Imitation | None = None
    """The device to answer as. `device_limits` overrides its limits."""
    device: RealDevice | None = None
    """The device that runs the kernels, if that is not clscope's own: see `on`."""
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
    vector_bits: int = 0
    """For tests: if not 0, specialised code is vectorised wherever it can be, as for registers of
    this width."""
    audit: bool = field(
        default_factory=lambda: os.environ.get("CLSCOPE_AUDIT", "") not in ("", "0")
    )
    """Test the compiler's proofs as the kernel runs, and fail the launch if one is wrong."""
    plugin: records.Extensible | None = None
    """A tool's `device.plugin.Plugin`, with its options."""

    def on(self, device: RealDevice | None) -> "Settings":
        """The settings for checking on a real device, which the program then sees as it is."""
        if device and self.imitate:
            raise ClscopeError(
                "a run cannot both imitate a device and use a real one",
                "leave out one of `--imitate` and `--device`, in the project's defaults too",
            )
        return replace(self, device=device, imitate=device.imitation) if device else self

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
    hint = f"choose from: {', '.join(KNOWN_CHECKS)}, all, none; `all,-races` leaves one out"
    if not words:
        raise ClscopeError("the list of checks is empty", hint)
    chosen = set(ALL_CHECKS if words[0].startswith("-") else ())
    for word in words:
        name = word.removeprefix("-")
        if name not in groups and name not in KNOWN_CHECKS:
            raise ClscopeError(f"`{name}` is not a check", hint)
        members = set(groups.get(name, (name,)))
        chosen = chosen | members if name == word else chosen - members
    if "readback" in chosen:
        chosen |= {"host", "uninitialized"}
    return tuple(check for check in KNOWN_CHECKS if check in chosen)
