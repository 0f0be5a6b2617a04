"""Typed access to the tables of a session file, with errors that name the line and the key."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clscope.errors import ClscopeError
from clscope.sessions.file.model import SessionPlace, Size
from clscope.spelling import did_you_mean, suggestion

_PART = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_KEY = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_HEADER = re.compile(rf"\s*(\[\[?)\s*({_KEY})\s*\]\]?\s*(?:#.*)?$")
_SETTING = re.compile(rf"\s*({_KEY})\s*=")


def plain(word: str) -> str:
    """A key or word as it is compared: in lower case, and with "-" for "_"."""
    return word.strip().lower().replace("_", "-")


def shown(value: object) -> str:
    """A value for an error message, much as it was written in the file."""
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint for a word that is none of `choices`."""
    choices = list(choices)
    same = [choice for choice in choices if plain(choice) == plain(word)]
    if same:
        return f"did you mean `{same[0]}`?"
    return suggestion(word, choices) if choices else "there are none to choose from"


def key_lines(text: str) -> dict[str, int]:
    """The line of each key, which tomllib does not keep. Inline tables share their own line."""
    lines: dict[str, int] = {}
    arrays: Counter[str] = Counter()
    table = ""

    def enter(outer: str, dotted: str, number: int, opens_array: bool = False) -> str:
        parts = re.findall(_PART, dotted)
        for index, part in enumerate(parts, 1):
            outer = ".".join(filter(None, (outer, plain(part.strip("\"'")))))
            lines.setdefault(outer, number)
            if opens_array and index == len(parts):
                arrays[outer] += 1
            if outer in arrays:
                outer = f"{outer}[{arrays[outer]}]"
                lines.setdefault(outer, number)
        return outer

    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            table = enter("", header[2], number, header[1] == "[[")
        elif setting := _SETTING.match(line):
            enter(table, setting[1], number)
    return lines


class Table:
    """`keys` are the ones allowed, and `synonyms` their other names. Case and "_" do not count."""

    def __init__(
        self,
        data: object,
        place: SessionPlace,
        keys: Iterable[str],
        synonyms: Mapping[str, str] = {},
    ) -> None:
        self.place = place
        self._values: dict[str, Any] = {}
        self._written: dict[str, str] = {}
        keys = list(keys)
        for written, value in named(data, place).items():
            key = synonyms.get(plain(written), plain(written))
            if key not in keys:
                raise place.at(written).error("there is no such key here", suggestion(key, keys))
            if key in self._values:
                raise place.at(written).error(f"it repeats `{self._written[key]}`", "keep one")
            self._values[key], self._written[key] = value, written

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def at(self, key: str) -> SessionPlace:
        return self.place.at(self._written.get(key, key))

    def get(self, key: str, default: object = None) -> Any:
        return self._values.get(key, default)

    def require(self, key: str, example: str) -> None:
        if key not in self:
            raise self.place.error(f"`{key}` is missing", f"add a line such as: {key} = {example}")

    def wrong(self, key: str, expected: str, hint: str | None = None) -> ClscopeError:
        return self.at(key).error(f"found {shown(self.get(key))}, expected {expected}", hint)

    def text(self, key: str, default: str = "") -> str:
        value = self.get(key, default)
        if not isinstance(value, str):
            raise self.wrong(key, "text in quotes")
        return value

    def flag(self, key: str) -> bool:
        value = self.get(key, False)
        if isinstance(value, str):
            value = {"true": True, "false": False}.get(plain(value))
        if not isinstance(value, bool):
            raise self.wrong(key, "true or false")
        return value

    def number(self, key: str, low: float = -math.inf) -> int | float | None:
        if key not in self:
            return None
        value = number_in(self.get(key))
        if value is None or not (low <= value < 1e308 and value > -1e308):
            raise self.wrong(key, "a number" if low == -math.inf else f"a number from {low} up")
        return value

    def whole(self, key: str, default: int, low: int, high: int) -> int:
        value = number_in(self.get(key, default))
        if value is None or not low <= value <= high or value != int(value):
            raise self.wrong(key, f"a whole number from {low} to {high}")
        return int(value)

    def choice(self, key: str, choices: Iterable[str], default: str, prefixes: str = "") -> str:
        """`prefixes` is a pattern for what OpenCL's own constants put before the word."""
        by_word = {plain(choice): choice for choice in choices}
        word = re.sub(f"^(?:{prefixes})", "", plain(self.text(key, default)))
        if word not in by_word:
            expected = "one of " + ", ".join(by_word.values())
            raise self.wrong(key, expected, did_you_mean(word, by_word))
        return by_word[word]

    def size(self, key: str) -> Size:
        return size_in(self.get(key), self.at(key))

    def path(self, key: str, folder: Path) -> Path:
        return _existing_file(self.text(key), folder, self.at(key))


def named(data: object, place: SessionPlace) -> dict[str, Any]:
    """`data`, which must be a table."""
    if not isinstance(data, dict):
        hint = f"start it with the line [{place.key}]" if place.key else None
        raise place.error(f"found {shown(data)}, expected a table", hint)
    return data


def number_in(value: object) -> int | float | None:
    """The number that a value is or, in quotes, spells. None for anything else."""
    if isinstance(value, str):
        for read in (int, lambda text: int(text, 0), float):
            try:
                return read(value.replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                continue
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def size_in(value: object, place: SessionPlace) -> Size:
    number = number_in(value)
    if number is None and isinstance(value, str):
        return value
    if number is None or not 0 <= number < 1 << 63 or number != int(number):
        raise place.error(f"found {shown(value)}, expected a whole number that is not negative")
    return int(number)


def _existing_file(name: str, folder: Path, place: SessionPlace) -> Path:
    """Finds a file, even by a path from Windows, with backslashes or letters of another case."""
    if re.search("[\0-\37]", name):
        hint = "a backslash in double quotes starts an escape: write / instead"
        raise place.error(f"the path {shown(name)} has a control character", hint)
    path = folder / os.path.expanduser(name)
    if not os.path.exists(path):
        path = folder
        for part in Path(os.path.expanduser(name.strip().replace("\\", "/"))).parts:
            names = os.listdir(path) if os.path.isdir(path) and os.access(path, os.R_OK) else []
            alike = [each for each in names if each.lower() == part.lower()]
            if not os.path.exists(path / part) and len(alike) != 1:
                hint = did_you_mean(part, names) or "paths start from the session's folder"
                raise place.error(f"there is no file {os.path.normpath(folder / name)}", hint)
            path /= part if os.path.exists(path / part) else alike[0]
    if not os.path.isfile(path):
        raise place.error(f"found {shown(name)}, which is not a file")
    return path
