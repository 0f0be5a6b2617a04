"""Memory at Oclgrind's synthetic addresses, which have an object's number in their high bits and
the offset in their low bits.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import gdb

from clscope.tools.debugger.extension import frames
from clscope.tools.debugger.extension.control import Control

from .source import PromptSource, starts_in

_PRIVATE_SHIFT = 32
_ROW = 4


class MemoryRegion(NamedTuple):
    space: str
    address: int
    """As Oclgrind would show it."""
    size: int
    real: int = 0
    """Its address in the device's process."""
    data: bytes = b""
    """Its contents, if they are not to be read from `real`."""

    def read(self, offset: int, size: int) -> bytes:
        if self.data or not size:
            return self.data[offset : offset + size]
        return bytes(gdb.selected_inferior().read_memory(self.real + offset, size))


def variables_of(frame: gdb.Frame) -> list[gdb.Symbol]:
    """The parameters and variables in all blocks of the frame's function, in source order."""
    function = frames.function_block(frame)
    blocks = {(function.start, function.end, True): function}
    for address in starts_in(function):
        block = gdb.block_for_pc(address)
        while block and not block.function:
            blocks[block.start, block.end, False] = block
            block = block.superblock
    symbols = [s for block in blocks.values() for s in block if s.is_argument or s.is_variable]
    return sorted(symbols, key=lambda symbol: symbol.line)


def rows(address: int, data: bytes) -> str:
    starts = range(0, len(data), _ROW)
    return "".join(
        f"\n{address + at:16X}: {data[at : at + _ROW].hex(' ').upper()}" for at in starts
    )


class MemoryView:
    """The memory at one stop. `item_frames` are the frames of the work-item that is shown."""

    def __init__(
        self, control: Control, source: PromptSource, item_frames: list[gdb.Frame]
    ) -> None:
        device, group = control.require_group()
        shared = {at: MemoryRegion("global", at, len(data), 0, data) for at, data in source.data}
        self.regions: list[MemoryRegion] = []
        for number, space, address, size in group.launch.description["objects"]:
            region = MemoryRegion(space, address, size, device.base_of(number))
            if space != "global":
                self.regions.append(region)
            elif region.real and (address not in shared or size >= shared[address].size):
                shared[address] = region
        self.regions += sorted(shared.values())
        self._add_private(item_frames)

    def shown(self, pointer: int) -> int:
        """The synthetic address for a real one. One that is in no object stays as it is."""
        near = [r for r in self.regions if r.real and 0 <= pointer - r.real <= r.size]
        region = max(near, key=lambda region: region.real, default=None)
        return region.address + pointer - region.real if region else pointer

    def holds(self, pointer: int, size: int) -> bool:
        return any(r.real and 0 <= pointer - r.real <= r.size - size for r in self.regions)

    def read(self, space: str, address: int, size: int) -> bytes | None:
        for region in self.regions:
            if region.space == space and 0 <= address - region.address <= region.size - size:
                return region.read(address - region.address, size)
        return None

    def _add_private(self, item_frames: list[gdb.Frame]) -> None:
        numbers, pointers = itertools.count(1), {}
        for frame in reversed(item_frames):
            for symbol in filter(lambda symbol: symbol.needs_frame, variables_of(frame)):
                value = symbol.value(frame)
                if value.is_optimized_out or value.address is None:
                    continue
                if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
                    pointers[len(self.regions)] = int(value)
                address = next(numbers) << _PRIVATE_SHIFT
                self.regions.append(
                    MemoryRegion("private", address, value.type.sizeof, int(value.address))
                )
        for index, pointer in pointers.items():
            data = self.shown(pointer).to_bytes(8, "little")
            self.regions[index] = self.regions[index]._replace(data=data)
