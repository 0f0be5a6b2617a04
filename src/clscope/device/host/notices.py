"""Explains what the shim has seen the program do: see native/shim/host.h."""

from typing import NamedTuple

from clscope.device.host.records import noun_of
from clscope.device.host.reports import at, finding
from clscope.device.sites import CallSite
from clscope.executor.launch import HostStack
from clscope.native import protocol
from clscope.results.findings import Finding

UNAVAILABLE = {
    protocol.WAY_READING: "the host's arrays, since /proc/self/mem cannot be read",
    protocol.WAY_HEAP: "the ends of the host's allocations, since its heap is not glibc's",
    protocol.WAY_WATCHPOINTS: "the host's reads of pending results, since there is no hardware "
    "watchpoint to be had (see kernel.perf_event_paranoid)",
    protocol.WAY_PAGES: "the host's use of unmapped memory, since its pages cannot be watched",
}
_DEEDS = {
    protocol.NOTICE_CHANGED: "changes",
    protocol.NOTICE_FREED: "frees",
    protocol.NOTICE_TOUCHED: "uses",
}
_WORKS_HERE = "this works only where the host and the device share their memory"


class Notice(NamedTuple):
    what: int
    reason: int
    call: str
    origin: HostStack
    """The call with which the watch began, and its site."""
    offset: int
    size: int
    access: CallSite
    """Where the host made the access, if that was seen."""
    seen_at: CallSite
    """The call in which it was noticed, if any."""


def is_known(what: int, reason: int) -> bool:
    if what == protocol.NOTICE_UNAVAILABLE:
        return reason in UNAVAILABLE
    return what in _DEEDS or what == protocol.NOTICE_OVERWRITTEN


def explain(notice: Notice) -> Finding:
    deed, noun = _DEEDS[notice.what], noun_of(notice.call)
    if notice.reason in (protocol.WATCH_SOURCE, protocol.WATCH_TARGET, protocol.WATCH_PENDING_MAP):
        part = {protocol.WATCH_SOURCE: "source", protocol.WATCH_TARGET: "target"}
        kind, cause = "transfer-race", part.get(notice.reason, "memory")
        message = f"the host {deed} the {cause} of a {noun} that it does not know to be complete"
        began = f"the {noun} is enqueued here, and does not block"
        help = f"wait for the event of the {noun}{at(notice.origin)} first, or make it blocking"
        note = "a runtime may carry it out at any time until then; clFlush does not wait"
    else:
        kind, note = "unmapped-access", _WORKS_HERE
        cause, message, began, help = _unmapped(notice)
    site, label = notice.access, f"the host {deed} it here"
    if not any(frame.line for frame in site()):
        site, label = notice.seen_at, f"the host {deed} it before this call"
    first: tuple[HostStack, str] = site, label
    second = notice.origin, began
    if not site():
        first, second = second, first
    is_transfer = notice.reason in (protocol.WATCH_SOURCE, protocol.WATCH_TARGET)
    byte = f"it {deed} byte {notice.offset} of {notice.size}"
    if notice.what == protocol.NOTICE_TOUCHED:  # A watchpoint covers a whole word.
        byte = f"it {deed} the word at byte {notice.offset} of {notice.size}"
    return finding(
        kind,
        message,
        site=first[0],
        label=first[1],
        other=second[0],
        other_label=second[1],
        notes=(byte if is_transfer and notice.what != protocol.NOTICE_FREED else "", note),
        help=help,
        cause=cause,
    )


def _unmapped(notice: Notice) -> tuple[str, str, str, str]:
    """The cause, the message, the label of the origin, and the help."""
    if notice.reason == protocol.WATCH_SVM and notice.call == "clDeviceMemAllocINTEL":
        return (
            "svm",
            "the host uses a USM allocation that is the device's alone",
            "allocated here",
            "copy it to the host's memory, or make it a shared allocation",
        )
    if notice.reason == protocol.WATCH_SVM:
        return (
            "svm",
            "the host uses coarse-grained SVM that is not mapped",
            "allocated here" if notice.call == "clSVMAlloc" else "unmapped here",
            "put clEnqueueSVMMap and clEnqueueSVMUnmap around the access, or allocate it with "
            "CL_MEM_SVM_FINE_GRAIN_BUFFER",
        )
    if notice.reason == protocol.WATCH_MIRROR:
        return (
            "host-pointer-used",
            "the host takes results from the array of a CL_MEM_USE_HOST_PTR buffer with no map",
            "this launch writes the buffer",
            "map the buffer first, or enqueue a read into the array",
        )
    return (
        "after-unmap",
        "the host uses a mapped pointer after its unmap",
        "unmapped here",
        "unmap only after the last use, or copy the data out first",
    )


def explain_overwritten(argument: str, lost: CallSite, won: CallSite, launch: CallSite) -> Finding:
    return finding(
        "argument-race",
        f"two threads set {argument} and launch it, with nothing to order them",
        site=lost,
        label="one thread sets it here, and has not yet launched",
        other=won,
        other_label="when another thread sets it here",
        notes=(f"so both launches get the second value; one of them is made{at(launch)}",),
        help="give each thread a kernel of its own, with clCreateKernel or clCloneKernel, or hold "
        "one lock from the first clSetKernelArg until the launch is enqueued",
    )
