"""Writes a session as TOML."""

import dataclasses
import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit
from tomlkit.items import Array, Item

from clscope.charsets import is_encodable
from clscope.errors import ClscopeError
from clscope.sessions.file import model
from clscope.sessions.file.model import (
    Configuration,
    Content,
    Session,
    SessionLaunch,
    SessionVariable,
    Sizes,
)

_WIDTH = 96


def render(session: Session, header: Sequence[str] = (), comments: Mapping[str, str] = {}) -> str:
    """The text of a session's file, with paths relative to that file's folder.

    Each of `comments` goes above the key or table whose dotted name it has. One whose name is a
    configuration's and a final dot goes after that configuration.
    """
    return _SessionWriter(session.path.parent, comments).session(session, header)


def _comment(text: str) -> list[str]:
    visible = re.sub(r"[^\S\n]|[\0-\t\x0b-\x1f\x7f\ud800-\udfff]", " ", text)
    return [tomlkit.comment(line).as_string().rstrip() for line in visible.split("\n")]


def _string(text: str) -> Item:
    if not is_encodable(text):
        problem = f"a session cannot hold `{text}`: it has a byte that is not UTF-8"
        raise ClscopeError(problem, "rename it, or write the session in the same folder")
    return tomlkit.string(text)


def _header(path: tuple[str, ...], many: bool) -> str:
    """`many` makes it the header of one table in an array of tables."""
    table: object = [{}] if many else {}
    for name in reversed(path[1:]):
        table = {name: table}
    return tomlkit.dumps({path[0]: table}).strip()


def _wrapped(array: str) -> str:
    """A long array of numbers, over several lines. tomlkit's `add_line` takes quadratic time."""
    # A string must not be broken, and an inline table must stay on one line.
    if len(array) <= _WIDTH or '"' in array or "{" in array:
        return array
    rows = textwrap.wrap(array[1:-1], _WIDTH, break_on_hyphens=False)
    return "\n    ".join(["[", *rows]) + "\n]"


def _one_or_list(sizes: Sizes) -> object:
    return sizes[0] if len(sizes) == 1 else sizes


class _SessionWriter:
    def __init__(self, folder: Path, comments: Mapping[str, str]) -> None:
        self._folder, self._comments = folder, comments
        self._lines: list[str] = []

    def session(self, session: Session, header: Sequence[str]) -> str:
        self._lines = [line for text in header for line in _comment(text)]
        if header:
            self._lines.append("")
        top: dict[str, object] = {
            "format": model.FORMAT if session.device else 1,
            "source": session.source,
            "options": session.options or None,
        }
        if device := session.device:
            top["imitate"] = device.imitate and device.imitate.name
            top |= {"warp": device.warp or None, "device-limits": device.device_limits or None}
        self._table((), top)
        self._defines((), session.defines)
        for name, variable in session.variables.items():
            self._table(("variables", name), self._variable(variable))
        for configuration in session.configurations:
            self._configuration(configuration)
        return "\n".join(self._lines) + "\n"

    def _table(
        self, path: tuple[str, ...], values: Mapping[str, object], many: bool = False
    ) -> None:
        if path:
            self._lines += ["", *self._comment_for(path), _header(path, many)]
        for key, value in values.items():
            if value is not None:
                item = self._item(value)
                text = _wrapped(item.as_string()) if isinstance(item, Array) else item.as_string()
                self._lines += self._comment_for((*path, key))
                self._lines.append(f"{tomlkit.key(key).as_string()} = {text}")

    def _comment_for(self, path: tuple[str, ...]) -> list[str]:
        text = self._comments.get(".".join(path))
        return _comment(text) if text else []

    def _item(self, value: object) -> Item:
        match value:
            case Path():
                return _string(os.path.relpath(os.path.realpath(value), self._folder.resolve()))
            case str():
                return _string(value)
            case bool() | int() | float():
                return tomlkit.item(value)
            case list() | tuple():
                array = tomlkit.array()
                array.extend(map(self._item, value))
                return array
            case dict():
                table = tomlkit.inline_table()
                table.append(None, tomlkit.ws(" "))
                table.update({k: self._item(v) for k, v in value.items() if v is not None})
                return table.append(None, tomlkit.ws(" "))
        raise TypeError(f"a session cannot hold {value!r}")

    def _defines(self, path: tuple[str, ...], defines: model.Defines) -> None:
        def typed(text: str) -> object:
            return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else text

        if defines:
            values = {name: [typed(text) for text in texts] for name, texts in defines.items()}
            single = {name: each[0] if len(each) == 1 else each for name, each in values.items()}
            self._table((*path, "defines"), single)

    def _variable(self, variable: SessionVariable) -> dict[str, object]:
        values: dict[str, object] = {"type": variable.type, "size": variable.size}
        if variable.channels and len(variable.shape) == 2:
            values |= {"width": variable.shape[1], "height": variable.shape[0]}
        elif variable.shape:
            values["count" if len(variable.shape) == 1 else "shape"] = _one_or_list(variable.shape)
        values |= {"channels": variable.channels, "channel-type": variable.channel_type}
        values |= _content(variable.content, bool(variable.shape or variable.size))
        values |= dataclasses.asdict(variable.sampler) if variable.sampler else {}
        return values | {
            "access": None if variable.access == "read-write" else variable.access,
            "unset": variable.unset or None,
            "reinterpret": variable.reinterpret or None,
            "released": variable.released or None,
            "svm": variable.svm or None,
        }

    def _configuration(self, configuration: Configuration) -> None:
        path, launches = ("configurations", configuration.name), configuration.launches
        is_usual = configuration.warm_up == model.DEFAULT_WARM_UP
        own = {
            "options": configuration.options or None,
            "iterations": configuration.iterations,
            "warm-up": None if is_usual else configuration.warm_up,
        }
        if len(launches) == 1:
            self._launch(path, launches[0], own)
        else:
            self._table(path, own)
            for launch in launches:
                self._launch((*path, "launches"), launch, {})
        self._defines(path, configuration.defines)
        for expected in configuration.expected:
            values = {"rtol": expected.relative, "atol": expected.absolute}
            self._table(
                (*path, "expected", expected.variable),
                {**_content(expected.content, True), **values, "ignore": expected.ignored or None},
            )
        if ending := self._comment_for((*path, "")):
            self._lines += ["", *ending]

    def _launch(
        self, path: tuple[str, ...], launch: SessionLaunch, more: Mapping[str, object]
    ) -> None:
        sizes = launch.local_sizes
        local = _one_or_list(sizes[0]) if len(sizes) == 1 else [size or [0] for size in sizes]
        values = {
            "kernel": launch.kernel,
            "global": _one_or_list(launch.global_size),
            "local": "auto" if launch.auto else local or None,
            "offset": _one_or_list(launch.offset) if any(launch.offset) else None,
        }
        self._table(path, {**values, **more}, many=not more)
        if launch.arguments:
            self._table(
                (*path, "arguments"), {n: self._argument(a) for n, a in launch.arguments.items()}
            )

    def _argument(self, argument: str | SessionVariable) -> object:
        if isinstance(argument, str):
            return argument
        values = {
            key: value for key, value in self._variable(argument).items() if value is not None
        }
        is_number = list(values) == ["value"] and isinstance(values["value"], int | float)
        return values["value"] if is_number else values


def _content(content: Content | None, has_size: bool) -> dict[str, object]:
    match content:
        case model.Fill(value):
            return {"fill" if has_size else "value": value}
        case model.Range(start, step):
            return {"range": {"start": start, "step": step}}
        case model.Random(low, high, seed):
            details = {"low": low, "high": high, "seed": seed}
            return {"random": details if content != model.Random() else True}
        case model.LiteralValues(items):
            return {"values": items}
        case model.LiteralBytes(data):
            return {"bytes": data.hex()}
        case model.File(path, column, decimal):
            return {"file": path, "column": column, "decimal": decimal}
        case model.Uninitialized():
            return {"uninitialized": True}
        case model.Null():
            return {"null": True}
        case model.PartOf(parent, offset):
            return {"parent": parent, "offset": offset or None}
    return {}
