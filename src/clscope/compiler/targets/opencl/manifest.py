"""What the executor must know about a kernel that was printed as OpenCL C."""

from dataclasses import dataclass
from typing import Literal

from clscope.compiler.manifest import BaseManifest
from clscope.errors import ClscopeError

LARGE_KERNEL = 3000
"""With more instructions than this, checks included, a kernel runs short of a GPU's registers."""


class Unsupported(ClscopeError):
    """The launch cannot be checked on a real device. The message goes on from "because"."""


PointerRole = Literal[
    "slots", "data", "local", "shadow", "cells", "origins", "releases", "printed",
    "group_shadows", "group_cells",
]  # fmt: skip
NumberRole = Literal[
    "value", "address", "start", "size", "read_size", "write_size", "parent_size", "pointer_offset",
    "image", "has_shadow", "first_cell", "first_shadow", "first_taint",
    "slot", "launch", "local_size", "far_offset", "release_mask", "base", "widths",
    "group_shadow_bytes", "group_cell_bytes", "first_value", "first_birth",
]  # fmt: skip


@dataclass(frozen=True)
class Pointer:
    """A parameter of the printed kernel."""

    role: PointerRole
    object: int = 0


@dataclass(frozen=True)
class Number:
    """A word of 64 bits in the printed kernel's last parameter, which holds all but pointers."""

    role: NumberRole
    object: int = 0
    index: int = 0


@dataclass(frozen=True)
class Cells:
    """The race cells of an object. Buffers that overlap share theirs."""

    granule: int
    """The bytes that one cell stands for."""
    planes: int
    """A bit for each `opencl_layout.Plane` that a cell has a record for."""

    def bytes_for(self, size: int) -> int:
        return 8 * self.planes.bit_count() * -(-size // self.granule)


@dataclass
class PrintedKernel(BaseManifest):
    source: str
    name: str
    is_large: bool
    pointers: list[Pointer]
    numbers: list[Number]
    cells: list[tuple[int, Cells]]
    """By the object's id."""
    watched_sites: list[int]
    """A race names its sites by their positions here."""
    release_bits: int
    """Those of a race record's time that count a work-item's releases."""
    has_ticks: bool
    """Whether the rest of that time ever advances, as it does at a barrier."""
    has_copies: bool
    claims_work: bool
    """Whether its races show only if work-items take from its work queue side by side."""
    tainted: list[int]
    """The local objects that have taints."""
    shared_births: int
    """How many births of a taint a group keeps."""
    has_collectives: bool
    exposed: list[int]
    """The objects that inline assembly may write."""
    has_assembly: bool
    may_unset: list[int]
    """The buffers into which it may copy uninitialized bytes."""
    strings: list[tuple[int, str]]
    """The address and the bytes, in hexadecimal, of each constant that `printf` may be given."""

    @property
    def site_bits(self) -> int:
        return site_bits(len(self.watched_sites))


def site_bits(watched_sites: int) -> int:
    return max(watched_sites - 1, 0).bit_length()
