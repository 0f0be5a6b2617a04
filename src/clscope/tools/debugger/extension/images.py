"""Shows an image's pixels, as `read_image` would give them.

In a kernel an image is the address of its first pixel, and its type in the debug info is a pointer
to a struct such as `opencl_image2d_ro_t`. The rest is in the launch's description.
"""

from __future__ import annotations

import inspect
import itertools
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import gdb

from .control import Control

_TYPE = re.compile(r"opencl_(image\w+)_(ro|wo|rw)_t")
_MOST_IN_REGION = 1 << 16
_LANE_CODES = {"float": "f", "int": "i", "unsigned int": "I"}


def _from_srgb(value: float) -> float:
    return value / 12.92 if value <= 0.04045 else math.pow((value + 0.055) / 1.055, 2.4)


class _Image:
    """A pretty-printer. gdb asks for no more children than `print elements` allows."""

    def __init__(self, facts: dict[str, Any]) -> None:
        self._facts = facts
        self.extents: list[int] = facts["extents"]
        lane = gdb.lookup_type(facts["format"]["element"])
        self.colour_type = lane if len(facts["format"]["sources"]) == 1 else lane.vector(3)

    def to_string(self) -> str:
        return str(self._facts["title"])

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        for point in _points([0] * len(self.extents), self.extents):
            yield str(list(point)), gdb.Value(self.colour(point), self.colour_type)

    def colour(self, point: Sequence[int]) -> bytes:
        """The lanes of one pixel's colour, as they would lie in a variable."""
        facts, format = self._facts, self._facts["format"]
        offset = sum(point[d] * pitch for d, pitch in enumerate(facts["pitches"]))
        size = struct.calcsize(format["codes"])
        data = gdb.selected_inferior().read_memory(facts["address"] + offset, size)
        channels = struct.unpack(format["codes"], data)
        if widths := format["widths"]:
            shifts = (sum(widths[at + 1 :]) for at in range(len(widths)))
            channels = tuple(channels[0] >> n & 2 ** widths[at] - 1 for at, n in enumerate(shifts))
        if scales := format["scales"]:
            channels = tuple(max(channels[at] / scale, -1.0) for at, scale in enumerate(scales))
        lanes = [
            channels[source] if source >= 0 else int(lane == 3)
            for lane, source in enumerate(format["sources"])
        ]
        if format["is_srgb"]:
            lanes[:3] = map(_from_srgb, lanes[:3])
        return struct.pack(_LANE_CODES[format["element"]] * len(lanes), *lanes)


def _points(origin: Sequence[int], sizes: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The coordinates in a box, in the order of memory."""
    ranges = [range(start, start + sizes[d]) for d, start in enumerate(origin)]
    # `product` would first list the whole of a row, which may have millions of pixels.
    for outer in itertools.product(*reversed(ranges[1:])):
        for x in ranges[0]:
            yield (x, *reversed(outer))


def _image_of(control: Control, value: gdb.Value) -> _Image | None:
    type = value.type.strip_typedefs()
    named = type.code == gdb.TYPE_CODE_PTR and _TYPE.fullmatch(type.target().tag or "")
    launch = control.device and control.device.launch
    if not (named and launch):
        return None
    key = int(value), f"{named[1]}_t"
    found = [i for i in launch.description["images"] if (i["address"], i["type"]) == key]
    # Two images of one buffer have the same address, and nothing else tells them apart.
    return _Image(found[0]) if found and found.count(found[0]) == len(found) else None


class _PixelFunction(gdb.Function):
    """One pixel of an image, as read_image gives it.

    Usage: $pixel(IMAGE, COORDINATES)

    COORDINATES are X, X,Y or X,Y,Z, or a vector of them. An array's layer comes last."""

    name = "pixel"
    lists = 1
    """How many numbers it takes for each of the image's coordinates."""

    def __init__(self, control: Control) -> None:
        self.__doc__ = inspect.getdoc(self)
        super().__init__(self.name)
        self._control = control

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        usage = re.findall("Usage: .*", self.__doc__ or "")[0]
        image = _image_of(self._control, arguments[0]) if arguments else None
        if not image:
            raise gdb.GdbError(f"The first argument is no image that can be shown. {usage}")
        count = len(image.extents)
        numbers = [number for each in arguments[1:] for number in _numbers(each)[:count]]
        if len(numbers) != count * self.lists:
            raise gdb.GdbError(f"A pixel of this image has {count} coordinates. {usage}")
        origin, sizes = numbers[:count], numbers[count:]
        box = sizes or [1] * count
        if not all(0 <= origin[d] < origin[d] + box[d] <= image.extents[d] for d in range(count)):
            what = f"The region of size {sizes} at {origin}" if sizes else f"Pixel {origin}"
            raise gdb.GdbError(f"{what} is not inside the {image.to_string()}.")
        if math.prod(box) > _MOST_IN_REGION:
            raise gdb.GdbError(f"A region may have up to {_MOST_IN_REGION} pixels.")
        type = image.colour_type
        for size in sizes:
            type = type.array(size - 1)
        return gdb.Value(b"".join(map(image.colour, _points(origin, box))), type)


class _PixelsFunction(_PixelFunction):
    """A region of an image, as an array of rows.

    Usage: $pixels(IMAGE, COORDINATES, SIZES)

    Both are as for $pixel. So $pixels(image, 8, 4, 3, 2) is 2 rows of 3 pixels, from (8, 4)."""

    name = "pixels"
    lists = 2


def _numbers(value: gdb.Value) -> list[int]:
    type = value.type.strip_typedefs()
    if type.code == gdb.TYPE_CODE_ARRAY:
        return [int(value[lane]) for lane in range(type.range()[1] + 1)]
    return [int(value)]


def show_images(control: Control) -> None:
    gdb.pretty_printers.append(lambda value: _image_of(control, value))
    _PixelFunction(control)
    _PixelsFunction(control)
