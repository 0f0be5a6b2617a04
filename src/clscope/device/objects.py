"""Handles and reference counts."""

from collections import deque
from collections.abc import Callable
from typing import ClassVar, TypeVar

from clscope.device.link.channel import instruction
from clscope.device.mistakes import ApiError, UsedAfterRelease
from clscope.device.sites import NOWHERE, CallSite
from clscope.native import constants as cl
from clscope.native import protocol

_KEPT_TOMBSTONES = 100_000
_REFERENCES_OFFSET = 8
"""Of `references` in the shim's `Slot`, which a handle points at."""

_KINDS = {
    "platform": ("a platform", cl.INVALID_PLATFORM),
    "device": ("a device", cl.INVALID_DEVICE),
    "context": ("a context", cl.INVALID_CONTEXT),
    "queue": ("a command queue", cl.INVALID_COMMAND_QUEUE),
    "memory": ("a memory object", cl.INVALID_MEM_OBJECT),
    "buffer": ("a buffer", cl.INVALID_MEM_OBJECT),
    "image": ("an image", cl.INVALID_MEM_OBJECT),
    "sampler": ("a sampler", cl.INVALID_SAMPLER),
    "program": ("a program", cl.INVALID_PROGRAM),
    "kernel": ("a kernel", cl.INVALID_KERNEL),
    "event": ("an event", cl.INVALID_EVENT),
}

T = TypeVar("T", bound="ApiObject")
Tombstone = tuple[str, CallSite, CallSite]
"""A released object's kind, and where it was created and released."""


class ApiObject:
    """An OpenCL object. It lives while it has `references` or `holds`.

    The references are the program's, from creating and retaining it. The holds are the device's
    own, such as that of a child on its `parent`.
    """

    __slots__ = ("created_at", "handle", "holds", "parent", "references", "released_at")

    kinds: ClassVar[tuple[str, ...]]
    """The parameter types that it may be passed as, the most exact first."""

    def __init__(self, parent: "ApiObject | None") -> None:
        self.handle = self.references = self.holds = 0
        self.parent = parent
        self.created_at = self.released_at = NOWHERE

    @property
    def noun(self) -> str:
        return _KINDS[self.kinds[0]][0]

    @property
    def counted_by_shim(self) -> bool:
        """Whether the shim sees its last release by itself, as it does for a command's event."""
        return False

    def destroy(self) -> None:
        """Called when its handle has ceased to be valid."""

    def describe_argument(self, index: int) -> str:
        return f"argument {index} of {self.noun}"

    def invalid_code(self) -> int:
        return _KINDS[self.kinds[0]][1]


class Registry:
    """The live objects by handle, and tombstones of released ones to explain a later use."""

    def __init__(self, deferred: deque[bytes]) -> None:
        self.live: dict[int, ApiObject] = {}
        self.forked = False
        """Whether the program may have handles that it inherited, from another device."""
        self._deferred = deferred
        self._tombstones: dict[int, Tombstone] = {}
        self._older_tombstones: dict[int, Tombstone] = {}
        self.other_tombstones: Callable[[int], Tombstone | None] = lambda handle: None
        """Finds those of the events that lived and died in the fast path."""
        self.on_last_release: Callable[[ApiObject], None] | None = None

    def add(self, item: ApiObject, handle: int, site: CallSite) -> int:
        item.handle = handle
        item.references = 1
        item.created_at = site
        if item.parent:
            item.parent.holds += 1
        if handle:  # An SVM allocation has none.
            self.live[handle] = item
        return handle

    def find(self, kind: type[T], handle: int, name: str, code: int | None = None) -> T:
        """The object of this kind, or else an `ApiError`. `name` is the parameter, for its
        message."""
        item = self.live.get(handle)
        if isinstance(item, kind):
            return item
        raise self.invalid(kind.kinds[0], handle, name, code)

    def invalid(self, kind: str, handle: int, name: str, code: int | None = None) -> ApiError:
        """The error that says why the handle is not a live object of this kind."""
        wanted, usual_code = _KINDS[kind]
        code = code or usual_code
        if not handle:
            return ApiError(code, f"{name} is null; it must be {wanted}")
        if item := self.live.get(handle):
            return ApiError(code, f"{name} is {item.noun}; it must be {wanted}")
        if tombstone := self._tombstone(handle):
            noun = _KINDS[tombstone[0]][0]
            return UsedAfterRelease(code, f"{name} is {noun} that was released", *tombstone[1:])
        help = "objects made before fork() do not work in the child" if self.forked else ""
        return ApiError(code, f"{name} is not {wanted} of this process", help)

    def is_inherited(self, handle: int) -> bool:
        """Whether the handle may be one that a forked child got from its parent."""
        known = handle in self.live or self._tombstone(handle)
        return self.forked and handle != 0 and not known

    def release(self, item: ApiObject, site: CallSite) -> None:
        if not item.references:
            message = f"{item.noun} is released more often than it was retained"
            raise UsedAfterRelease(item.invalid_code(), message, item.created_at, item.released_at)
        item.references -= 1
        if not item.references:
            item.released_at = site
            if not item.counted_by_shim:
                self._withdraw(item)
            if not item.holds:
                self._destroy(item)

    def drop_hold(self, item: ApiObject) -> None:
        item.holds -= 1
        if not (item.holds or item.references):
            self._destroy(item)

    def _destroy(self, item: ApiObject) -> None:
        if self.live.pop(item.handle, None):
            self._add_tombstone(item)
        item.destroy()
        if item.parent:
            self.drop_hold(item.parent)

    def _add_tombstone(self, item: ApiObject) -> None:
        if len(self._tombstones) >= _KEPT_TOMBSTONES:
            self._older_tombstones, self._tombstones = self._tombstones, {}
        self._tombstones[item.handle] = (item.kinds[0], item.created_at, item.released_at)

    def _tombstone(self, handle: int) -> Tombstone | None:
        own = self._tombstones.get(handle) or self._older_tombstones.get(handle)
        return own or self.other_tombstones(handle)

    def _withdraw(self, item: ApiObject) -> None:
        """Ends all shortcuts for the handle, since the object may now go at any time."""
        if self.on_last_release:
            self.on_last_release(item)
        if item.handle:  # This voids the shim's permits for it.
            references = item.handle + _REFERENCES_OFFSET
            self._deferred.append(instruction(protocol.DO_WRITE, references, payload=bytes(4)))
