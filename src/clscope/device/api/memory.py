"""What buffers, images and SVM allocations have in common."""

from typing import ClassVar, NamedTuple

from clscope.device import info
from clscope.device.api.context import ContextObject, require_same_context
from clscope.device.boxes import Box
from clscope.device.calls import Call, handles, require_callback
from clscope.device.commands.command import MemoryUse, Work
from clscope.device.commands.scheduler import Queue
from clscope.device.link.channel import Channel
from clscope.device.mistakes import ApiError
from clscope.device.objects import ApiObject
from clscope.device.sites import CallSite
from clscope.executor.launch import BufferArgument, ImageLayout
from clscope.executor.memory import Storage
from clscope.native import constants as cl
from clscope.native import protocol

_LARGEST_REREAD = 64 << 20
"""The most bytes of a mirror that are read again from the program when OpenCL does not ask it."""


class Map(NamedTuple):
    memory: "Memory"
    box: Box
    """Counted from the start of the storage."""
    writes: bool


class Memory(ApiObject):
    """A part of a storage. It owns the storage unless it is made from another memory object.

    With CL_MEM_USE_HOST_PTR the storage is a mirror of the program's own memory. Programs written
    for CPUs often touch that memory without mapping it, so a command first reads the bytes that it
    concerns, and afterwards stores those that it changed.
    """

    kinds: ClassVar[tuple[str, ...]] = ("memory",)
    object_type = cl.MEM_OBJECT_BUFFER

    def __init__(
        self,
        context: ContextObject,
        flags: int,
        storage: Storage,
        offset: int,
        size: int,
        site: CallSite,
        base: "Memory | None" = None,
        layout: ImageLayout | None = None,
    ) -> None:
        super().__init__(base or context)
        self.context = context
        self.flags = flags
        self.storage = storage
        self.offset = offset
        self.size = size
        self.extent = Box(0, size)
        """All its bytes, without the padding of an image's rows."""
        self.base = base
        """The memory object that it was made from, such as a sub-buffer's buffer."""
        self.host_pointer: int = 0
        self.is_mirror: bool = False
        self.is_freed = False
        self.is_new = True
        """True until it is first an argument of a launch, which populates its pages."""
        if base and base.host_pointer:
            self.host_pointer = base.host_pointer + offset - base.offset
            self.is_mirror = base.is_mirror
        if base is None:
            storage.created_at = site
        self.property_list: tuple[int, ...] = ()
        self.maps: dict[int, list[tuple[Box, bool]]] = {}
        """For each mapped pointer: what it covers, and whether the host may write it."""
        self.related_maps: dict[Map, int] = base.related_maps if base else {}
        """How often each region is mapped, of this object and all that share its storage."""
        self.destructors: list[tuple[int, int]] = []
        readable, writable = not flags & cl.MEM_WRITE_ONLY, not flags & cl.MEM_READ_ONLY
        self.argument = BufferArgument(
            storage, offset, size, site, readable, writable, image=layout
        )

    def destroy(self) -> None:
        self.is_freed = True
        if self.maps:
            for own in [each for each in self.related_maps if each.memory is self]:
                del self.related_maps[own]
        if self.base is None:
            if self.is_mirror and (check := self.context.device.host):
                check.memory.release_mirror(self.storage)
            self.free_storage()
        self.context.device.run_destructors(self.handle, self.destructors)

    def free_storage(self) -> None:
        self.context.device.free(self.storage)

    def require_context_of(self, queue: Queue, name: str) -> None:
        require_same_context(queue.context, self.context, "the queue", name)

    def require_holds(self, box: Box, name: str) -> None:
        """Raises unless the box lies inside the object."""
        if box.end > self.size:
            if box.rows == box.slices == 1:
                what = f"{box.width} bytes at offset {box.start} do"
            else:
                what = f"the region ends at byte {box.end}, so it does"
            raise ApiError(cl.INVALID_VALUE, f"{what} not fit {name}, which has {self.size} bytes")

    def use(self, box: Box, *, reads: bool = False, writes: bool = False) -> MemoryUse:
        return MemoryUse(self.storage, box.moved(self.offset), reads, writes)

    def mapped(self) -> list[tuple[int, int, bool]]:
        """The start and end of each part that is mapped, and whether the host may write it."""
        parts = [
            (start + owner.offset - self.offset, size, writes)
            for owner in filter(None, (self, self.base))
            for maps in owner.maps.values()
            for box, writes in maps
            for start, size in box.runs()
        ]
        return [(max(at, 0), at + size, writes) for at, size, writes in parts if at + size > 0]

    def shared_with_host(self) -> list[tuple[Storage, int, int]]:
        """The start and size in its storage of each part that the host can use as it stands."""
        end = self.offset + self.size
        if self.host_pointer:
            return [(self.storage, self.offset, self.size)]
        spans = ((max(m.box.start, self.offset), min(m.box.end, end)) for m in self.related_maps)
        return [(self.storage, low, high - low) for low, high in spans if low < high]

    def mark_initialized(self, box: Box) -> None:
        if not self.storage.initialized:
            for start, size in box.runs():
                self.storage.mark_initialized(self.offset + start, size)

    @property
    def has_array(self) -> bool:
        """Whether it is a mirror, and the program's memory is still there as far as is known."""
        if not (self.is_mirror and (check := self.context.device.host)):
            return self.is_mirror
        mirror = check.memory.mirrors.get(self.storage)
        return not (mirror and mirror.is_gone)

    def read_host(self, channel: Channel, box: Box, *, required: bool = False) -> None:
        """Copies the program's memory into a mirror. A large box is skipped unless `required`."""
        if self.has_array and (required or box.span <= _LARGEST_REREAD):
            mirror = channel.host_address(self.storage) + self.offset
            channel.copy(box.moved(mirror), box.moved(self.host_pointer))
            channel.wait()

    def write_host(self, channel: Channel, box: Box) -> None:
        """Copies a mirror's changes back to the program's memory."""
        if self.has_array:
            mirror = channel.host_address(self.storage) + self.offset
            for start, size in box.runs():
                channel.tell(protocol.DO_UPDATE, self.host_pointer + start, mirror + start, size)
            channel.wait()


def require_size(call: Call, size: int, code: int) -> None:
    largest = call.device.limits.allocation_size
    if not 0 < size <= largest:
        message = f"the size is {size} bytes; it must be from 1 to the device's {largest}"
        raise ApiError(code, message)


def read_properties(call: Call, address: int) -> tuple[int, ...]:
    found, property_list = call.properties(address, cl.INVALID_PROPERTY)
    if found:
        raise ApiError(cl.INVALID_PROPERTY, f"the memory property {min(found):#x} is not supported")
    return property_list


@handles("clGetMemObjectInfo")
def get_memory_info(call: Call, memory: Memory, name: int) -> bytes | None:
    parent = memory.base if memory.base and memory.base.handle else None
    return {
        cl.MEM_TYPE: info.uint(memory.object_type),
        cl.MEM_FLAGS: info.ulong(memory.flags),
        cl.MEM_SIZE: info.ulong(memory.size),
        cl.MEM_HOST_PTR: info.ulong(memory.host_pointer),
        cl.MEM_MAP_COUNT: info.uint(sum(map(len, memory.maps.values()))),
        cl.MEM_REFERENCE_COUNT: info.references(memory),
        cl.MEM_CONTEXT: info.handle(memory.context),
        cl.MEM_ASSOCIATED_MEMOBJECT: info.handle(parent),
        cl.MEM_OFFSET: info.ulong(memory.offset - parent.offset if parent else 0),
        cl.MEM_USES_SVM_POINTER: info.uint(bool(memory.host_pointer) and not memory.is_mirror),
        cl.MEM_PROPERTIES: info.ulong(*memory.property_list),
    }.get(name)


@handles("clSetMemObjectDestructorCallback")
def set_destructor(call: Call, memory: Memory, notify: int, user_data: int) -> None:
    require_callback(notify)
    memory.destructors.append((notify, user_data))


def require_migration_flags(flags: int) -> None:
    if flags & ~(cl.MIGRATE_MEM_OBJECT_HOST | cl.MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED):
        raise ApiError(cl.INVALID_VALUE, f"`flags` is {flags:#x}, which has unknown bits")


@handles("clEnqueueMigrateMemObjects")
def enqueue_migrate(call: Call, queue: Queue, count: int, objects: int, flags: int) -> None:
    require_migration_flags(flags)
    discards = bool(flags & cl.MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)
    uses = []
    for index, handle in enumerate(call.words(objects, count, "mem_objects")):
        name = f"`mem_objects[{index}]`"
        memory = call.device.objects.find(Memory, handle, name)
        memory.require_context_of(queue, name)
        uses.append(memory.use(memory.extent, reads=not discards, writes=discards))
    call.enqueue(queue, cl.COMMAND_MIGRATE_MEM_OBJECTS, Work(uses=uses))
