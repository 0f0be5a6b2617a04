"""Launches the kernels of kernels.cl that its arguments name."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

ITEMS = 4096
FLAGS = cl.mem_flags
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build()
random = np.random.default_rng(1)


def buffer(array):
    return cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=array)


def unset(size):
    return cl.Buffer(context, FLAGS.READ_WRITE, size * ITEMS)


def image(flags):
    format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    pixels = random.integers(0, 256, (64, 80, 4), np.uint8)
    flags |= FLAGS.COPY_HOST_PTR
    return cl.create_image(context, flags, format, (64, 64), (320,), pixels)


reals, whole = buffer(random.random(ITEMS, np.float32)), buffer(np.arange(2 * ITEMS, dtype="i4"))
linear = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
ARGUMENTS = {
    "records": lambda: (unset(32), reals),
    "disguised": lambda: (unset(4), reals),
    "half_written": lambda: (unset(4), cl.LocalMemory(256), np.int32([1, 2])),
    "shaded": lambda: (image(FLAGS.WRITE_ONLY), image(FLAGS.READ_ONLY), linear),
    "overlapping": lambda: (whole[: 4 * ITEMS], whole[4 * ITEMS :]),
    "planted": lambda error="1": (buffer(np.zeros(8 * ITEMS, "f4")), np.float32(error)),
    "planted_pixel": lambda: (image(FLAGS.WRITE_ONLY),),
    "racing": lambda: (whole,),
    "wild": lambda: (whole,),
    "queueing": lambda: (unset(4), buffer(np.int32([0]))),
    "chaotic": lambda: (unset(4), reals),
}
for word in sys.argv[1:]:
    name, *details = word.split("=")
    sizes = ((64, 64), (8, 8)) if name in ("shaded", "planted_pixel") else ((ITEMS,), (64,))
    cl.Kernel(program, name)(queue, *sizes, *ARGUMENTS[name](*details))
queue.finish()
