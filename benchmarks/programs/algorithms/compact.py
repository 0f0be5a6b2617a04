"""Stream compaction through an array of byte flags."""

import numpy as np
import pyopencl as cl
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, each = 10_000_000, 64
    runs = round_up(round_up(n, each) // each, 64)
    data = rng.random(n, np.float32)
    values, out = device.upload(data), device.empty(4 * n)
    keep, counts = device.empty(n), device.empty(4 * runs)
    flag, count, move = map(device.kernel, ("flag_peaks", "count_flags", "move_flagged"))

    def run() -> None:
        flag((round_up(n, 256),), (256,), keep, values, n)
        count((runs,), (64,), counts, keep, n)
        kept = device.read(counts, np.int32, runs)
        cl.enqueue_copy(device.queue, counts, kept.cumsum(dtype=np.int32) - kept)
        move((runs,), (64,), out, keep, values, counts, n)

    def is_right() -> bool:
        inner = data[1:-1]
        expected = inner[(inner > data[:-2]) & (inner > data[2:])]
        return np.array_equal(device.read(out, np.float32, len(expected)), expected)

    return Workload(run, is_right)
