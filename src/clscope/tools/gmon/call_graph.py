"""Estimates the time that callers inherit, as gprof does.

Only counts of calls are recorded, so each call of a function is taken to cost the same. Functions
that form a cycle of calls count as one for this.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

Arc = tuple[int, int]
"""The rows of a caller and its callee."""


@dataclass(frozen=True)
class Estimate:
    inherited: dict[int, float]
    """For each function, its share of its callees' samples."""
    arc_samples: dict[Arc, float]
    """For each arc, the samples that the caller inherits through it."""
    cycle: dict[int, int]
    """For each member of a cycle, the cycle's number. Cycle 1 took the most time."""


def estimate(samples: Mapping[int, int], arcs: Mapping[Arc, int]) -> Estimate:
    callees: dict[int, list[int]] = defaultdict(list)
    for caller, callee in arcs:
        callees[caller].append(callee)
    groups = list(_strongly_connected(callees))
    group_of = {member: number for number, group in enumerate(groups) for member in group}
    entries: Counter[int] = Counter()
    for (caller, callee), count in arcs.items():
        if group_of[caller] != group_of[callee]:
            entries[group_of[callee]] += count

    inherited: dict[int, float] = defaultdict(float)
    arc_samples: dict[Arc, float] = {}
    totals: list[float] = []
    for number, group in enumerate(groups):
        for caller in group:
            for callee in callees.get(caller, ()):
                other = group_of[callee]
                if other != number and entries[other]:
                    share = totals[other] * arcs[caller, callee] / entries[other]
                    arc_samples[caller, callee] = share
                    inherited[caller] += share
        totals.append(sum(samples.get(member, 0) + inherited[member] for member in group))

    cycles = sorted(
        (n for n, group in enumerate(groups) if len(group) > 1), key=lambda n: -totals[n]
    )
    cycle = {member: rank for rank, n in enumerate(cycles, 1) for member in groups[n]}
    return Estimate(dict(inherited), arc_samples, cycle)


def _strongly_connected(successors: Mapping[int, list[int]]) -> Iterator[list[int]]:
    """The components by Tarjan's algorithm, callees first. Iterative: call chains can be long."""
    order: dict[int, int] = {}
    lowest: dict[int, int] = {}
    """The lowlink of each node that is in no component yet."""
    pending: list[int] = []
    for root in successors:
        if root in order:
            continue
        path = [(root, iter(successors[root]), len(pending))]
        order[root] = lowest[root] = len(order)
        pending.append(root)
        while path:
            node, rest, height = path[-1]
            for child in rest:
                if child not in order:
                    path.append((child, iter(successors.get(child, ())), len(pending)))
                    order[child] = lowest[child] = len(order)
                    pending.append(child)
                    break
                if child in lowest:
                    lowest[node] = min(lowest[node], order[child])
            else:
                path.pop()
                if lowest[node] < order[node]:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
                    continue
                group = pending[height:]
                del pending[height:]
                for member in group:
                    del lowest[member]
                yield group
