"""Time ordinary algorithms on the first OpenCL device, and check their results.

    python benchmarks/programs/algorithms [--runs N] [--events] [NAME ...]

Each algorithm has its kernels in NAME.cl, and its host code in the `prepare` of NAME.py.

Prints one JSON object: for each algorithm, the best run in seconds, after one that warms up. A run
is a whole step of an algorithm, with all its launches. As in real programs, buffers for results
start unset and are used again. Exits with status 3 if a result is wrong.
"""

import argparse
import json
import os
import runpy
import sys
import time
import warnings
from pathlib import Path

os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

import numpy as np
import pyopencl as cl
from harness import Device, Workload

FOLDER = Path(__file__).parent
NAMES = sorted(source.stem for source in FOLDER.glob("*.cl"))


def run_once(device: Device, workload: Workload) -> float:
    queue = device.queue
    device.launches.clear()
    for buffer, array in workload.start:
        cl.enqueue_copy(queue, buffer, array)
    queue.finish()
    start = time.perf_counter()
    workload.run()
    queue.finish()
    if device.keeps_times:
        return sum(each.profile.end - each.profile.start for each in device.launches) * 1e-9
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2, help="with 0, the warm-up is reported")
    parser.add_argument("--events", action="store_true", help="count only the kernels' own times")
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no workload {min(unknown)}; there are {', '.join(NAMES)}")

    warnings.simplefilter("ignore", cl.CompilerWarning)  # Intel's build log is never empty.
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    timing = cl.command_queue_properties.PROFILING_ENABLE if options.events else 0
    queue = cl.CommandQueue(context, properties=timing)
    times = {}
    for name in options.names or NAMES:
        prepare = runpy.run_path(str(FOLDER / f"{name}.py"))["prepare"]
        device = Device(queue, FOLDER / f"{name}.cl")
        workload = prepare(device, np.random.default_rng(1))
        warm_up, *runs = (run_once(device, workload) for _ in range(1 + options.runs))
        if not workload.is_right():
            print(f"{name}: wrong result", file=sys.stderr)
            sys.exit(3)
        times[name] = round(min(runs, default=warm_up), 7)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
