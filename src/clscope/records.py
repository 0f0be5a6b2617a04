"""Turns dataclasses into JSON's types and back, checking each value against its annotation."""

import dataclasses
import functools
import types
import typing
from typing import Any, TypeVar

from clscope.errors import ClscopeError

T = TypeVar("T")

_NAMES: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    type(None): "null",
}


class RecordError(ClscopeError):
    """Data does not have the shape of the record that it should hold."""


def to_data(value: object) -> Any:
    """Dataclasses become dictionaries, and tuples become lists."""
    if dataclasses.is_dataclass(value):
        return {f.name: to_data(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, tuple | list):
        return [to_data(item) for item in value]
    if isinstance(value, dict):
        return {key: to_data(item) for key, item in value.items()}
    return value


def from_data(record: type[T], data: object, where: str = "") -> T:
    """The reverse of `to_data`. Unknown keys are ignored, and absent ones take their defaults.

    `where` names `data` in errors.
    """
    return typing.cast(T, _convert(record, data, where))


@functools.cache
def _fields(record: Any) -> list[tuple[str, Any, bool]]:
    hints = typing.get_type_hints(record)
    missing = dataclasses.MISSING
    return [
        (f.name, hints[f.name], f.default is missing and f.default_factory is missing)
        for f in dataclasses.fields(record)
    ]


def _mismatch(data: object, expected: str, where: str) -> RecordError:
    return RecordError(f"{where or 'the content'} is {data!r:.60}, but should be {expected}")


def _convert(hint: Any, data: Any, where: str) -> Any:
    if hint in _NAMES:
        if type(data) is hint:
            return data
        if hint is float and type(data) is int and abs(data) < 1 << 1000:
            return float(data)
        raise _mismatch(data, _NAMES[hint], where)
    if dataclasses.is_dataclass(hint):
        return _record(hint, data, where)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        errors = []
        for choice in arguments:
            try:
                return _convert(choice, data, where)
            except RecordError as error:
                errors.append(error)
        raise errors[0]
    if origin in (tuple, list):
        if not isinstance(data, list | tuple):
            raise _mismatch(data, "a list", where)
        if origin is list or arguments[-1] is ...:
            arguments = arguments[:1] * len(data)
        if len(arguments) != len(data):
            raise _mismatch(data, f"a list of {len(arguments)}", where)
        return origin(_convert(arguments[i], item, f"{where}[{i}]") for i, item in enumerate(data))
    if origin is dict:
        if not isinstance(data, dict):
            raise _mismatch(data, "a table", where)
        return {k: _convert(arguments[1], item, f"{where}.{k}") for k, item in data.items()}
    raise TypeError(f"a record cannot hold {hint}")


def _record(record: Any, data: object, where: str) -> Any:
    if not isinstance(data, dict):
        raise _mismatch(data, "a table", where)
    values = {}
    for name, hint, required in _fields(record):
        place = f"{where}.{name}" if where else name
        if name in data:
            values[name] = _convert(hint, data[name], place)
        elif required:
            raise RecordError(f"{place} is missing")
    return record(**values)
