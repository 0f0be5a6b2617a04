"""A read that clscope takes for harmless may give any value without changing a result.

The oracle is the kernel itself, unchecked and unoptimised, run with other values for that read.
CLSCOPE_TEST_SEEDS=N tries more kernels than the usual.
"""

import os

import numpy as np
import pytest
from support import idioms
from support.kernels import run_kernel

BATCHES = range(int(os.environ.get("CLSCOPE_TEST_SEEDS", "6")) // 3)
EACH = 12
PLAIN = {"checks": (), "debug": True}


def errors(run):
    return [finding for finding in run.findings if finding.severity == "error"]


@pytest.mark.parametrize("batch", BATCHES)
def test_a_seed_may_be_any_value(batch):
    def run(source, items, start, noise, **settings):
        buffers = np.array([start], "i4"), np.zeros(4, "i4")
        return run_kernel(source, items, 1, *buffers, noise, name="k", **settings)

    harmless = 0
    for seed in range(EACH * batch, EACH * (batch + 1)):
        body = idioms.seed_body(seed)
        checked = run(idioms.SEED_KERNEL % ("*cell", body), 2, 3, 0, checks=("races",), threads=1)
        if not checked.findings or errors(checked):
            continue
        harmless += 1
        noisy = idioms.SEED_KERNEL % ("*cell ^ noise", body)
        for start in (3, 12):
            runs = (run(noisy, 1, start, noise, **PLAIN) for noise in (0, 1, 8, 1 << 16))
            assert len({str(each.arrays) for each in runs}) == 1, (seed, body)
    assert harmless


@pytest.mark.parametrize("batch", BATCHES)
def test_an_unused_lane_may_be_any_value(batch):
    def run(source, items, contents, lane, **settings):
        return run_kernel(source, items, 1, contents, np.zeros(4, "i4"), lane, 2, **settings)

    unused = 0
    for seed in range(EACH * batch, EACH * (batch + 1)):
        source = idioms.LANE_KERNEL % idioms.lane_body(seed)
        given = np.random.default_rng(seed).integers(0, 40, 8, "i4")
        expected = run(source, 1, given, 0, **PLAIN).arrays[1].tolist()
        for lane in range(4):
            if run(source, 2, given, lane, checks=("races",)).findings:
                continue
            unused += 1
            for value in (0, 39, -77777):
                changed = np.where(np.arange(8) == lane, value, given).astype("i4")
                got = run(source, 1, changed, 0, **PLAIN).arrays[1].tolist()
                assert got == expected, (seed, lane, source)
    assert unused
