"""Compares two outputs number by number, with a tolerance that fits each one's type."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clscope.compiler.builtins.image_rules import SamplerBits
from clscope.datalayout import DataLayout, Member, number
from clscope.executor.launch import Launch
from clscope.sessions.file import images
from clscope.tools.compare.replay import Outputs, Replay
from clscope.tools.compare.scratch import Data, differing_part
from clscope.tools.compare.traits import Traits

_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-11}
"""By the bytes of a real number. Each is hundreds of units in the last place, or for `half` ten."""
_LOOSE_TOLERANCE = 2e-3
_FILTER_TOLERANCE = 1 / 128
"""A GPU's weights for linear filtering may have only 8 bits."""
_MOST_FOR_MEDIAN = 100_000

Array = NDArray[Any]


@dataclass(frozen=True)
class Mismatch:
    """How one argument differs."""

    position: int
    count: int
    """The elements that differ."""
    total: int
    offset: int
    """Of the first number that differs, in bytes."""
    size: int
    part: str
    """Its place in its element, such as ".speed" or ".s2"."""
    values: tuple[str, str]
    is_permutation: bool
    """Whether both have the same elements, in another order."""


class Judge:
    """For one launch. In `shadows`, which lacks the arguments that are wholly set, a byte that is
    not defined is 0."""

    def __init__(
        self,
        launch: Launch,
        replay: Replay,
        traits: Traits,
        tolerance: float | None,
        shadows: Outputs,
    ) -> None:
        self._launch = launch
        self._replay = replay
        self._traits = traits
        self._tolerance = tolerance
        self._shadows = shadows

    def mismatches(self, first: Outputs, second: Outputs) -> list[Mismatch]:
        return list(filter(None, (self._mismatch(at, first[at], second[at]) for at in first)))

    def layout(self, position: int) -> DataLayout:
        assert self._launch.effects
        effects = self._launch.effects.arguments[position]
        if image := self._replay.arguments[position].image:
            return _pixel(image.channel_order, image.channel_type)
        return effects.layout or number("byte", "opaque", 1)

    def _mismatch(self, position: int, first: Data, second: Data) -> Mismatch | None:
        if not (part := differing_part(first, second)):
            return None
        layout, before = self.layout(position), self._replay.content(position)
        step = math.lcm(layout.size, 4)
        skipped, end = part.start // step * step, min(-(-part.stop // step) * step, len(first))

        def rows(data: Data) -> Array:
            """A row for each element of that part. A last one that is cut short is filled up."""
            taken = np.frombuffer(data, np.uint8)[skipped:end]
            missing = -len(taken) % layout.size
            return (np.pad(taken, (0, missing)) if missing else taken).reshape(-1, layout.size)

        one, other, earlier = rows(first), rows(second), rows(before)
        is_wrong = one != other
        if position in self._shadows:
            is_wrong &= rows(self._shadows[position]) != 0
        if self._holds_reals_in_disguise(position, layout):
            words = is_wrong.size // 4 * 4
            as_reals = (each.ravel()[:words].view(np.float32) for each in (one, other, earlier))
            is_wrong.ravel()[:words] &= ~self._are_close(*as_reals).repeat(4)
        counted = np.zeros_like(is_wrong)  # Padding stays out.
        for member, numbers in self._members(position, layout, (one, other, earlier)):
            span = slice(member.offset, member.end)
            counted[:, span] = is_wrong[:, span] & ~numbers.repeat(member.size, axis=1)
        if not counted.any():
            return None
        row, byte = divmod(int(counted.argmax()), layout.size)
        member = next(each for each in layout.members if each.offset <= byte < each.end)
        size = 1 if member.kind == "opaque" else member.size
        start = byte - (byte - member.offset) % size
        type = self._type(position, member)
        one_value, other_value = (
            each[row, start : start + size].view(type)[0] for each in (one, other)
        )
        return Mismatch(
            position,
            count=int(counted.any(axis=1).sum()),
            total=-(-len(first) // layout.size),
            offset=skipped + row * layout.size + start,
            size=size,
            part=_part(member, (start - member.offset) // size),
            values=(_text(one_value, member), _text(other_value, member)),
            is_permutation=np.array_equal(_sorted(one), _sorted(other)),
        )

    def _members(
        self, position: int, layout: DataLayout, tables: tuple[Array, Array, Array]
    ) -> Iterator[tuple[Member, Array]]:
        """Each member, and which of its numbers are close enough whatever their bits."""
        image = self._replay.arguments[position].image
        is_normalised = image and "norm" in _channel_name(image.channel_type)
        for member in layout.members:
            is_close = np.zeros((len(tables[0]), member.count), bool)
            if member.kind == "real" or (is_normalised and member.kind == "integer"):
                type = self._type(position, member)
                one, other, earlier = (t[:, member.offset : member.end].view(type) for t in tables)
                if member.kind == "real":
                    is_close = self._are_close(one, other, earlier)
                else:
                    levels = 1 + self._filtering() * np.iinfo(type).max
                    is_close = np.abs(one.astype(np.int32) - other) <= levels
            yield member, is_close

    def _are_close(self, one: Array, other: Array, earlier: Array) -> Array:
        """A number may be off by the tolerance times its own size, or times the median of those
        that the launch changed, since a sum that cancels keeps the error of its terms."""
        tolerance = self._tolerance
        if tolerance is None:
            is_loose = self._traits.is_loose and one.itemsize < 8
            usual = _TOLERANCES.get(one.itemsize, 0)
            tolerance = max(usual, _LOOSE_TOLERANCE * is_loose, self._filtering())
        with np.errstate(all="ignore"):
            least = np.minimum(np.abs(one), np.abs(other))
            changed = least[(other != earlier) & np.isfinite(least) & (least > 0)]
            sample = changed[:: len(changed) // _MOST_FOR_MEDIAN + 1].astype(np.float64)
            typical = float(np.median(sample)) if len(sample) else 0.0
            allowed = tolerance * np.maximum(least.astype(np.float64), typical)
            distance = np.abs(one.astype(np.float64) - other)
            # A device may flush denormals.
            is_near = distance <= np.maximum(allowed, np.finfo(one.dtype).tiny * (tolerance > 0))
        close: Array = (is_near & np.isfinite(distance)) | (np.isnan(one) & np.isnan(other))
        return close

    def _filtering(self) -> float:
        parameters = self._replay.kernel.parameters
        samplers = (
            bytes.fromhex(argument.value or "00")[0]
            for argument, parameter in zip(self._replay.arguments, parameters, strict=True)
            if parameter.kind == "sampler"
        )
        is_linear = self._traits.filters_linearly or any(
            each & SamplerBits.FILTER_LINEAR for each in samplers
        )
        return _FILTER_TOLERANCE * (is_linear and any(each.kind == "image" for each in parameters))

    def _holds_reals_in_disguise(self, position: int, layout: DataLayout) -> bool:
        """As a buffer of `uchar` does that the kernel casts to `float *`."""
        assert self._launch.effects
        is_cast = self._launch.effects.arguments[position].reinterprets
        is_opaque = any(each.kind == "opaque" for each in layout.members)
        is_image = self._replay.arguments[position].image
        return self._traits.has_reals and (is_cast or is_opaque) and not is_image

    def _type(self, position: int, member: Member) -> "np.dtype[Any]":
        if member.kind != "integer":
            return np.dtype(f"f{member.size}" if member.kind == "real" else "u1")
        is_unsigned = self.layout(position).name.startswith("u") and not member.name
        return np.dtype(f"{'u' if is_unsigned else 'i'}{member.size}")


def _channel_name(channel_type: int) -> str:
    return next(name for name, (code, _) in images.CHANNEL_TYPES.items() if code == channel_type)


def _pixel(order: int, channel_type: int) -> DataLayout:
    name = _channel_name(channel_type)
    stored = images.CHANNEL_TYPES[name][1]
    size = {"char": 1, "short": 2, "half": 2}.get(stored.removeprefix("u"), 4)
    if name in images.PACKED:
        return number(stored, "opaque", size)
    channels = next(len(letters) for code, letters in images.ORDERS.values() if code == order)
    kind: Any = "real" if stored in ("half", "float") else "integer"
    return DataLayout(stored, size * channels, (Member("", 0, kind, size, channels),))


def _part(member: Member, index: int) -> str:
    name = f".{member.name}" if member.name else ""
    if member.kind == "opaque":
        return f"{name}, byte {index}" if member.end - member.offset > 1 else name
    if member.count == 1:
        return name
    return f"{name}[{index}]" if name or member.count > 16 else f".s{index:x}"


def _text(value: Any, member: Member) -> str:
    return f"{value:#04x}" if member.kind == "opaque" else str(value)


def _sorted(rows: Array) -> Array:
    size = rows.shape[1]
    return np.sort(rows.view(f"u{size}" if size in (1, 2, 4, 8) else f"V{size}").ravel())
