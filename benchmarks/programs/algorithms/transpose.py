"""Transposing a matrix through padded local tiles."""

import numpy as np
import pyopencl as cl
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    height, width, trips = 1500, 2500, 2
    matrix = rng.random((height, width), np.float32)
    source, a, b = device.upload(matrix), device.empty(matrix.nbytes), device.empty(matrix.nbytes)
    kernel = device.kernel("transpose")

    def transpose(out: cl.Buffer, source: cl.Buffer, width: int, height: int) -> None:
        kernel(
            (round_up(width, 32), round_up(height, 32) // 4), (32, 8), out, source, width, height
        )

    def run() -> None:
        transpose(a, source, width, height)
        for _ in range(trips):
            transpose(b, a, height, width)
            transpose(a, b, width, height)

    def is_right() -> bool:
        return np.array_equal(device.read(a, np.float32, width, height), matrix.T)

    return Workload(run, is_right)
