"""Adds up the parts of a kernel's profile: those of several launches, builds or processes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from operator import attrgetter
from typing import Any, TypeVar

from clscope.profiles.kernels import (
    SPACES,
    Branch,
    Builds,
    Counts,
    Host,
    Idle,
    LaunchTimes,
    LineCounts,
    Traffic,
    Transfers,
    Waits,
    WarpAccess,
    Warps,
)

T = TypeVar("T", WarpAccess, Branch, Builds, LaunchTimes, LineCounts, Transfers, Waits, Idle)
Placed = TypeVar("Placed", Builds, LaunchTimes, Transfers)


def _grouped(parts: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for part in parts:
        groups.setdefault(key(part), []).append(part)
    return list(groups.values())


def _summed(group: Sequence[T], *names: str, **others: Any) -> T:
    """The first of `group`, with the fields in `names` summed over all of it, and `others` set."""
    sums: dict[str, Any] = {name: sum(getattr(part, name) for part in group) for name in names}
    return replace(group[0], **sums, **others)


def counts(parts: Sequence[Counts]) -> Counts:
    memory = {
        space: Traffic(*map(sum, zip(*found, strict=True)))
        for space in SPACES
        if (found := [astuple(part.memory[space]) for part in parts if space in part.memory])
    }
    names = ("flops", "math_calls", "atomics", "barriers")
    return Counts(
        **{name: sum(getattr(part, name) for part in parts) for name in names}, memory=memory
    )


def lines(parts: Iterable[LineCounts]) -> list[LineCounts]:
    groups = _grouped(parts, lambda each: (each.file, each.line))
    merged = [_summed(g, "executions", counts=counts([each.counts for each in g])) for g in groups]
    return sorted(merged, key=lambda each: (each.file, each.line))


def branches(parts: Iterable[Branch]) -> list[Branch]:
    groups = _grouped(parts, lambda each: (each.file, each.line, each.column, each.is_loop))
    merged = [_summed(group, "steps", "divergent", "cost") for group in groups]
    return sorted(merged, key=lambda each: (each.file, each.line, each.column))


def accesses(parts: Iterable[WarpAccess]) -> list[WarpAccess]:
    groups = _grouped(parts, lambda a: (a.file, a.line, a.column, a.space, a.action, a.variable))
    names = ("steps", "transactions", "fewest", "words", "delayed_words")
    merged = [_summed(group, *names, stride=_usual_stride(group)) for group in groups]
    return sorted(merged, key=lambda each: (each.file, each.line, each.column))


def _usual_stride(group: list[WarpAccess]) -> int | None:
    """The stride of more than half of the transactions, if there is such a stride."""
    for alike in _grouped(group, lambda each: each.stride):
        if 2 * sum(a.transactions for a in alike) > sum(a.transactions for a in group):
            return alike[0].stride
    return None


def warps(parts: Sequence[Warps]) -> Warps:
    return Warps(
        groups=sum(part.groups for part in parts),
        modelled_groups=sum(part.modelled_groups for part in parts),
        instructions=sum(part.instructions for part in parts),
        lane_instructions=sum(part.lane_instructions for part in parts),
        branches=tuple(branches(each for part in parts for each in part.branches)),
        accesses=tuple(accesses(each for part in parts for each in part.accesses)),
    )


def launches(parts: Iterable[LaunchTimes]) -> tuple[LaunchTimes, ...]:
    merged = [
        _summed(
            group,
            "count",
            "seconds",
            "queued_seconds",
            "submitted_seconds",
            shortest=min(each.shortest for each in group),
            longest=max(each.longest for each in group),
        )
        for group in _grouped(parts, lambda n: (n.kernel, n.global_size, n.local_size, n.called_at))
    ]
    return tuple(sorted(merged, key=lambda each: -each.seconds))


def transfers(parts: Iterable[Transfers]) -> tuple[Transfers, ...]:
    groups = _grouped(parts, lambda each: (each.command, each.called_at))
    names = "count", "bytes", "seconds", "unchanged", "unchanged_seconds"
    merged = [_summed(group, *names) for group in groups]
    return tuple(sorted(merged, key=lambda each: -each.seconds))


def builds(parts: Iterable[Builds]) -> tuple[Builds, ...]:
    groups = _grouped(
        parts, lambda each: (each.command, each.subject, each.options, each.called_at)
    )
    merged = [_summed(group, "count", "seconds", "repeats", "repeat_seconds") for group in groups]
    return tuple(sorted(merged, key=lambda each: -each.seconds))


def waits(parts: Iterable[Waits]) -> tuple[Waits, ...]:
    merged = [
        _summed(
            group, "count", "seconds", "avoidable_seconds", longest=max(w.longest for w in group)
        )
        for group in _grouped(parts, lambda each: (each.command, each.called_at))
    ]
    return tuple(sorted(merged, key=lambda each: -each.seconds))


def idle(parts: Iterable[Idle]) -> tuple[Idle, ...]:
    merged = [
        _summed(group, "count", "seconds", longest=max(each.longest for each in group))
        for group in _grouped(parts, lambda each: (each.command, each.called_at))
    ]
    return tuple(sorted(merged, key=lambda each: -each.seconds))


def across_lines(host: Host) -> Host:
    """Joins the launches, transfers and builds that differ only in their host lines. A row that had
    several then has none."""
    return replace(
        host,
        launches=launches(_unplaced(host.launches, "kernel", "global_size", "local_size")),
        transfers=transfers(_unplaced(host.transfers, "command")),
        builds=builds(_unplaced(host.builds, "command", "subject", "options")),
    )


def _unplaced(rows: Sequence[Placed], *key: str) -> Iterator[Placed]:
    for group in _grouped(rows, attrgetter(*key)):
        yield from (replace(each, called_at=None) if len(group) > 1 else each for each in group)
