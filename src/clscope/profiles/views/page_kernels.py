"""What the page of a profile shows about kernels: facts beside each line, and the timeline."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from clscope.profiles import hints
from clscope.profiles.kernels import SPACES, Branch, Counts, Host, KernelProfile, WarpAccess
from clscope.profiles.model import Profile
from clscope.profiles.views.trace import TRACKS, stages
from clscope.views import units

_COLUMNS = 2000
"""The timeline's resolution. Events that fall within one column are drawn as one."""
_OFTEN_DIVERGENT = 0.1


class Slice(NamedTuple):
    """One bar of the timeline. `left` and `width` are in percent of the run."""

    left: float
    width: float
    name: str
    title: str


def timeline(host: Host) -> dict[tuple[str, str], list[Slice]]:
    """The slices of each track, by the track's category and title. All processes share them."""
    whole = max([host.seconds * 1e9, 1, *(e.start + e.duration for e in host.timeline)])
    tracks: dict[str, list[Slice]] = defaultdict(list)
    events = [*host.timeline, *(each for event in host.timeline for each in stages(event))]
    for event in sorted(events, key=lambda each: each.start):
        slices = tracks[event.category]
        left, width = 100 * event.start / whole, 100 * event.duration / whole
        if not slices or left + width > slices[-1].left + 100 / _COLUMNS:
            heading = f"{event.name}, {units.seconds(event.duration / 1e9)}"
            title = "\n".join(filter(None, (heading, event.detail[:200], event.place)))
            slices.append(Slice(round(left, 3), round(width, 3), event.name, title))
    return {(kind, title): tracks[kind] for kind, title in TRACKS.items() if kind in tracks}


def line_facts(
    profile: Profile, kernel: KernelProfile, number_of: Callable[[str], int]
) -> list[object]:
    """Each line's counts, modelled figures and hints, for the page's scripts.

    `number_of` gives the index by which the scripts know a file.
    """
    facts: dict[tuple[str, int], dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
    for line in kernel.lines:
        facts[line.file, line.line].update(
            runs=[line.executions, units.count(line.executions)], counts=[*_counts(line.counts)]
        )
    branches = kernel.warps.branches if kernel.warps else ()
    accesses = kernel.warps.accesses if kernel.warps else ()
    for branch in branches:
        entry = facts[branch.file, branch.line]
        entry["model"].append(_branch(branch))
        if branch.divergent >= _OFTEN_DIVERGENT * branch.steps > 0:
            rate = branch.divergent / branch.steps
            entry["flags"].append([1 + rate, f"{rate:.0%} div"])
    for access in accesses:
        entry = facts[access.file, access.line]
        entry["model"].append(_access(access))
        if hints.is_wasteful(access):
            unit = "seg" if access.space == "global" else "bank"
            entry["flags"].append([access.excess, f"{access.excess:.0f}x {unit}"])
    for hint in profile.hints:
        if hint.kernel == kernel.name:
            facts[hint.file, hint.line]["hints"].append([hint.kind, hint.message, hint.help])
    return [[number_of(file), line, entry] for (file, line), entry in facts.items()]


def _counts(counts: Counts) -> list[str]:
    named = {"flops": counts.flops, "math calls": counts.math_calls, "barriers": counts.barriers}
    parts = [f"{value:,} {name}" for name, value in named.items() if value]
    for space in SPACES:
        each = counts.traffic(space)
        for name, value, size in (
            ("loads", each.loads, each.load_bytes),
            ("stores", each.stores, each.store_bytes),
            ("atomics", each.atomics, each.atomic_bytes),
        ):
            if value:
                parts.append(f"{value:,} {space} {name} ({units.size(size)})")
    return parts


def _branch(branch: Branch) -> str:
    return (
        f"{'loop exit' if branch.is_loop else 'branch'} at column {branch.column} diverges in "
        f"{units.percent(branch.divergent, branch.steps)} of {units.count(branch.steps)} visits"
    )


def _access(access: WarpAccess) -> str:
    unit = "segments" if access.space == "global" else "passes"
    actual, fewest = (n / (access.steps or 1) for n in (access.transactions, access.fewest))
    subject = f"{access.space} {access.action} {access.variable}".rstrip()
    return f"{subject}: {actual:.3g} {unit} for a warp, fewest {fewest:.3g}"
