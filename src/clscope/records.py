"""Turns dataclasses into JSON's types and back, checking each value against its annotation."""

import contextlib
import dataclasses
import functools
import importlib
import types
import typing
from typing import Any, TypeVar

from clscope.errors import ClscopeError

T = TypeVar("T")

_SCALAR_DESCRIPTIONS: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    type(None): "null",
}


class RecordError(ClscopeError):
    """Data does not have the shape of the record that it should hold."""


class Extensible:
    """The base of a family of dataclasses to which other packages add subclasses.

    The data of such a record names its class, and reading it imports that class's module. So it is
    only for messages between clscope's own processes, never for a file that a user keeps.
    """


def to_data(value: object, *, defaults: bool = True) -> Any:
    """Dataclasses become dictionaries, and tuples become lists.

    Without `defaults`, fields that have their default value are left out.
    """
    if isinstance(value, str | int):
        return value
    if isinstance(value, tuple | list):
        return [to_data(item, defaults=defaults) for item in value]
    if isinstance(value, dict):
        return {key: to_data(item, defaults=defaults) for key, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    data = {}
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        if defaults or item != field.default:
            data[field.name] = to_data(item, defaults=defaults)
    if isinstance(value, Extensible):
        data["__class__"] = [type(value).__module__, type(value).__name__]
    return data


def from_data(record: type[T], data: object, where: str = "") -> T:
    """The reverse of `to_data`. Unknown keys are ignored, and absent ones take their defaults.

    `where` names `data` in errors.
    """
    return typing.cast(T, _convert(record, data, where))


@functools.cache
def _fields(record: Any) -> list[tuple[str, Any, bool]]:
    """Each field's name, its type, and whether it is required."""
    hints = typing.get_type_hints(record)
    missing = dataclasses.MISSING
    return [
        (f.name, hints[f.name], f.default is missing and f.default_factory is missing)
        for f in dataclasses.fields(record)
    ]


def _mismatch(data: object, expected: str, where: str) -> RecordError:
    return RecordError(f"{where or 'the content'} is {data!r:.60}, but should be {expected}")


def _convert(hint: Any, data: Any, where: str) -> Any:
    if hint in _SCALAR_DESCRIPTIONS:
        if type(data) is hint:
            return data
        # The limit keeps `float` from overflowing.
        if hint is float and type(data) is int and abs(data) < 1 << 1000:
            return float(data)
        raise _mismatch(data, _SCALAR_DESCRIPTIONS[hint], where)
    if dataclasses.is_dataclass(hint):
        return _record(hint, data, where)
    if isinstance(hint, type) and issubclass(hint, Extensible):
        return _record(_named_class(hint, data, where), data, where)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        if data in arguments:
            return data
        raise _mismatch(data, f"one of {', '.join(map(repr, arguments))}", where)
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


def _named_class(base: type, data: object, where: str) -> type:
    match data:
        case {"__class__": [str(module), str(name)]}:
            with contextlib.suppress(ImportError, ValueError):
                found = getattr(importlib.import_module(module), name, None)
                if isinstance(found, type) and issubclass(found, base):
                    return found
    raise _mismatch(data, f"a {base.__name__}", where)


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
