"""Needleman-Wunsch alignment, with a launch for each anti-diagonal of tiles."""

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, side, gap = 3072, 16, 2
    tiles = n // side
    a, b = rng.integers(0, 4, (2, n), np.uint8)
    likeness = 5 * np.eye(4, dtype=np.int32) - 2
    ramp = gap * np.arange(n + 1, dtype=np.int32)
    borders = np.zeros((n + 1, n + 1), np.int32)
    borders[0], borders[:, 0] = -ramp, -ramp
    score, inputs = device.empty(borders.nbytes), [*map(device.upload, (a, b, likeness))]
    fill = device.kernel("align_tiles")

    def run() -> None:
        for diagonal in range(2 * tiles - 1):
            first, last = max(0, diagonal - tiles + 1), min(diagonal, tiles - 1)
            items = (last - first + 1) * side
            fill((items,), (side,), score, *inputs, n + 1, diagonal, first, gap)

    def is_right() -> bool:
        expected = borders.copy()
        for above, row, letter in zip(expected, expected[1:], a, strict=False):
            row[1:] = np.maximum(above[:-1] + likeness[letter][b], above[1:] - gap)
            row[:] = np.maximum.accumulate(row + ramp) - ramp
        return np.array_equal(device.read(score, np.int32, n + 1, n + 1), expected)

    return Workload(run, is_right, [(score, borders)])
