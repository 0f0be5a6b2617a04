"""Images of every type."""

import struct
from typing import NamedTuple

from clscope.device import info
from clscope.device.api import flags as memory_flags
from clscope.device.api import formats, transfers
from clscope.device.api.buffer import Buffer, take_contents
from clscope.device.api.context import ContextObject, require_same_context
from clscope.device.api.memory import Memory, read_properties, require_size
from clscope.device.boxes import Box, Extent, packed, region_of, triple
from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError
from clscope.executor.launch import ImageLayout
from clscope.native import constants as cl


class _ImageType(NamedTuple):
    kernel_type: str
    axes: tuple[str, ...]
    """What the parts of an origin or a region count."""


_IMAGE_TYPES = {
    cl.MEM_OBJECT_IMAGE1D: _ImageType("image1d_t", ("width",)),
    cl.MEM_OBJECT_IMAGE1D_BUFFER: _ImageType("image1d_buffer_t", ("width",)),
    cl.MEM_OBJECT_IMAGE1D_ARRAY: _ImageType("image1d_array_t", ("width", "array_size")),
    cl.MEM_OBJECT_IMAGE2D: _ImageType("image2d_t", ("width", "height")),
    cl.MEM_OBJECT_IMAGE2D_ARRAY: _ImageType("image2d_array_t", ("width", "height", "array_size")),
    cl.MEM_OBJECT_IMAGE3D: _ImageType("image3d_t", ("width", "height", "depth")),
}
_DESCRIPTOR = struct.Struct("<I4x6QIIQ")


class _Descriptor(NamedTuple):
    """A `cl_image_desc`."""

    image_type: int
    width: int
    height: int
    depth: int
    array_size: int
    row_pitch: int
    slice_pitch: int
    mip_levels: int = 0
    samples: int = 0
    buffer: int = 0


class Image(Memory):
    kinds = ("image", "memory")

    layout: ImageLayout
    pixel_size: int

    @property
    def shape(self) -> _ImageType:
        return _IMAGE_TYPES[self.object_type]

    @property
    def format(self) -> formats.Format:
        return self.layout.channel_order, self.layout.channel_type

    @property
    def has_slices(self) -> bool:
        return self.shape.axes[-1] in ("depth", "array_size")

    def box(self, origin: bytes | None, region: bytes | None, origin_name: str) -> Box:
        """Checks an origin and a region, in pixels, and gives the bytes that they cover."""
        start, extent = triple(origin, origin_name), region_of(region)
        sizes = (*(getattr(self.layout, axis) for axis in self.shape.axes), 1, 1)[:3]
        if any(at + count > size for at, count, size in zip(start, extent, sizes, strict=True)):
            message = f"the region {extent} at {start} does not fit an image of {sizes}"
            raise ApiError(cl.INVALID_VALUE, message)
        x, y, z = self._by_pitch(start, 0)
        width, rows, slices = self._by_pitch(extent, 1)
        row_pitch, slice_pitch = self.layout.row_pitch, self.layout.slice_pitch
        offset = x * self.pixel_size + y * row_pitch + z * slice_pitch
        return Box(offset, width * self.pixel_size, rows, slices, row_pitch, slice_pitch)

    def _by_pitch(self, parts: Extent, unused: int) -> Extent:
        """Reorders axes as column, row and slice. A 1-D array's layers are slices in memory."""
        is_1d_array = self.object_type == cl.MEM_OBJECT_IMAGE1D_ARRAY
        return (parts[0], unused, parts[1]) if is_1d_array else parts


def with_pitches(box: Box, row_pitch: int, slice_pitch: int, code: int) -> Box:
    """The same extent in the program's memory. A pitch of 0 leaves no gap."""
    row_pitch = row_pitch or box.width
    slice_pitch = slice_pitch or row_pitch * box.rows
    if row_pitch < box.width:
        raise ApiError(code, f"the row pitch is {row_pitch}, less than a row's {box.width} bytes")
    if slice_pitch < row_pitch * box.rows:
        needed = row_pitch * box.rows
        raise ApiError(
            code, f"the slice pitch is {slice_pitch}, less than a slice's {needed} bytes"
        )
    return Box(0, box.width, box.rows, box.slices, row_pitch, slice_pitch)


def _extents(call: Call, descriptor: _Descriptor) -> dict[str, int]:
    limits = call.device.limits
    largest = {"width": limits.image_size, "height": limits.image_height}
    if descriptor.image_type == cl.MEM_OBJECT_IMAGE3D:
        largest = dict(zip(("width", "height", "depth"), limits.image_3d_sizes, strict=True))
    elif descriptor.image_type == cl.MEM_OBJECT_IMAGE1D_BUFFER:
        largest["width"] = limits.image_buffer_size
    extents = dict.fromkeys(("width", "height", "depth", "array_size"), 1)
    for axis in _IMAGE_TYPES[descriptor.image_type].axes:
        size = extents[axis] = getattr(descriptor, axis)
        limit = limits.image_layers if axis == "array_size" else largest[axis]
        if not 1 <= size <= limit:
            message = f"the image's {axis} is {size}; it must be from 1 to the device's {limit}"
            raise ApiError(cl.INVALID_IMAGE_SIZE, message)
    return extents


def _buffer_of(call: Call, descriptor: _Descriptor, pointer: int) -> Buffer | None:
    """The buffer that the image is made from, if any. It also checks the descriptor's fields."""
    code = cl.INVALID_IMAGE_DESCRIPTOR
    if descriptor.image_type not in _IMAGE_TYPES:
        raise ApiError(code, f"{descriptor.image_type:#x} is not a type of image")
    if descriptor.mip_levels or descriptor.samples:
        raise ApiError(code, "`num_mip_levels` and `num_samples` must be 0")
    if descriptor.image_type == cl.MEM_OBJECT_IMAGE1D_BUFFER:
        return call.device.objects.find(Buffer, descriptor.buffer, "`image_desc->buffer`", code)
    if descriptor.buffer:
        code = cl.INVALID_OPERATION if descriptor.image_type == cl.MEM_OBJECT_IMAGE2D else code
        raise ApiError(code, "on this device only a 1-D buffer image is made from a memory object")
    if not pointer and (descriptor.row_pitch or descriptor.slice_pitch):
        raise ApiError(code, "a pitch is given, but `host_ptr` is null")
    return None


def _create(
    call: Call,
    context: ContextObject,
    flags: int,
    format_data: bytes | None,
    descriptor: _Descriptor | None,
    pointer: int,
) -> Image:
    if not call.device.abilities.images:
        raise ApiError(cl.INVALID_OPERATION, "the imitated device does not support images")
    memory_flags.require_valid(flags)
    pair = formats.read_format(format_data)
    if descriptor is None:
        raise ApiError(cl.INVALID_IMAGE_DESCRIPTOR, "`image_desc` is null")
    memory_flags.require_host_pointer(flags, pointer)
    buffer = _buffer_of(call, descriptor, pointer)
    if buffer:
        require_same_context(context, buffer.context, "the new image", "`image_desc->buffer`")
    extents = _extents(call, descriptor)
    pixel_size = formats.pixel_size(pair, descriptor.image_type)

    slices = extents["depth"] * extents["array_size"]
    box = packed(0, Box(0, extents["width"] * pixel_size, extents["height"], slices))
    has_slices = _IMAGE_TYPES[descriptor.image_type].axes[-1] in ("depth", "array_size")
    slice_pitch = descriptor.slice_pitch if has_slices else 0
    given = with_pitches(box, descriptor.row_pitch, slice_pitch, cl.INVALID_IMAGE_DESCRIPTOR)
    if given.row_pitch % pixel_size or given.slice_pitch % given.row_pitch:
        raise ApiError(
            cl.INVALID_IMAGE_DESCRIPTOR,
            f"the row pitch, {given.row_pitch}, must be a multiple of a pixel's {pixel_size} bytes,"
            f" and the slice pitch, {given.slice_pitch}, a multiple of the row pitch",
        )
    if flags & cl.MEM_USE_HOST_PTR:
        box = given
    size = box.slice_pitch * slices
    require_size(call, size, cl.INVALID_IMAGE_SIZE)
    layout = ImageLayout(
        row_pitch=box.row_pitch,
        slice_pitch=box.slice_pitch,
        channel_order=pair[0],
        channel_type=pair[1],
        **extents,
    )
    if buffer:
        flags = memory_flags.inherited(flags, buffer.flags)
        if size > buffer.size:
            message = f"the image needs {size} bytes, but its buffer has {buffer.size}"
            raise ApiError(cl.INVALID_IMAGE_SIZE, message)
        image = Image(
            context, flags, buffer.storage, buffer.offset, size, call.site, buffer, layout
        )
    else:
        source = transfers.in_host(pointer, given) if pointer else None
        storage = call.device.allocate(size, initialized=source is not None)
        image = Image(context, flags, storage, 0, size, call.site, None, layout)
        if source:
            take_contents(call, image, box, source)
    image.object_type, image.layout, image.pixel_size = descriptor.image_type, layout, pixel_size
    image.extent = box
    return image


def _read_descriptor(call: Call, address: int) -> _Descriptor | None:
    if not address:
        return None
    return _Descriptor(*_DESCRIPTOR.unpack(call.host.read(address, _DESCRIPTOR.size)))


@handles("clCreateImage")
def create_image(
    call: Call,
    context: ContextObject,
    flags: int,
    pair: bytes | None,
    descriptor: int,
    pointer: int,
) -> int:
    described = _read_descriptor(call, descriptor)
    return call.create(_create(call, context, flags, pair, described, pointer))


@handles("clCreateImageWithProperties")
def create_image_with_properties(
    call: Call,
    context: ContextObject,
    address: int,
    flags: int,
    pair: bytes | None,
    descriptor: int,
    pointer: int,
) -> int:
    property_list = read_properties(call, address)
    image = _create(call, context, flags, pair, _read_descriptor(call, descriptor), pointer)
    image.property_list = property_list
    return call.create(image)


@handles("clCreateImage2D", "clCreateImage3D")
def create_old_image(
    call: Call, context: ContextObject, flags: int, pair: bytes | None, *numbers: int
) -> int:
    if call.name == "clCreateImage2D":
        width, height, row_pitch, pointer = numbers
        descriptor = _Descriptor(cl.MEM_OBJECT_IMAGE2D, width, height, 1, 1, row_pitch, 0)
    else:
        width, height, depth, row_pitch, slice_pitch, pointer = numbers
        descriptor = _Descriptor(
            cl.MEM_OBJECT_IMAGE3D, width, height, depth, 1, row_pitch, slice_pitch
        )
    try:
        return call.create(_create(call, context, flags, pair, descriptor, pointer))
    except ApiError as error:
        if error.code == cl.INVALID_IMAGE_DESCRIPTOR:  # These calls are older than that code.
            error.code = cl.INVALID_IMAGE_SIZE
        raise


@handles("clGetSupportedImageFormats")
def get_supported_formats(
    call: Call,
    context: ContextObject,
    flags: int,
    image_type: int,
    entries: int,
    room: int,
    count: int,
) -> None:
    memory_flags.require_valid(flags & ~cl.MEM_KERNEL_READ_AND_WRITE)
    if image_type not in _IMAGE_TYPES:
        raise ApiError(cl.INVALID_VALUE, f"{image_type:#x} is not a type of image")
    if room and not entries:
        raise ApiError(cl.INVALID_VALUE, "`num_entries` is 0, though a list is given to fill")
    pairs = formats.supported(image_type)
    call.host.write(room, b"".join(info.uint(*pair) for pair in pairs[:entries]))
    call.host.write(count, info.uint(len(pairs)))


@handles("clGetImageInfo")
def get_image_info(call: Call, image: Image, name: int) -> bytes | None:
    def extent(axis: str) -> bytes:
        return info.ulong(getattr(image.layout, axis) if axis in image.shape.axes else 0)

    return {
        cl.IMAGE_FORMAT: info.uint(*image.format),
        cl.IMAGE_ELEMENT_SIZE: info.ulong(image.pixel_size),
        cl.IMAGE_ROW_PITCH: info.ulong(image.layout.row_pitch),
        cl.IMAGE_SLICE_PITCH: info.ulong(image.layout.slice_pitch if image.has_slices else 0),
        cl.IMAGE_WIDTH: extent("width"),
        cl.IMAGE_HEIGHT: extent("height"),
        cl.IMAGE_DEPTH: extent("depth"),
        cl.IMAGE_ARRAY_SIZE: extent("array_size"),
        cl.IMAGE_BUFFER: info.handle(image.base),
        cl.IMAGE_NUM_MIP_LEVELS: info.uint(0),
        cl.IMAGE_NUM_SAMPLES: info.uint(0),
    }.get(name)
