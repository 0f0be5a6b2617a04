"""Launches that keep step with the tick are told from those that do not."""

import numpy as np
import pytest

from clscope.tools.profiler.host.totals import SIGNED_ENTRY
from clscope.tools.profiler.vendor.pacing import TICK, StartPhases


def is_in_step(gaps, length):
    """Both are in ticks."""
    launches = np.zeros(len(gaps), SIGNED_ENTRY)
    launches["started"] = np.cumsum(gaps) * TICK + 12345
    launches["ended"] = launches["started"] + length * TICK
    phases = StartPhases()
    for batch in np.array_split(launches, 3):
        phases.add(batch)
    return phases.is_in_step


@pytest.mark.parametrize(("gap", "length"), [(1, 0.7), (2.5, 1.9), (0.25, 0.1), (25 / 6, 1)])
def test_a_steady_beat_is_in_step(gap, length):
    assert is_in_step([gap] * 500, length)


def test_a_beat_that_drifts_through_the_tick_is_not():
    assert not is_in_step([1.013] * 500, 0.7)


def test_a_launch_of_many_ticks_is_sampled_well_whenever_it_starts():
    assert not is_in_step([100] * 500, 90)


@pytest.mark.parametrize("count", [0, 1, 40, 80, 500, 20_000])
def test_chance_is_not_taken_for_a_beat(count):
    random = np.random.default_rng(count)
    assert not any(is_in_step(random.uniform(1, 3, count), 0.1) for _ in range(50))
