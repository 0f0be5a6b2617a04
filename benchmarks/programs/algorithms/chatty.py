"""Thousands of tiny launches, each followed by a read of four bytes."""

import numpy as np
import pyopencl as cl
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, steps = 64, 5000
    first, answer = rng.integers(0, 2**32, n, np.uint32), np.zeros(1, np.uint32)
    state, total = device.empty(4 * n), device.empty(4)
    stir = device.kernel("stir")

    def run() -> None:
        answer[0] = 0
        for _ in range(steps):
            stir((n,), (n,), state, total, answer[0])
            cl.enqueue_copy(device.queue, answer, total)

    def is_right() -> bool:
        values, expected = first, np.uint32(0)
        for _ in range(steps):
            values = values * np.uint32(1664525) + expected
            expected += (values >> 24).sum(dtype=np.uint32)
        return bool(answer[0] == expected)

    return Workload(run, is_right, [(state, first), (total, np.zeros(1, np.uint32))])
