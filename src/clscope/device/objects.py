"""Handles and reference counts."""

from collections import deque
from typing import ClassVar, TypeVar

from clscope.device import constants as cl
from clscope.device.link.channel import instruction
from clscope.device.mistakes import ApiError, UsedAfterRelease
from clscope.device.sites import NOWHERE, CallSite
from clscope.native import protocol

_KEPT_GRAVES = 100_000
_REFERENCES_IN_SLOT = 8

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


class ApiObject:
    """It lives while the program has references to it, or other objects hold it."""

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
        return False

    def destroy(self) -> None:
        """Called when its handle has ceased to be valid."""

    def invalid_code(self) -> int:
        return _KINDS[self.kinds[0]][1]


class Registry:
    def __init__(self, notices: deque[bytes]) -> None:
        self.live: dict[int, ApiObject] = {}
        self.forked = False
        """Whether the program may have handles that it inherited, from another device."""
        self._notices = notices
        self._graves: dict[int, tuple[str, CallSite, CallSite]] = {}
        self._older_graves: dict[int, tuple[str, CallSite, CallSite]] = {}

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
        """`name` says where the program gave the handle."""
        item = self.live.get(handle)
        if isinstance(item, kind):
            return item
        raise self.invalid(kind.kinds[0], handle, name, code)

    def invalid(self, kind: str, handle: int, name: str, code: int | None = None) -> ApiError:
        wanted, usual_code = _KINDS[kind]
        code = code or usual_code
        if not handle:
            return ApiError(code, f"{name} is null; it must be {wanted}")
        if item := self.live.get(handle):
            return ApiError(code, f"{name} is {item.noun}; it must be {wanted}")
        if grave := self._graves.get(handle) or self._older_graves.get(handle):
            noun = _KINDS[grave[0]][0]
            return UsedAfterRelease(code, f"{name} is {noun} that was released", *grave[1:])
        help = "objects made before fork() do not work in the child" if self.forked else ""
        return ApiError(code, f"{name} is not {wanted} of this process", help)

    def is_inherited(self, handle: int) -> bool:
        known = handle in self.live or handle in self._graves or handle in self._older_graves
        return self.forked and handle != 0 and not known

    def release(self, item: ApiObject, site: CallSite) -> None:
        if not item.references:
            message = f"{item.noun} is released more often than it was retained"
            raise UsedAfterRelease(item.invalid_code(), message, item.created_at, item.released_at)
        item.references -= 1
        if not item.references:
            item.released_at = site
            if not item.holds:
                self._destroy(item)

    def let_go(self, item: ApiObject) -> None:
        """Undoes one hold."""
        item.holds -= 1
        if not (item.holds or item.references):
            self._destroy(item)

    def _destroy(self, item: ApiObject) -> None:
        if self.live.pop(item.handle, None):
            self._bury(item)
        item.destroy()
        if item.parent:
            self.let_go(item.parent)

    def _bury(self, item: ApiObject) -> None:
        if len(self._graves) >= _KEPT_GRAVES:
            self._older_graves, self._graves = self._graves, {}
        self._graves[item.handle] = (item.kinds[0], item.created_at, item.released_at)
        if not item.counted_by_shim:  # This voids the shim's permits for the handle.
            references = item.handle + _REFERENCES_IN_SLOT
            self._notices.append(instruction(protocol.DO_WRITE, references, payload=bytes(4)))
