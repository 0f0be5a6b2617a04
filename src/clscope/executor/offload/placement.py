"""Lays out what the checks keep for one launch: for each group, and in global memory."""

import math
from typing import NamedTuple

from clscope.compiler.ir import types
from clscope.compiler.ir.types import round_up
from clscope.compiler.targets.opencl.manifest import Number, Pointer, PrintedKernel
from clscope.executor.arguments import overlapping
from clscope.executor.launch import BufferArgument, Launch, LocalArgument
from clscope.native import opencl_layout
from clscope.native.layout import Fixed

_ALIGNMENT = 16
_RESERVED_LOCAL_BYTES = 256
"""A runtime may take a little local memory for itself, and pads its arguments."""


class _Slab:
    """Hands out consecutive parts of some memory."""

    def __init__(self, size: int = 0) -> None:
        self.size = round_up(size, _ALIGNMENT)

    def take(self, size: int) -> int:
        start, self.size = self.size, round_up(self.size + size, _ALIGNMENT)
        return start


class Placement(NamedTuple):
    numbers: dict[Number, int]
    """Where each part starts, and the sizes of the two that each group has."""
    cell_bytes: int
    """Those for global memory."""
    far: tuple[str, ...]
    """Which of "CELLS" and "SHADOWS" do not fit in local memory, and so lie in global memory."""


def place(
    kernel: PrintedKernel, launch: Launch, buffers: dict[int, BufferArgument], local_memory: int
) -> Placement:
    sizes = {}
    for variable in kernel.objects:
        if variable.space == types.LOCAL:
            given = variable.kind == "parameter" and launch.arguments[variable.id - Fixed.COUNT]
            sizes[variable.id] = given.size if isinstance(given, LocalArgument) else variable.size
    numbers, planned = {}, dict(kernel.cells)
    shadows, cells = _Slab(opencl_layout.GROUP_BYTES), _Slab()
    for id, size in sizes.items():
        if id in kernel.shadowed:
            numbers[Number("first_shadow", id)] = shadows.take(size)
        if id in kernel.tainted:
            numbers[Number("first_taint", id)] = shadows.take(size)
        if id in planned:
            numbers[Number("first_cell", id)] = cells.take(planned[id].bytes_for(size))
    numbers[Number("first_birth")] = shadows.take(kernel.shared_births * opencl_layout.BIRTH_BYTES)
    words = math.prod(launch.local_size) if kernel.has_collectives else 0
    numbers[Number("first_value")] = shadows.take(8 * words)
    numbers[Number("group_shadow_bytes")], numbers[Number("group_cell_bytes")] = (
        shadows.size,
        cells.size,
    )

    room = (
        local_memory - _RESERVED_LOCAL_BYTES - sum(round_up(n, _ALIGNMENT) for n in sizes.values())
    )
    far = []
    for name, slab, pointer in (
        ("SHADOWS", shadows, "group_shadows"),
        ("CELLS", cells, "group_cells"),
    ):
        if Pointer(pointer) in kernel.pointers:  # type: ignore[arg-type]
            if slab.size > room:
                far.append(name)
            else:
                room -= slab.size

    pool = _Slab()
    for members in overlapping([each for each in buffers.items() if each[0] in planned]):
        plan, start = planned[members[0][0]], members[0][1].offset
        first = pool.take(plan.bytes_for(max(b.offset + b.size for _, b in members) - start))
        for id, buffer in members:
            numbers[Number("first_cell", id)] = first + plan.bytes_for(buffer.offset - start)
    return Placement(numbers, pool.size, tuple(far))
