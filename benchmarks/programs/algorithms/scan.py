"""A prefix sum in several levels."""

import numpy as np
import pyopencl as cl
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, block = 5_000_000, 512
    data = rng.integers(0, 100, n, np.uint32)
    counts = [n]
    while counts[-1] > 1:
        counts.append(round_up(counts[-1], block) // block)
    levels = [device.empty(4 * count) for count in counts]
    steps = list(zip(levels, levels[1:], counts, strict=False))
    blocks, spread = map(device.kernel, ("scan_blocks", "scan_spread"))

    def run() -> None:
        for values, sums, count in steps:
            items = round_up(count, block) // 2
            blocks((items,), (block // 2,), values, sums, cl.LocalMemory(4 * block), count)
        for values, sums, count in reversed(steps[:-1]):
            spread((round_up(count, 256),), (256,), values, sums, block, count)

    def is_right() -> bool:
        return np.array_equal(device.read(levels[0], np.uint32, n), data.cumsum() - data)

    return Workload(run, is_right, [(levels[0], data)])
