"""An ordinary PyOpenCL program. Try: clscope check -- python smooth.py"""

from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("smooth.cl").read_text()).build()

signal = np.arange(1024, dtype=np.float32)
smoothed = np.empty_like(signal)
source = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=signal)
target = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, smoothed.nbytes)
program.smooth(queue, signal.shape, (64,), source, target, np.int32(signal.size))
cl.enqueue_copy(queue, smoothed, target)
print(f"smoothed[100] = {smoothed[100]:.1f}")
