"""The algorithms of steps.cl from PyOpenCL, which asks for an event for every command.

Prints as JSON the microseconds that each took for a launch, with all the calls around that, after a
warm-up.
"""

import json
import time
import warnings
from pathlib import Path

import numpy as np
import pyopencl as cl

warnings.simplefilter("ignore", cl.CompilerWarning)  # Intel's build log is never empty.
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()


def kernel(name, *types):
    made = cl.Kernel(program, name)
    made.set_scalar_arg_dtypes(types)
    return made


def buffer(size):
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)


def factorise(repeats, n=32):
    """Two kernels whose sizes shrink, and a read of each pivot. Yields for each launch."""
    queue = cl.CommandQueue(context)
    scale = kernel("scale_column", None, np.int32, np.int32, np.float32)
    eliminate = kernel("eliminate", None, np.int32, np.int32)
    values = 1 + np.minimum.outer(np.arange(n), np.arange(n)).astype(np.float32)
    matrix, pivot = buffer(values.nbytes), np.empty(1, np.float32)
    for _ in range(repeats):
        cl.enqueue_copy(queue, matrix, values)
        for k in range(n - 1):
            cl.enqueue_copy(queue, pivot, matrix, src_offset=4 * (k * n + k))
            assert pivot[0] == 1
            yield scale(queue, (n - k - 1,), None, matrix, n, k, pivot[0])
            yield eliminate(queue, (n - k - 1, n - k - 1), None, matrix, n, k)
    queue.finish()


def relax_and_time(repeats, n=128):
    """Two buffers that swap, on a queue that keeps times. The host asks for each launch's."""
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    smooth = kernel("smooth", None, None, None, None)
    fields, changes, source = [buffer(8 * n), buffer(8 * n)], buffer(4), buffer(4)
    zero, changed = np.int32(0), np.empty(1, np.int32)
    cl.enqueue_fill_buffer(queue, fields[0], zero, 0, 4 * n)
    for step in range(1, 50 * repeats):
        written = cl.enqueue_copy(queue, source, np.int32([step]), is_blocking=False)
        cl.enqueue_fill_buffer(queue, changes, zero, 0, 4)
        event = smooth(queue, (n,), None, *fields, changes, source, wait_for=[written])
        cl.enqueue_copy(queue, changed, changes)
        assert changed[0] > 0 and event.profile.end >= event.profile.start
        fields.reverse()
        yield event


def microseconds_a_launch(algorithm):
    sum(1 for _ in algorithm(10))
    start = time.perf_counter()
    launches = sum(1 for _ in algorithm(60))
    return 1e6 * (time.perf_counter() - start) / launches


print(json.dumps({f.__name__: microseconds_a_launch(f) for f in (factorise, relax_and_time)}))
