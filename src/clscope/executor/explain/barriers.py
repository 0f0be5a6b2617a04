"""Findings of the barrier check."""

import re
from collections import defaultdict

from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.native.layout import CopyArgument, Fence, State
from clscope.results.findings import Finding

KIND = "barrier-divergence"

_ARGUMENTS = ("destination", "source", "count", "stride", "event", "source or destination")
"""In the order of `CopyArgument`."""
_SAME_WAY = "all work-items of a group must come the same way to {}"
_ITERATION_MASK = 2**32 - 1
_MOST_NOTES = 6
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_RETURN = re.compile(r"\breturn\b")


def where(context: LaunchContext, site: int) -> str:
    """Such as "line 11, called from line 18"."""
    return ", called from ".join(f"line {frame.line}" for frame in context.stack(site))


def _follows_a_return(context: LaunchContext, site: int) -> bool:
    """Whether one of the functions on the way to a site has a `return` before that point."""
    for function, file, line, column in context.site(site).places:
        lines = context.launch.program.sources.get(file, "").split("\n")[:line]
        before = _COMMENT.sub(
            " ", "\n".join([*lines[:-1], *(last[:column] for last in lines[-1:])])
        )
        # OpenCL C has no recursion, so the last mention of the function is its own heading.
        if _RETURN.search(re.split(rf"\b{re.escape(function)}\s*\(", before)[-1]):
            return True
    return False


def _flags(bits: int) -> str:
    return " | ".join(f"CLK_{fence.name}_MEM_FENCE" for fence in Fence if bits & fence) or "0"


def divergence(context: LaunchContext, event: Event) -> Finding:
    positions, name = context.positions(event), context.site(event.site).builtin
    among = range(len(positions))
    if name.startswith("sub_group"):
        width = context.job.manifest.sub_group_size
        start = event.item - event.item % width
        among = among[start : start + width]
    # The work-items, by the site and iteration at which they wait. Site 0 is for the finished.
    parties: dict[tuple[int, int], list[int]] = defaultdict(list)
    for item in among:
        position = positions[item]
        place = (0, 0) if position.state == State.DONE else (position.site, position.iteration)
        parties[place].append(item)
    iterations_differ = len({site for site, _ in parties}) < len(parties)
    notes = []
    for (site, iteration), items in list(parties.items())[:_MOST_NOTES]:
        if site:
            state = f"at {context.site(site).builtin} on {where(context, site)}"
            if iterations_differ:
                state += f", in iteration {(iteration & _ITERATION_MASK) + 1}"
        else:
            state = "finished without it"
        notes.append(f"{context.name_items(event.group, items)}: {state}")
    label = f"not all {len(among)} work-items wait here together"
    help = _SAME_WAY.format(f"each {name}")
    if not event.other_site:
        cause = "not-reached"
        message = f"some work-items of a group finish without reaching this {name}"
        help = f"move the {name} out of the branch or loop that only some work-items take"
        if _follows_a_return(context, event.site):
            help = f"let idle work-items skip the work, not return early, so that all call {name}"
    elif event.other_site != event.site:
        cause = "different-barriers"
        message = "the work-items of a group wait at different barriers"
    elif len(parties) > 1:
        cause = "different-iterations"
        message = f"work-items reach this {name} in different iterations of a loop"
    elif name == "wait_group_events":
        cause, message = "different-events", "work-items wait for different events"
        label, help, notes = "the events differ", "give the same events in all work-items", []
    else:
        cause, message = "different-flags", f"work-items give this {name} different flags"
        values = event.values.divergence
        label = f"{_flags(values.flags)} in one work-item, {_flags(values.other_flags)} in another"
        help, notes = "give the same flags in all work-items", []
    differs = event.other_site not in (0, event.site)
    return context.finding(
        event,
        KIND,
        message,
        label=label,
        other_stack=context.stack(event.other_site) if differs else (),
        other_label="others wait here" if differs else "",
        other_work_item=context.work_item(event.group, event.other_item),
        notes=tuple(notes),
        help=help,
        details={
            "cause": cause,
            "arrived": sum(
                positions[item].state != State.DONE and positions[item].site == event.site
                for item in among
            ),
            "group_size": len(among),
        },
    )


def copy_differs(context: LaunchContext, event: Event) -> Finding:
    values = event.values.copy_differs
    which, mine, theirs = values.argument, values.value, values.other_value
    if event.site != event.other_site or which == CopyArgument.TOTAL:
        message = "the work-items of a group make different async copies"
        label = "one work-item makes this copy"
    else:
        message = f"work-items give an async copy a different {_ARGUMENTS[which]}"
        unit = "byte " if which < CopyArgument.COUNT else ""
        label = (
            f"{unit}{mine} in one work-item, {unit}{theirs} in another"
            if which < CopyArgument.EVENT
            else "it differs here"
        )
    differs = event.site != event.other_site
    return context.finding(
        event,
        KIND,
        message,
        label=label,
        other_stack=context.stack(event.other_site) if differs else (),
        other_label="another makes this one" if differs else "",
        other_work_item=context.work_item(event.group, event.other_item),
        help="the group makes one copy together: give the same arguments in all work-items",
        details={"cause": "copy-differs"},
    )


def copy_skipped(context: LaunchContext, event: Event) -> Finding:
    return context.finding(
        event,
        KIND,
        "not all work-items of a group make this async copy",
        label=f"{event.values.copy_skipped.absent} of them do not come here",
        other_work_item=context.work_item(event.group, event.other_item),
        help=_SAME_WAY.format("each async copy"),
        details={"cause": "copy-skipped", "absent": event.values.copy_skipped.absent},
    )


def copy_unwaited(context: LaunchContext, event: Event) -> Finding:
    return context.finding(
        event,
        KIND,
        "the kernel ends without waiting for an async copy",
        label="its event is never given to wait_group_events",
        help="call wait_group_events before the kernel returns",
        details={"cause": "copy-not-waited"},
    )


def wait_invalid(context: LaunchContext, event: Event) -> Finding:
    message, label = "wait_group_events is given an invalid event", "no async copy made it"
    return context.finding(
        event,
        KIND,
        message,
        label=label,
        help="pass only the events that async copies have returned, and the right number of them",
        details={"cause": "invalid-event"},
    )
