"""Makes the bytes that a variable starts with, or should end with."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clscope.sessions.data import datafiles, encoding
from clscope.sessions.data.datatypes import Array, Bytes, DataType, Field
from clscope.sessions.file import model
from clscope.sessions.file.model import ByteRanges, Content, SessionPlace

_LARGEST_RANDOM_INTEGER = 100


@dataclass(frozen=True)
class ContentsRequest:
    name: str
    type: DataType
    size: int | None
    """In bytes, if it is known."""
    place: SessionPlace
    image_format: tuple[str, str] | None = None


def make(content: Content | None, request: ContentsRequest) -> tuple[Bytes, tuple[int, ...]]:
    """The bytes, and the shape that they came in if they had one."""
    type, place = request.type, request.place
    shape: tuple[int, ...] = ()
    match content:
        case model.LiteralValues(items):
            data, origin = encoding.from_items(items, type, place), "`values`"
        case model.LiteralBytes(raw):
            data, origin = np.frombuffer(raw, np.uint8), "`bytes`"
        case model.GivenArray(array):
            (data, shape), origin = datafiles.from_array(array, type, place), "the array"
        case model.File(path):
            count = request.size and request.size // type.size
            data, shape = datafiles.read(content, type, count, place, request.image_format)
            origin = path.name
        case _:
            return _generated(content, request), ()
    if len(data) != request.size and (request.size or len(data) % type.size or not len(data)):
        expected = _amount(request.size, type) if request.size else f"whole `{type.name}` elements"
        raise place.error(f"{origin} holds {_amount(len(data), type)}, expected {expected}")
    return data, shape


def _amount(size: int, type: DataType) -> str:
    return f"{size} bytes" if size % type.size else f"{size // type.size} of `{type.name}`"


def _generated(content: Content | None, request: ContentsRequest) -> Bytes:
    type, place = request.type, request.place
    if request.size is None:
        hint = 'add `count = 1024`, or `count = "global_size"` for one for each work-item'
        raise place.error("it does not say how many elements it has", hint)
    data, count = np.zeros(request.size, np.uint8), request.size // type.size
    match content:
        case model.Fill(value):
            element = encoding.element(value, type, place)
            if element.any():
                data[: count * type.size].reshape(count, type.size)[:] = element
        case model.Range(start, step):
            total = count * type.width
            is_whole = isinstance(start, int) and isinstance(step, int)
            fits = max(abs(start), abs(step), abs(start + step * total)) < 1 << 62
            integer_type = int if fits else object  # Python's integers do not overflow.
            numbers = np.arange(total, dtype=integer_type if is_whole else float)
            whole = encoding.from_numbers(start + step * numbers, type, place.at("range"))
            data[: len(whole)] = whole
        case model.Random(seed=seed):
            bits = np.random.PCG64(zlib.crc32(request.name.encode()) if seed is None else seed)
            for field in type.fields:
                # numpy keeps the raw stream the same in every release, but not its distributions.
                raw = bits.random_raw((count, field.count))
                type.view(data, field)[:] = _random(raw, content, field, request)
    return data


def _random(raw: Array, content: model.Random, field: Field, request: ContentsRequest) -> Array:
    place, is_real = request.place.at("random"), field.dtype.kind == "f"
    default = 1 if is_real else _LARGEST_RANDOM_INTEGER
    if request.image_format and not is_real:
        default = np.iinfo(field.dtype).max + 1
    low, high = content.low or 0, default if content.high is None else content.high
    if not low < high:
        raise place.error(f"found low = {low} and high = {high}, expected low to be below high")
    if is_real:
        first, last = encoding.converted(np.array([[low, high]], object), field.dtype, place)[0]
        # The top 53 bits, as many as a double holds, make a fraction from 0 up to 1.
        values = (low + (raw >> np.uint64(11)) * 2.0**-53 * (high - low)).astype(field.dtype)
        result: Array = np.minimum(values, np.nextafter(last, first))
        return result
    # Only for its error, if the type cannot hold the range.
    encoding.converted(np.array([[low, high - 1]], object), field.dtype, place)
    span = int(high) - int(low)
    offsets = raw % np.uint64(span) if span < 1 << 64 else raw
    return (offsets + np.uint64(int(low) % (1 << 64))).astype(field.dtype)


def mask_of(ranges: ByteRanges, size: int, place: SessionPlace) -> Array:
    """True for each byte in the ranges."""
    pairs = datafiles.load_npy(ranges, place) if isinstance(ranges, Path) else np.array(ranges)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise place.error(f"found an array of shape {pairs.shape}, expected pairs of integers")
    if pairs.size and not (pairs.min() >= 0 and pairs.max() <= size):
        raise place.error(f"found byte {pairs.max()}, expected at most its size of {size}")
    steps = np.zeros(size + 1, np.int32)
    np.add.at(steps, pairs[:, 0], 1)
    np.add.at(steps, pairs[:, 1], -1)
    return np.cumsum(steps[:-1], dtype=np.int32) > 0


def ranges_of(mask: Array) -> Array:
    """The reverse of `mask_of`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
