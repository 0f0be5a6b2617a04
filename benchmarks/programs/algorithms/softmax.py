"""Softmax over rows of halves, with sub-group reductions."""

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    rows, columns, team = 3072, 2000, 128
    logits = (8 * rng.random((rows, columns), np.float32)).astype(np.float16)
    out, source = device.empty(logits.nbytes), device.upload(logits)
    normalise = device.kernel("softmax_rows", "-cl-std=CL3.0")

    def is_right() -> bool:
        weights = np.exp(logits[::8].astype(np.float32))
        got = device.read(out, np.float16, rows, columns)[::8]
        return np.allclose(got, weights / weights.sum(axis=1)[:, None], rtol=2e-3, atol=1e-7)

    return Workload(lambda: normalise((rows * team,), (team,), out, source, columns), is_right)
