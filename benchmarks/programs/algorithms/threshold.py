"""Background subtraction on frames of bytes."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    height, width, frames, least = 1080, 1920, 30, 40
    frame, background = rng.integers(0, 256, (2, height, width), np.uint8)
    mask, inputs = device.empty(frame.nbytes), (device.upload(frame), device.upload(background))
    threshold = device.kernel("threshold")

    def run() -> None:
        for _ in range(frames):
            sizes = round_up(width, 16), round_up(height, 16)
            threshold(sizes, (16, 16), mask, *inputs, width, height, least)

    def is_right() -> bool:
        expected = 255 * (abs(frame.astype(int) - background) > least)
        return np.array_equal(device.read(mask, np.uint8, height, width), expected)

    return Workload(run, is_right)
