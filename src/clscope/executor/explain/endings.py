"""Findings about a launch that did not run to its end."""

import ctypes
from collections import defaultdict

from clscope.executor.explain.barriers import where
from clscope.executor.explain.context import LaunchContext, point
from clscope.executor.jobs import Job
from clscope.native.events import Event
from clscope.native.layout import State
from clscope.results.findings import Finding, Stack
from clscope.system.processes import signal_name

_MOST_NOTES = 16
_DOING: dict[int, str] = {
    State.READY: "running",
    State.AT_BARRIER: "waiting",
    State.AT_SUB_BARRIER: "waiting",
    State.AT_STEP: "waiting for the rest of the warp",
}


def stopped(
    context: LaunchContext, events: list[Event], reason: str, limit: float | None
) -> Finding:
    """One finding for a launch that was stopped by a timeout or an interrupt.

    Each thread has recorded one event, which says where its work-item was.
    """
    events = sorted(events, key=lambda event: (not event.site, event.linear_id))
    notes = []
    for event in events:
        item = context.work_item(event.group, event.item)
        parties: dict[tuple[int, int], list[int]] = defaultdict(list)
        for number, position in enumerate(context.positions(event)):
            parties[position.state, position.site if position.state in _DOING else 0].append(number)
        for (state, site), items in parties.items():
            if site:
                doing = f"{_DOING[state]} at {where(context, site)}"
            else:
                doing = "finished" if state == State.DONE else "not started"
            notes.append(
                f"group {point(item.group_id)}, {context.name_items(event.group, items)}: {doing}"
            )
        if not parties and event.site:
            notes.append(
                f"work-item {point(item.global_id)} is in the loop at {where(context, event.site)}"
            )
        elif not parties:
            notes.append(f"group {point(item.group_id)} was about to start")
    how = (
        f"was still running after {limit:g} s"
        if reason == "timeout" and limit is not None
        else "was interrupted"
    )
    label = (
        "a work-item is in this loop"
        if events[0].site
        else "no work-item was stuck: there were more to run"
    )
    patience = "raise --kernel-timeout" if reason == "timeout" else "let it run"
    help = f"make the launch smaller, or {patience}"
    if events[0].site:
        help = f"check that every work-item can leave this loop; if it is only long, {patience}"
    message = f"`{context.launch.kernel.name}` {how}"
    return context.finding(
        events[0],
        "timeout",
        message,
        label=label,
        notes=tuple(notes[:_MOST_NOTES]),
        help=help,
        details={"reason": reason},
    )


def trap(context: LaunchContext, event: Event) -> Finding:
    message, label = (
        "the kernel reached a trap, or code marked as unreachable",
        "the launch ends here",
    )
    help = "keep work-items from getting here: mend the condition, or the data that it tests"
    return context.finding(event, "crash", message, label=label, help=help)


class _LibraryInfo(ctypes.Structure):
    """The `Dl_info` that `dladdr` fills in."""

    _fields_ = [(name, ctypes.c_void_p) for name in ("path", "base", "symbol", "address")]


def _stack_at(context: LaunchContext, address: int) -> Stack:
    """The source lines of an instruction, or none if it lies outside the kernel's library."""
    from clscope.binary.symbolize import frames_at

    assert isinstance(context.job, Job)
    found, own = _LibraryInfo(), _LibraryInfo()
    for info, at in ((found, address), (own, context.job.kernel.entry)):
        ctypes.CDLL(None).dladdr(ctypes.c_void_p(at), ctypes.byref(info))
    if found.base != own.base:
        return ()
    return tuple(
        map(context.frame, frames_at(context.job.kernel.compiled.library, address - own.base))
    )


def crash(context: LaunchContext, event: Event) -> Finding:
    values = event.values.crash
    return context.finding(
        event,
        "crash",
        f"`{context.launch.kernel.name}` crashed with {signal_name(values.signal)} "
        f"at address {values.address:#x}",
        stack=_stack_at(context, values.instruction) or context.stack(0),
        work_item=None,
        help="run this kernel with the memory check to see the cause",
    )
