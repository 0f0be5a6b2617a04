"""Findings of the race check."""

import math
from dataclasses import replace
from typing import NamedTuple

from clscope.executor.explain import race_advice
from clscope.executor.explain.context import LaunchContext, action_name, point
from clscope.native.events import UNKNOWN_ITEM, Event, Idiom, Relation
from clscope.native.layout import Action
from clscope.results.findings import Access, Finding, Stack, WorkItem

_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically accesses"}
_REASONS = {
    Relation.NO_BARRIER: "missing-barrier",
    Relation.WRONG_FENCE: "wrong-fence",
    Relation.OTHER_GROUP: "different-groups",
    Relation.ASYNC_COPY: "async-copy",
}


class _RacingAccess(NamedTuple):
    action: int
    size: int
    is_async_copy: bool
    stack: Stack
    work_item: WorkItem | None


def _racing_access(
    context: LaunchContext, action: int, site: int, group: int, item: int
) -> _RacingAccess:
    access = context.site(site)
    is_async_copy = access.builtin.startswith("async")
    work_item = None if item == UNKNOWN_ITEM else context.work_item(group, item)
    return _RacingAccess(action, access.size, is_async_copy, context.stack(site), work_item)


def race(context: LaunchContext, event: Event) -> Finding:
    values = event.values.race
    offset, action, other_action = values.offset, values.action, values.other_action
    parties = [
        _racing_access(context, action, event.site, event.group, event.item),
        _racing_access(
            context, other_action, event.other_site, event.other_group, event.other_item
        ),
    ]
    # Which came first depends on the threads, so a plain write is always shown first.
    first, second = sorted(
        parties,
        key=lambda p: (
            p.action != Action.WRITES,
            p.work_item.global_id[::-1] if p.work_item else (math.inf,),
        ),
    )
    element = context.element(event.object, offset)
    space = race_advice.space_of(context, event)
    both_write = bool(first.action & second.action & Action.WRITES)

    def label(party: _RacingAccess) -> str:
        who = "an async copy" if party.is_async_copy else "another work-item"
        if party.work_item and not party.is_async_copy:
            who = f"work-item {point(party.work_item.global_id)}"
        return f"{who} {_VERBS[action_name(party.action)]} {element}"

    buffer = context.buffer(event.object)
    aliases = [
        context.title(number)
        for number, other in context.job.buffers.items()
        if buffer
        and number != event.object
        and other.storage is buffer.storage
        and 0 <= buffer.offset + offset - other.offset < other.size
    ]
    notes = [f"{context.title(event.object)} is the same memory as {name}" for name in aliases]
    details: dict[str, int | str] = {
        "reason": _REASONS[Relation(values.relation)],
        "writes": 2 if both_write else 1,
    }
    if counter := race_advice.arrival(context, event):
        details["arrival"] = f"{counter.function}: {(counter.text or '').strip() or counter.line}"
    if values.idiom:
        idiom = race_advice.IDIOMS[Idiom(values.idiom)]
        notes.append(f"it works because {idiom.why}")
        details["cause"] = idiom.name
    finding = context.finding(
        event,
        "data-race",
        f"{'write' if both_write else 'read'}-write race on {context.title(event.object)} "
        f"in {space} memory",
        stack=first.stack,
        work_item=first.work_item,
        label=label(first),
        access=Access(action_name(first.action), first.size, offset),
        other_stack=second.stack,
        other_work_item=second.work_item,
        other_label=label(second),
        other_access=Access(action_name(second.action), second.size, offset),
        object=context.memory_object(event.object),
        notes=tuple(notes),
        help=race_advice.cure(context, event),
        details=details,
    )
    return replace(finding, severity="warning") if values.idiom else finding
