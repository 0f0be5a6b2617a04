"""Rotating and scaling an image through a bilinear sampler."""

import itertools
import math

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    height, width, zoom, angles = 720, 1280, 0.9, (0.1, 0.2)
    pixels = rng.integers(0, 256, (height, width, 4), np.uint8)
    source, out = device.upload_image(pixels), device.empty_image(pixels)
    warp = device.kernel("warp")

    def run() -> None:
        items = round_up(width, 16), round_up(height, 16)
        for angle in angles:
            warp(items, (16, 16), out, source, zoom * math.cos(angle), zoom * math.sin(angle))

    def is_right() -> bool:
        y, x = np.mgrid[:height:7, :width:7] + 0.5
        turned = zoom * np.exp(1j * angles[-1]) * (x - width / 2 + 1j * (y - height / 2))
        left, across = np.divmod(turned.real + width / 2 - 0.5, 1)
        top, down = np.divmod(turned.imag + height / 2 - 0.5, 1)
        expected = sum(
            (abs(1 - i - across) * abs(1 - j - down))[..., None]
            * pixels[
                (top + j).clip(0, height - 1).astype(int), (left + i).clip(0, width - 1).astype(int)
            ]
            for i, j in itertools.product((0, 1), repeat=2)
        )
        return np.allclose(device.read_image(out, pixels)[::7, ::7], expected, atol=2)

    return Workload(run, is_right)
