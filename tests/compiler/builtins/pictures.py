"""Images in the host's memory, and PoCL as the oracle for kernels that take them."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from support import missing, needs_module

# For each type of image, the field that bounds each coordinate.
SHAPES = {
    "image1d_t": ("width",),
    "image1d_buffer_t": ("width",),
    "image1d_array_t": ("width", "array_size"),
    "image2d_t": ("width", "height"),
    "image2d_array_t": ("width", "height", "array_size"),
    "image3d_t": ("width", "height", "depth"),
}
NORMALISED, NEAREST, LINEAR = 1, 0x10, 0x20
ADDRESSING = {"NONE": 0, "CLAMP_TO_EDGE": 2, "CLAMP": 4, "REPEAT": 6, "MIRRORED_REPEAT": 8}


@dataclass(frozen=True)
class Picture:
    shape: str
    extents: tuple
    order: int
    type: int
    data: bytes

    @property
    def layout(self):
        """The fields of an ImageLayout."""
        sizes = dict.fromkeys(("width", "height", "depth", "array_size"), 1)
        sizes |= dict(zip(SHAPES[self.shape], self.extents, strict=True))
        row = len(self.data) // math.prod(self.extents[1:])
        pitches = {"row_pitch": row, "slice_pitch": row * sizes["height"]}
        return sizes | pitches | {"channel_order": self.order, "channel_type": self.type}


@cache
def pocl_queue():
    needs_module("pyopencl")
    import pyopencl as cl

    for platform in cl.get_platforms():
        if platform.name == "Portable Computing Language":
            return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))
    return missing("PoCL (Debian package pocl-opencl-icd)")


@cache
def _pocl_kernel(source):
    import pyopencl as cl

    return cl.Program(pocl_queue().context, source).build().test


def run_on_pocl(source, arguments, count):
    """As `running.run_kernel`, but not for arrays of images or 1-D image buffers.

    PoCL 3.1 does not round a layer's coordinate as the specification does, and has no reads from
    buffers. PyOpenCL gives every 1-D array one layer.
    """
    queue = pocl_queue()
    import pyopencl as cl

    objects = [_pocl_object(cl, queue.context, argument) for argument in arguments]
    _pocl_kernel(source)(queue, (count,), (1,), *objects)
    return [_contents(cl, queue, *pair) for pair in zip(arguments, objects, strict=True)]


def _pocl_object(cl, context, argument):
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    if isinstance(argument, bytes):
        return cl.Buffer(context, flags, hostbuf=argument)
    if isinstance(argument, int):
        addressing = next(name for name, bits in ADDRESSING.items() if bits == argument & 0xE)
        filter_ = cl.filter_mode.LINEAR if argument & LINEAR else cl.filter_mode.NEAREST
        mode = getattr(cl.addressing_mode, addressing)
        return cl.Sampler(context, bool(argument & NORMALISED), mode, filter_)
    format_ = cl.ImageFormat(argument.order, argument.type)
    return cl.create_image(context, flags, format_, argument.extents, hostbuf=argument.data)


def _contents(cl, queue, argument, object_):
    """PyOpenCL cannot read 1-D images."""
    if isinstance(argument, int) or "1d" in getattr(argument, "shape", ""):
        return None
    if isinstance(argument, bytes):
        data, region = np.empty(len(argument), np.uint8), {}
    else:
        data = np.empty(len(argument.data), np.uint8)
        region = {"origin": (0, 0, 0), "region": (*argument.extents, 1, 1)[:3]}
    cl.enqueue_copy(queue, data, object_, **region)
    return data.tobytes()
