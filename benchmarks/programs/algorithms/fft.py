"""A batch of radix-2 FFTs in place, with a launch for each stage."""

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    bits, rows = 14, 24
    n = 2**bits
    signal = rng.random((rows, 2 * n), np.float32).view(np.complex64)
    data = device.empty(signal.nbytes)
    reverse, stage = map(device.kernel, ("reverse_bits", "butterflies"))

    def run() -> None:
        reverse((n, rows), (128, 1), data, bits)
        for bit in range(bits):
            stage((n // 2, rows), (128, 1), data, n, 2**bit)

    def is_right() -> bool:
        got = device.read(data, np.complex64, rows, n)
        return np.allclose(got, np.fft.fft(signal), rtol=1e-3, atol=1e-2)

    return Workload(run, is_right, [(data, signal)])
