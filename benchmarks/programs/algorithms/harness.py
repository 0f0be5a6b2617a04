"""What the algorithms share: a thin layer over PyOpenCL, and the record of a workload."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

SCALARS = {int: np.int32, float: np.float32, np.uint32: np.uint32, np.float64: np.float64}
CHANNEL_ORDERS = {1: cl.channel_order.R, 4: cl.channel_order.RGBA}
CHANNEL_TYPES = {np.uint8: cl.channel_type.UNORM_INT8, np.float32: cl.channel_type.FLOAT}
Sizes = tuple[int, ...]


class Device:
    """A queue, and the kernels of one source file."""

    def __init__(self, queue: cl.CommandQueue, source: Path) -> None:
        self.context, self.queue, self.source = queue.context, queue, source
        self.programs: dict[str, cl.Program] = {}
        self.keeps_times = bool(queue.properties & cl.command_queue_properties.PROFILING_ENABLE)
        self.launches: list[cl.Event] = []

    def kernel(self, name: str, options: str = "") -> Callable[..., None]:
        """A function that enqueues the kernel. Python's numbers become 32-bit arguments."""
        if options not in self.programs:
            source = self.source.read_text()
            self.programs[options] = cl.Program(self.context, source).build(options)
        kernel = cl.Kernel(self.programs[options], name)
        is_typed = False

        def launch(global_size: Sizes, local_size: Sizes | None, *args: Any) -> None:
            nonlocal is_typed
            if not is_typed:  # Untyped scalars cost PyOpenCL more than a tiny launch does.
                kernel.set_scalar_arg_dtypes([SCALARS.get(type(arg)) for arg in args])
                is_typed = True
            event = kernel(self.queue, global_size, local_size, *args)
            if self.keeps_times:
                self.launches.append(event)

        return launch

    def empty(self, size: int) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def upload(self, array: np.ndarray) -> cl.Buffer:
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=np.ascontiguousarray(array))

    def read(self, buffer: cl.Buffer, dtype: type, *shape: int) -> np.ndarray:
        array = np.empty(shape, dtype)
        cl.enqueue_copy(self.queue, array, buffer)
        return array

    def empty_image(self, like: np.ndarray) -> cl.Image:
        """A 2D image for an array of rows, columns and channels."""
        height, width, channels = like.shape
        layout = cl.ImageFormat(CHANNEL_ORDERS[channels], CHANNEL_TYPES[like.dtype.type])
        return cl.create_image(self.context, cl.mem_flags.READ_WRITE, layout, (width, height))

    def upload_image(self, array: np.ndarray) -> cl.Image:
        image = self.empty_image(array)
        cl.enqueue_copy(self.queue, image, array, origin=(0, 0), region=image.shape)
        return image

    def read_image(self, image: cl.Image, like: np.ndarray) -> np.ndarray:
        array = np.empty_like(like)
        cl.enqueue_copy(self.queue, array, image, origin=(0, 0), region=image.shape)
        return array


@dataclass
class Workload:
    """Only `run` is timed. Before it, each buffer in `start` is given its array."""

    run: Callable[[], None]
    is_right: Callable[[], Any]
    start: list[tuple[cl.Buffer, np.ndarray]] = field(default_factory=list)


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step
