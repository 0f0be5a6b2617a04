"""A project's defaults: `clscope.toml`, or the table `[tool.clscope]` of `pyproject.toml`."""

import os
import re
from dataclasses import dataclass
from typing import Any

from clscope.charsets import decode_text
from clscope.errors import ClscopeError
from clscope.files import read_bytes
from clscope.results import documents

FORMAT = 1

_MAY_HAVE_TABLE = re.compile(rb"""tool\W+clscope|tool["' \t]*[]=].*clscope""", re.DOTALL)
"""`[tool.clscope]`, or a table `tool` that is written in one piece."""
_PLURALS = {"kernels": "kernel", "launches": "launch", "source-dirs": "source-dir"}


@dataclass(frozen=True)
class Defaults:
    file: str
    values: dict[str, Any]
    """By the names of the command line's options, without their leading dashes."""

    def path(self, value: str) -> str:
        """Paths are relative to the file."""
        folder = os.path.dirname(os.path.abspath(self.file))
        return os.path.normpath(os.path.join(folder, os.path.expanduser(value)))


def load(file: str) -> Defaults | None:
    """None for a `pyproject.toml` that says nothing about clscope."""
    data = read_bytes(file)
    shared = os.path.basename(file) == "pyproject.toml"
    # Most have no table of ours, and are not worth decoding. Wide text has NULs between letters.
    if shared and not _MAY_HAVE_TABLE.search(data.replace(b"\0", b"")):
        return None
    document = documents.parse_toml(decode_text(data), file)
    tools = document.get("tool")
    table = tools.get("clscope") if isinstance(tools, dict) else None
    if table is None and shared:
        return None
    if table is None or (not shared and len(document) > 1):
        table = document["clscope"] if list(document) == ["clscope"] else document
    if not isinstance(table, dict):
        raise ClscopeError(f"{file}: clscope's defaults should be a table of options")
    values = documents.plain_keys(table, file)
    documents.require_format(values.pop("format", FORMAT), FORMAT, file)
    return Defaults(file, {_PLURALS.get(key, key): value for key, value in values.items()})


def find(folder: str = ".") -> Defaults | None:
    """The nearest defaults in or above the folder, up to the top of its repository."""
    folder = os.path.abspath(folder)
    while True:
        for name in ("clscope.toml", "pyproject.toml"):
            file = os.path.join(folder, name)
            if os.path.isfile(file) and (defaults := load(file)):
                return defaults
        parent = os.path.dirname(folder)
        # Anybody could have put a file in a folder such as /tmp.
        if parent == folder or os.path.exists(f"{folder}/.git") or os.stat(parent).st_mode & 0o002:
            return None
        folder = parent
