"""Counting keys in a hash table with atomic insertion and linear probing."""

import numpy as np
import pyopencl as cl
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, size = 1_500_000, 2**20
    keys = rng.integers(1, size // 2, n, np.uint32)
    slots, counts, source = device.empty(4 * size), device.empty(4 * size), device.upload(keys)
    insert = device.kernel("insert")

    def run() -> None:
        for buffer in (slots, counts):
            cl.enqueue_fill_buffer(device.queue, buffer, np.uint32(0), 0, 4 * size)
        insert((round_up(n, 256),), (256,), slots, counts, source, size - 1, n)

    def is_right() -> bool:
        got = np.zeros(size, np.uint32)
        got[device.read(slots, np.uint32, size)] = device.read(counts, np.uint32, size)
        return np.array_equal(got, np.bincount(keys, minlength=size))

    return Workload(run, is_right)
