"""The model of a GPU: turns the tallies of native/warps.c into branches and accesses."""

import math
from collections import Counter
from ctypes import c_int64, c_uint64
from typing import NamedTuple

from clscope.executor.launch import Launch
from clscope.profiles import sums
from clscope.profiles.kernels import Branch, WarpAccess, Warps
from clscope.tools.profiler.library import SITE_TALLY_FIELDS, address_of, library
from clscope.tools.profiler.measuring.replay import Replay
from clscope.tools.profiler.tally.build import TallyCode
from clscope.tools.profiler.tally.tables import WarpSite

_ITEMS_MODELLED = 8192
_FEWEST_GROUPS = 8
"""How much of each launch is modelled: about so many work-items, but at least so many groups."""
_NOTES = 1 << 21
"""The length of the trace, shared among the modelled groups. Past its part, a group is sampled."""
_FEWEST_NOTES = 1 << 15


class _Tally(NamedTuple):
    """A `library.SiteTally`, scaled up to all work-groups. A step is one execution by a warp."""

    steps: float
    lanes: float
    divergent: float
    """The steps whose lanes did not all go the same way."""
    transactions: float
    """Segments of global memory, or passes over the banks of local memory."""
    fewest: float
    """The transactions that the same bytes would need at best."""
    words: float
    delayed_words: float
    """Of the `words` of local memory, those that a bank conflict held up."""
    regular: float
    """The steps whose first four lanes had evenly spaced addresses, or left no gap."""

    @property
    def width(self) -> float:
        """The mean number of active lanes in a step."""
        return self.lanes / self.steps if self.steps else 0.0


assert _Tally._fields == SITE_TALLY_FIELDS
_WORDS = len(SITE_TALLY_FIELDS)


def groups_of(launch: Launch) -> int:
    sizes = zip(launch.global_size, launch.local_size, strict=True)
    return math.prod(-(-total // local) for total, local in sizes)


class WarpSums:
    """The sums of one compiled form's sites, scaled up to all work-groups."""

    def __init__(self, code: TallyCode, warp: int) -> None:
        self._code = code
        self._warp = warp
        self._sums = [0.0] * (_WORDS * code.length)
        self._strides = (c_int64 * code.length)()
        self._groups = 0.0
        self._modelled_groups = 0

    def add(self, replay: "Replay[WarpSums]", launch: Launch, weight: float) -> bool:
        """Models the launch, which stands for `weight` launches. Returns False if it ends early."""
        groups = groups_of(launch)
        wanted = max(_ITEMS_MODELLED // math.prod(launch.local_size), _FEWEST_GROUPS)
        # Groups that share data may wait for each other or share out work, so then all must run.
        runs_all = replay.writes_shared_memory
        notes = max(_NOTES >> (min(groups, wanted) - 1).bit_length(), _FEWEST_NOTES)
        sizes = self._code.length, self._warp, max(groups // wanted, 1), notes
        library().cs_begin_warps(*sizes, runs_all, self._strides)
        totals = (c_uint64 * len(self._sums))()
        if not replay.run(address_of("cs_warps_entry"), totals, address_of("cs_judge_group")):
            return False
        picked = library().cs_groups_picked()
        scale = weight * groups / picked
        self._sums = [old + scale * new for old, new in zip(self._sums, totals[:], strict=True)]
        self._groups += weight * groups
        self._modelled_groups += picked
        return True

    def result(self) -> Warps:
        sites = self._code.sites
        tallies = [_Tally(*self._sums[n * _WORDS : (n + 1) * _WORDS]) for n in range(len(sites))]
        ran = [(site, tally) for site, tally in zip(sites, tallies, strict=True) if tally.steps]
        blocks = [(site, tally) for site, tally in ran if not site.space]
        exits = Counter[tuple[int, int] | None]()
        for site, tally in blocks:
            exits[site.loop] += math.ceil(tally.divergent)

        def cost(site: WarpSite, tally: _Tally) -> float:
            """Estimates the warp instructions that the branch's divergence wastes."""
            work = sum(sites[n].size * tallies[n].steps for n in site.governs)
            if not site.loop:  # Each way is run in turn, for about half of the work-items.
                return work * tally.divergent / tally.steps / 2
            inside, before = (tallies[n].width for n in site.loop)
            idle = max(1 - inside / before, 0.0) if before else 0.0
            return work * idle * tally.divergent / max(exits[site.loop], 1)

        branches = [
            Branch(*_place(site), bool(site.loop), tally.steps, tally.divergent, cost(site, tally))
            for site, tally in blocks
            if site.action == "branch" and site.line
        ]
        accesses = [
            _access(site, tally, stride)
            for site, tally, stride in zip(sites, tallies, self._strides, strict=True)
            if site.space and site.line and tally.steps
        ]
        return Warps(
            groups=round(self._groups),
            modelled_groups=self._modelled_groups,
            instructions=sum(site.size * tally.steps for site, tally in blocks),
            lane_instructions=sum(site.size * tally.lanes for site, tally in blocks),
            branches=tuple(sums.branches(branches)),
            accesses=tuple(sums.accesses(accesses)),
        )


def _place(site: WarpSite) -> tuple[str, int, int, str]:
    return site.file, site.line, site.column, site.function


def _access(site: WarpSite, tally: _Tally, stride: int) -> WarpAccess:
    return WarpAccess(
        *_place(site),
        space=site.space,
        action=site.action,
        variable=site.variable,
        size=site.size,
        steps=tally.steps,
        transactions=tally.transactions,
        fewest=tally.fewest,
        words=tally.words,
        delayed_words=tally.delayed_words,
        stride=stride if tally.regular > 0.9 * tally.steps else None,
    )
