"""Reads a variable's content from a file, or from an array."""

import math
import os
import warnings
from pathlib import Path

import numpy as np

from clscope.sessions.data import encoding
from clscope.sessions.data.datatypes import Array, Bytes, DataType
from clscope.sessions.file import images
from clscope.sessions.file.model import File, SessionPlace
from clscope.sessions.file.tables import nearest

MAX_BYTES = 16 << 30

Loaded = tuple[Bytes, tuple[int, ...]]
"""Bytes, and their shape in elements if the source has one."""

_TABLES = (".csv", ".tsv", ".txt")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
_OTHER_FORMATS = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers", ".json"), "save it as CSV"),
    **dict.fromkeys((".npz", ".mat", ".h5", ".hdf5", ".gz", ".zip"), "save one array as .npy"),
}


def read(
    file: File,
    type: DataType,
    count: int | None,
    place: SessionPlace,
    image_format: tuple[str, str] | None,
) -> Loaded:
    path, suffix = file.path, file.path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise place.error(f"{suffix} files such as {path} are not read", _OTHER_FORMATS[suffix])
    if suffix in _TABLES:
        from clscope.sessions.data import spreadsheets

        return from_array(spreadsheets.read(file, type, count, place), type, place)
    if file.column or file.decimal:
        raise place.error(f"`column` and `decimal` are for CSV files, and {path} is not one")
    if suffix == ".npy":
        return from_array(load_npy(path, place), type, place)
    if suffix in _PICTURES:
        return from_array(_picture(path, type, place, image_format), type, place)
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise place.error(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB")
        return np.fromfile(path, np.uint8), ()
    except OSError as error:
        raise place.error(f"cannot read {path}: {error.strerror}") from None


def load_npy(path: Path, place: SessionPlace) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        raise place.error(f"cannot read {path} as a .npy file of numbers: {error}") from None
    return np.asarray(array)


def from_array(array: Array, type: DataType, place: SessionPlace) -> Loaded:
    if array.dtype.names:
        return _from_records(array, type, place), array.shape
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    if array.dtype.kind not in "biufO":
        raise place.error(f"found an array of {array.dtype}, expected numbers")
    if type.item and type.length == 3 and array.shape[1:][-1:] == (4,):
        array = array[..., :3]
    shape = array.shape[:-1] if type.width > 1 or array.shape[1:][-1:] == (1,) else array.shape
    data = encoding.from_numbers(array, type, place)
    return data, shape if math.prod(shape) * type.size == len(data) else ()


def _from_records(array: Array, type: DataType, place: SessionPlace) -> Bytes:
    """Matches the array's fields to the members by name, so their layouts may differ."""
    names, flat = array.dtype.names or (), array.reshape(-1)
    if not type.members:  # PyOpenCL's vector types are records of their lanes.
        return from_array(np.stack([flat[name] for name in names], -1), type, place)[0]
    members = encoding.members_of(type)
    data = np.zeros((len(flat), type.size), np.uint8)
    for name in names:
        if name in members:
            offset, member = members[name]
            part = from_array(flat[name], member, place)[0]
            if len(part) != len(flat) * member.size:
                raise place.error(f"the array's `{name}` is not one `{member.name}` in each record")
            data[:, offset : offset + member.size] = part.reshape(len(flat), member.size)
        elif not name.lstrip("_").startswith("pad"):
            raise place.error(f"`{type.name}` has no member `{name}`", nearest(name, members))
    absent = [name for name, _, _ in type.members if name and name not in names]
    if absent and not type.is_union:
        raise place.error(f"the array has no field for the member `{absent[0]}` of `{type.name}`")
    return data.reshape(-1)


def _picture(
    path: Path, type: DataType, place: SessionPlace, image_format: tuple[str, str] | None
) -> Array:
    """A picture's pixels. They are scaled for floating-point and normalised channels only."""
    from PIL import Image, ImageOps

    lanes = {1: "r", 2: "ra", 3: "rgb", 4: "rgba"}.get(type.width)
    if image_format:
        lanes = None if image_format[1] in images.PACKED else images.ORDERS[image_format[0]][1]
    if type.scalar is None or lanes is None:
        raise place.error(f"a picture has one to four channels, so it cannot fill `{type.name}`")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as opened:
            picture = ImageOps.exif_transpose(opened) or opened
            is_deep = picture.mode.startswith(("I", "F"))
            if is_deep:
                full_scale = 1 if picture.mode == "F" else 65535
                grey = np.asarray(picture)
                colours = np.stack([grey, grey, grey, np.full_like(grey, full_scale)], -1)
            else:
                full_scale = 255
                is_grey = lanes in ("r", "ra")
                colours = np.asarray(picture.convert("LA" if is_grey else "RGBA").convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise place.error(f"cannot read {path} as a picture: {error}") from None
    pixels: Array = colours[..., ["rgba".index(lane) for lane in lanes]]
    if type.scalar.kind == "f":
        return pixels / full_scale
    if image_format and "norm" in image_format[1]:
        return np.rint(pixels * (np.iinfo(type.scalar).max / full_scale))
    return pixels
