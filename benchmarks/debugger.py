"""Times how long gdb takes to reach the last work-item of a launch of a million.

    python -m benchmarks.debugger [--items 1000000]

The clock runs from the moment that the host enqueues the launch to gdb's stop, so it includes
compiling the kernel for debugging unless that is cached. gdb's own way, a condition, is timed
beside it on a small launch and scaled up.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CONDITION_ITEMS = 2000
GROUP_SIZE = 100

KERNELS = """\
__kernel void scale(__global float *data)
{
    size_t i = get_global_id(0);
    data[i] *= 2;
}

__kernel void reverse(__global float *data)
{
    __local float tile[GROUP_SIZE];
    size_t i = get_global_id(0), l = get_local_id(0);
    tile[l] = data[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[i] = tile[GROUP_SIZE - 1 - l];
}
"""
LINES = {"scale": 4, "reverse": 13}

HOST = """\
import sys, time
import numpy as np, pyopencl as cl

path, name, items, group = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, open(path).read()).build(f"-DGROUP_SIZE={group} {sys.argv[5]}")
kernel = cl.Kernel(program, name)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(items, "f4"))
kernel.set_args(data)
print("launched at", time.time(), flush=True)
cl.enqueue_nd_range_kernel(queue, kernel, (items,), (group,)).wait()
"""


def seconds_to_stop(folder: Path, kernel: str, items: int, breakpoint: str) -> float:
    """The folder's name goes into the build options, so the first run of a kernel compiles it."""
    commands = [breakpoint, "run", "python import time; print('stopped at', time.time())"]
    gdb = ["--nx", "--batch", *(word for command in commands for word in ("-ex", command))]
    host = ["host.py", "kernels.cl", kernel, str(items), str(GROUP_SIZE), f"-D_{folder.name}"]
    output = subprocess.run(
        [sys.executable, "-m", "clscope", "debug", *gdb, "--", sys.executable, *host],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    ).stdout
    if f"[work-item ({items - 1})," not in output:
        sys.exit(f"gdb did not stop at the last work-item:\n{output}")
    launched, stopped = map(float, re.findall(r"(?:launched|stopped) at ([\d.]+)", output))
    return stopped - launched


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--items", type=int, default=1_000_000)
    items = parser.parse_args().items
    if items < GROUP_SIZE or items % GROUP_SIZE:
        parser.error(f"--items must be a multiple of {GROUP_SIZE}")
    print(f"seconds from the launch to work-item {items - 1}, with all checks on")
    print(f"{'kernel':10}{'cl break, first run':>22}{'cached':>10}{'condition, scaled':>20}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernels.cl").write_text(KERNELS)
        (folder / "host.py").write_text(HOST)
        for kernel, line in LINES.items():
            ours = f"cl break kernels.cl:{line} item {items - 1}"
            first, cached = (seconds_to_stop(folder, kernel, items, ours) for _ in range(2))
            few, many = (
                seconds_to_stop(folder, kernel, n, f"break kernels.cl:{line} if i == {n - 1}")
                for n in (GROUP_SIZE, GROUP_SIZE + CONDITION_ITEMS)
            )
            scaled = few + (many - few) * (items - GROUP_SIZE) / CONDITION_ITEMS
            print(f"{kernel:10}{first:22.2f}{cached:10.2f}{scaled:20.0f}")


if __name__ == "__main__":
    main()
