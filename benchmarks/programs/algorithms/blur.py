"""A separable Gaussian blur of a float image, with the sampler as an argument."""

import numpy as np
import pyopencl as cl
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, radius = 640, 4
    pixels = rng.random((n, n, 1), np.float32)
    bell = np.exp(-(np.linspace(-2, 2, 2 * radius + 1, dtype=np.float32) ** 2))
    bell /= bell.sum()
    source, weights = device.upload_image(pixels), device.upload(bell)
    between, out = device.empty_image(pixels), device.empty_image(pixels)
    sampler = cl.Sampler(
        device.context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST
    )
    blur = device.kernel("blur")

    def run() -> None:
        blur((n, n), (16, 16), between, source, sampler, weights, radius, 1, 0)
        blur((n, n), (16, 16), out, between, sampler, weights, radius, 0, 1)

    def is_right() -> bool:
        padded = np.pad(pixels[..., 0], radius, mode="edge")
        across = sum(weight * padded[:, k : k + n] for k, weight in enumerate(bell))
        expected = sum(weight * across[k : k + n] for k, weight in enumerate(bell))
        return np.allclose(device.read_image(out, pixels)[..., 0], expected, atol=1e-4)

    return Workload(run, is_right)
