"""A breadth-first search of a random graph."""

import itertools

import numpy as np
import pyopencl as cl
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    n = 1_000_000
    degree = rng.integers(2, 11, n)
    first_edge = np.concatenate([[0], degree.cumsum()]).astype(np.int32)
    target = rng.integers(0, n, first_edge[-1], np.int32)
    root = (np.arange(n) == 0).astype(np.uint8)
    unknown = root.astype(np.int32) - 1
    graph = device.upload(first_edge), device.upload(target)
    level, found = device.empty(4 * n), device.empty(4)
    flags = frontier, reached, visited = [device.empty(n) for _ in range(3)]
    expand, advance = map(device.kernel, ("bfs_expand", "bfs_advance"))

    def run() -> None:
        for depth in itertools.count(1):
            cl.enqueue_fill_buffer(device.queue, found, np.int32(0), 0, 4)
            expand((round_up(n, 256),), (256,), level, *flags, *graph, depth, n)
            advance((round_up(n, 256),), (256,), *flags, found, n)
            if not device.read(found, np.int32, 1)[0]:
                break

    def is_right() -> bool:
        expected, depth = unknown.copy(), 0
        while (current := expected == depth).any():
            depth += 1
            heads = target[np.repeat(current, degree)]
            expected[heads[expected[heads] < 0]] = depth
        return np.array_equal(device.read(level, np.int32, n), expected)

    start = [(level, unknown), (frontier, root), (visited, root), (reached, np.zeros_like(root))]
    return Workload(run, is_right, start)
