"""A bitonic sort in place, with a launch for each step whose stride exceeds a group."""

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    bits, team_bits = 18, 8
    n, team = 2**bits, 2**team_bits
    first = rng.integers(0, 2**32, n, np.uint32)
    keys = device.empty(first.nbytes)
    far, near = map(device.kernel, ("merge_global", "merge_local"))

    def run() -> None:
        near((n // 2,), (team,), keys, 2, 2 * team)
        for size in range(team_bits + 2, bits + 1):
            for stride in range(size - 1, team_bits, -1):
                far((n // 2,), (team,), keys, 2**size, 2**stride)
            near((n // 2,), (team,), keys, 2**size, 2**size)

    def is_right() -> bool:
        return np.array_equal(device.read(keys, np.uint32, n), np.sort(first))

    return Workload(run, is_right, [(keys, first)])
