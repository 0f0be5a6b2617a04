"""Assigning points in the plane to their nearest centres."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    count, clusters, sample = 2_000_003, 100, slice(-5000, None)
    points, centres = rng.random((2, count), np.float32), rng.random((2, clusters), np.float32)
    nearest, inputs = device.empty(4 * count), (device.upload(points), device.upload(centres))
    assign = device.kernel("assign")

    def run() -> None:
        assign((round_up(count, 128),), (128,), nearest, *inputs, count, clusters)

    def is_right() -> bool:
        distances = ((points[:, sample, None] - centres[:, None]) ** 2).sum(axis=0)
        found = device.read(nearest, np.int32, count)[sample]
        return np.allclose(distances[np.arange(len(found)), found], distances.min(axis=1))

    return Workload(run, is_right)
