"""A command as data: its kind, its host line, and the bytes that it reads and writes."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from clscope.device.boxes import Box
from clscope.device.link.channel import Channel
from clscope.device.sites import CallSite
from clscope.executor.launch import BufferArgument, Launch
from clscope.executor.memory import Storage

if TYPE_CHECKING:
    from clscope.executor.offload.twins import Twins

CommandAction = Callable[[Channel], object]
"""What a command does. The channel leads to a thread that can reach the program's memory."""


class MemoryUse(NamedTuple):
    """Memory objects that share bytes have one storage, so their uses can be compared."""

    storage: Storage | None
    """None for the host's own memory."""
    box: Box
    """Counted from the start of the storage, or else in the host's addresses."""
    reads: bool
    writes: bool


def in_host_memory(box: Box, *, writes: bool) -> MemoryUse:
    return MemoryUse(None, box, not writes, writes)


class Work(NamedTuple):
    """What the handler of a call knows about its command."""

    action: CommandAction | None = None
    uses: Iterable[MemoryUse] = ()
    """They may be iterated more than once."""
    transferred: int | None = None
    """For a transfer or a map: its size in bytes."""
    launch: Launch | None = None
    on_device: "Callable[[Twins], bool] | None" = None
    """Does on a real device what `action` does, if that pays. It returns whether it did."""


class Command(NamedTuple):
    kind: int
    """A `CL_COMMAND_` constant."""
    call: str
    """The function that enqueued it, such as "clEnqueueReadBuffer"."""
    site: CallSite
    uses: Iterable[MemoryUse]


class LaunchUses:
    """All the memory that a launch may touch. It is worked out lazily, to keep a launch cheap."""

    __slots__ = ("_launch",)

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def __iter__(self) -> Iterator[MemoryUse]:
        launch = self._launch
        for parameter, argument in zip(launch.kernel.parameters, launch.arguments, strict=True):
            if isinstance(argument, BufferArgument) and not argument.released_at:
                reads = argument.readable and parameter.access != "write_only"
                yield _whole(argument, reads, argument.writable and not parameter.is_read_only)
        for allocation in launch.indirect:
            if not allocation.released_at:
                yield _whole(allocation, allocation.readable, allocation.writable)


def _whole(argument: BufferArgument, reads: bool, writes: bool) -> MemoryUse:
    return MemoryUse(argument.storage, Box(argument.offset, argument.size), reads, writes)
