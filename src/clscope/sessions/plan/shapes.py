"""The sizes of a launch: worked out, checked, and proposed for "auto"."""

import itertools
import math
from dataclasses import dataclass

from clscope.compiler.signature import KernelSignature
from clscope.native.layout import Limit
from clscope.sessions.file import formulas
from clscope.sessions.file.model import SessionLaunch, Sizes

Extents = tuple[int, ...]

_LIKELY: dict[int, list[Extents]] = {
    1: [(16,), (32,), (64,), (128,), (256,), (512,), (1024,)],
    2: [(8, 8), (16, 4), (16, 8), (16, 16), (32, 4), (32, 8), (32, 32), (64, 4), (128, 1)],
    3: [(4, 4, 4), (8, 4, 4), (8, 8, 4), (8, 8, 8), (16, 4, 4), (32, 4, 2), (64, 2, 1)],
}
_USUAL_WORK_ITEMS = 64


@dataclass(frozen=True)
class Shape:
    global_size: Extents
    local_size: Extents
    """Empty if the device chooses."""
    offset: Extents

    def names(self) -> dict[str, int]:
        """The sizes by the names that formulas use, such as `global_size` and `groups_x`."""
        sizes = {"global_size": self.global_size}
        if self.local_size:
            pairs = zip(self.global_size, self.local_size, strict=True)
            sizes |= {"local_size": self.local_size, "groups": tuple(-(-a // b) for a, b in pairs)}
        names = {name: math.prod(size) for name, size in sizes.items()}
        for name, size in sizes.items():
            names |= {f"{name}_{axis}": n for axis, n in zip("xyz", (*size, 1, 1), strict=False)}
        return names


def shown(size: Extents) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, size))


def choices(
    launch: SessionLaunch,
    kernel: KernelSignature,
    names: formulas.Names,
    *,
    sweep: bool,
    needed: bool,
) -> list[Shape]:
    """The shapes to try for a launch.

    `sweep` expands "auto". `needed` says that a formula uses the local size, so the device cannot
    be left to choose it.
    """

    def work_out(sizes: Sizes, key: str, low: int = 1) -> Extents:
        return tuple(formulas.size(size, names, launch.place.at(key), low) for size in sizes)

    global_size, offset = (
        work_out(launch.global_size, "global"),
        work_out(launch.offset, "offset", 0),
    )
    if math.prod(global_size) >= 1 << 63:
        raise launch.place.at("global").error(f"{shown(global_size)} is too many work-items")
    required = kernel.required_local_size
    sizes = [work_out(size, "local") for size in launch.local_sizes] or [()]
    if required:
        sizes = [size or required[: len(global_size)] for size in sizes]
    elif launch.auto and (sweep or needed):
        likely = _likely(global_size)
        usual = min(likely, key=lambda size: abs(math.log(math.prod(size) / _USUAL_WORK_ITEMS)))
        if not sweep:
            sizes = [usual]
        elif needed:
            sizes = likely
        else:
            sizes = [(), *likely]
    for size in filter(None, sizes):
        _require_valid(launch, kernel, global_size, size)
    return [Shape(global_size, size, offset) for size in dict.fromkeys(sizes)]


def _likely(global_size: Extents) -> list[Extents]:
    """Each of the likely sizes, cut down until it divides the global size."""

    def fitted(total: int, likely: int) -> int:
        return next(size for size in range(min(likely, total), 0, -1) if total % size == 0)

    candidates = _LIKELY[len(global_size)]
    pairs = (zip(global_size, likely, strict=True) for likely in candidates)
    return list(dict.fromkeys(tuple(itertools.starmap(fitted, each)) for each in pairs))


def _require_valid(
    launch: SessionLaunch, kernel: KernelSignature, total: Extents, size: Extents
) -> None:
    place, required = launch.place.at("local"), kernel.required_local_size
    if required and (*size, 1, 1)[:3] != required:
        raise place.error(
            f"found {shown(size)}, expected the {shown(required)} that `{kernel.name}` requires "
            "with reqd_work_group_size"
        )
    if math.prod(size) > Limit.GROUP_SIZE:
        raise place.error(
            f"found {shown(size)}, expected a work-group of at most {Limit.GROUP_SIZE} work-items"
        )
    if kernel.uniform_groups and any(a % b for a, b in zip(total, size, strict=True)):
        rounded = tuple(-(-a // b) * b for a, b in zip(total, size, strict=True))
        raise place.error(
            f"found {shown(size)}, expected a size that divides the global size {shown(total)}",
            f"choose another, or round the global size up to {shown(rounded)}",
        )
