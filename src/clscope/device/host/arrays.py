"""What can be learnt of an array of the host's: where it ends, how long it lives, and its type."""

import ast
import ctypes
import os
import struct
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from clscope import datalayout
from clscope.datalayout import DataLayout
from clscope.device.link.channel import Channel
from clscope.device.sites import CallSite, is_system_code
from clscope.native import protocol

if TYPE_CHECKING:
    from clscope.binary.dwarf.variables import StackVariable

_BLOCK = struct.Struct(protocol.format_of("Block"))
_THOROUGH_ROUNDS = 4
"""A call site's first arrays are looked for in the heap, on the stack and in debug information."""
_LONGEST_FRAME = 16000
_NUMPY_KINDS: dict[str, datalayout.NumberKind] = {"f": "real", "i": "integer", "u": "integer"}
_LANES = ("x", "y", "z", "w", "padding", *(f"s{lane:x}" for lane in range(16)))


class HostFrame(NamedTuple):
    file: str
    code: int
    """The address of its call, as the file has it."""
    stack_pointer: int
    frame_address: int
    return_address: int
    """It lies just below `frame_address`, for as long as the function has not returned."""

    def variables(self) -> "list[StackVariable]":
        from clscope.binary.dwarf.variables import StackFrame
        from clscope.binary.symbolize import variables_at

        if is_system_code(self.file):
            return []
        frame = StackFrame(self.stack_pointer, self.frame_address)
        return variables_at(self.file, self.code - 1, frame)


class HostArray(NamedTuple):
    name: str
    """How a message calls it, such as "`samples`" or "its block of the heap"."""
    start: int
    end: int
    """Equal to `start` if the memory is freed."""
    frame: HostFrame | None = None
    """Set if it is on the stack."""
    is_on_heap: bool = False

    def is_gone(self, channel: Channel, is_thorough: bool) -> bool:
        if frame := self.frame:
            word = channel.ask(protocol.ASK_PEEK, frame.frame_address - 8, 8)
            return int.from_bytes(word, "little") != frame.return_address
        words = self.start, self.start + 1, is_thorough and self.is_on_heap
        kind, _, _ = _BLOCK.unpack_from(channel.ask(protocol.ASK_BLOCK, *words))
        return kind in (protocol.BLOCK_FREED, protocol.BLOCK_UNMAPPED)


class HostArrays:
    """Its methods ask the thread that is making the call."""

    def __init__(self) -> None:
        self._rounds: Counter[tuple[CallSite, object]] = Counter()

    def is_early(self, site: CallSite, purpose: object) -> bool:
        self._rounds[site, purpose] += 1
        return self._rounds[site, purpose] <= _THOROUGH_ROUNDS

    def find(self, channel: Channel, site: CallSite, start: int, end: int) -> HostArray | None:
        """The array that holds `start`, if that can be told."""
        is_thorough = self.is_early(site, (end - start).bit_length()) and not site.is_in_python
        answer = channel.ask(protocol.ASK_BLOCK, start, end, is_thorough)
        kind, first, size = _BLOCK.unpack_from(answer)
        if kind in (protocol.BLOCK_FREED, protocol.BLOCK_UNMAPPED):
            return HostArray("memory that is not allocated", start, start)
        if kind and not first <= start < first + size:
            return None
        if kind == protocol.BLOCK_HEAP:
            return HostArray("its allocation", first, first + size, is_on_heap=True)
        if kind == protocol.BLOCK_PAGES:
            return HostArray("the process's memory there", first, first + size)
        for file, address, _ in _records(answer[_BLOCK.size :]):
            return _static_array(file, address, start)
        return _stack_array(channel, start) if is_thorough else None

    def element_type(self, channel: Channel, site: CallSite, start: int) -> DataLayout | None:
        """The type of what lies at `start`: for an array, that of its elements."""
        if site.is_in_python:
            return _numpy_layout(channel.ask(protocol.ASK_NUMPY, start))
        found: dict[tuple[int, object], DataLayout] = {}
        for frame in _frames(channel):
            for layout in _types_in_frame(channel, frame, start):
                is_bytes = all(each.size == 1 or each.kind == "opaque" for each in layout.members)
                if not is_bytes:
                    found.setdefault((layout.size, layout.members), layout)
        # Pointers of several types to one array mean that the program reinterprets it.
        return next(iter(found.values())) if len(found) == 1 else None


def _records(text: bytes) -> Iterator[tuple[str, int, str]]:
    fields = os.fsdecode(text).split("\0")
    for file, address, rest in zip(fields[1::4], fields[2::4], fields[3::4], strict=False):
        yield file, int(address), rest


def _frames(channel: Channel) -> list[HostFrame]:
    records = _records(channel.ask(protocol.ASK_FRAMES))
    return [HostFrame(file, code, *map(int, rest.split())) for file, code, rest in records]


def _static_array(file: str, file_address: int, start: int) -> HostArray | None:
    from clscope.binary.symbolize import objects_at

    symbol = max(objects_at(file, file_address), key=lambda each: each.size, default=None)
    if symbol is None:
        return None
    first = start - (file_address - symbol.address)
    return HostArray(f"`{symbol.name.partition('.')[0]}`", first, first + symbol.size)


def _stack_array(channel: Channel, start: int) -> HostArray | None:
    for frame in _frames(channel):
        if frame.stack_pointer <= start < frame.frame_address:
            holders = [v for v in frame.variables() if 0 <= start - v.address < v.type.layout.size]
            if not holders:
                return HostArray("its function's frame", start, frame.frame_address - 8, frame)
            # The compiler may have merged this call with one from another scope.
            name, first, type, _ = max(holders, key=lambda v: (v.type.layout.size, v.is_in_scope))
            return HostArray(f"`{name}`", first, first + type.layout.size, frame)
    return None


def _types_in_frame(channel: Channel, frame: HostFrame, start: int) -> Iterator[DataLayout]:
    """Those of the variables that are at `start`, and of the pointers that point there."""
    for _, address, type, _ in (each for each in frame.variables() if each.is_in_scope):
        if address == start:
            yield type.element
        elif type.pointers and type.layout.size <= _LONGEST_FRAME:
            data = channel.ask(protocol.ASK_PEEK, address, type.layout.size)
            wanted = bytes(ctypes.c_uint64(start))
            yield from (target for at, target in type.pointers if data[at : at + 8] == wanted)


def _numpy_layout(text: bytes) -> DataLayout | None:
    try:
        fields, shape = ast.literal_eval(text.decode())
    except (SyntaxError, ValueError):  # It is empty, or the type has Python objects attached.
        return None
    layout = _numpy_fields(fields)
    has_rows_of_three = len(shape) > 1 and shape[-1] == 3 and not layout.is_struct
    return layout.repeated(3) if has_rows_of_three else layout


def _numpy_fields(description: str | tuple[Any, ...] | list[Any]) -> DataLayout:
    """Reads `dtype.descr`. A field with no name is padding, unless it is the only one."""
    import numpy as np

    if isinstance(description, tuple):
        description = description[0]
    if isinstance(description, str):
        type = np.dtype(description)
        if type.kind == "c":
            return datalayout.number("", "real", type.itemsize // 2).repeated(2).named(type.name)
        return datalayout.number(type.name, _NUMPY_KINDS.get(type.kind, "opaque"), type.itemsize)
    fields, size = [], 0
    for name, inner, *extents in description:
        layout = _numpy_fields(inner)
        layout = layout.repeated(int(np.prod(extents[0]))) if extents else layout
        if len(description) == 1 and not name:
            return layout
        if name:
            fields.append((name if isinstance(name, str) else name[1], size, layout))
        size += layout.size
    is_alike = len({layout for _, _, layout in fields}) == 1
    if is_alike and all(name.rstrip("0") in _LANES or name in _LANES for name, _, _ in fields):
        lane = fields[0][2]  # It is one of PyOpenCL's vector types.
        return lane.repeated(size // lane.size)
    return datalayout.structure("a structured dtype", size, fields)
