"""The cure for a race, and for a harmless one the reason why it works."""

from typing import NamedTuple

from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event, Idiom, Relation
from clscope.native.layout import Action, Space
from clscope.results.findings import Frame

_WARP_SIZES = (32, 64)
"""Those of the GPUs for which lock-step code is written."""
_CURES = {
    Relation.OTHER_GROUP: (
        "no barrier orders different work-groups: use atomics, another buffer or two launches"
    ),
    Relation.ASYNC_COPY: (
        "an async copy needs a barrier({flag}) after earlier accesses, "
        "and wait_group_events before later ones"
    ),
    Relation.NO_BARRIER: "put a barrier({flag}) between the two accesses",
    Relation.WRONG_FENCE: (
        "the barrier between them does not order {space} memory: add {flag} to its flags"
    ),
}
"""When occurrences differ, the first that applies to any is the one that can cure them all."""


class Harmless(NamedTuple):
    name: str
    why: str
    by_the_book: str


IDIOMS = {
    Idiom.SEED_READ: Harmless(
        "seed-read",
        "the value read only seeds a compare-exchange loop, so a stale one costs just a retry",
        "by the book, make the first read atomic too: atomic_load, or atomic_or(p, 0)",
    ),
    Idiom.COUNTER_RESET: Harmless(
        "counter-reset",
        "the store is made by the last to arrive, so all other atomics on the counter are done",
        "by the book, reset the counter with atomic_store or atomic_xchg",
    ),
    Idiom.READ_BEFORE_BARRIER: Harmless(
        "read-before-barrier",
        "a device finishes the read before it passes the barrier or group function that follows",
        "by the book, have a barrier with {flag} between the read and the write",
    ),
}


def space_of(context: LaunchContext, event: Event) -> str:
    return "local" if context.variable(event.object).space == Space.LOCAL else "global"


def arrival(context: LaunchContext, event: Event) -> Frame | None:
    """For a race of the last group to arrive at a counter with another: where they arrive."""
    known = [
        each for site in (event.site, event.other_site) if (each := context.site(site).arrival)
    ]
    applies = len(known) == 1 and event.relations & 1 << Relation.OTHER_GROUP
    return context.frame(known[0]) if applies and not event.values.race.idiom else None


def cure(context: LaunchContext, event: Event) -> str:
    space, idiom = space_of(context, event), Idiom(event.values.race.idiom)
    text = IDIOMS[idiom].by_the_book if idiom else _cure_of_error(context, event)
    return text.format(flag=f"CLK_{space.upper()}_MEM_FENCE", space=space)


def _cure_of_error(context: LaunchContext, event: Event) -> str:
    values, sites = event.values.race, (context.site(event.site), context.site(event.other_site))
    if counter := arrival(context, event):
        return (
            f"the atomic at line {counter.line} picks the last group, but orders no other access: "
            "let each group make its accesses, then call barrier({flag}), and then count itself"
        )
    relation = next(each for each in _CURES if event.relations & 1 << each)
    lines = {tuple(place[:3] for place in site.places) for site in sites}
    if all(site.is_update for site in sites) and len(lines) == 1:
        return (
            "several work-items update one element, and no barrier can part them: "
            "use an atomic such as atomic_add, or give each its own element"
        )
    text = _CURES[relation]
    if (values.action | values.other_action) & Action.ATOMIC:
        text += "; or make both accesses atomic"
    elif sites[0].places == sites[1].places:
        if relation == Relation.NO_BARRIER:
            text = "let only one of them store it, or if they take turns in a loop, " + text
        text = "if each work-item should have its own element, check the index; else " + text
    if size := _warp_that_holds(context, event):
        text += f". If the kernel is meant for warps that run in step, check it with --warp {size}"
    return text


def _warp_that_holds(context: LaunchContext, event: Event) -> int:
    """The least warp that holds all parties, if the kernel seems to rely on one; or else 0."""
    sites = context.site(event.site), context.site(event.other_site)
    manifest = context.job.manifest
    # Lock step cannot order one access with itself, and code with a barrier does not rely on it.
    if event.site == event.other_site or event.relations != 1 << Relation.NO_BARRIER:
        return 0
    size = next((size for size in _WARP_SIZES if event.item_distances < size), 0)
    has_several = size < context.group_size(event.group)
    is_so_written = context.explanations.counts_in_warps and has_several
    if not (is_so_written or any(site.is_volatile for site in sites)):
        return 0
    return 0 if manifest.in_lock_step and size <= manifest.sub_group_size else size
