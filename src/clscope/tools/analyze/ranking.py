"""Decides whether one trial is faster than the others by more than the noise."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from clscope.tools.analyze.results import Measurement, Ranking, TimeSpread
from clscope.views import units

LEAST_ITERATIONS = 5
LEAST_GAP = 0.02
"""As a fraction of the faster time. A smaller gap may come from the placement of code and data."""
LEAST_SECONDS = 1e-6
"""Some devices' timers move in steps of about this."""


def spread_of(samples: Sequence[float]) -> TimeSpread:
    return TimeSpread(*map(float, np.percentile(samples, (50, 25, 75, 0, 100))))


def _is_clearly_faster(fast: TimeSpread, slow: TimeSpread) -> bool:
    gap = slow.median - fast.median
    return fast.upper_quartile < slow.lower_quartile and gap > max(
        LEAST_GAP * fast.median, 1.1 * LEAST_SECONDS
    )


def verdict(
    device: str,
    configurations: tuple[str, ...],
    measurements: Mapping[int, Measurement],
    name: Callable[[int], str],
) -> Ranking:
    """Ranks the trials of `configurations` on one device.

    `measurements` is by the index of the trial, and `name` gives the name to show for an index.
    """

    def result(text: str, contenders: Sequence[int] = (), winner: int | None = None) -> Ranking:
        return Ranking(device, configurations, winner, tuple(contenders), text)

    times = {
        index: each.time for index, each in measurements.items() if each.time and each.is_valid
    }
    order = sorted(times, key=lambda index: times[index].median)
    if not order:
        return result("no winner: no trial was both timed and valid")
    best = order[0]
    fastest = f"{name(best)} at {units.seconds(times[best].median)}"
    if any(each.status == "differs" for each in measurements.values()):
        return result(
            f"no winner: the fastest is {fastest}, but outputs disagree, "
            "and no expected output says which are right"
        )
    if len(order) == 1:
        return result(f"the only valid trial is {fastest}", order, best)
    if min(len(measurements[index].samples) for index in order) < LEAST_ITERATIONS:
        text = f"no clear winner: under {LEAST_ITERATIONS} iterations say nothing of the noise"
        return result(text, order)
    tied = [index for index in order if not _is_clearly_faster(times[best], times[index])]
    if len(tied) > 1:
        others = name(tied[1]) if len(tied) == 2 else f"{len(tied) - 1} others"
        return result(f"no clear winner: {fastest} is within the noise of {others}", tied)
    ratio = times[order[1]].median / max(times[best].median, LEAST_SECONDS / 1000)
    return result(
        f"the best is {fastest}, {ratio:.2f} times as fast as {name(order[1])}", tied, best
    )
