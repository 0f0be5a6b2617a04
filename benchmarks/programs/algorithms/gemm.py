"""A matrix product, tiled in local memory and in registers."""

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n = 576
    a, b = rng.random((2, n, n), np.float32)
    c, inputs = device.empty(a.nbytes), [*map(device.upload, (a, b))]
    multiply = device.kernel("multiply")

    def is_right() -> bool:
        return np.allclose(device.read(c, np.float32, n, n), a @ b, rtol=1e-3)

    return Workload(lambda: multiply((n // 4, n // 4), (16, 16), c, *inputs, n), is_right)
