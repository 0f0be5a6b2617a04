import sys

from support import clscope, needs_module

# The host's conversion of a fill colour and the kernel's are written apart, and must agree.
SCRIPT = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, '''
kernel void f(write_only image2d_t i, float4 c) { write_imagef(i, (int2)(0), c); }
kernel void i(write_only image2d_t i, int4 c) { write_imagei(i, (int2)(0), c); }
kernel void u(write_only image2d_t i, uint4 c) { write_imageui(i, (int2)(0), c); }
''').build()
signed = (program.i, np.array([-70000, 5, 300, -1], np.int32))
unsigned = (program.u, np.array([70000, 5, 300, 2**32 - 1], np.uint32))
kinds = {}
for bits in (8, 16, 32):
    kinds[getattr(cl.channel_type, f"SIGNED_INT{bits}")] = signed
    kinds[getattr(cl.channel_type, f"UNSIGNED_INT{bits}")] = unsigned
real = (program.f, np.array([0.3, -0.7, 1e6, 0.002], np.float32))
formats = cl.get_supported_image_formats(context, 0, cl.mem_object_type.IMAGE3D)
for format in formats:
    kernel, colour = kinds.get(format.channel_data_type, real)
    image = cl.create_image(context, 0, format, shape=(2, 1))
    kernel(queue, (1,), None, image, colour)
    cl.enqueue_fill_image(queue, image, colour, (1, 0), (1, 1))
    pixels = np.zeros((2, image.element_size), np.uint8)
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=(2, 1))
    assert (pixels[0] == pixels[1]).all(), (format.channel_order, format.channel_data_type, pixels)
print(len(formats))
"""


def test_a_fill_gives_the_pixel_that_a_kernel_writes_in_every_format():
    needs_module("pyopencl")
    run = clscope("check", "--checks", "memory,api", "--", sys.executable, "-c", SCRIPT)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 80
