"""Scatter into a large unset buffer through a random permutation, which is a buffer of its own.

    python scatter.py MEGABYTES REPEATS

Prints the time of all launches as JSON.
"""

import json
import os
import sys
import time

os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void scatter(global int *out, global const int *place, int value)
{
    out[place[get_global_id(0)]] = value;
}
"""


def main() -> None:
    megabytes, repeats = map(int, sys.argv[1:])
    place = np.arange(megabytes * 2**18, dtype=np.int32)
    np.random.default_rng(1).shuffle(place)
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    scatter = cl.Program(context, SOURCE).build().scatter
    out = cl.Buffer(context, cl.mem_flags.READ_WRITE, place.nbytes)
    places = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=place)
    start = time.perf_counter()
    for turn in range(repeats):
        scatter(queue, place.shape, None, out, places, np.int32(turn))
    queue.finish()
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
