"""Ranks what the GPU model found, and says what to do about it.

Costs are in the time that a warp takes to issue one instruction. The weights are rough: they
only have to put the hints in a sensible order.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clscope.profiles.kernels import (
    BANK_CONFLICT,
    DIVERGENCE,
    PARTIAL_WARP,
    UNCOALESCED,
    Branch,
    Hint,
    KernelProfile,
    LaunchTimes,
    WarpAccess,
    Warps,
)

_TRANSACTION_COSTS = {"global": 4, "local": 2}
_WASTEFUL_EXCESS = 1.9
"""An access is wasteful from about twice the fewest transactions that could serve it."""
_MANY_DELAYED = 0.25
"""The share of a local access's words that must wait for a later pass, for a bank conflict.

It is above 0 since even a padded tile, if narrower than a warp, delays one word in 32.
"""
_LEAST_SHARES = {UNCOALESCED: 0.01, BANK_CONFLICT: 0.01, DIVERGENCE: 0.03, PARTIAL_WARP: 0.03}
"""The share of its kernel's cost that a hint must save to be worth giving."""
_MOST_HINTS = 50
_LANES_COMPARED = 4
"""A stride is that of a warp's first lanes. In a narrower work-group they lie in several rows."""
_NOUNS = {"load": "load from", "store": "store to", "atomic": "atomic on"}


class _Candidate(NamedTuple):
    kind: str
    file: str
    line: int
    message: str
    help: str
    cost: float


def is_wasteful(access: WarpAccess) -> bool:
    is_widespread = access.space == "global" or access.delayed_words >= _MANY_DELAYED * access.words
    return access.excess >= _WASTEFUL_EXCESS and is_widespread


def waste(access: WarpAccess) -> float:
    """The cost of the transactions beyond the fewest that could serve the access."""
    return _TRANSACTION_COSTS[access.space] * (access.transactions - access.fewest)


def total_cost(warps: Warps) -> float:
    memory = sum(_TRANSACTION_COSTS[each.space] * each.transactions for each in warps.accesses)
    return warps.instructions + memory


def hints(
    kernels: Sequence[KernelProfile], launches: Sequence[LaunchTimes], warp: int
) -> tuple[Hint, ...]:
    total = sum(total_cost(kernel.warps) for kernel in kernels if kernel.warps)
    found = []
    for kernel in kernels:
        if not (warps := kernel.warps):
            continue
        own = [each for each in launches if each.kernel == kernel.name]
        candidates = (
            *_wasteful_accesses(warps, _row_width(own, warp), warp),
            *_divergent_branches(warps),
            *_partial_warps(kernel, warps, own, warp),
        )
        for each in candidates:
            if each.cost > _LEAST_SHARES[each.kind] * total_cost(warps):
                share = min(each.cost / total, 1.0)
                found.append(
                    Hint(
                        each.kind, kernel.name, each.file, each.line, each.message, each.help, share
                    )
                )
    return tuple(sorted(found, key=lambda hint: -hint.share)[:_MOST_HINTS])


def _row_width(launches: Sequence[LaunchTimes], warp: int) -> int | None:
    """The work-group's size in dimension 0, if a warp spans several such rows."""
    if not launches:
        return None
    longest = max(launches, key=lambda each: each.seconds)
    width = longest.local_size[0] if longest.local_size else warp
    return width if width < min(warp, longest.group_size) else None


def _is_contiguous(access: WarpAccess) -> bool:
    """Whether neighbours use the same bytes, or bytes that follow one another."""
    return access.stride is not None and access.stride <= access.size


def _wasteful_accesses(warps: Warps, row_width: int | None, warp: int) -> Iterator[_Candidate]:
    groups: dict[tuple[str, int, str, str], list[WarpAccess]] = defaultdict(list)
    for access in filter(is_wasteful, warps.accesses):
        groups[access.file, access.line, access.space, access.variable].append(access)
    for (file, line, space, variable), group in groups.items():
        worst = max(group, key=waste)
        target = f"`{variable}`" if variable else f"{space} memory"
        subject = f"the {_NOUNS[worst.action]} {target}"
        actual, fewest = (_amount(n / worst.steps) for n in (worst.transactions, worst.fewest))
        apart = _spacing(worst, row_width)
        if space == "global":
            message = f"{subject} touches {actual} segments for a warp, where {fewest} would do"
            kind, help = UNCOALESCED, _coalescing_help(worst, row_width, warp)
        else:
            message = f"{subject} takes {actual} passes for a warp, where {fewest} would do"
            kind, help = BANK_CONFLICT, _banks_help(worst, row_width, warp)
        yield _Candidate(kind, file, line, message + apart, help, sum(map(waste, group)))


def _spacing(access: WarpAccess, row_width: int | None) -> str:
    """What to add to a message about how the addresses of a warp lie."""
    if not _is_contiguous(access):
        return f"; neighbours are {access.stride:,} bytes apart" if access.stride else ""
    near = "neighbours are contiguous" if access.stride else "neighbours share an address"
    if row_width:
        return f"; {near}, but a warp spans rows of {row_width}"
    if access.space == "global" and access.stride:
        return f"; {near}, but a warp's bytes are misaligned or in several runs"
    return f"; {near}, but not over a whole warp"


def _coalescing_help(access: WarpAccess, row_width: int | None, warp: int) -> str:
    if _is_contiguous(access) and row_width:
        wider = f"make the work-group {warp} wide"
        return f"{wider}, and start each row at a multiple of 32 bytes" if access.stride else wider
    if _is_contiguous(access):
        return "give each warp one run of elements, which starts at a multiple of 32 bytes"
    if row_width and row_width < _LANES_COMPARED and (access.stride or math.inf) > 16 * access.size:
        return (
            f"a warp spans rows of {row_width}: make the work-group wider, and let "
            "get_global_id(0) walk the index that is contiguous in memory"
        )
    if not access.stride:
        return "order the data or the work so that neighbours use addresses close together"
    if access.stride <= 16 * access.size:
        return (
            "let neighbours use neighbouring elements: keep each field in an array of its own, "
            "or step through the data by the number of work-items"
        )
    return (
        "let get_global_id(0) walk the index that is contiguous in memory, "
        "or pass a tile through local memory"
    )


def _banks_help(access: WarpAccess, row_width: int | None, warp: int) -> str:
    if _is_contiguous(access) and row_width:
        return f"pad the rows so that they start in other banks, or make the work-group {warp} wide"
    if not access.stride or _is_contiguous(access):
        return "spread the words that a warp uses over the 32 banks, or give each warp its own copy"
    if access.stride < 8 * access.size:
        return "let neighbours use neighbouring elements"
    return "pad each row by one element, as in tile[N][N + 1]"


def _divergent_branches(warps: Warps) -> Iterator[_Candidate]:
    groups: dict[tuple[str, int], list[Branch]] = defaultdict(list)
    for branch in warps.branches:
        groups[branch.file, branch.line].append(branch)
    for (file, line), group in groups.items():
        worst = max(group, key=lambda each: each.cost)
        if worst.is_loop:
            message = "work-items leave the loop here at different times, and wait for the last"
            help = "give neighbours equal amounts of work, for example by sorting it by size"
        else:
            rate = worst.divergent / worst.steps
            message = f"the work-items of a warp go different ways in {rate:.0%} of its visits"
            help = "give neighbours work that takes the same way, or move work out of the branch"
        yield _Candidate(DIVERGENCE, file, line, message, help, sum(each.cost for each in group))


def _partial_warps(
    kernel: KernelProfile, warps: Warps, launches: Sequence[LaunchTimes], warp: int
) -> Iterator[_Candidate]:
    if not launches:
        return
    size = max(launches, key=lambda each: each.seconds).group_size
    lanes = -(-size // warp) * warp  # rounded up to whole warps
    if size <= 0.75 * lanes:
        message = f"work-groups of {size} leave {lanes - size} of {lanes} lanes unused"
        help = f"make the local size a multiple of {warp}"
        cost = warps.instructions * (1 - size / lanes)
        yield _Candidate(PARTIAL_WARP, kernel.file, kernel.line, message, help, cost)


def _amount(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")
