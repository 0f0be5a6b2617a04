"""What the executor is asked to run, and how it went."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clscope.compiler.effects import ArgumentEffects, Effects
from clscope.compiler.program import Program
from clscope.compiler.signature import KernelSignature
from clscope.executor.memory import Storage
from clscope.results.findings import Stack

HostStack = Callable[[], Stack]
"""Where the host made a call. It is only worked out if a finding needs it."""


@dataclass(frozen=True, slots=True)
class ImageLayout:
    """Unused extents are 1. Layers of an array are `slice_pitch` apart."""

    width: int
    height: int
    depth: int
    array_size: int
    row_pitch: int
    slice_pitch: int
    channel_order: int
    channel_type: int


@dataclass(frozen=True, slots=True, eq=False)
class BufferArgument:
    """The part of a storage that a kernel may reach. Compared by identity, so keep and reuse it."""

    storage: Storage
    offset: int
    size: int
    created_at: HostStack = tuple
    readable: bool = True
    writable: bool = True
    released_at: HostStack | None = None
    """Set if the host released it before the launch was enqueued. An argument's storage is then not
    touched. That of an indirect allocation is in quarantine, so an access goes ahead."""
    pointer_offset: int = 0
    """Where an SVM pointer points, from `offset`."""
    image: ImageLayout | None = None
    is_declared: bool = True
    """False for SVM that the kernel was not told of. An access is reported, and goes ahead."""
    noun: str = ""
    """What to call it where it has no name, such as "a USM allocation"."""


@dataclass(frozen=True, slots=True)
class LocalArgument:
    size: int


LaunchArgument = BufferArgument | LocalArgument | bytes | None
"""Bytes are a value, or a sampler as its `CLK_` bits in 8 bytes. None is a null pointer."""


@dataclass(slots=True)
class Launch:
    """One run of a kernel. The sizes and the offset have one entry for each dimension."""

    program: Program
    kernel: KernelSignature
    arguments: tuple[LaunchArgument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]
    number: int = 1
    host_stack: HostStack = tuple
    indirect: tuple[BufferArgument, ...] = ()
    """SVM allocations that the kernel may reach through pointers kept in memory."""
    is_watched_by_host: bool = False
    """Whether the host may look at one of its buffers while it runs, through a map or as SVM."""
    mapped: Mapping[int, Sequence[tuple[int, int, bool]]] = field(default_factory=dict)
    """By an argument's position, the parts of it that the host has mapped: the start, the end,
    and whether the host may write there."""
    shared_with_host: Sequence[tuple[Storage, int, int]] = ()
    """For a real device: the start and size of what the host can see of its buffers without any
    command, since that is mapped, is SVM or is the program's own memory."""
    on_end: Callable[[bool, int, int], None] | None = None
    """For a real device, where a launch may end after `run` has returned. It is told whether the
    launch was completed, and when it started and ended, in `time.monotonic_ns`."""
    effects: Effects | None = None
    """The executor sets it when the launch has its code."""
    on_ready: Callable[[bool], None] | None = None
    """It is called right after that, with whether the launch has begun already."""
    seconds: float = 0.0
    """How long it ran."""

    def buffers(self) -> Iterator[BufferArgument]:
        """All that it may reach, but those that are released."""
        for argument in (*self.arguments, *self.indirect):
            if type(argument) is BufferArgument and not argument.released_at:
                yield argument

    def buffers_with_effects(self) -> Iterator[tuple[int, BufferArgument, ArgumentEffects]]:
        """With each one's position, or -1 for SVM that is no argument."""
        if effects := self.effects:
            for position, argument in enumerate(self.arguments):
                if type(argument) is BufferArgument and not argument.released_at:
                    yield position, argument, effects.arguments[position]
            for allocation in self.indirect:
                if not allocation.released_at:
                    yield -1, allocation, effects.indirect

    @property
    def items(self) -> int:
        return math.prod(self.global_size)

    @property
    def sizes(self) -> tuple[tuple[int, ...], ...]:
        return self.global_size, self.local_size, self.global_offset


@dataclass(frozen=True, slots=True)
class Outcome:
    printed: bytes = b""
    """What the kernel gave to `printf`."""
    completed: bool = True
    """False if it was stopped, timed out or crashed. A finding says why."""
