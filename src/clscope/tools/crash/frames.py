"""Walks the stack of a snapshot, and says whose code each frame is."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clscope.binary import containers, unwind
from clscope.binary.elf import BadBinary, Elf
from clscope.binary.loaded import LinkedObject
from clscope.binary.symbolize import Symbolizer
from clscope.binary.unwind import RIP, RSP, Unwinder
from clscope.compiler.sources.search import with_folders
from clscope.results.findings import Stack
from clscope.tools.crash.snapshot import MappedRange, Snapshot
from clscope.tools.crash.watching import Spy, WatchedBuild
from clscope.vendors import pocl
from clscope.vendors.devices import InstalledDevice
from clscope.vendors.machine_code import SourceString, VendorCode

_MOST_FRAMES = 64


@dataclass(frozen=True)
class MappedObject:
    """An object in the process."""

    name: str
    symbols: Symbolizer
    lines: VendorCode
    is_kernel: bool
    unwinder: Unwinder | None = None
    device: InstalledDevice | None = None
    """The device whose runtime it is, or generated it."""


@dataclass(frozen=True)
class MachineFrame:
    address: int
    is_return: bool
    region: MappedRange | None
    code: MappedObject | None
    file_address: int

    @property
    def inside(self) -> int:
        """A file address within the instruction that was running."""
        return self.file_address - self.is_return

    @property
    def is_generated(self) -> bool:
        region = self.region
        return (
            region is not None
            and "x" in region.permissions
            and region.path[:1] in ("", "/")
            and not region.is_file
        )

    @cached_property
    def stack(self) -> Stack:
        return self.code.lines.stack_at(self.inside) if self.code else ()


class Process:
    def __init__(self, snapshot: Snapshot, watch: Spy, source_paths: Sequence[str]) -> None:
        self._snapshot = snapshot
        self._watch = watch
        self._source_paths = source_paths
        self._files: dict[str, MappedObject | None] = {}

    def frames(self) -> Iterator[MachineFrame]:
        snapshot = self._snapshot
        registers = snapshot.fault.registers
        for depth in range(_MOST_FRAMES):
            frame = self._frame(registers[RIP], is_return=depth > 0)
            is_code = frame.region is not None and "x" in frame.region.permissions
            if depth and not is_code:
                return
            yield frame
            caller = None
            if not is_code:  # A call through a bad pointer has just pushed its return address.
                caller = {**registers, RIP: snapshot.word(registers[RSP]) or 0}
                caller[RSP] += 8
            elif frame.code and frame.code.unwinder:
                caller = frame.code.unwinder.caller(frame.inside, registers, snapshot.word)
            caller = caller or unwind.by_frame_pointer(registers, snapshot.word)
            if not caller or not caller.get(RIP) or caller[RSP] <= registers[RSP]:
                return
            registers = caller

    @cached_property
    def programs(self) -> list[WatchedBuild]:
        return self._watch.programs(self._snapshot.process)

    @cached_property
    def _paths(self) -> list[str]:
        return with_folders(self._source_paths, (each.directory for each in self.programs))

    def _frame(self, address: int, is_return: bool) -> MachineFrame:
        region = self._snapshot.region_at(address - is_return)
        found = None
        if region and "x" in region.permissions:
            locate = self._in_file if region.is_file else self._in_generated
            found = locate(region, address - is_return)
        code, file_address = found or (None, 0)
        return MachineFrame(address, is_return, region, code, file_address + is_return)

    def _in_file(self, region: MappedRange, address: int) -> tuple[MappedObject, int] | None:
        if region.path not in self._files:
            try:
                self._files[region.path] = self._open(Path(region.path))
            except (BadBinary, OSError):
                self._files[region.path] = None
        code, offset = self._files[region.path], address - region.start + region.offset
        for segment in code.symbols.elf.segments if code else ():
            if code and segment.offset <= offset < segment.offset + segment.size:
                return code, segment.address + offset - segment.offset
        return None

    def _open(self, path: Path) -> MappedObject:
        devices = self._watch.devices
        if path.is_relative_to(self._watch.pocl_cache):
            device = next((each for each in devices if each.family == pocl.FAMILY), devices[0])
            folders = [Path(program.directory) for program in self.programs[:1]]
            kernel = pocl.PoclCode(path, device.runtime.library, self._paths, folders)
            return MappedObject(
                path.name, kernel.symbols, kernel, True, Unwinder(kernel.elf), device
            )
        file = VendorCode(Elf.open(path), (), ())
        owners = (each for each in devices if _is_part_of(path.name, each))
        return MappedObject(
            path.name, file.symbols, file, False, Unwinder(file.elf), next(owners, None)
        )

    def _in_generated(self, region: MappedRange, address: int) -> tuple[MappedObject, int] | None:
        image = self._snapshot.read(region.start, region.end - region.start)
        for code, loaded in self._binaries:
            if (found := loaded.address_of(image, address - region.start)) is not None:
                return code, found
        return None

    @cached_property
    def _binaries(self) -> list[tuple[MappedObject, LinkedObject]]:
        strings = {
            each.number: SourceString(each.source, self._paths)
            for each in self.programs
            if each.source
        }
        makers = [d for d in self._watch.devices if d.kind == "cpu" and d.family != pocl.FAMILY]
        found = []
        for program in self.programs:
            try:
                objects = containers.unpack(program.binary or b"", f"program {program.number}")
            except BadBinary:
                continue
            own = [strings[program.number]] if program.source else list(strings.values())
            for elf in objects:
                lines = VendorCode(elf, own, [Path(program.directory)])
                code = MappedObject("generated code", lines.symbols, lines, True, None, *makers[:1])
                found.append((code, LinkedObject(elf, lines.symbols.functions)))
        return found


def _is_part_of(file: str, device: InstalledDevice) -> bool:
    """libpocl-devices-pthread.so belongs to libpocl.so.2, for one."""
    stem = re.split(r"[-.]", os.path.basename(device.runtime.library))[0]
    return re.split(r"[-.]", file)[0] == stem
