"""Time the kernels of idioms.cl on the first OpenCL device, and check their results.

Prints one JSON object: for each kernel that the device can build, its best launch in seconds. Exits
with status 3 if a result is wrong.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

import numpy as np
import pyopencl as cl
from algorithms.harness import Device

ITEMS, TEAM, LAUNCHES, KEYS = 1 << 21, 64, 6, 1 << 16
GIVEN = np.random.default_rng(1).integers(0, 1 << 20, ITEMS, np.int32)
GROUPS = GIVEN.reshape(-1, TEAM)


def settled():
    values = GROUPS % 8
    for _ in range(3):
        values = np.where(values.sum(axis=1, keepdims=True) > TEAM, values // 2, values)
    return values.ravel()


def maxima():
    found = np.zeros(4096, np.int32)
    np.maximum.at(found, GIVEN % 4096, GIVEN)
    return found


def partial_sums():
    sums = GROUPS.copy()
    for gap in 32, 16, 8, 4, 2, 1:
        sums[:, :gap] += sums[:, gap : 2 * gap]
    return sums.ravel()


def has_no_divisor():
    sieve = np.ones(KEYS, bool)
    for divisor in range(3, 256, 2):
        sieve[divisor * divisor :: divisor] = False
    return sieve[GIVEN % KEYS | 1]


def either_sums():
    work = np.resize(WORK["either_buffer"], ITEMS)
    return work + work[np.arange(ITEMS) ^ 1] + GIVEN


def counts():
    return np.bincount(GIVEN % KEYS, minlength=KEYS)


WORK = {"either_buffer": GIVEN[:32]}
"""The pattern that fills `work` before each launch, where that is not zero."""
EXPECTED = {
    "early_return": ("out", lambda: GROUPS.sum(axis=1).repeat(TEAM)),
    "until_settled": ("out", settled),
    "collective": ("out", lambda: GROUPS.sum(axis=1).repeat(TEAM)),
    "last_group": ("out", lambda: np.full(TEAM, (GIVEN & 1).sum())),
    "atomic_maximum": ("work", maxima),
    "exchange_loop": ("work", counts),
    "append": ("out", lambda: np.ones((GIVEN % 64 < 4).sum())),
    "either_buffer": ("out", either_sums),
    "swapped_arrays": ("out", lambda: GROUPS.cumsum(axis=1).ravel()),
    "global_barriers": ("out", partial_sums),
    "equal_stores": ("work", lambda: 3 * np.arange(KEYS) * (counts() > 0)),
    "async_copy": ("out", lambda: GROUPS[:, ::-1].ravel()),
    "trial_division": ("out", has_no_divisor),
}
"""For each kernel: the buffer with its result, and how that starts."""


def main():
    warnings.simplefilter("ignore", cl.CompilerWarning)  # Intel's build log is never empty.
    queue = cl.CommandQueue(context := cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    device, times = Device(queue, Path(__file__).with_suffix(".cl")), {}
    program = cl.Program(context, device.source.read_text()).build("-cl-std=CL3.0")
    given = device.upload(GIVEN)
    for kernel in program.all_kernels():
        name, launches = kernel.function_name, []
        pattern = WORK.get(name, np.int32(0))
        buffers = {each: device.empty(4 * ITEMS) for each in ("out", "work")}
        for _ in range(LAUNCHES):
            cl.enqueue_fill_buffer(queue, buffers["work"], pattern, 0, 4 * ITEMS).wait()
            start = time.perf_counter()
            kernel(queue, (ITEMS,), (TEAM,), *buffers.values(), given, np.int32(ITEMS)).wait()
            launches.append(time.perf_counter() - start)
        result, make = EXPECTED[name]
        wanted = make()
        if not np.array_equal(device.read(buffers[result], np.int32, len(wanted)), wanted):
            print(f"{name}: wrong result", file=sys.stderr)
            sys.exit(3)
        times[name] = round(min(launches), 7)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
