"""LU factorisation in place, with two launches of shrinking size for each column."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n = 640
    # With a dominant diagonal, no pivoting is needed.
    matrix = rng.random((n, n), np.float32) + n * np.eye(n, dtype=np.float32)
    factors = device.empty(matrix.nbytes)
    scale, eliminate = map(device.kernel, ("scale_column", "eliminate"))

    def run() -> None:
        for k in range(n - 1):
            rest = n - 1 - k
            scale((round_up(rest, 64),), (64,), factors, n, k)
            eliminate((round_up(rest, 32), round_up(rest, 8)), (32, 8), factors, n, k)

    def is_right() -> bool:
        got = device.read(factors, np.float32, n, n)
        return np.allclose((np.tril(got, -1) + np.eye(n)) @ np.triu(got), matrix, atol=1e-2)

    return Workload(run, is_right, [(factors, matrix)])
