"""What changed between two profiles."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from clscope.errors import ClscopeError
from clscope.profiles.kernels import SPACES, Host, KernelProfile
from clscope.profiles.model import Profile

_WHOLE = "<program>"
_HOST_MEASURES = {
    "time in transfers": "transfers",
    "time in builds": "builds",
    "time in waits": "waits",
    "time idle": "idle",
}
_Key = tuple[str, str, str]
"""A function's name, its kernel, and its file if the name is not unique."""


@dataclass(frozen=True)
class Change:
    name: str
    before: float | None
    after: float | None
    """In the profiles' unit. None where a profile lacks the function."""
    calls_before: int | None
    calls_after: int | None
    is_noise: bool
    """Sampling alone would often give a difference this large."""

    @property
    def difference(self) -> float:
        return (self.after or 0) - (self.before or 0)


@dataclass(frozen=True)
class KernelChange:
    """A change in one of a kernel's timed or counted figures. A missing figure is None."""

    kernel: str
    measure: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class ProfileChanges:
    total: Change
    functions: tuple[Change, ...]
    """The largest difference first."""
    kernels: tuple[KernelChange, ...] = ()


def require_unit(baseline: Profile, unit: str) -> None:
    if baseline.unit != unit:
        raise ClscopeError(f"the baseline measures {baseline.unit}, and this profile {unit}")


def compare(baseline: Profile, profile: Profile) -> ProfileChanges:
    require_unit(baseline, profile.unit)
    periods = (baseline.sample_period, profile.sample_period)
    old_period, new_period = (period or max(periods) or 1.0 for period in periods)

    def change(
        name: str, old: tuple[int, int | None] | None, new: tuple[int, int | None] | None
    ) -> Change:
        (old_samples, old_calls), (new_samples, new_calls) = old or (0, None), new or (0, None)
        before, after = old_samples * old_period, new_samples * new_period
        # A count of n samples varies by about its square root. Noise is two such deviations.
        noise = 2 * math.sqrt(before * old_period + after * new_period)
        return Change(
            name=name,
            before=before if old else None,
            after=after if new else None,
            calls_before=old_calls,
            calls_after=new_calls,
            is_noise=abs(after - before) <= noise,
        )

    repeated = _repeated_names(baseline) | _repeated_names(profile)
    old, new = _by_key(baseline, repeated), _by_key(profile, repeated)
    changes = [change(_title(key), old.get(key), new.get(key)) for key in old | new]
    return ProfileChanges(
        change("total", (baseline.total_samples, None), (profile.total_samples, None)),
        tuple(sorted(changes, key=lambda each: -abs(each.difference))),
        (*_kernel_changes(baseline, profile), *_host_changes(baseline.host, profile.host)),
    )


def _kernel_changes(baseline: Profile, profile: Profile) -> Iterator[KernelChange]:
    old, new = ({k.name: _measures(k) for k in each.kernels} for each in (baseline, profile))
    for name in new | old:
        before, after = old.get(name, {}), new.get(name, {})
        for measure in after | before:
            pair = before.get(measure), after.get(measure)
            if measure == "time" or (None not in pair and pair[0] != pair[1]):
                yield KernelChange(name, measure, *pair)


def _host_changes(before: Host | None, after: Host | None) -> Iterator[KernelChange]:
    """A profile that was saved without its waits has nothing to compare."""
    if before and after and before.waits and after.waits:
        yield KernelChange(_WHOLE, "time of the run", before.seconds, after.seconds)
        for measure, table in _HOST_MEASURES.items():
            old, new = (sum(row.seconds for row in getattr(h, table)) for h in (before, after))
            if old or new:
                yield KernelChange(_WHOLE, measure, old, new)


def _measures(kernel: KernelProfile) -> dict[str, float]:
    found = {"time": kernel.seconds, "launches": kernel.launches, "work-items": kernel.work_items}
    if counts := kernel.counts:
        found |= {"flops": counts.flops, "math calls": counts.math_calls}
        found |= {"atomics": counts.atomics, "barriers": counts.barriers}
        found |= {f"{space} bytes": counts.traffic(space).bytes for space in SPACES}
    for space, name in ("global", "segments/fewest"), ("local", "passes/fewest"):
        used = [a for a in kernel.warps.accesses if a.space == space] if kernel.warps else []
        if fewest := sum(each.fewest for each in used):
            found[f"modelled {name}"] = round(sum(each.transactions for each in used) / fewest, 1)
    return found


def _repeated_names(profile: Profile) -> set[str]:
    counts = Counter((function.kernel, function.name) for function in profile.functions)
    return {name for (_, name), count in counts.items() if count > 1}


def _by_key(profile: Profile, repeated: set[str]) -> dict[_Key, tuple[int, int | None]]:
    """The samples and calls of each function.

    Functions are matched by name, since addresses and lines move between builds. Those whose names
    are in `repeated`, such as static functions, are matched by file too.
    """
    table: dict[_Key, tuple[int, int | None]] = {}
    for function in profile.functions:
        file = PurePath(function.file).name if function.name in repeated else ""
        key = (function.name, function.kernel, file)
        samples, calls = table.get(key, (0, None))
        if function.calls is not None:
            calls = (calls or 0) + function.calls
        table[key] = (samples + function.samples, calls)
    return table


def _title(key: _Key) -> str:
    name, kernel, file = key
    title = name
    if kernel not in ("", name):
        title += f" in {kernel}"
    if file:
        title += f" ({file})"
    return title
