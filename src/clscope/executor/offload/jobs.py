"""One launch on the device: the arguments of its printed kernel, and what becomes of it."""

import ctypes
import math
import struct
from collections.abc import Callable
from dataclasses import astuple

from clscope.compiler.ir import types
from clscope.compiler.targets.opencl.manifest import Number, Pointer, PrintedKernel, Unsupported
from clscope.executor.arguments import accessible_bytes, triple
from clscope.executor.binding import Binding
from clscope.executor.launch import BufferArgument, Launch, LocalArgument
from clscope.executor.offload.placement import place
from clscope.executor.offload.programs import PrintedCode
from clscope.executor.offload.records import Bases, record_layout
from clscope.executor.offload.twins import Twin, Twins
from clscope.native import opencl_layout
from clscope.native.layout import Fixed
from clscope.native.opencl_layout import Release, Room

Argument = int | tuple[int] | bytes | None
"""As `vendors.driver` takes it."""

_LARGEST_PLAIN_GROUP = 256
"""A larger group's size is told to the vendor's compiler, which then leaves it enough registers."""
_NVIDIA_REGISTERS = 128
"""For each work-item of a large kernel. Much of what the checks keep is seldom read, so it is
better spilled than given registers that would let more work-items run."""
_NVIDIA_REGISTERS_FOR_GROUP = 1 << 16
_LOCAL_BASE = 1 << 63
_NEAR_OFFSET = (1 << 31) - 1
"""The bits of a global offset that the driver is given. NVIDIA's keeps the offset in an `int`, so
the printed kernel adds the others itself."""


class DeviceJob(Binding):
    """Creating it gives the launch's buffers their twins, and may raise `Unsupported`."""

    kernel: PrintedCode
    manifest: PrintedKernel

    def __init__(
        self, launch: Launch, code: PrintedCode, twins: Twins, is_specialised: bool
    ) -> None:
        super().__init__(launch, code, printed := code.printed)
        self.launch, self._twins, self._buffers = launch, twins, twins.buffers
        self._device = twins.buffers.link.device.imitation
        self._items = math.prod(launch.local_size)
        pairs = zip(launch.global_size, launch.local_size, strict=True)
        self._groups = math.prod(-(-whole // part) for whole, part in pairs)
        self._require_support()
        local_memory = self._device.number("DEVICE_LOCAL_MEM_SIZE", 0)
        self._placement = place(printed, launch, self.buffers, local_memory)
        self._numbers = dict(self._placement.numbers)
        if printed.cells or printed.has_copies:
            local, self._records = (
                record_layout(printed, self._items, self._groups, is_local=each)
                for each in (True, False)
            )
            self._numbers[Number("base")], self._numbers[Number("widths")] = (
                _LOCAL_BASE,
                local.widths,
            )
            self._numbers[Number("widths", index=1)] = self._records.widths
        self.twins: dict[int, Twin] = {}
        for id, buffer in self.buffers.items():
            may_unset = id in printed.may_unset or self.needs_shadow(id)
            make = twins.with_shadow if may_unset and buffer.storage.initialized else twins.of
            self.twins[id] = make(buffer.storage)
        self._scratch = {each: self._reserve(each) for each in printed.pointers}
        is_crowded = printed.is_large and self._device.name == "nvidia"
        is_capped = is_crowded and self._items * _NVIDIA_REGISTERS <= _NVIDIA_REGISTERS_FOR_GROUP
        self.options = f" -cl-nv-maxrregcount={_NVIDIA_REGISTERS}" if is_capped else ""
        """For the vendor's compiler, after those of the program."""
        # NVIDIA's compiler ignores the limit if it is told the group's size.
        is_sized = (is_specialised or self._items > _LARGEST_PLAIN_GROUP) and not is_capped
        self.macros = self._macros(is_sized)
        """The lines that go in front of the kernel's source."""

    def _require_support(self) -> None:
        given = {buffer.storage for buffer in self.buffers.values()}
        others = [each for each in self.launch.buffers() if each.storage not in given]
        if others and self.manifest.looks_up_objects:
            raise Unsupported("it may follow pointers into SVM that is not among its arguments")
        if self.manifest.claims_work and self._buffers.link.is_cpu:
            raise Unsupported(
                "it takes work from a queue, which on a CPU one work-item would drain"
            )
        if any(storage.is_fine_grained for storage in given):
            raise Unsupported("it is given fine-grained SVM, which the host may use meanwhile")

    def _reserve(self, pointer: Pointer) -> Argument:
        """The argument for a pointer to what the checks keep."""
        placement, role, scratch = self._placement, pointer.role, self._buffers.scratch
        if role in ("group_shadows", "group_cells"):
            name = role.removeprefix("group_")
            size = self._numbers[
                Number("group_shadow_bytes" if name == "shadows" else "group_cell_bytes")
            ]
            if name.upper() not in placement.far:
                return (max(size, 1),)
            return scratch(role, size * self._groups, "the checks of its local memory")
        if role == "releases":
            width = (1 << self._records.item_bits) + 1
            count = min(1 << (self._groups * width - 1).bit_length(), Room.RELEASES)
            self._numbers[Number("release_mask")] = count - 1
            self._release_bytes = opencl_layout.RELEASES_AT + count * ctypes.sizeof(Release)
            return scratch(role, self._release_bytes, "its race checks")
        sizes = {
            "cells": placement.cell_bytes,
            "origins": 16 * Room.ORIGINS,
            "printed": Room.PRINTED,
        }
        what = "its race checks" if role == "cells" else "its checks"
        return scratch(role, max(sizes[role], 1), what) if role in sizes else None

    def _macros(self, is_sized: bool) -> tuple[str, ...]:
        device, printed = self._device, self.manifest
        macros = [f"CS_{name} __global\n#define CS_{name}_ARE_FAR" for name in self._placement.far]
        if is_sized:
            size = triple(self.launch.local_size, 1)
            macros.append(f"CS_ATTRIBUTES __attribute__((reqd_work_group_size{size}))")
        # A constant argument is given the whole of its parent buffer.
        constants = [
            b for id, b in self.buffers.items() if self.variables[id].space == types.CONSTANT
        ]
        if (
            sum(b.storage.size for b in constants)
            > device.number("DEVICE_MAX_CONSTANT_BUFFER_SIZE", 0) // 2
        ):
            macros.append("CS_CONSTANT __global")
        if (
            8 * (len(printed.pointers) + len(printed.numbers))
            > device.number("DEVICE_MAX_PARAMETER_SIZE", 0) // 2
        ):
            macros.append("CS_NUMBERS_ARE_FAR")
            self._scratch[Pointer("slots")] = self._buffers.scratch(
                "numbers", 8 * len(printed.numbers), "its arguments"
            )
        return tuple(f"#define {macro}\n" for macro in macros)

    @property
    def sizes(self) -> tuple[tuple[int, ...], ...]:
        """The global size, the local size and the offset, for the driver."""
        whole, group, offset = self.launch.sizes
        return whole, group, tuple(each & _NEAR_OFFSET for each in offset)

    @property
    def printed_buffer(self) -> Argument:
        """The one for the records of printf, if the kernel has any."""
        return self._scratch.get(Pointer("printed"))

    def arguments(self, slots: int, slot: int, bases: Bases) -> list[Argument]:
        """Posts the commands that must come before the kernel. `slots` is their buffer."""
        post, printed = self._buffers.link.post, self.manifest
        self._numbers[Number("slot")] = slot * opencl_layout.SLOT_BYTES
        self._numbers[Number("launch")] = self.launch.number
        if isinstance(cells := self._scratch.get(Pointer("cells")), int):
            base, cleared = bases.next(cells, self._placement.cell_bytes, self._records)
            self._numbers[Number("base", index=1)] = base
            if cleared:
                post("fill", cells, b"\0", 0, cleared)
        if releases := self._scratch.get(Pointer("releases")):
            post("fill", releases, b"\0", 0, self._release_bytes)
        given = [
            slots if each.role == "slots" else self._pointer(each) for each in printed.pointers
        ]
        numbers = struct.pack(f"{len(printed.numbers)}Q", *map(self._number, printed.numbers))
        if table := self._scratch[Pointer("slots")]:
            post("write", table, 0, numbers)
        return [*given, table or numbers]

    def _pointer(self, pointer: Pointer) -> Argument:
        twin = self.twins.get(pointer.object)
        if pointer.role == "local":
            given = self.launch.arguments[pointer.object - Fixed.COUNT]
            assert isinstance(given, LocalArgument)
            return (given.size,)
        if twin and pointer.role in ("data", "shadow"):
            return (twin.data if pointer.role == "data" else twin.shadow) or None
        return self._scratch[pointer]

    def _number(self, number: Number) -> int:
        if number in self._numbers:
            return self._numbers[number]
        if number.role == "local_size":
            return triple(self.launch.local_size, 1)[number.index]
        if number.role == "far_offset":
            return triple(self.launch.global_offset, 0)[number.index] & ~_NEAR_OFFSET
        position, arguments = number.object - Fixed.COUNT, self.launch.arguments
        given = arguments[position] if 0 <= position < len(arguments) else None
        if isinstance(given, bytes):
            return int.from_bytes(given[8 * number.index : 8 * number.index + 8], "little")
        if isinstance(given, LocalArgument):
            return given.size
        if number.object not in self.buffers:  # It is null, or released.
            return 0
        if number.role == "has_shadow":
            return bool(self.twins[number.object].shadow)
        return _OF_BUFFERS[number.role](self.buffers[number.object], number.index)

    def mark_initialized(self, buffer: BufferArgument) -> None:
        self._twins.mark_initialized(buffer.storage, buffer.offset, buffer.size)

    def string_at(self, address: int) -> bytes | None:
        """The C string at the address, if that is in constant memory, as `%s` requires."""
        for start, digits in self.manifest.strings:
            if 0 <= address - start < len(digits) // 2:
                return bytes.fromhex(digits)[address - start :].partition(b"\0")[0]
        for id, buffer in self.buffers.items():
            offset = address - buffer.storage.address
            rest = buffer.offset + buffer.size - offset
            if self.variables[id].space == types.CONSTANT and 0 < rest <= buffer.size:
                return bytes(buffer.storage.view(offset, rest)).partition(b"\0")[0]
        return None


_OF_BUFFERS: dict[str, Callable[[BufferArgument, int], int]] = {
    "address": lambda buffer, _: buffer.storage.address + buffer.offset,
    "start": lambda buffer, _: buffer.offset,
    "size": lambda buffer, _: buffer.size,
    "read_size": lambda buffer, _: accessible_bytes(buffer)[0],
    "write_size": lambda buffer, _: accessible_bytes(buffer)[1],
    "parent_size": lambda buffer, _: buffer.storage.size,
    "pointer_offset": lambda buffer, _: buffer.pointer_offset,
    "image": lambda buffer, index: astuple(buffer.image)[index] if buffer.image else 0,
}
