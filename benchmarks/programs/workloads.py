"""Time the kernels of workloads.cl on the first OpenCL device, and check their results.

    python workloads.py [--size small|usual|large|gpu] [NAME ...]

Prints one JSON object: for each kernel, the best of three launches in seconds. "usual" is
what a user brings, "large" is about ten times that, and "small" is for slow simulators. "gpu"
fills a GPU, adds a scatter, and takes the times from events, since a launch is then so short.
Exits with status 3 if a result is wrong.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

import numpy as np
import pyopencl as cl

SCALES = {"small": 1 / 64, "usual": 1.0, "large": 10.0}
GPU_SCALES = {
    "saxpy": 8, "stencil": 16, "spmv": 16, "matmul": 64, "reduce": 16, "histogram": 16,
    "nbody": 1024, "walk": 64, "scatter": 16,
}  # fmt: skip
rng = np.random.default_rng(1)


@dataclass
class Unset:
    """A buffer for results, which the host leaves unset, with the shape and type of an array."""

    like: np.ndarray


@dataclass
class Launch:
    """Arrays and `Unset`s among `args` become buffers; the first one holds the result."""

    args: list[Any]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    is_right: Callable[[np.ndarray], bool]


def multiple(value: float, step: int) -> int:
    return max(step, round(value / step) * step)


def floats(*shape: int) -> np.ndarray:
    return rng.random(shape, dtype=np.float32)


def close_to(expected: np.ndarray) -> Callable[[np.ndarray], bool]:
    return lambda got: bool(np.allclose(got, expected, rtol=1e-3, atol=1e-3))


def saxpy(scale: float) -> Launch:
    n = multiple(2**23 * scale, 256)
    y, x = floats(n), floats(n)
    return Launch([y, x, np.float32(2)], (n,), (256,), close_to(2 * x + y))


def stencil(scale: float) -> Launch:
    n = multiple(2048 * scale**0.5, 16)
    grid = floats(n, n)
    p = np.pad(grid, 1, mode="edge")
    expected = 0.2 * (grid + p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1])
    return Launch([Unset(grid), grid, np.int32(n)], (n, n), (16, 16), close_to(expected))


def spmv(scale: float) -> Launch:
    n = multiple(2**18 * scale, 64)
    column = rng.integers(0, n, (n, 16), dtype=np.int32)
    value, x = floats(n, 16), floats(n)
    row_start = np.arange(n + 1, dtype=np.int32) * 16
    args = [Unset(x), row_start, column, value, x]
    return Launch(args, (n,), (64,), close_to((value * x[column]).sum(axis=1)))


def matmul(scale: float) -> Launch:
    n = multiple(512 * scale ** (1 / 3), 16)
    a, b = floats(n, n), floats(n, n)
    return Launch([Unset(a), a, b, np.int32(n)], (n, n), (16, 16), close_to(a @ b))


def reduce(scale: float) -> Launch:
    n = multiple(2**22 * scale, 256)
    data = floats(n // 256, 256)
    args = [Unset(np.empty(n // 256, np.float32)), data, cl.LocalMemory(1024)]
    return Launch(args, (n,), (256,), close_to(data.sum(axis=1)))


def histogram(scale: float) -> Launch:
    n = multiple(2**19 * scale, 256)
    data = rng.integers(0, 256, n * 16, dtype=np.uint8)
    expected = np.bincount(data, minlength=256)
    return Launch(
        [np.zeros(256, np.int32), data], (n,), (256,), lambda got: (got == expected).all()
    )


def nbody(scale: float) -> Launch:
    n = multiple(4096 * scale**0.5, 64)
    body = floats(n, 4)
    d = body[:, :3] - body[0, :3]
    first = (d * (body[:, 3] * ((d * d).sum(axis=1) + 0.01) ** -1.5)[:, None]).sum(axis=0)
    args = [Unset(body), body, np.int32(n)]
    return Launch(args, (n,), (64,), lambda got: bool(np.allclose(got[0, :3], first, rtol=1e-2)))


def walk(scale: float) -> Launch:
    n = multiple(2**17 * scale, 64)
    # In a uniform medium each hop has variance 1, so the mean of depth squared is known.
    expected = 32 * np.exp(-0.64)
    args = [Unset(np.empty(n, np.float32)), np.ones(64, np.float32), np.int32(64)]
    return Launch(args, (n,), (64,), lambda got: abs((got**2).mean() / expected - 1) < 0.15)


def scatter(scale: float) -> Launch:
    n = multiple(2**22 * scale, 256)
    to, data = rng.permutation(n).astype(np.int32), floats(n)
    return Launch([Unset(data), to, data], (n,), (256,), lambda got: (got[to] == data).all())


EIGHT = (saxpy, stencil, spmv, matmul, reduce, histogram, nbody, walk)
WORKLOADS = {f.__name__: f for f in (*EIGHT, scatter)}


def kernel_argument(context: cl.Context, arg: Any) -> Any:
    if isinstance(arg, Unset):
        return cl.Buffer(context, cl.mem_flags.READ_WRITE, arg.like.nbytes)
    if isinstance(arg, np.ndarray):
        return cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=arg)
    return arg


def run_once(queue: cl.CommandQueue, kernel: cl.Kernel, launch: Launch) -> float:
    args = [kernel_argument(queue.context, arg) for arg in launch.args]
    kernel.set_args(*args)
    start = time.perf_counter()
    event = cl.enqueue_nd_range_kernel(queue, kernel, launch.global_size, launch.local_size)
    queue.finish()
    seconds = time.perf_counter() - start
    if queue.properties & cl.command_queue_properties.PROFILING_ENABLE:
        seconds = (event.profile.end - event.profile.start) * 1e-9
    first = launch.args[0]
    result = np.empty_like(first.like if isinstance(first, Unset) else first)
    cl.enqueue_copy(queue, result, args[0])
    if not launch.is_right(result):
        print(f"{kernel.function_name}: wrong result", file=sys.stderr)
        sys.exit(3)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", choices=[*SCALES, "gpu"], default="usual")
    parser.add_argument("--launches", type=int, default=3)
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    is_gpu = options.size == "gpu"
    scales = GPU_SCALES if is_gpu else {each.__name__: SCALES[options.size] for each in EIGHT}
    timing = cl.command_queue_properties.PROFILING_ENABLE if is_gpu else 0
    queue = cl.CommandQueue(context, properties=timing)
    program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
    times = {}
    for name in options.names or scales:
        launch = WORKLOADS[name](scales[name])
        kernel = cl.Kernel(program, name)
        times[name] = round(
            min(run_once(queue, kernel, launch) for _ in range(options.launches)), 6
        )
    print(json.dumps(times))


if __name__ == "__main__":
    main()
