"""The sizes that the device reports and enforces, and `--device-limits`, which lowers them."""

import os
import re
from typing import NamedTuple

from clscope.errors import ClscopeError
from clscope.settings import Imitation


class Limits(NamedTuple):
    local_memory: int
    work_group_size: int
    allocation_size: int
    global_memory: int
    constant_memory: int
    """For each `__constant` argument."""
    image_size: int
    """The width of a 1-D or 2-D image. Setting it also sets the height, and caps 3-D images."""
    image_height: int
    image_3d_width: int
    image_3d_height: int
    image_3d_depth: int
    local_size_x: int
    local_size_y: int
    local_size_z: int
    image_layers: int = 2048
    image_buffer_size: int = 1 << 27
    """In pixels."""
    sub_buffer_alignment: int = 128
    sub_group_size: int = 0
    """0 leaves it to the settings."""
    # What one kernel may need. With 0 there is no limit.
    private_memory: int = 0
    argument_bytes: int = 0
    constant_arguments: int = 0
    read_images: int = 0
    write_images: int = 0
    samplers: int = 0

    @property
    def local_sizes(self) -> tuple[int, int, int]:
        return self.local_size_x, self.local_size_y, self.local_size_z

    @property
    def image_3d_sizes(self) -> tuple[int, int, int]:
        return self.image_3d_width, self.image_3d_height, self.image_3d_depth


PRESETS = {
    "nvidia": "local-memory=48K, work-group-size=1024, constant-memory=64K",
    "amd": "local-memory=64K, work-group-size=256",
    "intel-gpu": "local-memory=64K, work-group-size=256, allocation-size=2G",
    "apple": "local-memory=32K, work-group-size=256",
    "mobile": "local-memory=32K, work-group-size=256, constant-memory=64K,"
    " allocation-size=256M, global-memory=1G, image-size=8192",
}

_KEYS = {field.replace("_", "-"): field for field in Limits._fields}
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LOCAL_SIZES = ("local_size_x", "local_size_y", "local_size_z")
_IMAGE_3D_SIZES = ("image_3d_width", "image_3d_height", "image_3d_depth")
_ANY = (1, 1 << 46)
_RANGES = {
    **dict.fromkeys(("work_group_size", *_LOCAL_SIZES), (1, 1024)),
    **dict.fromkeys(("image_size", "image_height", *_IMAGE_3D_SIZES, "image_layers"), (1, 65536)),
    **dict.fromkeys(
        ("constant_arguments", "read_images", "write_images", "samplers"), (1, 1 << 30)
    ),
    "local_memory": (1, 16 << 20),
    "image_buffer_size": (1, 1 << 28),
    "sub_buffer_alignment": (128, 1 << 20),
    "sub_group_size": (1, 128),
}
"""What clscope can serve."""
_POWERS_OF_TWO = ("sub_buffer_alignment", "sub_group_size")
_QUERIES = {
    "local_memory": "DEVICE_LOCAL_MEM_SIZE",
    "work_group_size": "DEVICE_MAX_WORK_GROUP_SIZE",
    "allocation_size": "DEVICE_MAX_MEM_ALLOC_SIZE",
    "global_memory": "DEVICE_GLOBAL_MEM_SIZE",
    "constant_memory": "DEVICE_MAX_CONSTANT_BUFFER_SIZE",
    "image_size": "DEVICE_IMAGE2D_MAX_WIDTH",
    "image_height": "DEVICE_IMAGE2D_MAX_HEIGHT",
    "image_3d_width": "DEVICE_IMAGE3D_MAX_WIDTH",
    "image_3d_height": "DEVICE_IMAGE3D_MAX_HEIGHT",
    "image_3d_depth": "DEVICE_IMAGE3D_MAX_DEPTH",
    "image_layers": "DEVICE_IMAGE_MAX_ARRAY_SIZE",
    "image_buffer_size": "DEVICE_IMAGE_MAX_BUFFER_SIZE",
    "argument_bytes": "DEVICE_MAX_PARAMETER_SIZE",
    "constant_arguments": "DEVICE_MAX_CONSTANT_ARGS",
    "read_images": "DEVICE_MAX_READ_IMAGE_ARGS",
    "write_images": "DEVICE_MAX_WRITE_IMAGE_ARGS",
    "samplers": "DEVICE_MAX_SAMPLERS",
}
"""The limits that one query gives, as they are."""
_HINT = f"give a preset ({', '.join(PRESETS)}) or KEY=VALUE with a key of {', '.join(_KEYS)}"


def parse(text: str, imitation: Imitation | None = None) -> Limits:
    """Reads presets and settings such as "amd,local-memory=16K". Later ones win.

    They are laid over the limits of the imitated device.
    """
    given = _read(text)
    chosen = _following(_imitated(imitation), given) | given if imitation else given
    memory = chosen.get("global_memory", os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    allocation = chosen.get("allocation_size", max(1, memory // 2))
    group, image = chosen.get("work_group_size", 1024), chosen.get("image_size", 16384)
    defaults = {
        "local_memory": 1 << 20,
        "work_group_size": group,
        "allocation_size": allocation,
        "global_memory": memory,
        "constant_memory": min(allocation, 128 << 20),
        "image_size": image,
        "image_height": image,
        **dict.fromkeys(_IMAGE_3D_SIZES, min(image, 2048)),
    }
    local_sizes = {name: min(chosen.get(name, group), group) for name in _LOCAL_SIZES}
    return Limits(**defaults | chosen | local_sizes)


def unserved(imitation: Imitation) -> list[str]:
    """The imitated device's limits that clscope cannot serve, each with the one it gets."""
    served, reported = _imitated(imitation), _reported(imitation)
    return [
        f"{key}={served[name]} in place of {reported[name]}"
        for key, name in _KEYS.items()
        if name in reported and name not in _LOCAL_SIZES and reported[name] != served[name]
    ]


def _reported(imitation: Imitation) -> dict[str, int]:
    """The limits among the device's properties. A device gives 0 for what it does not have."""
    found = {name: imitation.number(query, 0) for name, query in _QUERIES.items()}
    found["sub_buffer_alignment"] = imitation.number("DEVICE_MEM_BASE_ADDR_ALIGN", 0) // 8
    sizes = imitation.properties.get("DEVICE_MAX_WORK_ITEM_SIZES")
    if sizes and isinstance(sizes.value, tuple):
        found.update(zip(_LOCAL_SIZES, map(int, sizes.value), strict=False))
    return {name: size for name, size in found.items() if size}


def _imitated(imitation: Imitation) -> dict[str, int]:
    chosen = _read(imitation.limits)
    for name, size in _reported(imitation).items():
        least, most = _RANGES.get(name, _ANY)
        chosen[name] = min(max(size, least), most)
    return chosen


def _following(imitated: dict[str, int], given: dict[str, int]) -> dict[str, int]:
    """The imitated limits, with those that depend on a given one made to agree with it."""
    limits = dict(imitated)
    for name in _LOCAL_SIZES:  # One that only repeats the size of a group goes with that.
        if limits.get(name, 0) >= limits.get("work_group_size", 1024):
            del limits[name]
    if "image_size" in given:
        limits.pop("image_height", None)
    for name, caps in {
        "allocation_size": ("global_memory",),
        "constant_memory": ("global_memory", "allocation_size"),
        **dict.fromkeys(_IMAGE_3D_SIZES, ("image_size",)),
    }.items():
        if name in limits:
            limits[name] = min([limits[name], *(given[cap] for cap in caps if cap in given)])
    return limits


def _read(text: str) -> dict[str, int]:
    chosen: dict[str, int] = {}
    for item in filter(None, map(str.strip, text.lower().replace("_", "-").split(","))):
        key, equals, value = map(str.strip, item.partition("="))
        if not equals and key in PRESETS:
            chosen |= _read(PRESETS[key])
        elif equals and key in _KEYS:
            chosen[_KEYS[key]] = _size(key, value)
        elif key in _KEYS:
            raise ClscopeError(f"the device limit `{key}` needs a value, as in {key}=256")
        else:
            raise ClscopeError(f"`{key}` is not a device limit or a preset", _HINT)
    return chosen


def _size(key: str, value: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18}) *(?:([kmgt])i?)?b?", value)
    if not match:
        raise ClscopeError(
            f"the device limit `{key}` is `{value}`, which is not a size",
            "write a whole number, with K, M or G for a power of 1024",
        )
    size = int(match[1]) * _UNITS[match[2] or ""]
    least, most = _RANGES.get(_KEYS[key], _ANY)
    if not least <= size <= most:
        raise ClscopeError(f"the device limit `{key}` is {size}; it must be from {least} to {most}")
    if _KEYS[key] in _POWERS_OF_TWO and size & (size - 1):
        raise ClscopeError(f"the device limit `{key}` is {size}; it must be a power of two")
    return size
