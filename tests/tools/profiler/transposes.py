"""Transposes a matrix with each kernel of transpose.cl, and then does what its argument says."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

N = 512
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("transpose.cl").read_text()).build()
matrix = np.arange(N * N, dtype=np.float32).reshape(N, N)
source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, matrix.nbytes) for _ in range(2))
cl.enqueue_copy(queue, source, matrix)
for name, launches in ("naive", 40), ("tiled", 2), ("padded", 1):
    kernel, result = cl.Kernel(program, name), np.empty_like(matrix)
    for _ in range(launches):
        kernel(queue, (N, N), (16, 16), target, source, np.int32(N))
    cl.enqueue_copy(queue, result, target)
    print(name, (result == matrix.T).all(), flush=True)
if sys.argv[1:] == ["abort"]:
    os.abort()
