"""Heat diffusion in local tiles with halos."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, patch, steps, swaps, rate = 1024, 16, 2, 5, 0.2
    first, power = rng.random((2, n, n), np.float32)
    a, b, powers = device.empty(first.nbytes), device.empty(first.nbytes), device.upload(power)
    inner = patch - 2 * steps
    items = round_up(n, inner) // inner * patch
    advance = device.kernel("heat_steps")

    def run() -> None:
        for out, source in [(b, a), (a, b)] * swaps:
            advance((items, items), (patch, patch), out, source, powers, n, steps, rate)

    def is_right() -> bool:
        t = first.copy()
        for _ in range(2 * swaps * steps):
            p = np.pad(t, 1)
            t += power + rate * (p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1] - 4 * t)
        return np.allclose(device.read(a, np.float32, n, n), t, rtol=1e-3, atol=1e-3)

    return Workload(run, is_right, [(a, first)])
