"""A picture of the Mandelbrot set."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    height, width, most, spacing = 1500, 2000, 50, 10
    steps, escape = device.empty(4 * height * width), device.kernel("escape")

    def run() -> None:
        escape((round_up(width, 16), round_up(height, 16)), (16, 16), steps, width, height, most)

    def is_right() -> bool:
        y, x = np.mgrid[:height:spacing, :width:spacing]
        c = 3 * x / width - 2 + 1j * (2 * y / height - 1)
        z, expected = np.zeros_like(c), np.zeros(c.shape, int)
        for _ in range(most):
            is_inside = abs(z) < 2
            expected += is_inside
            z = np.where(is_inside, z * z + c, z)
        found = device.read(steps, np.int32, height, width)[::spacing, ::spacing]
        return np.mean(found == expected) > 0.99  # Rounding decides at the boundary.

    return Workload(run, is_right)
