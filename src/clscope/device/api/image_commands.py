"""Reading, writing, copying and filling images."""

from clscope.device.api import formats, transfers
from clscope.device.api.buffer import Buffer
from clscope.device.api.buffer_commands import enqueue_copy, exchange
from clscope.device.api.image import Image, with_pitches
from clscope.device.boxes import packed
from clscope.device.calls import Call, handles
from clscope.device.commands.scheduler import Queue
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl


@handles("clEnqueueReadImage", "clEnqueueWriteImage")
def exchange_image(
    call: Call,
    queue: Queue,
    image: Image,
    blocking: int,
    origin: bytes | None,
    region: bytes | None,
    row_pitch: int,
    slice_pitch: int,
    pointer: int,
) -> None:
    box = image.box(origin, region, "origin")
    host = with_pitches(box, row_pitch, slice_pitch if image.has_slices else 0, cl.INVALID_VALUE)
    exchange(call, queue, image, blocking, box, transfers.in_host(pointer, host))


@handles("clEnqueueCopyImage")
def copy_image(
    call: Call,
    queue: Queue,
    source: Image,
    target: Image,
    source_origin: bytes | None,
    target_origin: bytes | None,
    region: bytes | None,
) -> None:
    if source.format != target.format:
        raise ApiError(cl.IMAGE_FORMAT_MISMATCH, "the two images have different formats")
    at = source.box(source_origin, region, "src_origin")
    to = target.box(target_origin, region, "dst_origin")
    enqueue_copy(call, queue, cl.COMMAND_COPY_IMAGE, source, at, target, to)


@handles("clEnqueueCopyImageToBuffer")
def copy_image_to_buffer(
    call: Call,
    queue: Queue,
    image: Image,
    buffer: Buffer,
    origin: bytes | None,
    region: bytes | None,
    offset: int,
) -> None:
    _require_apart(image, buffer)
    box = image.box(origin, region, "src_origin")
    command_type = cl.COMMAND_COPY_IMAGE_TO_BUFFER
    enqueue_copy(call, queue, command_type, image, box, buffer, packed(offset, box))


@handles("clEnqueueCopyBufferToImage")
def copy_buffer_to_image(
    call: Call,
    queue: Queue,
    buffer: Buffer,
    image: Image,
    offset: int,
    origin: bytes | None,
    region: bytes | None,
) -> None:
    _require_apart(image, buffer)
    box = image.box(origin, region, "dst_origin")
    command_type = cl.COMMAND_COPY_BUFFER_TO_IMAGE
    enqueue_copy(call, queue, command_type, buffer, packed(offset, box), image, box)


@handles("clEnqueueFillImage")
def fill_image(
    call: Call, queue: Queue, image: Image, colour: int, origin: bytes | None, region: bytes | None
) -> None:
    image.require_context_of(queue, "`image`")
    if not colour:
        raise ApiError(cl.INVALID_VALUE, "`fill_color` is null")
    box = image.box(origin, region, "origin")
    pixel = formats.pixel(image.format, call.host.read(colour, formats.colour_size(image.format)))
    call.enqueue(queue, cl.COMMAND_FILL_IMAGE, transfers.fill(image, box, pixel))


def _require_apart(image: Image, buffer: Buffer) -> None:
    if image.base is buffer:
        raise ApiError(cl.INVALID_MEM_OBJECT, "the image is made from that very buffer")
