"""Findings about two parties that use the same bytes: commands, maps, or the freeing of SVM."""

from functools import partial
from typing import TYPE_CHECKING

from clscope.device.host.records import MAPS, Record
from clscope.device.host.reports import Reports, as_warning, at, describe_runs, finding
from clscope.device.host.touches import Suspicion
from clscope.device.sites import CallSite
from clscope.executor.memory import Storage
from clscope.native import constants as cl
from clscope.results.findings import Finding

if TYPE_CHECKING:  # It imports numpy, which most runs can do without.
    from clscope.executor.footprints import Clash, Touch

_WORD = 8
_POLLING = "a host that only polls one word, to show progress, works where the memory is shared"


def suspect_race(first: Record, second: Record, storage: Storage | None) -> Suspicion:
    key = "command-race", first.command.site, second.command.site
    return Suspicion(key, (first, second), storage, partial(_race, first, second, storage))


def suspect_mapped(map: Record, record: Record, storage: Storage) -> Suspicion:
    key = "use-while-mapped", map.command.site, record.command.site
    return Suspicion(key, (map, record), storage, partial(_mapped, map, record, storage))


def _first_clash(
    firsts: "list[Touch]", seconds: "list[Touch]"
) -> "tuple[Touch, Touch, Clash] | None":
    for first in firsts:
        for second in seconds:
            if clash := first.clash_with(second):
                return first, second, clash
    return None


def _deed(record: Record, touch: "Touch", writes: bool) -> str:
    """Such as "writes them through `out`"."""
    if record.command.kind in MAPS:
        return f"maps them for {'writing' if writes else 'reading'}"
    verb = (
        "frees" if record.command.kind == cl.COMMAND_SVM_FREE else "writes" if writes else "reads"
    )
    return f"{verb} them" + (f" through `{touch.name}`" if touch.name else "")


def _which_bytes(clash: "Clash", record: Record, storage: Storage | None) -> str:
    if storage is None:
        start = record.uses_of(None)[0].box.start
        return f"{describe_runs(clash.bytes, start)} of the host's array"
    return f"{describe_runs(clash.bytes, 0)} of the memory created{at(storage.created_at)}"


def _race(
    first: Record, second: Record, storage: Storage | None, *touches: "list[Touch]"
) -> Finding | None:
    if not (found := _first_clash(*touches)):
        return None
    own, other, clash = found
    deeds = _deed(first, own, clash.first_writes), _deed(second, other, clash.second_writes)
    if first.index > second.index:  # They ran in another order than they were enqueued in.
        first, second, deeds = second, first, deeds[::-1]
    earlier = f"{first.title}{at(first.command.site)}"
    why, cure = "they are in different queues", "wait for it on the host first"
    if first.queue is second.queue:
        why, cure = "their queue is out of order", "enqueue a barrier between them"
    frees = cl.COMMAND_SVM_FREE in (first.command.kind, second.command.kind)
    return finding(
        "use-after-release" if frees else "command-race",
        f"{second.title} and {first.title} use the same bytes in no order",
        site=second.command.site,
        label=f"{second.title} {deeds[1]}",
        other=first.command.site,
        other_label=f"{first.title} {deeds[0]}",
        notes=(
            f"both use {_which_bytes(clash, second, storage)}",
            f"{why}, and no event, barrier or wait orders them",
        ),
        help=f"add the event of {earlier} to this wait list, or {cure}",
        offset=int(clash.bytes.starts[0]) if storage else 0,
        bytes=clash.bytes.size,
    )


def _mapped(
    map: Record, record: Record, storage: Storage, *touches: "list[Touch]"
) -> Finding | None:
    if not (found := _first_clash(*touches)):
        return None
    region, touch, clash = found
    purpose = "writing" if clash.first_writes else "reading"
    made = finding(
        "use-while-mapped",
        f"{record.title} {'writes' if clash.second_writes else 'reads'} bytes that are mapped for"
        f" {purpose}",
        site=record.command.site,
        label=f"{record.title} {_deed(record, touch, clash.second_writes)}",
        other=map.command.site,
        other_label="mapped here, and not unmapped before that command",
        notes=(
            f"both use {_which_bytes(clash, record, storage)}",
            "a device with memory of its own copies the bytes only at a map and at an unmap",
        ),
        help="enqueue the unmap before this command, and map the memory again afterwards",
        offset=int(clash.bytes.starts[0]),
        bytes=clash.bytes.size,
    )
    is_polled = record.launch and clash.second_writes and region.end - region.start <= _WORD
    return as_warning(made, _POLLING) if is_polled else made


def report_early_free(reports: Reports, site: CallSite, record: Record, storage: Storage) -> None:
    reports.send(
        ("use-after-release", site, record.command.site),
        lambda: finding(
            "use-after-release",
            f"clSVMFree frees memory that {record.title} may still be using",
            site=site,
            label="this does not wait",
            other=record.command.site,
            other_label="the host does not know this to be complete",
            notes=(f"the memory was allocated{at(storage.created_at)}",),
            help="wait for the command first, or use clEnqueueSVMFree",
            cause="svm-pending",
        ),
    )
