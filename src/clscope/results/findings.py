"""A finding: one fault of a program, with all that a view needs to show it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Frame:
    """One level of a call stack. Line and column count from 1; 0 means unknown."""

    function: str
    file: str
    line: int
    column: int = 0
    text: str | None = None
    """The source line, kept so that a saved finding shows without the file."""
    binary: str = ""
    """For a host's native code: the program or shared library that holds it."""
    offset: int = 0
    """Where the line is unknown: the address of the call in `binary`, as addr2line takes it."""


Stack = tuple[Frame, ...]
"""Innermost frame first."""


@dataclass(frozen=True)
class WorkItem:
    """Each id has as many entries as the launch has dimensions."""

    global_id: tuple[int, ...]
    local_id: tuple[int, ...]
    group_id: tuple[int, ...]


@dataclass(frozen=True)
class LaunchInfo:
    number: int
    """Counts the launches of one process, from 1."""
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    host_stack: Stack = ()
    process: int = 0
    """Counts the run's processes from 1, in the order that they first use OpenCL. 0 is unknown."""


@dataclass(frozen=True)
class MemoryObject:
    """A buffer, image or variable, under its name in the kernel's source."""

    name: str
    space: str
    """"global", "constant", "local" or "private"."""
    size: int
    element_type: str
    element_size: int
    argument: int | None = None
    """The index of the kernel argument that it was passed as, if any."""
    created_at: Stack = ()


@dataclass(frozen=True)
class Access:
    action: str
    """"read", "write" or "atomic"."""
    size: int
    offset: int
    """In bytes from the start of the object; may be negative."""


@dataclass(frozen=True)
class Finding:
    kind: str
    kernel: str
    """Empty for a finding about the host's calls."""
    message: str
    count: int
    stack: Stack
    label: str = ""
    """Shown under the faulty line."""
    severity: str = "error"
    """"error" or "warning". A warning leaves the exit status alone."""
    work_item: WorkItem | None = None
    launch: LaunchInfo | None = None
    object: MemoryObject | None = None
    access: Access | None = None
    other_stack: Stack = ()
    """The `other_` fields describe a second party, such as the other access of a race."""
    other_label: str = ""
    other_work_item: WorkItem | None = None
    other_access: Access | None = None
    notes: tuple[str, ...] = ()
    help: str = ""
    """The likely fix."""
    details: dict[str, int | str] = field(default_factory=dict)
    """Facts that only some kinds have, for programs to read. `cause` subdivides a kind."""
    macros: tuple[Frame, ...] = ()
    """If its lines use macros: the lines of their definitions at fault, under the macros' names."""
