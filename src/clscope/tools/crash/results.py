"""A crash on a real runtime, and how it compares with what the checks find."""

import enum
from dataclasses import dataclass

from clscope.results.findings import Finding, Frame, Stack
from clscope.tools.listing.model import Listing


class CodeOrigin(enum.StrEnum):
    KERNEL = "kernel"
    RUNTIME = "runtime"
    HOST = "host"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Executed:
    """An instruction, with the bytes that the process held."""

    address: int
    data: bytes
    text: str
    place: Frame | None = None


@dataclass(frozen=True)
class StackLevel:
    """One level of the machine's stack."""

    address: int
    symbol: str
    """`function+offset`, or the address within the object."""
    object: str
    stack: Stack = ()


@dataclass(frozen=True)
class Crash:
    process: int
    signal: str
    cause: str
    bad_address: int | None
    origin: CodeOrigin
    calls: tuple[StackLevel, ...]
    """Innermost first; the first is where the signal came."""
    instructions: tuple[Executed, ...]
    """Around the address of the first call."""
    registers: dict[str, int]
    """The general registers that the faulting instruction names."""
    stack: Stack = ()
    """In the user's source, be it the kernel's or the host's."""
    kernel: str = ""
    runtime: str = ""
    last_enqueued: str = ""
    is_stack_overflow: bool = False
    notes: tuple[str, ...] = ()
    form: str = ""
    """PoCL's name for the form of the kernel that ran."""
    listing: Listing | None = None
    """The functions that were running, if they were asked for."""


@dataclass(frozen=True)
class DeviceFault:
    """A kernel's fault on a GPU, which the program sees as a wait that fails."""

    call: str
    status: int
    last_enqueued: str


class Agreement(enum.StrEnum):
    SAME_LINE = "same line"
    SAME_KERNEL = "same kernel"
    ELSEWHERE = "elsewhere"
    """The checks found an error that could bring a crash about, but not where it happened."""
    UNDEFINED = "undefined"
    """They warned of something whose outcome differs between devices, in the kernel that ran."""
    UNRELATED = "unrelated"
    """They found errors or warnings, but of kinds that do not explain it."""
    NOTHING_FOUND = "nothing found"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class CrashVerdict:
    agreement: Agreement
    finding: Finding | None = None
    crashed_again: bool = False
