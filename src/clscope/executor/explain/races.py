"""Findings of the race check."""

from typing import NamedTuple

from clscope.executor.explain.context import Scene, action_name
from clscope.native.layout import Action, Event, Relation, Space
from clscope.results.findings import Access, Finding, Stack, WorkItem

_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically accesses"}
_CAUSES = {
    Relation.NO_BARRIER: ("missing-barrier", "put a barrier({flag}) between the two accesses"),
    Relation.WRONG_FENCE: (
        "wrong-fence",
        "the barrier between them does not order {space} memory: add {flag} to its flags",
    ),
    Relation.OTHER_GROUP: (
        "different-groups",
        "no barrier orders different work-groups: use atomics, another buffer or two launches",
    ),
    Relation.ASYNC_COPY: (
        "async-copy",
        "an async copy needs a barrier({flag}) after earlier accesses, "
        "and wait_group_events before later ones",
    ),
}


class _Party(NamedTuple):
    action: int
    size: int
    copies: bool
    stack: Stack
    work_item: WorkItem


def _party(scene: Scene, action: int, site: int, group: int, item: int) -> _Party:
    detail = scene.site(site).detail or {}
    copies = detail.get("via", "").startswith("async")
    return _Party(
        action, detail.get("size", 0), copies, scene.stack(site), scene.work_item(group, item)
    )


def race(scene: Scene, event: Event) -> Finding:
    offset, action, other_action, relation = event.values
    parties = [
        _party(scene, action, event.site, event.group, event.item),
        _party(scene, other_action, event.other_site, event.other_group, event.other_item),
    ]
    # Which came first depends on the threads, so the write is always the one in front.
    first, second = sorted(
        parties, key=lambda p: (p.action != Action.WRITES, p.work_item.global_id[::-1])
    )
    element, is_local = (
        scene.element(event.object, offset),
        scene.variable(event.object).space == Space.LOCAL,
    )
    space = "local" if is_local else "global"
    cause, cure = _CAUSES[Relation(relation)]
    both_write = bool(first.action & second.action & Action.WRITES)
    if (first.action | second.action) & Action.ATOMIC:
        cure += "; or make both accesses atomic"
    elif first.stack == second.stack:
        cure = "if each work-item should have its own element, check the index; else " + cure

    def label(party: _Party) -> str:
        who = (
            "an async copy"
            if party.copies
            else f"work-item ({', '.join(map(str, party.work_item.global_id))})"
        )
        return f"{who} {_VERBS[action_name(party.action)]} {element}"

    buffer = scene.buffer(event.object)
    aliases = [
        scene.title(number)
        for number, other in scene.job.buffers.items()
        if buffer
        and number != event.object
        and other.storage is buffer.storage
        and 0 <= buffer.offset + offset - other.offset < other.size
    ]
    return scene.finding(
        event,
        "data-race",
        f"{'write' if both_write else 'read'}-write race on {scene.title(event.object)} "
        f"in {space} memory",
        stack=first.stack,
        work_item=first.work_item,
        label=label(first),
        access=Access(action_name(first.action), first.size, offset),
        other_stack=second.stack,
        other_work_item=second.work_item,
        other_label=label(second),
        other_access=Access(action_name(second.action), second.size, offset),
        object=scene.memory_object(event.object),
        notes=tuple(
            f"{scene.title(event.object)} is the same memory as {name}" for name in aliases
        ),
        help=cure.format(flag=f"CLK_{space.upper()}_MEM_FENCE", space=space),
        details={"reason": cause, "writes": 1 + both_write},
    )
