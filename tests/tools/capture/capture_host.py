"""Launches with faults that depend on how memory is shared, flagged or left unset."""

import numpy as np
import pyopencl as cl

SOURCE = """#include "lib/helper.h"
typedef struct { char tag; int n; } Item;
kernel void shift(global const int *from, global int *to) {
    to[get_global_id(0)] = from[get_global_id(0) + 1];
}
kernel void spill(global int *part) { put(part, get_global_id(0) + STEP); }
kernel void store(global int *fixed, global int *none, Item item) {
    if (!none && item.n == 7) fixed[get_global_id(0)] = 1;
}
kernel void evens(global int *x) { x[2 * get_global_id(0)] = 1; }
kernel void decide(global const int *x, global int *out) {
    if (x[get_global_id(0) == 21 ? 43 : 2 * get_global_id(0)]) out[get_global_id(0)] = 1;
}
kernel void copy(read_only image2d_t from, write_only image2d_t to, sampler_t s, local int *t) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(to, at, read_imageui(from, s, at + 1));
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build(['-D STEP="0 + 1"'])
flags = cl.mem_flags


def buffer(access=flags.READ_WRITE):
    return cl.Buffer(context, access | flags.COPY_HOST_PTR, hostbuf=np.arange(128, dtype="i4"))


same, pool, unset = buffer(), buffer(), cl.Buffer(context, flags.READ_WRITE, 256)
program.shift(queue, (32,), (8,), same, same)
program.spill(queue, (32,), None, pool.get_sub_region(128, 128))
program.store(queue, (32,), None, buffer(flags.READ_ONLY), None, np.array([1, 7], "i4").tobytes())
program.evens(queue, (32,), None, unset)
program.decide(queue, (32,), None, unset, buffer())

pixels = np.arange(4 * 6 * 4, dtype="u1").reshape(4, 6, 4)
image_format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
given = flags.READ_ONLY | flags.COPY_HOST_PTR
source = cl.create_image(context, given, image_format, (6, 4), hostbuf=pixels)
target = cl.create_image(context, flags.WRITE_ONLY, image_format, (6, 4))
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
program.copy(queue, (6, 3), None, source, target, sampler, cl.LocalMemory(12))
queue.finish()
