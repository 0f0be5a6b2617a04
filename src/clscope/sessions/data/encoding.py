"""Turns numbers, lists and tables into the bytes of a type, refusing what does not fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clscope.sessions.data.datatypes import Array, Bytes, DataType, scalar_name
from clscope.sessions.file.model import SessionPlace
from clscope.sessions.file.tables import nearest, number_in, shown


def converted(numbers: Array, dtype: np.dtype[Any], place: SessionPlace) -> Array:
    """`numbers` as `dtype`. Rounding to floating point is allowed; any other change is an error."""
    if numbers.dtype == dtype or not numbers.size:
        return numbers.astype(dtype, copy=False)
    name = scalar_name(dtype)
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            largest = float(np.finfo(dtype).max)
            try:
                wide = numbers.astype(np.float64)
            except OverflowError:
                raise place.error(f"found a number that is too large for a {name}") from None
            result: Array = wide.astype(dtype)
            wrong, expected = np.isfinite(wide) & ~np.isfinite(result), f"at most {largest:.4g}"
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            expected = f"a whole number from {low} to {high}"
            if numbers.dtype.kind in "iub":
                extremes = (int(numbers.min()), int(numbers.max()))
                outside = [extreme for extreme in extremes if not low <= extreme <= high]
                wrong = numbers == outside[0] if outside else np.zeros(numbers.shape, bool)
            else:
                wide = numbers if numbers.dtype == object else numbers.astype(np.float64)
                wrong = ~((wide >= low) & (wide < high + 1) & (wide % 1 == 0))
            result = numbers if wrong.any() else numbers.astype(dtype)
    if wrong.any():
        first = int(np.flatnonzero(wrong)[0])
        where = f" in element {first // numbers.shape[-1]}" if numbers.size > 1 else ""
        article = "an" if name == "int" else "a"
        found = f"found {numbers.flat[first]}{where}"
        raise place.error(f"{found}, expected {article} {name}: {expected}")
    return result


def from_numbers(numbers: Array, type: DataType, place: SessionPlace) -> Bytes:
    """The numbers fill element after element, and skip padding."""
    if numbers.size % type.width:
        raise place.error(
            f"found {numbers.size} numbers, expected {type.width} for each `{type.name}`"
        )
    rows = numbers.reshape(-1, type.width)
    data, column = np.zeros(len(rows) * type.size, np.uint8), 0
    for field in type.fields:
        part = rows[:, column : column + field.count]
        type.view(data, field)[:] = converted(part, field.dtype, place)
        column += field.count
    return data


def from_items(items: Sequence[object], type: DataType, place: SessionPlace) -> Bytes:
    """Encodes a list, which holds plain numbers, rows of them, or an entry for each element."""
    if type.members and any(isinstance(item, list | dict) for item in items):
        return np.concatenate([element(item, type, place) for item in items])
    if type.item and any(isinstance(item, list) and len(item) % type.width for item in items):
        return np.concatenate([element(item, type, place) for item in items])
    flat = list(items)
    while flat and all(isinstance(item, list) for item in flat):
        flat = [each for item in flat for each in item]  # type: ignore[attr-defined]
    return from_numbers(np.array([_number(item, place) for item in flat], object), type, place)


def element(value: object, type: DataType, place: SessionPlace) -> Bytes:
    """Encodes one element. A single number fills a whole vector, array or struct."""
    if type.dtype is not None or not isinstance(value, list | dict):
        return from_numbers(np.full(type.width, _number(value, place), object), type, place)
    data = np.zeros(type.size, np.uint8)
    for offset, part, given, inner in _parts(value, type, place):
        data[offset : offset + part.size] = element(given, part, inner)
    return data


def _parts(
    value: list[Any] | dict[str, Any], type: DataType, place: SessionPlace
) -> list[tuple[int, DataType, object, SessionPlace]]:
    """For each lane or member that `value` gives: its offset, type, value and place in the file."""
    if type.item:
        if not isinstance(value, list) or len(value) != type.length:
            raise place.error(f"found {shown(value)}, expected {type.length} for a `{type.name}`")
        return [(n * type.item.size, type.item, each, place) for n, each in enumerate(value)]
    if isinstance(value, list):
        listed = type.members[:1] if type.is_union else type.members
        if len(value) != len(listed):
            names = ", ".join(name for name, _, _ in listed)
            raise place.error(f"found {shown(value)}, expected a value for each of: {names}")
        return [(at, part, each, place) for (_, at, part), each in zip(listed, value, strict=True)]
    members = members_of(type)
    for name in value:
        if name not in members:
            raise place.error(f"`{type.name}` has no member `{name}`", nearest(name, members))
    return [(*members[name], given, place.at(name)) for name, given in value.items()]


def members_of(type: DataType) -> dict[str, tuple[int, DataType]]:
    """The offset and type of each member by name, including those inside anonymous members."""
    members: dict[str, tuple[int, DataType]] = {}
    for name, offset, member in type.members:
        inner = {name: (0, member)} if name else members_of(member)
        members |= {key: (offset + at, part) for key, (at, part) in inner.items()}
    return members


def _number(value: object, place: SessionPlace) -> int | float:
    number = int(value) if isinstance(value, bool) else number_in(value)
    if number is None:
        raise place.error(f"found {shown(value)}, expected a number")
    return number


def decoded(data: Bytes, type: DataType) -> object:
    """The reverse of `element`. Floating-point numbers get the fewest digits that keep them."""
    if type.dtype is not None:
        number = data[: type.size].copy().view(type.dtype)[0]
        return float(str(number)) if type.dtype.kind == "f" else int(number)
    if type.item:
        return [decoded(data[n * type.item.size :], type.item) for n in range(type.length)]
    return {name: decoded(data[at:], member) for name, at, member in type.distinct_members()}
