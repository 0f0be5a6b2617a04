"""`unset-readback`: the host reads bytes that neither it nor a kernel has written."""

from clscope.datalayout import DataLayout
from clscope.device.boxes import Box
from clscope.device.host.records import Record
from clscope.device.host.reports import Reports, at, byte_range, finding
from clscope.executor.memory import Storage


def is_wholly_unset(storage: Storage, box: Box) -> bool:
    return not any(storage.has_any_set(start, size) for start, size in box.runs())


def first_unset(
    storage: Storage, box: Box, layout: DataLayout | None, origin: int
) -> tuple[int, int] | None:
    """The first run of unset bytes that are no padding, if elements with this layout lie from
    `origin` on."""
    import numpy as np

    is_value = np.zeros(layout.size if layout else 1, np.bool_) | (layout is None)
    for member in layout.members if layout else ():
        is_value[member.offset : member.end] = True
    for start, size in box.runs():
        is_unset = np.frombuffer(storage.shadow_view(start, size), np.uint8) != 0xFF
        is_unset &= np.resize(np.roll(is_value, origin - start), size)
        if is_unset.any():
            first = int(is_unset.argmax())
            return start + first, start + first + (int(is_unset[first:].argmin()) or size - first)
    return None


def report(
    reports: Reports, record: Record, storage: Storage, unset: tuple[int, int], *, is_all: bool
) -> None:
    help = "have the kernel write those bytes too, or fill the buffer first"
    if is_all:
        help = "see that this is the buffer that the kernel writes, and that the launch comes first"
    reports.send(
        ("unset-readback", record.command.site, is_all),
        lambda: finding(
            "unset-readback",
            f"{record.title} brings back {'only ' if is_all else ''}bytes that were never written",
            site=record.command.site,
            label=f"nothing has set {byte_range(*unset)}",
            notes=(
                f"the memory was created{at(storage.created_at)}",
                "on another device they hold whatever was there before",
            ),
            help=help,
            cause="all" if is_all else "some",
            offset=unset[0],
        ),
    )
