"""Red-black over-relaxation, in place."""

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, sweeps, omega = 1024, 40, 1.5
    first, source = rng.random((2, n + 2, n + 2), np.float32)
    grid, sources = device.empty(first.nbytes), device.upload(source)
    relax = device.kernel("relax")

    def run() -> None:
        for colour in (0, 1) * sweeps:
            relax((n // 2, n), (32, 8), grid, sources, n + 2, colour, omega)

    def is_right() -> bool:
        u = first.copy()

        def cells(array: np.ndarray, y: int, x: int) -> np.ndarray:
            return array[y : y + n : 2, x : x + n : 2]

        for y, x in [(1, 2), (2, 1), (1, 1), (2, 2)] * sweeps:
            around = sum(cells(u, y + j, x + i) for j, i in ((0, -1), (0, 1), (-1, 0), (1, 0)))
            cells(u, y, x)[:] += omega * (0.25 * (around + cells(source, y, x)) - cells(u, y, x))
        return np.allclose(device.read(grid, np.float32, *u.shape), u, rtol=1e-3, atol=1e-3)

    return Workload(run, is_right, [(grid, first)])
