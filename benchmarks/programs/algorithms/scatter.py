"""A scatter through a random permutation."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, swaps = 4_000_000, 3
    data, place = rng.random(n, np.float32), rng.permutation(n).astype(np.int32)
    a, b, places = device.empty(4 * n), device.empty(4 * n), device.upload(place)
    permute = device.kernel("permute")

    def run() -> None:
        for out, source in [(b, a), (a, b)] * swaps:
            permute((round_up(n, 256),), (256,), out, source, places, n)

    def is_right() -> bool:
        got = device.read(a, np.float32, n)
        for _ in range(2 * swaps):
            got = got[place]
        return np.array_equal(got, data)

    return Workload(run, is_right, [(a, data)])
