"""Four passes of a radix sort."""

import itertools

import numpy as np
from harness import Device, Workload


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n, lanes, each = 2**22, 64, 32
    groups = n // (lanes * each)
    keys = rng.integers(0, 2**32, n, np.uint32)
    a, b, totals = device.empty(4 * n), device.empty(4 * n), device.empty(4 * 16 * groups)
    count, starts, move = map(device.kernel, ("radix_count", "radix_starts", "radix_move"))

    def run() -> None:
        for shift, (out, source) in zip(range(0, 16, 4), itertools.cycle([(b, a), (a, b)])):
            count((groups * lanes,), (lanes,), totals, source, shift)
            starts((16,), (16,), totals, groups)
            move((groups * lanes,), (lanes,), out, source, totals, shift)

    def is_right() -> bool:
        expected = keys[np.argsort(keys.astype(np.uint16), kind="stable")]
        return np.array_equal(device.read(a, np.uint32, n), expected)

    return Workload(run, is_right, [(a, keys)])
