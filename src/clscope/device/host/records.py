"""What the check remembers of a queue and of a command."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from clscope.datalayout import DataLayout
from clscope.device.commands.command import Command, MemoryUse
from clscope.device.host.order import Clock, Point, QueueOrder, Step
from clscope.executor.launch import BufferArgument, HostStack, Launch
from clscope.executor.memory import Storage
from clscope.native import constants as cl

if TYPE_CHECKING:  # It imports numpy, which most runs can do without.
    from clscope.executor.footprints import Touch

MAPS = (cl.COMMAND_MAP_BUFFER, cl.COMMAND_MAP_IMAGE, cl.COMMAND_SVM_MAP)
UNMAPS = (cl.COMMAND_UNMAP_MEM_OBJECT, cl.COMMAND_SVM_UNMAP)
HINTS = (cl.COMMAND_MIGRATE_MEM_OBJECTS, cl.COMMAND_SVM_MIGRATE_MEM)
_NOUNS = {
    "Read": "read",
    "Write": "write",
    "Copy": "copy",
    "Memcpy": "copy",
    "Fill": "fill",
    "Unmap": "unmap",
    "Map": "map",
    "Free": "free",
    "Marker": "marker",
    "Barrier": "barrier",
    "NDRange": "launch",
    "Task": "launch",
}


def noun_of(call: str) -> str:
    """What a message calls the command of a function, such as "read"."""
    return next((noun for part, noun in _NOUNS.items() if part in call), "command")


class QueueRecord(QueueOrder):
    """Its commands are numbered from 1, in the order that they were enqueued."""

    __slots__ = ("enqueued", "flushed", "handle", "last_index", "needs")

    def __init__(self, handle: int) -> None:
        super().__init__()
        self.handle = handle
        self.enqueued = self.flushed = 0
        self.last_index = 0
        """That of its last command."""
        self.needs: dict[QueueRecord, tuple[Record, Record]] = {}
        """For another queue: a command of this one, and the unflushed one there that it awaits."""

    def flush(self) -> None:
        self.flushed = self.enqueued


class HostValue(NamedTuple):
    """An argument or an array, with the type that the host gave it."""

    layout: DataLayout
    site: HostStack
    start: int = 0
    size: int = 0
    """For an array: the bytes of the storage that it is copied from or to."""

    def fills(self, buffer: BufferArgument) -> bool:
        return self.start == buffer.offset and 2 * self.size >= buffer.size


class Record(Step):
    __slots__ = (
        *("command", "contents", "ended_map", "host_arguments", "host_value", "index"),
        *("is_finished", "launch", "looks", "number", "polled_at", "queue", "serial", "storages"),
        "touches",
    )

    def __init__(
        self,
        known: Clock,
        after: list[Point],
        queue: QueueRecord,
        command: Command,
        launch: Launch | None,
    ) -> None:
        Step.__init__(self, known, after, None)
        self.queue = queue
        self.command = command
        self.launch = launch
        self.number = queue.enqueued = queue.enqueued + 1
        self.index = queue.last_index
        """Counts the commands of all queues, in the order that they are enqueued."""
        self.serial = 0
        """The same, in the order that they start."""
        self.is_finished = False
        self.polled_at = -1
        self.looks = 0
        """How often its status was asked for while it was not flushed."""
        self.host_value: HostValue | None = None
        """For a transfer: the host's array."""
        self.host_arguments: Iterable[tuple[int, HostValue]] = ()
        """For a launch: the values that have been set since the kernel's last, by position."""
        self.ended_map: Record | None = None
        """For an unmap."""
        self.storages: frozenset[Storage | None] | None = None
        self.contents: dict[Storage, bytes] | None = None
        """For a launch: copies of the buffers that decide its addresses and branches, as it found
        them. It lacks those that have not changed, and is None if one is lost."""
        self.touches: dict[tuple[Storage | None, bool], list[Touch]] | None = None
        """By the storage, and whether the probe was brief."""

    @property
    def seconds(self) -> float:
        return self.launch.seconds if self.launch else 0.0

    @property
    def title(self) -> str:
        if self.launch:
            return f"the launch of `{self.launch.kernel.name}`"
        return f"the {noun_of(self.command.call)}"

    def all_storages(self) -> frozenset[Storage | None]:
        if self.storages is None:
            self.storages = frozenset(use.storage for use in self.command.uses)
        return self.storages

    def given_storages(self) -> set[Storage]:
        """Without the SVM that a launch could reach, but was not given."""
        if not self.launch:
            return {each for each in self.all_storages() if each}
        given = (*self.launch.arguments, *self.launch.indirect)
        return {each.storage for each in given if type(each) is BufferArgument and each.is_declared}

    def uses_of(self, storage: Storage | None) -> list[MemoryUse]:
        return [use for use in self.command.uses if use.storage is storage]
