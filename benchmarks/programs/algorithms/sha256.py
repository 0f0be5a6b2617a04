"""SHA-256 of many short messages."""

import hashlib

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n = 2**17
    start = np.concatenate([[0], rng.integers(20, 200, n).cumsum()]).astype(np.int32)
    text = rng.integers(0, 256, start[-1], np.uint8)
    digests, inputs = device.empty(32 * n), [*map(device.upload, (text, start))]
    digest = device.kernel("sha_digest")

    def is_right() -> bool:
        got = device.read(digests, np.uint32, n, 8).astype(">u4")
        return all(
            got[i].tobytes() == hashlib.sha256(text[start[i] : start[i + 1]]).digest()
            for i in range(0, n, 17)
        )

    return Workload(lambda: digest((n,), (64,), digests, *inputs), is_right)
