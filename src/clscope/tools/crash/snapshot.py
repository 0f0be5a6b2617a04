"""What is kept of a thread that has faulted, since its process will be gone when that is read."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from clscope.binary.unwind import RBP, RIP, RSP

_STACK_BYTES = 512 << 10
_AROUND_FAULT = 256
_LARGEST_GENERATED_CODE = 32 << 20
_RED_ZONE = 128


class MappedRange(NamedTuple):
    """A line of /proc/PID/maps."""

    start: int
    end: int
    permissions: str
    offset: int
    path: str

    @property
    def is_file(self) -> bool:
        return self.path.startswith("/") and not self.path.endswith(" (deleted)")


class Fault(NamedTuple):
    thread: int
    signal: int
    code: int
    """`si_code`: above 0 if the processor raised it."""
    address: int
    """For a signal that was sent, the sender's process id is in the low half."""
    was_sent: bool
    registers: dict[int, int]


@dataclass(frozen=True)
class Snapshot:
    process: int
    fault: Fault
    executable: str
    regions: tuple[MappedRange, ...]
    memory: dict[int, bytes]
    """Copies of the stack, of generated code, and of the code at the fault, by their addresses."""

    def region_at(self, address: int) -> MappedRange | None:
        return next((each for each in self.regions if each.start <= address < each.end), None)

    def read(self, address: int, size: int) -> bytes:
        """As many of these bytes as the snapshot holds."""
        pieces = (
            data[address - start : address - start + size]
            for start, data in self.memory.items()
            if start <= address
        )
        return max(pieces, key=len, default=b"")

    def word(self, address: int) -> int | None:
        data = self.read(address, 8)
        return int.from_bytes(data, "little") if len(data) == 8 else None


def take(process: int, fault: Fault) -> Snapshot:
    """Copies what diagnosing needs. The thread must be stopped under our ptrace."""
    folder = f"/proc/{fault.thread}"
    with open(f"{folder}/maps", "rb") as maps:
        regions = tuple(map(_region, maps))
    registers = fault.registers
    wanted = [
        (registers[RSP] - _RED_ZONE, registers[RSP] + _STACK_BYTES),
        (registers[RBP], registers[RBP] + _STACK_BYTES),
        (registers[RIP] - _AROUND_FAULT, registers[RIP] + _AROUND_FAULT),
    ]
    wanted += [
        (each.start, each.end)
        for each in regions
        if "x" in each.permissions
        and not each.is_file
        and each.end - each.start <= _LARGEST_GENERATED_CODE
    ]
    memory: dict[int, bytes] = {}
    with open(f"{folder}/mem", "rb", buffering=0) as file:
        for low, high in wanted:
            for region in regions:
                start, end = max(low, region.start), min(high, region.end)
                if start < end and "r" in region.permissions:
                    data = _read(file.fileno(), start, end - start)
                    memory[start] = max(data, memory.get(start, b""), key=len)
    return Snapshot(process, fault, os.readlink(f"{folder}/exe"), regions, memory)


def _read(file: int, address: int, size: int) -> bytes:
    try:
        return os.pread(file, size, address)
    except (OSError, OverflowError):
        return b""


def _region(line: bytes) -> MappedRange:
    span, permissions, offset, _, _, *path = line.rstrip(b"\n").split(None, 5)
    start, end = (int(part, 16) for part in span.split(b"-"))
    return MappedRange(
        start, end, permissions.decode(), int(offset, 16), os.fsdecode(b"".join(path))
    )
