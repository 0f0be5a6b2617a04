"""A task's blocks on a device."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl

from clscope.sessions.host.job import ImageDescription, MemoryBlock, SessionLine

cl: Any = pyopencl

_FLAGS = {"read-write": "READ_WRITE", "read-only": "READ_ONLY", "write-only": "WRITE_ONLY"}


def call_at(
    site: SessionLine, function: Callable[..., Any], *arguments: Any, **keywords: Any
) -> Any:
    """Calls `function` from a Python frame that claims the file and line of `site`.

    Findings then give the session's line as the host's, and not a line of this package.
    """
    caller = lambda: function(*arguments, **keywords)  # noqa: E731
    file, line = site
    caller.__code__ = caller.__code__.replace(
        co_filename=file, co_firstlineno=max(line, 1), co_name="", co_qualname=""
    )
    return caller()  # type: ignore[no-untyped-call]


class HostMemory:
    def __init__(self, queue: Any, blocks: tuple[MemoryBlock, ...], folder: Path) -> None:
        self._queue = queue
        self._blocks = {block.name: block for block in blocks}
        self._data = {
            block.name: np.fromfile(folder / block.file, np.uint8)
            if block.file
            else np.zeros(block.size, np.uint8)
            for block in blocks
            if block.parent is None
        }
        self._copies: dict[str, Any] = {}
        self.objects: dict[str, Any] = {}
        for block in blocks:
            self.objects[block.name] = call_at(block.site, self._create, block)

    def _create(self, block: MemoryBlock) -> Any:
        context, flags = self._queue.context, getattr(cl.mem_flags, _FLAGS[block.access])
        parent = self.objects[block.parent] if block.parent else None
        if block.svm:
            if parent is not None:
                return cl.SVM(parent.mem[block.offset :])
            array = cl.svm_empty(context, flags, block.size, np.uint8, alignment=128)
            return cl.SVM(array)
        if image := block.image:
            description = cl.ImageDescriptor()
            description.image_type = image.kind
            kinds = cl.mem_object_type
            is_array = image.kind in (kinds.IMAGE1D_ARRAY, kinds.IMAGE2D_ARRAY)
            description.shape = image.extents[:-1] if is_array else image.extents
            description.array_size = image.extents[-1] if is_array else 0
            description.pitches, description.num_mip_levels, description.num_samples = (0, 0), 0, 0
            description.buffer = parent
            image_format = cl.ImageFormat(image.order, image.channel_type)
            return cl.Image(context, flags, image_format, desc=description)
        if parent is not None:
            return parent.get_sub_region(block.offset, block.size, flags)
        return cl.Buffer(context, flags, block.size)

    def write(self, everything: bool) -> list[Any]:
        """Writes each block's initial content, and returns the events of whole-block writes.

        Without `everything`, bytes that should be uninitialized are not written.
        """
        events = []
        for name, data in self._data.items():
            block = self._blocks[name]
            if everything or block.runs is None:
                events.append(call_at(block.site, self._copy, block, self.objects[name], data))
                continue
            for run in block.runs:
                call_at(block.site, self._write_series, block, data, *run)
        return events

    def read(self, name: str) -> tuple[Any, Any]:
        """The bytes, and the event."""
        block = self._blocks[name]
        # Fresh pages for each read would add their faults to its time.
        data = self._copies.setdefault(name, np.empty(block.size, np.uint8))
        return data, call_at(block.site, self._copy, block, data, self.objects[name])

    def release_early(self) -> None:
        """Releases the blocks that the session marks as `released`."""
        for name, block in self._blocks.items():
            if block.released:
                target = self.objects[name]
                call_at(block.site, target.mem.base.release if block.svm else target.release)

    def _copy(self, block: MemoryBlock, target: Any, source: Any) -> Any:
        if not block.image:
            return cl.enqueue_copy(self._queue, target, source)
        region = block.image.extents
        return cl.enqueue_copy(self._queue, target, source, origin=(0, 0, 0), region=region)

    def _write_series(
        self, block: MemoryBlock, data: Any, start: int, length: int, stride: int, count: int
    ) -> None:
        """Writes one entry of `MemoryBlock.runs`, as a rectangular copy where that fits."""
        target = self.objects[block.name]
        if count > 1 and not (block.image or block.svm):
            rows = np.lib.stride_tricks.as_strided(data[start:], (count, length), (stride, 1))
            row, column = divmod(start, stride)
            if column + length <= stride and (row + count) * stride <= block.size:
                cl.enqueue_copy(
                    *(self._queue, target, np.ascontiguousarray(rows)),
                    buffer_origin=(column, row, 0),
                    host_origin=(0, 0, 0),
                    region=(length, count, 1),
                    buffer_pitches=(stride, 0),
                )
                return
            if count > 2 and column + length <= stride:
                self._write_series(block, data, start, length, stride, count - 1)
                start, count = start + stride * (count - 1), 1
        for first in range(start, start + stride * count, stride):
            part = data[first : first + length]
            if block.image:
                self._write_pixels(target, block.image, data, first, first + length)
            elif block.svm:
                cl.enqueue_copy(self._queue, cl.SVM(target.mem[first : first + length]), part)
            else:
                cl.enqueue_copy(self._queue, target, part, dst_offset=first)

    def _write_pixels(
        self, target: Any, image: ImageDescription, data: Any, start: int, end: int
    ) -> None:
        width, height = (*image.extents, 1)[:2]
        pixel, last = start // image.pixel_size, math.ceil(end / image.pixel_size)
        while pixel < last:
            row, x = divmod(pixel, width)
            count = min(last - pixel, width - x)
            part = data[pixel * image.pixel_size :][: count * image.pixel_size]
            origin = (x, row % height, row // height)
            cl.enqueue_copy(self._queue, target, part, origin=origin, region=(count, 1, 1))
            pixel += count
