"""Where the handlers of calls meet the check of the host's memory, and the shim's notices of it."""

from typing import NamedTuple

from clscope.device.boxes import Box
from clscope.device.calls import Call, handles
from clscope.device.host import notices
from clscope.device.host.arrays import HostArray
from clscope.device.host.records import HostValue, Record
from clscope.device.link.channel import Channel
from clscope.device.mistakes import Declined
from clscope.device.sites import CallSite
from clscope.native import constants as cl
from clscope.native import protocol
from clscope.native.api import entry_points

_CALLS = [entry.name for entry in entry_points()]
_VALUE_ARGUMENT = 3
"""The index of `arg_value` in clSetKernelArg."""


class HostSide(NamedTuple):
    """The bytes in the program's memory that a transfer copies from or to."""

    box: Box
    address: int
    """Where the shim finds them. For guarded SVM that is not where the program does."""
    room: int
    """How far from their start their array goes, or their own span if that is less."""
    array: HostArray | None = None
    value: HostValue | None = None

    def annotate(self, record: Record) -> None:
        record.host_value = self.value

    def copy(self, channel: Channel, other: Box, *, to_host: bool) -> None:
        """Copies between it and a box of the same extent, but for the bytes outside its array."""
        own = self.box.moved(self.address - self.box.start)
        pairs = [(own, other)]
        if self.room < own.span:
            limit, rows = (
                own.start + self.room,
                zip(own.row_starts(), other.row_starts(), strict=True),
            )
            widths = ((at, to, min(own.width, limit - at)) for at, to in rows if at < limit)
            pairs = [(Box(at, width), Box(to, width)) for at, to, width in widths]
        for host, device in pairs:
            channel.copy(*((host, device) if to_host else (device, host)))


def examine(call: Call, box: Box, device_start: int | None = None) -> HostSide:
    """With `device_start`, the offset in a buffer's storage, it also looks for the array's type."""
    check = call.device.host
    if check is None or not box.size:
        return HostSide(box, box.start, box.span)
    memory = check.memory
    if mapped := memory.mapped_at(box.start):
        # The queue may order this transfer after a map that is still pending.
        call.host.tell(protocol.DO_UNGUARD, memory.views.live[mapped].start, 0, 0)
    if svm := memory.views.svm_at(box.start):
        address = call.host.host_address(svm) + box.start - svm.address
        return HostSide(box, address, min(box.span, svm.address + svm.size - box.start))
    array = memory.check_extent(call.host, call.name, call.site, box)
    value = None
    if device_start is not None and memory.arrays.is_early(call.site, "type"):
        layout = memory.arrays.element_type(call.host, call.site, box.start)
        value = HostValue(layout, call.site, device_start, box.size) if layout else None
    room = min(box.span, array.end - box.start) if array else box.span
    return HostSide(box, box.start, room, array, value)


def value_of_argument(call: Call, kernel: str, index: int) -> HostValue | None:
    """What the program has given clSetKernelArg, if its type can be told."""
    check = call.device.host
    if not check or call.was_posted or not check.memory.arrays.is_early(call.site, (kernel, index)):
        return None
    pointer = int.from_bytes(call.host.ask(protocol.ASK_ARGUMENT, _VALUE_ARGUMENT), "little")
    layout = check.memory.arrays.element_type(call.host, call.site, pointer)
    return HostValue(layout, call.site) if layout else None


@handles("clscopeNotice")
def take_notice(
    call: Call,
    what: int,
    reason: int,
    entry: int,
    origin: int,
    number: int,
    offset: int,
    size: int,
    _: int,
    access: bytes | None,
) -> None:
    check, site = call.device.host, call.device.site
    if check is None or not notices.is_known(what, reason) or entry >= len(_CALLS):
        raise Declined(cl.INVALID_VALUE)
    if what == protocol.NOTICE_UNAVAILABLE:
        check.reports.not_checked(notices.UNAVAILABLE[reason])
    elif what == protocol.NOTICE_OVERWRITTEN:
        kernel = call.device.objects.live.get(number)
        argument = kernel.describe_argument(offset) if kernel else f"argument {offset} of a kernel"
        check.reports.send(
            ("argument-race", size, origin, offset),
            lambda: notices.explain_overwritten(argument, site(size), site(origin), call.site),
        )
    else:
        began = _CALLS[entry], site(origin)
        seen = CallSite(access or b""), call.site
        check.memory.noticed(notices.Notice(what, reason, *began, offset, size, *seen), number)
