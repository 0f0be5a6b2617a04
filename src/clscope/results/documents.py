"""Reads the JSON and TOML files that users keep, however their editor saved them."""

import contextlib
import json
import re
from typing import Any

from clscope.errors import ClscopeError
from clscope.files import StrPath, read_text

MAX_JSON_BYTES = 1 << 30

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# U+DC80 to U+DCFF are left out: they stand for the bytes of an undecodable file name.
_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def read_json(path: StrPath) -> dict[str, Any]:
    text = read_text(path, MAX_JSON_BYTES)
    try:
        data = json.loads(text)
        if _SURROGATE_ESCAPE.search(text):  # JSON can spell half a character; no encoder takes it.
            data = json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(data, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        reason = error if text.strip() else "it is empty"
        raise ClscopeError(f"{path} is not JSON: {reason}") from None
    if not isinstance(data, dict):
        raise ClscopeError(f"{path} holds JSON that clscope did not write")
    return data


def parse_toml(text: str, path: StrPath) -> dict[str, Any]:
    import tomllib

    try:
        # Text copied from a web page has no-break spaces, which TOML does not take for spaces.
        # In a file that is valid with them, they belong to a string, such as a file's name.
        if "\N{NO-BREAK SPACE}" in text:
            with contextlib.suppress(ValueError):
                return tomllib.loads(text)
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip()[:100] if place else ""
        hint = f'that line is `{line}`; a setting looks like `key = "value"`' if line else None
        raise ClscopeError(f"{path} is not valid TOML: {error}", hint) from None


def require_format(found: object, newest: int, path: StrPath) -> None:
    """Raises unless `found`, a file's `format` value, is a version from 1 to `newest`."""
    if isinstance(found, str) and re.fullmatch("[0-9]{1,9}", found):
        found = int(found)
    if type(found) is not int or found < 1:
        raise ClscopeError(f"{path}: `format` is {found!r:.40}, but should be the number {newest}")
    if found > newest:
        raise ClscopeError(
            f"{path} has format {found}, and this clscope reads formats up to {newest}",
            "upgrade clscope",
        )


def plain_keys(table: dict[str, Any], where: str) -> dict[str, Any]:
    """The table with its keys in lower case, and "-" for "_"."""
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lower().replace("_", "-")
        if name in plain:
            raise ClscopeError(f"{where}: `{name}` is given twice")
        plain[name] = value
    return plain
