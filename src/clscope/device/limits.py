"""The sizes that the device reports and enforces, and `--device-limits`, which lowers them."""

import os
import re
from typing import NamedTuple

from clscope.errors import ClscopeError


class Limits(NamedTuple):
    local_memory: int
    work_group_size: int
    allocation_size: int
    global_memory: int
    constant_memory: int
    """For each `__constant` argument."""
    image_size: int
    """The width or height of an image."""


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
_LARGEST = {"work_group_size": 1024, "local_memory": 16 << 20, "image_size": 65536}
_HINT = f"give a preset ({', '.join(PRESETS)}) or KEY=VALUE with a key of {', '.join(_KEYS)}"


def parse(text: str) -> Limits:
    """Reads presets and settings such as "amd,local-memory=16K". Later ones win."""
    chosen = _read(text)
    memory = chosen.get("global_memory", os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    allocation = chosen.get("allocation_size", max(1, memory // 2))
    defaults = Limits(
        local_memory=1 << 20,
        work_group_size=1024,
        allocation_size=allocation,
        global_memory=memory,
        constant_memory=min(allocation, 128 << 20),
        image_size=16384,
    )
    return defaults._replace(**chosen)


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
    largest = _LARGEST.get(_KEYS[key], 1 << 46)
    if not 1 <= size <= largest:
        raise ClscopeError(f"the device limit `{key}` is {size}; it must be from 1 to {largest}")
    return size
