"""The second oracle: Intel's CPU runtime. It confirms the model on launches that have no fault."""

import functools
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fuzz.launch import Argument, Launch, Local, Observed, View

Task = tuple[str, str, Sequence[Launch]]
"""A kernel's name, its source and its launches."""


def library() -> Path:
    return Path(os.environ.get("INTEL_OPENCL_PREFIX", sys.prefix), "lib", "libintelocl.so")


def environment(folder: Path) -> dict[str, str]:
    """For a process that is to use Intel's runtime."""
    (folder / "intel.icd").write_text(f"{library()}\n")
    return {"OCL_ICD_VENDORS": f"{folder}/", "PYOPENCL_NO_CACHE": "1"}


@functools.cache
def _context() -> Any:
    import pyopencl as cl

    warnings.simplefilter("ignore", cl.CompilerWarning)
    (platform,) = (each for each in cl.get_platforms() if "Intel" in each.name)
    return cl.Context(platform.get_devices()[:1])


def run(tasks: Sequence[Task]) -> list[list[Observed]]:
    """Builds all the kernels as one program, which costs far less than a program for each."""
    import pyopencl as cl

    source = "".join(source for _, source, _ in tasks)
    # Its optimiser takes most of the time, and miscompiles some products that wrap.
    program = cl.Program(_context(), source).build("-cl-opt-disable")
    queue = cl.CommandQueue(_context())
    return [
        [_launch(queue, cl.Kernel(program, name), launch) for launch in launches]
        for name, _, launches in tasks
    ]


def _launch(queue: Any, kernel: Any, launch: Launch) -> Observed:
    import pyopencl as cl

    flags = cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(_context(), flags, hostbuf=each.contents) for each in launch.buffers]

    def argument(given: Argument) -> Any:
        if isinstance(given, View):
            whole = buffers[given.buffer]
            return whole.get_sub_region(given.offset, given.size) if given.offset else whole
        return cl.LocalMemory(given.size) if isinstance(given, Local) else given

    arguments = list(map(argument, launch.arguments))
    for position, value in enumerate(arguments):
        kernel.set_arg(position, value)
    cl.enqueue_nd_range_kernel(queue, kernel, *launch.range)
    results = [np.empty_like(each.contents) for each in launch.buffers]
    for result, buffer in zip(results, buffers, strict=True):
        cl.enqueue_copy(queue, result, buffer)
    return Observed(results)
