"""A decoded instruction, and the interface that the decoders of all processors share."""

from collections.abc import Callable, Iterator
from typing import NamedTuple


class MachineInstruction(NamedTuple):
    address: int
    data: bytes
    text: str
    target: int | None = None
    """Where a direct jump or call goes, or what an operand relative to the instruction names."""
    is_call: bool = False
    note: str = ""
    """The name of the target, or a warning about the decoding."""
    depends_on_core: bool = False
    """The encoding means different things on different PowerPC cores, and `note` lists them."""

    @property
    def end(self) -> int:
        return self.address + len(self.data)


Decoder = Callable[[bytes, int], Iterator[MachineInstruction]]
"""Takes code and its address. Every byte comes back in some instruction, if only as data."""


def as_data(address: int, data: bytes, note: str = "") -> MachineInstruction:
    return MachineInstruction(
        address, data, ".byte " + ",".join(f"{b:#04x}" for b in data), note=note
    )
