"""A moving average whose sizes the kernel reads from memory."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    height, width, taps = 1500, 2000, 32
    rows = rng.random((height, width + taps), np.float32)
    source, sizes = device.upload(rows), device.upload(np.array([width, height, taps], np.int32))
    out, average = device.empty(4 * height * width), device.kernel("average")

    def run() -> None:
        average((round_up(width, 16), round_up(height, 16)), (16, 16), out, source, sizes)

    def is_right() -> bool:
        expected = sum(rows[:, k : k + width] for k in range(taps)) / taps
        return np.allclose(device.read(out, np.float32, height, width), expected, atol=1e-5)

    return Workload(run, is_right)
